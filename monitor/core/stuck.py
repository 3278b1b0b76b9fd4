"""Finds sensors that have stopped moving while the machine bores on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isclose

from monitor.core.channels import SPEED, THRUST, TORQUE, ChannelSpec
from monitor.core.samples import Step

# A channel that never moved much may be a set-point. One that moved this often is a measurement.
LIVELY_STEPS = 5
# The strokes went this far under load while the speed read nothing.
CONTRADICTED_MM = 150.0


@dataclass(slots=True)
class Stillness:
    value: float
    still_mm: float = 0.0
    changes: int = 0
    high: float = 0.0


@dataclass(slots=True)
class StuckSensors:
    stuck: dict[str, float] = field(default_factory=dict)  # channel → the value it sticks at
    contradicted_mm: float = 0.0

    def mask(self, values: dict[str, float], invalid: dict[str, str]) -> None:
        for channel, stuck_value in list(self.stuck.items()):
            if channel not in values:
                continue
            if _same(values[channel], stuck_value):
                del values[channel]
                invalid[channel] = "stuck"
            else:
                del self.stuck[channel]

    def contradict_speed(self, speed_mm_min: float, stroke_advance_mm: float) -> None:
        """A speed stuck at zero yields no steps, so only the strokes can show it up."""
        self.contradicted_mm += stroke_advance_mm
        if self.contradicted_mm > CONTRADICTED_MM:
            self.stuck[SPEED], self.contradicted_mm = speed_mm_min, 0.0


def find_stuck(
    step: Step, history: dict[str, Stillness], specs: Mapping[str, ChannelSpec]
) -> dict[str, float]:
    """Brings `history` up to this step, and returns the channels that now count as stuck."""
    for channel, mean in step.means.items():
        seen = history.get(channel)
        if seen is None:
            history[channel] = Stillness(mean)
        elif _same(mean, seen.value):
            seen.still_mm += step.length_mm
        else:
            seen.value, seen.still_mm, seen.high = mean, 0.0, max(seen.high, seen.value)
            seen.changes = min(seen.changes + 1, LIVELY_STEPS)
    # The cutterhead's loads never rest in real ground, so each vouches for the other.
    loads_move = any(history[c].changes >= LIVELY_STEPS for c in (THRUST, TORQUE) if c in history)
    return {
        channel: seen.value
        for channel, seen in history.items()
        if channel in step.means
        and seen.still_mm >= specs[channel].stuck_after_mm
        and (seen.changes >= LIVELY_STEPS or (loads_move and channel in (THRUST, TORQUE)))
        and not _resting(seen, specs[channel])
    }


def _resting(seen: Stillness, spec: ChannelSpec) -> bool:
    """A vented chamber, or a jack group switched off or on its relief valve, truly stays put."""
    return spec.unit == "bar" and (seen.value <= 0 or seen.value >= seen.high > 100)


def _same(first: float, second: float) -> bool:
    return isclose(first, second, rel_tol=1e-11, abs_tol=1e-11)  # a mean's rounding, no more
