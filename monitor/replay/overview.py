"""The overview plot of a replay, by ring.

An SVG template rather than matplotlib, whose import and drawing took a tenth of a day's replay.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil, floor, log10
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from monitor.core.channels import THRUST, TORQUE
from monitor.core.records import AlarmKind, RingSummary

MOST_RING_LABELS = 12


@dataclass(frozen=True, slots=True)
class Panel:
    title: str
    values: list[float | None]
    kind: AlarmKind | None = None
    fixed_top: float | None = None
    limit: float | None = None

    @property
    def top(self) -> float:
        return self.fixed_top or _round_up(max([10, *filter(None, self.values)]))

    @property
    def stretches(self) -> list[list[tuple[int, float | None]]]:
        """Runs of assessed rings, as (position, value)."""
        runs = groupby(enumerate(self.values), lambda pair: pair[1] is not None)
        return [list(run) for assessed, run in runs if assessed]


def draw_overview(rings: Sequence[RingSummary], alarm_score: float, path: Path) -> None:
    """Rings stand in the order they were bored, since numbers can jump and repeat."""

    def result(name: str) -> list[float | None]:
        return [getattr(ring, name) for ring in rings]

    def means(channel: str) -> list[float | None]:
        return [ring.channels[channel].mean if channel in ring.channels else None for ring in rings]

    starter = any("starter" in ring.model_versions.get("cutter", "") for ring in rings)
    cutter_title = "Cutter damage, probability" + starter * " (starter model, simulator-trained)"
    vertical, horizontal = AlarmKind.STEERING_VERTICAL, AlarmKind.STEERING_HORIZONTAL
    panels = [
        Panel(cutter_title, result("cutter_probability"), AlarmKind.CUTTER, 1),
        Panel("Vertical score", result("score_vertical"), vertical, 100, alarm_score),
        Panel("Horizontal score", result("score_horizontal"), horizontal, 100, alarm_score),
        Panel("Steering reserve, bar", result("reserve_bar"), AlarmKind.STEERING_RESERVE),
        Panel("Thrust, kN", means(THRUST)),
        Panel("Torque, kN·m", means(TORQUE)),
    ]
    templates = Environment(
        loader=PackageLoader("monitor.replay"), autoescape=True, undefined=StrictUndefined
    )
    labelled = range(0, len(rings), ceil(len(rings) / MOST_RING_LABELS))
    drawing = templates.get_template("overview.svg").render(
        panels=panels, rings=rings, labelled=labelled
    )
    path.write_text(drawing, encoding="utf-8")


def _round_up(value: float) -> float:
    """To one significant digit."""
    unit = 10.0 ** floor(log10(value))
    return ceil(value / unit) * unit
