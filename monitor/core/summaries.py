"""Running totals of the open ring and the open minute."""

from dataclasses import dataclass, field
from math import pi, sqrt

from monitor.core.channels import RPM, SPEED, THRUST, TORQUE
from monitor.core.records import (
    AlarmKind,
    ChannelStatistics,
    Minute,
    RingSummary,
    ScoredStep,
)
from monitor.core.samples import Phase, Reading

MINUTE_MS = 60_000


@dataclass(slots=True)
class Tally:
    """A mean and spread weighted by length, by West's update."""

    length_mm: float
    mean: float
    squares: float
    low: float
    high: float

    def add(self, value: float, length_mm: float) -> None:
        self.length_mm += length_mm
        offset = value - self.mean
        self.mean += offset * length_mm / self.length_mm
        self.squares += length_mm * offset * (value - self.mean)
        self.low, self.high = min(self.low, value), max(self.high, value)

    def statistics(self) -> ChannelStatistics:
        deviation = sqrt(max(self.squares, 0.0) / self.length_mm)
        return ChannelStatistics(self.mean, deviation, self.low, self.high)


@dataclass(slots=True)
class StepTotals:
    channels: dict[str, Tally] = field(default_factory=dict)
    results: dict[str, Tally] = field(default_factory=dict)

    def add(self, scored: ScoredStep) -> None:
        results = {
            "cutter_probability": scored.cutter_probability,
            "cutter_assessed": float(scored.cutter_assessed),
            "slope_variance": scored.steering.slope_variance,
            "reserve_bar": scored.steering.reserve_bar,
        }
        length_mm = scored.step.length_mm
        for tallies, values in ((self.channels, scored.step.means), (self.results, results)):
            for name, value in values.items():
                if value is not None and name in tallies:
                    tallies[name].add(value, length_mm)
                elif value is not None:
                    tallies[name] = Tally(length_mm, value, 0.0, value, value)

    def result(self, name: str) -> float | None:
        return self.results[name].mean if name in self.results else None


@dataclass(slots=True)
class OpenRing:
    ring: int
    start_ms: int
    end_ms: int
    sample_count: int = 0
    invalid_reading_count: int = 0
    advance_mm: float = 0.0
    phase_s: dict[Phase, float] = field(default_factory=dict)
    alarms: list[AlarmKind] = field(default_factory=list)

    def add(self, reading: Reading) -> None:
        if reading.time_ms > self.end_ms:  # unless the clock was set back
            self.end_ms = reading.time_ms
        self.sample_count += 1
        self.invalid_reading_count += len(reading.invalid)
        self.advance_mm += reading.advance_mm
        self.phase_s[reading.phase] = self.phase_s.get(reading.phase, 0.0) + reading.elapsed_s

    def summary(
        self,
        totals: StepTotals,
        diameter_m: float,
        scores: tuple[float | None, float | None],
        model_versions: dict[str, str],
    ) -> RingSummary:
        means = {channel: tally.mean for channel, tally in totals.channels.items()}
        penetration = _ratio(means.get(SPEED), means.get(RPM))
        span_s = (self.end_ms - self.start_ms) / 1000
        return RingSummary(
            ring=self.ring,
            start_ms=self.start_ms,
            end_ms=self.end_ms,
            sample_count=self.sample_count,
            invalid_reading_count=self.invalid_reading_count,
            advance_mm=self.advance_mm,
            phase_s=dict(self.phase_s),
            coverage=min(1.0, sum(self.phase_s.values()) / span_s) if span_s else 1.0,
            channels={channel: tally.statistics() for channel, tally in totals.channels.items()},
            penetration_mm_rev=penetration,
            field_penetration_index_kn_mm=_ratio(means.get(THRUST), penetration),
            specific_energy_kwh_m3=_specific_energy_kwh_m3(means, penetration, diameter_m),
            cutter_probability=totals.result("cutter_probability"),
            score_vertical=scores[0],
            score_horizontal=scores[1],
            slope_variance=totals.result("slope_variance"),
            reserve_bar=totals.result("reserve_bar"),
            alarms=tuple(self.alarms),
            model_versions=model_versions,
            cutter_assessed_share=totals.result("cutter_assessed") or 0.0,
        )


@dataclass(slots=True)
class OpenMinute:
    time_ms: int | None = None
    ring: int = 0
    phase_s: dict[Phase, float] = field(default_factory=dict)
    advance_mm: float = 0.0

    def add(self, reading: Reading) -> list[Minute]:
        """Shares the sample's interval among the minutes that it covers."""
        closed: list[Minute] = []
        from_ms = reading.time_ms - round(reading.elapsed_s * 1000)
        while True:
            minute_ms = from_ms - from_ms % MINUTE_MS
            if minute_ms != self.time_ms:
                closed += self.close()
                self.time_ms = minute_ms
            ends_here = reading.time_ms <= minute_ms + MINUTE_MS
            to_ms = reading.time_ms if ends_here else minute_ms + MINUTE_MS
            phase = reading.phase
            self.phase_s[phase] = self.phase_s.get(phase, 0.0) + (to_ms - from_ms) / 1000
            self.ring, from_ms = reading.ring, to_ms
            if ends_here:
                self.advance_mm += reading.advance_mm
                return closed

    def close(self) -> list[Minute]:
        if self.time_ms is None:
            return []
        minute = Minute(self.time_ms, self.ring, self.phase_s, self.advance_mm)
        self.time_ms, self.phase_s, self.advance_mm = None, {}, 0.0
        return [minute]


def _ratio(numerator: float | None, denominator: float | None) -> float | None:
    return None if numerator is None or not denominator else numerator / denominator


def _specific_energy_kwh_m3(
    means: dict[str, float], penetration_mm_rev: float | None, diameter_m: float
) -> float | None:
    """Teale's: the work of thrust and of torque for each cubic metre cut."""
    if not penetration_mm_rev or THRUST not in means or TORQUE not in means:
        return None
    force_kn = means[THRUST] + 2 * pi * means[TORQUE] / (penetration_mm_rev / 1000)
    return force_kn / (pi * diameter_m**2 / 4) / 3600
