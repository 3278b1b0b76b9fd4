"""Evidence of damage, gathered over distance: a cumulative sum of capped log-odds."""

from dataclasses import dataclass, field

from monitor.core.cutter.baseline import MeanLoad
from monitor.core.cutter.features import Load

# At these log-odds a millimetre counts in full. No step counts for more, so a boulder or a
# spike cannot stand in for distance.
FULL_LOG_ODDS = 1.0
# Shares of the evidence that raises the alarm.
FREEZE_SHARE = 0.6
ATTENTION_SHARE = 0.6
CLEAR_SHARE = 0.5


@dataclass(slots=True)
class Evidence:
    share: float = 0.0  # of what raises the alarm
    alarm: bool = False
    began_ring: int | None = None
    # The load where the model saw damage, since the evidence began.
    suspect: MeanLoad = field(default_factory=MeanLoad)

    @property
    def rising(self) -> bool:
        return self.share >= FREEZE_SHARE

    def add(
        self, log_odds: float, load: Load, ring: int, length_mm: float, alarm_after_mm: float
    ) -> None:
        weight = max(-1.0, min(1.0, log_odds / FULL_LOG_ODDS))
        self.share = max(0.0, min(1.0, self.share + weight * length_mm / alarm_after_mm))
        if self.share == 0 or (self.alarm and self.share <= CLEAR_SHARE):
            self.share, self.alarm, self.began_ring, self.suspect = 0.0, False, None, MeanLoad()
            return
        if weight > 0:
            self.suspect.add(load, length_mm)
        if self.began_ring is None:
            self.began_ring = ring
        self.alarm = self.alarm or self.share == 1
