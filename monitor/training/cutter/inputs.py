"""What a model file says about each input."""

from collections.abc import Sequence

import numpy as np

from monitor.core.channels import channel_specs
from monitor.core.modelling import Matrix, ModelInput

# Which way damage moves a relative input. Held to this, a model cannot learn that more torque
# is healthier from the accident of a few rings.
DIRECTIONS = {
    "penetration_change_pct": -1,
    "thrust_excess_pct": 1,
    "torque_excess_pct": 1,
    "torque_ratio_pct": 1,
    "torque_scatter_pct": 0,
}


def unit_of(name: str) -> str:
    spec = channel_specs(()).get(name)
    return spec.unit if spec else "%"


def describe_inputs(names: Sequence[str], rows: Matrix) -> tuple[ModelInput, ...]:
    ranges = zip(np.nanmin(rows, axis=0).tolist(), np.nanmax(rows, axis=0).tolist(), strict=True)
    return tuple(
        ModelInput(name, unit_of(name), low, high)
        for name, (low, high) in zip(names, ranges, strict=True)
    )
