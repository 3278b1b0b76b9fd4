"""The overview plot of a replay, by ring."""

from collections.abc import Sequence
from math import nan
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from monitor.core.channels import THRUST, TORQUE
from monitor.core.records import AlarmKind, RingSummary
from monitor.reports.style import ALARM, BLUE, GREY, MUTED, styled


@styled()
def draw_overview(rings: Sequence[RingSummary], alarm_score: float, path: Path) -> None:
    def means(channel: str) -> list[float | None]:
        return [ring.channels[channel].mean if channel in ring.channels else None for ring in rings]

    starter = any("starter" in ring.model_versions.get("cutter", "") for ring in rings)
    cutter_title = "Cutter damage, probability" + starter * " (starter model, simulator-trained)"
    panels: list[tuple[str, list[float | None], AlarmKind | None, float | None]] = [
        (cutter_title, [ring.cutter_probability for ring in rings], AlarmKind.CUTTER, 1),
        ("Vertical score", [r.score_vertical for r in rings], AlarmKind.STEERING_VERTICAL, 100),
        (
            "Horizontal score",
            [ring.score_horizontal for ring in rings],
            AlarmKind.STEERING_HORIZONTAL,
            100,
        ),
        ("Steering reserve, bar", [r.reserve_bar for r in rings], AlarmKind.STEERING_RESERVE, None),
        ("Thrust, kN", means(THRUST), None, None),
        ("Torque, kN·m", means(TORQUE), None, None),
    ]
    figure = Figure(figsize=(11, 9))  # fixed margins: fitting them would draw everything twice
    figure.subplots_adjust(left=0.07, right=0.98, top=0.96, bottom=0.06, hspace=0.45)
    all_axes = figure.subplots(len(panels), sharex=True)
    for axes, (title, values, kind, top) in zip(all_axes, panels, strict=True):
        _draw_panel(axes, title, values, top)
        if top == 100:
            axes.axhline(alarm_score, color=GREY, linestyle="--", linewidth=0.8)
        in_alarm = [(at - 0.5, 1) for at, ring in enumerate(rings) if kind in ring.alarms]
        shading = {"transform": axes.get_xaxis_transform(), "alpha": 0.2, "linewidth": 0}
        axes.broken_barh(in_alarm, (0, 1), color=ALARM, **shading)
    _label_rings(all_axes[-1], [ring.ring for ring in rings])
    figure.savefig(path, dpi=110)


def _draw_panel(axes: Axes, title: str, values: list[float | None], top: float | None) -> None:
    axes.set_title(title, y=1.0)  # a fixed place spares measuring every tick
    axes.plot([nan if v is None else v for v in values], color=BLUE, marker=".", markersize=4)
    top = top or 1.05 * max([10, *(value for value in values if value is not None)])
    axes.set_ylim(-0.04 * top, 1.04 * top)
    axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    if all(value is None for value in values):
        axes.set_yticks([])
        axes.text(0.5, 0.3, "not assessed", color=MUTED, ha="center", transform=axes.transAxes)


def _label_rings(axes: Axes, numbers: list[int]) -> None:
    """Rings stand in the order they were bored, since numbers can jump and repeat."""

    def number(position: float, _: int) -> str:
        return str(numbers[int(position)]) if 0 <= position < len(numbers) else ""

    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(FuncFormatter(number))
    axes.set_xlim(-0.5, len(numbers) - 0.5)
    axes.set_xlabel("Ring (red: in alarm; a break in the line: not assessed)")
