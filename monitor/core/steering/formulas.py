"""The shield control performance index (SCPI) and its score."""

from collections.abc import Sequence


def scpi(effort_bar: float, response_mm_m: float) -> float:
    """Eq. 1: the effort that each mm/m of turn costs. The response is never negative."""
    return effort_bar / (response_mm_m + 1)


def literal_scpi(pressure_difference_bar: float, turn_deg: float) -> float | None:
    """Eq. 1 as the paper prints it: no trim, and a signed angle in degrees."""
    return pressure_difference_bar / (turn_deg + 1) if turn_deg > -0.99 else None


def score(scpi_bar: float, bound_bar: float) -> float:
    """Eq. 2 between the bounds ±S, where it reduces to a triangle with its peak at 0."""
    return max(0.0, 100 * (1 - abs(scpi_bar) / bound_bar))


def weighted_mean(pairs: Sequence[tuple[float, float]]) -> float:
    """Of (value, weight) pairs."""
    return sum(value * weight for value, weight in pairs) / sum(weight for _, weight in pairs)


def weighted_variance(pairs: Sequence[tuple[float, float]]) -> float:
    mean = weighted_mean(pairs)
    return weighted_mean([((value - mean) ** 2, weight) for value, weight in pairs])
