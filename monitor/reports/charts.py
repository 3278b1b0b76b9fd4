"""The charts of the ring and shift reports."""

from datetime import datetime
from itertools import accumulate
from math import nan

from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from monitor.core.channels import CHAMBER, SPEED, THRUST, TORQUE
from monitor.core.records import AXES, Minute, ScoredStep
from monitor.reports import style
from monitor.reports.history import MINUTE_MS
from monitor.reports.periods import RingPeriod, ShiftPeriod
from monitor.reports.style import new_figure, styled
from monitor.reports.time_use import Activity, spells
from monitor.reports.wording import Site

# Time without data is left hatched, so that it differs from a stop in black and white too.
ACTIVITY_COLOURS = {
    Activity.BORING: style.BLUE,
    Activity.BUILDING: style.TEAL,
    Activity.STOPPED: "#c5cdd6",
    Activity.STALLED: style.ATTENTION,
    Activity.UNREADABLE: style.PURPLE,
}
_DAY_MS = 86_400_000
_MAX_RING_LABELS = 24


@styled()
def ring_timeline(period: RingPeriod, site: Site) -> Figure:
    figure = new_figure(0.55)
    ring = period.ring
    end_ms = max(ring.end_ms, ring.start_ms + MINUTE_MS)
    _draw_activity(figure.subplots(), period.minutes, ring.start_ms, end_ms, site)
    return figure


@styled()
def shift_timeline(period: ShiftPeriod, site: Site) -> Figure:
    figure = new_figure(2.1)
    advance, activity = figure.subplots(2, sharex=True, height_ratios=[5, 1])
    minutes = period.minutes
    totals_m = list(accumulate((minute.advance_mm / 1000 for minute in minutes), initial=0.0))
    days, metres = [], []
    for index, minute in enumerate(minutes):
        if index and minute.time_ms > minutes[index - 1].time_ms + MINUTE_MS:
            days.append(nan)  # no line across a gap
            metres.append(nan)
        days += [minute.time_ms / _DAY_MS, (minute.time_ms + MINUTE_MS) / _DAY_MS]
        metres += totals_m[index : index + 2]
    advance.plot(days, metres)
    advance.set_title(site.say("column.advance"))
    advance.set_ylim(0, max(1.0, totals_m[-1] * 1.18))
    advance.tick_params(bottom=False)
    if len(period.rings) <= _MAX_RING_LABELS:
        for ring in period.rings:
            passed = sum(minute.time_ms <= ring.end_ms for minute in minutes)
            point = (ring.end_ms / _DAY_MS, totals_m[passed])
            advance.plot(*point, "o", color=style.BLUE, markersize=3.5)
            advance.annotate(
                str(ring.ring), point, (0, 4), textcoords="offset points", ha="right", size=8
            )
    _draw_activity(activity, minutes, period.shift.start_ms, period.until_ms, site)
    activity.set_xlim(right=period.shift.end_ms / _DAY_MS)
    return figure


@styled()
def ring_trends(steps: list[ScoredStep], site: Site) -> Figure:
    figure = new_figure(2.6)
    *loads, cutters, steering = figure.subplots(2, 3, sharex=True).flat
    origin_mm = steps[0].step.distance_mm - steps[0].step.length_mm
    advance_m = [(scored.step.distance_mm - origin_mm) / 1000 for scored in steps]

    def draw(axes: Axes, title: str, *series: list[float | None]) -> None:
        axes.set_title(title, size=8.5)
        axes.tick_params(labelsize=8)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        for values in series:
            axes.plot(advance_m, [nan if v is None else v for v in values], ".-", markersize=2.5)
        if all(value is None for values in series for value in values):
            axes.set_yticks([])
            note = site.term("level.not_assessed") if axes not in loads else site.say("no_reading")
            axes.text(0.5, 0.4, note, transform=axes.transAxes, ha="center", color=style.MUTED)

    for axes, channel in zip(loads, (THRUST, TORQUE, SPEED, CHAMBER), strict=True):
        draw(axes, site.channel_label(channel), [each.step.means.get(channel) for each in steps])
    draw(cutters, site.say("column.probability"), [each.cutter_probability for each in steps])
    cutters.set_ylim(-0.04, 1.04)
    scores = ([getattr(each.steering, axis).score for each in steps] for axis in AXES)
    draw(steering, site.say("steering_score"), *scores)
    steering.set_ylim(-4, 104)
    steering.legend(
        [site.say(f"axis.{axis}") for axis in AXES],
        loc="lower center",
        ncols=2,
        fontsize=7.5,
        handlelength=1,
        columnspacing=1,
        borderpad=0,
    )
    steering.axhline(site.settings.steering.alarm_score, color=style.ALARM, ls="--", lw=0.8)
    steering.set_xlim(0, advance_m[-1] * 1.02)
    figure.supxlabel(site.say("advance_in_ring"), size=8.5, color=style.MUTED)
    return figure


def _draw_activity(
    axes: Axes, minutes: list[Minute], start_ms: int, end_ms: int, site: Site
) -> None:
    """Matplotlib's time axis counts days since 1970, so its spacing is right across DST."""
    start, end = start_ms / _DAY_MS, end_ms / _DAY_MS
    axes.axvspan(start, end, facecolor="white", edgecolor=style.GREY, hatch="////", linewidth=0)
    found = spells(minutes)
    for activity, colour in ACTIVITY_COLOURS.items():
        spans = [
            (spell.start_ms / _DAY_MS, (spell.end_ms - spell.start_ms) / _DAY_MS)
            for spell in found
            if spell.activity is activity
        ]
        axes.broken_barh(spans, (0, 1), color=colour, linewidth=0.3)
    axes.set(xlim=(start, end), ylim=(0, 1), yticks=[])
    axes.spines["left"].set_visible(False)
    spelling = "%m-%d %H:%M" if end_ms - start_ms > 1.1 * _DAY_MS else "%H:%M"
    ticks = dates.AutoDateLocator(site.zone, minticks=3, maxticks=9)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(ticks)
    axes.xaxis.set_major_formatter(
        lambda day, _: f"{datetime.fromtimestamp(round(day * 86_400), site.zone):{spelling}}"
    )
