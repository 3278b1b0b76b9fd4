"""All of a replay but its samples, and the small tables made from it."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from monitor.config import Config
from monitor.core.records import (
    Advice,
    AlarmEvent,
    Record,
    Refusal,
    RingSummary,
    ScoredSample,
)
from monitor.core.samples import Phase
from monitor.messages import render

_RING_RESULTS = (
    "cutter_probability",
    "score_vertical",
    "score_horizontal",
    "slope_variance",
    "reserve_bar",
    "sample_count",
    "invalid_reading_count",
    "coverage",
    "advance_mm",
    "penetration_mm_rev",
    "field_penetration_index_kn_mm",
    "specific_energy_kwh_m3",
)
_STATISTICS = {"mean": "mean", "std": "deviation", "min": "low", "max": "high"}
_ADVICE = (
    "ring",
    "axis",
    "channel",
    "from_value",
    "to_value",
    "score",
    "expected_gain",
    "value_after",
    "score_after",
)


@dataclass(slots=True)
class Findings:
    rings: list[RingSummary] = field(default_factory=list)
    alarm_events: list[AlarmEvent] = field(default_factory=list)
    advice: dict[tuple[int, str], Advice] = field(default_factory=dict)
    refusals: Counter[str] = field(default_factory=Counter)
    first_refusals: dict[str, str] = field(default_factory=dict)  # reason → detail

    def keep(self, records: Iterable[Record]) -> list[ScoredSample]:
        """Returns the samples, which are too many to keep."""
        samples = []
        for record in records:
            match record:
                case ScoredSample():
                    samples.append(record)
                case RingSummary():
                    self.rings.append(record)
                case AlarmEvent():
                    self.alarm_events.append(record)
                case Advice():
                    self.advice[record.time_ms, record.axis] = record
                case Refusal():
                    self.refusals[record.reason] += 1
                    self.first_refusals.setdefault(record.reason, record.detail)
        return samples


def write_tables(findings: Findings, config: Config, out: Path) -> None:
    def time(time_ms: int) -> str:
        instant = datetime.fromtimestamp(time_ms / 1000, config.timezone)
        return instant.isoformat(timespec="milliseconds" if time_ms % 1000 else "seconds")

    rings = [
        {"ring": ring.ring, "start": time(ring.start_ms), "end": time(ring.end_ms)}
        | _ring_cells(ring)
        for ring in findings.rings
    ]
    header = list(dict.fromkeys(name for ring in rings for name in ring))
    _write(out / "rings.csv", header, ([ring.get(name) for name in header] for ring in rings))
    _write(
        out / "alarms.csv",
        ("time", "ring", "kind", "event", "state", "priority", "message"),
        (
            (
                time(event.time_ms),
                event.ring,
                event.alarm.kind,
                event.change,
                event.alarm.state,
                event.alarm.priority,
                render(event.alarm.message, config.language),
            )
            for event in findings.alarm_events
        ),
    )
    _write(
        out / "advice.csv",
        ("time", *_ADVICE),
        (
            (time(advice.time_ms), *(getattr(advice, name) for name in _ADVICE))
            for advice in findings.advice.values()
        ),
    )


def _ring_cells(ring: RingSummary) -> dict[str, object]:
    cells: dict[str, object] = {name: getattr(ring, name) for name in _RING_RESULTS}
    cells |= {f"{phase}_s": round(ring.phase_s.get(phase, 0.0), 3) for phase in Phase}
    cells["alarms"] = " ".join(ring.alarms)
    cells["models"] = ", ".join(f"{task} {model}" for task, model in ring.model_versions.items())
    return cells | {
        f"{channel}_{suffix}": getattr(statistics, name)
        for channel, statistics in ring.channels.items()
        for suffix, name in _STATISTICS.items()
    }


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)
