"""Quantities over the last stretch of boring."""

from dataclasses import dataclass, field

from monitor.core.steering.formulas import weighted_mean, weighted_variance

# A statistic of less than this share of the window is not to be trusted.
_MIN_COVERAGE = 0.4
# Bounds the state if a machine creeps forward in pushes of a few millimetres.
_MAX_STEPS = 200


@dataclass(slots=True)
class Window:
    """Named series, a value a step, None where a step had none."""

    lengths_mm: list[float] = field(default_factory=list)
    series: dict[str, list[float | None]] = field(default_factory=dict)
    # The values of the step that left last: what was known one window ago.
    departed: dict[str, float] = field(default_factory=dict)

    def push(self, length_mm: float, values: dict[str, float], span_mm: float) -> None:
        """Add a step, and drop old ones while that brings the length nearer to `span_mm`."""
        for column in self.series.values():
            column.append(None)
        self.lengths_mm.append(round(length_mm, 2))
        self.annotate(values)
        while len(self.lengths_mm) > _MAX_STEPS or (
            len(self.lengths_mm) > 1 and sum(self.lengths_mm) - self.lengths_mm[0] / 2 > span_mm
        ):
            del self.lengths_mm[0]
            oldest = {name: column.pop(0) for name, column in self.series.items()}
            self.departed = {name: value for name, value in oldest.items() if value is not None}

    def annotate(self, values: dict[str, float]) -> None:
        """Add to the newest step. Rounded, because the window is saved at every step."""
        for name, value in values.items():
            if name not in self.series:
                self.series[name] = [None] * len(self.lengths_mm)
            self.series[name][-1] = round(value, 5)

    def mean(self, name: str, span_mm: float) -> float | None:
        pairs = self._covering(name, span_mm)
        return weighted_mean(pairs) if pairs else None

    def latest_mean(self, name: str, length_mm: float) -> float | None:
        """Over just the newest steps, all of which must have a value."""
        pairs: list[tuple[float, float]] = []
        column = self.series.get(name, [])
        for value, step_mm in zip(reversed(column), reversed(self.lengths_mm), strict=False):
            if value is None:
                return None
            pairs.append((value, step_mm))
            if (length_mm := length_mm - step_mm) <= 0:
                return weighted_mean(pairs)
        return None

    def variance(self, name: str, span_mm: float) -> float | None:
        pairs = self._covering(name, span_mm)
        return weighted_variance(pairs) if pairs else None

    def total(self, name: str, span_mm: float) -> float | None:
        """The sum of a series of changes, scaled from the length it covers to the whole span."""
        pairs = self._covering(name, span_mm)
        if not pairs:
            return None
        return span_mm * sum(change for change, _ in pairs) / sum(length for _, length in pairs)

    def _covering(self, name: str, span_mm: float) -> list[tuple[float, float]]:
        column = zip(self.series.get(name, ()), self.lengths_mm, strict=False)
        pairs = [(value, length) for value, length in column if value is not None]
        return pairs if sum(length for _, length in pairs) >= _MIN_COVERAGE * span_mm else []


@dataclass(slots=True)
class SlowMean:
    """A plain mean at first, then an exponential one."""

    mean: float = 0.0
    length_mm: float = 0.0

    def add(self, value: float, length_mm: float, memory_mm: float) -> None:
        self.length_mm = min(self.length_mm + length_mm, memory_mm)
        self.mean += (value - self.mean) * min(1.0, length_mm / self.length_mm)
