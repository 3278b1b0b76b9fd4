"""What is on record about one machine, from the daemon's store or from a replay."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from monitor.adapters.archive import Archive
from monitor.core.commands import Inspection
from monitor.core.records import Advice, AlarmEvent, Minute, Record, RingSummary, ScoredStep
from monitor.core.samples import EARLIEST_TIME_MS, LATEST_TIME_MS

MINUTE_MS = 60_000

_Row = TypeVar("_Row")


@dataclass(frozen=True, slots=True)
class History:
    """The long tables are read by span: `minutes(start_ms, end_ms)`."""

    rings: list[RingSummary]
    alarm_events: list[AlarmEvent]
    advice: list[Advice]
    inspections: list[Inspection]
    minutes: Callable[[int, int], list[Minute]]
    steps: Callable[[int, int], list[ScoredStep]]

    def landmarks_ms(self) -> list[int]:
        """Times with data, among them the earliest and the latest. The newest record's is last."""
        times_ms = [time_ms for ring in self.rings for time_ms in (ring.start_ms, ring.end_ms)]
        open_ring = self.minutes(times_ms[-1] if times_ms else EARLIEST_TIME_MS, LATEST_TIME_MS)
        return times_ms + [minute.time_ms for minute in open_ring]


def stored_history(archive: Archive, machine: str) -> History:
    return History(
        rings=archive.rings(machine),
        alarm_events=sorted(archive.alarm_events(machine), key=lambda event: event.time_ms),
        advice=archive.advice(machine),
        inspections=archive.inspections(machine),
        minutes=partial(archive.minutes, machine),
        steps=partial(archive.steps, machine),
    )


def replayed_history(batches: Iterable[list[Record]]) -> History:
    """Keeps no samples, so a whole drive fits in memory."""
    rings, events, minutes, steps = [], [], [], []
    advice = {}
    for batch in batches:
        for record in batch:
            match record:
                case RingSummary():
                    rings.append(record)
                case AlarmEvent():
                    events.append(record)
                case Minute():
                    minutes.append(record)
                case ScoredStep():
                    steps.append(record)
                case Advice():
                    advice[record.time_ms, record.axis] = record
    return History(
        rings=rings,
        alarm_events=sorted(events, key=lambda event: event.time_ms),
        advice=list(advice.values()),
        inspections=[],
        minutes=_by_span(minutes, lambda minute: minute.time_ms),
        steps=_by_span(steps, lambda scored: scored.step.time_ms),
    )


def _by_span(rows: list[_Row], time_ms: Callable[[_Row], int]) -> Callable[[int, int], list[_Row]]:
    rows = sorted(rows, key=time_ms)
    index = partial(bisect_left, rows, key=time_ms)
    return lambda start_ms, end_ms: rows[index(start_ms) : index(end_ms)]
