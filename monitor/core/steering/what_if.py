"""Asks a model what one setting would do at other values, and picks one safe step."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import floor

import numpy as np

from monitor.core.channels import CHAMBER, SPEED
from monitor.core.phrases import Phrase, say
from monitor.core.steering.inputs import SHIFTS
from monitor.core.steering.score_model import ScoreModel
from monitor.core.steering.settings import Bounds, SteeringSettings

_MIN_GAIN_POINTS = 1.0
_SMALLEST_STEP_SHARE = 0.25  # less is lost in the swing of the reading
_GRID_POINTS = 41
# Beyond the quartiles, in widths between them: the usual fence for outliers.
_UNUSUAL_WIDTHS = 1.5


@dataclass(frozen=True, slots=True)
class Lever:
    """Something that the driver can set."""

    channel: str
    window: Bounds
    step: float
    decimals: int


@dataclass(frozen=True, slots=True)
class Move:
    channel: str
    from_value: float
    to_value: float
    gain: float


def levers(settings: SteeringSettings) -> list[Lever]:
    """Those for which the engineer has set a window."""
    settable = (
        (CHAMBER, settings.chamber_window_bar, settings.chamber_step_bar, 2),
        (SPEED, settings.speed_window_mm_min, settings.speed_step_mm_min, 0),
    )
    return [Lever(c, window, step, decimals) for c, window, step, decimals in settable if window]


def best_move(
    model: ScoreModel,
    inputs: Mapping[str, float],
    lever: Lever,
    present: float,
    level: float,
    *,
    under_way: bool,
) -> Move | Phrase:
    """One step from `present`, or why there is none. The model knows values less `level`."""
    name = SHIFTS[lever.channel]
    seen = next((item for item in model.card.inputs if item.name == name), None)
    if seen is None:
        return say("advice.unseen", channel=lever.channel)
    present = round(present, lever.decimals)
    # A few poor rings always coincide with some setting or other. So advice starts only from
    # an unusual value, and leads back to those at which the shield has answered well.
    usual_low, usual_high = (level + shift for shift in model.usual_range(name))
    margin = 0.0 if under_way else _UNUSUAL_WIDTHS * (usual_high - usual_low)
    if not (present < usual_low - margin or present > usual_high + margin):
        return say("advice.no_gain")
    low, high = max(lever.window[0], level + seen.low), min(lever.window[1], level + seen.high)
    ends = (present, usual_high) if present < usual_low else (usual_low, present)
    targets = np.linspace(*ends, _GRID_POINTS).round(lever.decimals)
    longest = floor(lever.step * 10**lever.decimals + 1e-9) / 10**lever.decimals
    steps = (present + (targets - present).clip(-longest, longest)).round(lever.decimals)
    allowed = (low <= targets) & (targets <= high) & (low <= steps) & (steps <= high)
    allowed &= abs(steps - present) >= _SMALLEST_STEP_SHARE * lever.step
    if not allowed.any():
        if not lever.window[0] <= present <= lever.window[1]:
            return say("advice.outside_window", channel=lever.channel)
        if not low <= present <= high:
            return say("advice.unseen", channel=lever.channel)
        return say("advice.no_gain")
    targets, steps = targets[allowed], steps[allowed]

    row = np.array(model.row({**inputs, name: present - level}))
    rows = np.tile(row, (len(targets), 1))
    rows[:, model.names.index(name)] = targets - level
    # Trees answer in stairs, and one step may end on the same stair. It is credited with its
    # share of the way to a better one.
    gains = model.gains(rows, row) * (steps - present) / (targets - present)
    best = gains.argmax()
    if gains[best] < _MIN_GAIN_POINTS:
        return say("advice.no_gain")
    return Move(lever.channel, present, float(steps[best]), round(float(gains[best]), 1))
