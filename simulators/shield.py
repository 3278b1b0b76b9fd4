"""The thrust jacks, and how the shield turns under them.

Inside the simulator each axis counts positive the way that its pressure difference turns the
shield: up for bottom minus top, left for right minus left.
"""

from dataclasses import dataclass
from math import cos, pi, sin
from typing import NamedTuple

from simulators.cutterhead import DIAMETER_M
from simulators.events import LostSteering
from simulators.ground import Stratum

RING_LENGTH_MM = 1_500
JACK_LIMIT_BAR = 350.0
THRUST_KN_PER_BAR = 110.0  # all cylinders together
JACK_CIRCLE_M = 0.9 * DIAMETER_M
# mm/m of angle for each metre bored and each bar beyond the bias, in ordinary ground.
STEERING_GAIN = 0.037
_DRIFT_BAR = 18.0

# Groups → name → clock position, looking toward the face.
GROUP_CLOCKS = {
    4: {"top": 12, "right": 3, "bottom": 6, "left": 9},
    6: {"a": 12, "b": 2, "c": 4, "d": 6, "e": 8, "f": 10},
}


class Jacks:
    def __init__(self, groups: int) -> None:
        self.names = list(GROUP_CLOCKS[groups])
        angles = [clock * pi / 6 for clock in GROUP_CLOCKS[groups].values()]
        # Each group's share of a vertical and of a horizontal difference.
        self._levers = [(-cos(angle) / 2, sin(angle) / 2) for angle in angles]
        self.from_invert_up = sorted(range(groups), key=lambda group: cos(angles[group]))

    def _spread(self, vertical: float, horizontal: float) -> list[float]:
        return [up * vertical + left * horizontal for up, left in self._levers]

    def pressures_bar(
        self, thrust_kn: float, vertical_bar: float, horizontal_bar: float
    ) -> tuple[list[float], float]:
        """Each group's pressure, and the share of the differences that floor and limit allow."""
        mean_bar = min(thrust_kn / THRUST_KN_PER_BAR, JACK_LIMIT_BAR)
        offsets = self._spread(vertical_bar, horizontal_bar)
        # Opposite groups mirror each other, so the largest offset is also the most negative.
        widest_bar, room_bar = max(offsets), min(mean_bar, JACK_LIMIT_BAR - mean_bar)
        share = room_bar / widest_bar if widest_bar > room_bar else 1.0
        return [mean_bar + share * offset for offset in offsets], share

    def strokes_mm(self, mean_mm: float, up_mm_m: float, left_mm_m: float) -> list[float]:
        """Strokes when the shield stands at these angles to the last ring built."""
        offsets = self._spread(up_mm_m * JACK_CIRCLE_M, left_mm_m * JACK_CIRCLE_M)
        return [mean_mm + offset for offset in offsets]


@dataclass(slots=True)
class Axis:
    """The shield's attitude in one plane, against the design axis."""

    angle_mm_m: float = 0.0
    deviation_mm: float = 0.0
    lining_mm_m: float = 0.0  # the angle of the last ring built

    def advance(self, length_mm: float, turn_mm_m_per_m: float) -> None:
        self.angle_mm_m += turn_mm_m_per_m * length_mm / 1_000
        self.deviation_mm += self.angle_mm_m * length_mm / 1_000

    @property
    def angle_to_lining_mm_m(self) -> float:
        return self.angle_mm_m - self.lining_mm_m


class Grip(NamedTuple):
    """How well the ground answers the jacks on one axis."""

    response: float  # the share of the steering gain that is left
    drift: int  # the way that the shield goes by itself as the response fails: -1, 0 or 1

    def net_bar(self, beyond_bias_bar: float) -> float:
        """The pressure difference that would turn a shield with full grip alike."""
        return self.response * beyond_bias_bar + (1 - self.response) * self.drift * _DRIFT_BAR


def grips(stratum: Stratum, chamber_bar: float, lost: LostSteering | None) -> tuple[Grip, Grip]:
    """The vertical and the horizontal grip.

    With too little pressure the face loosens and the nose has nothing to climb on; with too much
    the shield is wedged. Either way its weight pulls the nose down.
    """
    off_best = (chamber_bar - stratum.best_chamber_bar) / stratum.chamber_tolerance_bar
    response = 1 / (1 + off_best**2)
    vertical, horizontal = Grip(response, -1), Grip(response, 0)
    if lost is None:
        return vertical, horizontal
    failing = Grip(response * lost.response, -1 if lost.resists in ("up", "left") else 1)
    return (failing, horizontal) if lost.resists in ("up", "down") else (vertical, failing)
