"""Forces on the cutterhead, from a model of one disc."""

from math import pi, sqrt

from simulators.ground import Face, Stratum

DIAMETER_M = 6.28
DISCS = 46
FACE_KN_PER_BAR = 100 * pi * DIAMETER_M**2 / 4
IDLE_TORQUE_KNM = 120.0  # bearing and seals

_DISC_DIAMETER_MM = 432  # 17 inches
_MEAN_TRACK_RADIUS_M = 0.3 * DIAMETER_M
_NORMAL_KN_AT_1_MM = 86.0  # in ground of strength 1
# A failed disc slides on a flat and leaves a ridge to its neighbours. What it adds, as a share
# of a sound disc's normal force:
_FAILED_EXTRA_NORMAL = 1.2
_FAILED_EXTRA_DRAG = 0.27


def cutting_loads(
    stratum: Stratum, face: Face, penetration_mm: float, failed_discs: float, chamber_fill: float
) -> tuple[float, float]:
    """Contact force in kN and torque in kN·m, at a penetration per revolution."""
    normal_kn = _NORMAL_KN_AT_1_MM * face.strength * penetration_mm ** (1 / 3)
    # The resultant halves the arc of contact, so rolling force grows as penetration^(5/6).
    rolling_kn = normal_kn * sqrt(penetration_mm / _DISC_DIAMETER_MM)
    clogging = face.geology.clogging

    contact_kn = normal_kn * (DISCS + _FAILED_EXTRA_NORMAL * failed_discs) * (1 + 0.15 * clogging)
    tangential_kn = DISCS * rolling_kn + _FAILED_EXTRA_DRAG * failed_discs * normal_kn
    muck_knm = stratum.muck_torque_knm * chamber_fill * (1 + 1.5 * clogging)
    torque_knm = IDLE_TORQUE_KNM + face.drag * (tangential_kn * _MEAN_TRACK_RADIUS_M + muck_knm)
    return contact_kn, torque_knm
