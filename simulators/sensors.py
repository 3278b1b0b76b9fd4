"""What the instruments make of the machine's true state: sampling, noise and resolution."""

from collections.abc import Iterator, Sequence
from math import degrees, pi
from random import Random
from typing import NamedTuple

import numpy as np

from simulators.shield import JACK_LIMIT_BAR, Axis

Row = dict[str, float]

_GUIDANCE_CHANNELS = (
    "roll_deg",
    "pitch_deg",
    "yaw_deg",
    "deviation_vertical_mm",
    "deviation_horizontal_mm",
)
NO_FIX: tuple[float, ...] = ()
_DESIGN_GRADE_MM_M = -3.0
_ANGLE_RESOLUTION_DEG = 0.02


class Moment(NamedTuple):
    """The true state at one instant. Between two moments it changes linearly."""

    time_s: float
    # Thrust, speed, torque, rpm, chamber pressure, chainage, the jack pressures, the strokes.
    analogue: tuple[float, ...]
    fix: tuple[float, ...]  # held until the next moment
    shaking: float  # 0 at rest, 1 in ordinary boring


def guidance_fix(
    vertical: Axis, horizontal: Axis, roll_deg: float, random: Random
) -> tuple[float, ...]:
    """One sighting of the total station, with yaw and deviation positive to the right."""

    def coarse(angle_deg: float) -> float:
        steps = round(random.gauss(angle_deg, 0.008) / _ANGLE_RESOLUTION_DEG)
        return round(steps * _ANGLE_RESOLUTION_DEG, 2)

    return (
        coarse(roll_deg),
        coarse(degrees((vertical.angle_mm_m + _DESIGN_GRADE_MM_M) / 1_000)),
        coarse(degrees(-horizontal.angle_mm_m / 1_000)),
        float(round(random.gauss(vertical.deviation_mm, 1))),
        float(round(random.gauss(-horizontal.deviation_mm, 1))),
    )


class _Gauge(NamedTuple):
    decimals: int
    noise: float = 0.0  # standard deviation, in the channel's unit
    vibration: float = 0.0  # standard deviation while boring, as a share of the reading
    per_revolution: float = 0.0  # amplitude while boring, as a share of the reading
    highest: float = np.inf


def _gauges(groups: Sequence[str]) -> dict[str, _Gauge]:
    jack = _Gauge(1, noise=0.1, vibration=0.005, per_revolution=0.004, highest=JACK_LIMIT_BAR)
    return {
        "thrust_kn": _Gauge(0, noise=3, vibration=0.005, per_revolution=0.004),
        "speed_mm_min": _Gauge(1, vibration=0.035),
        "torque_knm": _Gauge(0, vibration=0.04, per_revolution=0.035),
        "rpm": _Gauge(2, vibration=0.002),
        "chamber_bar": _Gauge(2, noise=0.008),
        "chainage_m": _Gauge(3),
        **{f"jack_{group}_bar": jack for group in groups},
        **{f"stroke_{group}_mm": _Gauge(1, noise=0.1) for group in groups},
    }


def column_names(groups: Sequence[str]) -> list[str]:
    return ["time", "ring", *_gauges(groups), *_GUIDANCE_CHANNELS]


class Sensors:
    def __init__(self, groups: Sequence[str], period_s: float, start_ms: int, random: Random):
        self._names = column_names(groups)
        self._period_ms = round(period_s * 1_000)
        self._start_ms = start_ms
        self._taken = 0
        self._random = np.random.default_rng(random.getrandbits(64))
        self._head_angle = 0.0
        decimals, self._noise, self._vibration, self._per_revolution, self._highest = np.array(
            list(_gauges(groups).values())
        ).T
        self._scale = 10.0**decimals

    def sample(self, ring: int, moments: Sequence[Moment]) -> Iterator[Row]:
        """The rows that fall due from the first of these moments until just before the last."""
        due = -int(-moments[-1].time_s * 1_000 // self._period_ms)
        if due <= self._taken:
            return
        offsets_ms = np.arange(self._taken, due) * self._period_ms
        self._taken = due
        times_ms = np.array([moment.time_s for moment in moments]) * 1_000
        before = np.searchsorted(times_ms[1:-1], offsets_ms, side="right")
        share = (offsets_ms - times_ms[before]) / (times_ms[before + 1] - times_ms[before])
        states = np.array([(*moment.analogue, moment.shaking) for moment in moments])
        true = states[before] + share[:, None] * (states[before + 1] - states[before])
        readings = self._read(true[:, :-1], shaking=true[:, -1:])

        # An outage leaves the guidance channels, which come last, out of the row.
        fixes = [moment.fix for moment in moments]
        stamps = (offsets_ms + self._start_ms).tolist()
        for stamp, values, index in zip(stamps, readings.tolist(), before.tolist(), strict=True):
            yield dict(zip(self._names, (stamp, ring, *values, *fixes[index]), strict=False))

    def _read(self, true: np.ndarray, shaking: np.ndarray) -> np.ndarray:
        rpm = true[:, 3]
        angles = self._head_angle + np.cumsum(rpm) * 2 * pi * self._period_ms / 60_000
        self._head_angle = angles[-1]
        swing = shaking * true
        deviation = np.hypot(self._noise, swing * self._vibration)
        readings = true + deviation * self._random.standard_normal(true.shape)
        readings += swing * self._per_revolution * np.sin(angles)[:, None]
        rounded: np.ndarray = np.rint(readings.clip(0, self._highest) * self._scale) / self._scale
        return rounded
