"""The standing pressure difference that merely holds the line."""

from dataclasses import dataclass

from monitor.core.records import AxisMeasure
from monitor.core.steering.settings import SteeringSettings

_KNOWN_AFTER_MM = 3_000.0
# Steering that has been poor for this long is the ground's new normal, or else the deviation
# alarm has long since taken over. Without a limit, one change of ground would alarm for ever.
_FROZEN_AT_MOST_MM = 30_000.0
# Turning faster, on a radius under 400 m, the pressure follows a curve and is no trim.
_CURVE_MM_M_PER_M = 2.5


@dataclass(slots=True)
class Trim:
    bar: float = 0.0
    learned_mm: float = 0.0
    frozen_mm: float = 0.0

    @property
    def is_known(self) -> bool:
        return self.learned_mm >= _KNOWN_AFTER_MM

    def learn(
        self,
        difference_bar: float,
        length_mm: float,
        measure: AxisMeasure,
        settings: SteeringSettings,
    ) -> None:
        """A plain mean at first, then an exponential one. Frozen while the score is poor."""
        if measure.score is not None and measure.score < settings.recovered_score:
            self.frozen_mm += length_mm
            if self.frozen_mm < _FROZEN_AT_MOST_MM:
                return
        elif measure.response_mm_m is None and self.frozen_mm > 0:
            return  # poor when last seen, and the angle has been lost since
        else:
            self.frozen_mm = 0.0
        if (measure.response_mm_m or 0.0) > _CURVE_MM_M_PER_M * settings.window_mm / 1000:
            return
        self.learned_mm = min(self.learned_mm + length_mm, 1000 * settings.trim_memory_m)
        self.bar += (difference_bar - self.bar) * min(1.0, length_mm / self.learned_mm)
