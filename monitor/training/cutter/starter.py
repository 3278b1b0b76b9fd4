"""The starter model, from simulated drives whose damage is known step by step."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import cos, pi
from random import Random

import lightgbm
import numpy as np

from monitor.core.channels import SPEED, THRUST, TORQUE
from monitor.core.cutter.baseline import Baseline
from monitor.core.cutter.features import (
    INPUTS,
    RELATIVE_INPUTS,
    TorqueScatter,
    face_kn_per_bar,
    input_row,
    load_of,
)
from monitor.core.modelling import ModelCard
from monitor.core.samples import Step
from monitor.core.settings import PipelineSettings
from monitor.models.files import model_text
from monitor.training.cutter.inputs import DIRECTIONS, describe_inputs

# Fewer failed discs are lost in the ground's own scatter, and would only teach false alarms.
SERIOUS_BAD_CUTTERS = 10
STANDARD_DAMAGE = {THRUST: 1.10, TORQUE: 1.25, SPEED: 0.70}
SEVERITIES = (0.8, 1.3)  # powers of the standard damage
TREE_COUNT = 60
_PARAMETERS = {
    "objective": "binary",
    "num_leaves": 12,
    "learning_rate": 0.15,
    "min_data_in_leaf": 200,
    "max_bin": 63,
    "monotone_constraints": [DIRECTIONS[name] for name in RELATIVE_INPUTS],
    "monotone_constraints_method": "intermediate",
    "deterministic": True,
    "force_row_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}


@dataclass(frozen=True, slots=True)
class KnownDrive:
    steps: Sequence[Step]
    bad_cutters: Mapping[int, int]  # ring → by its end


def damaged(values: Mapping[str, float], severity: float = 1.0) -> dict[str, float]:
    """The readings with the standard damage written in."""
    return {name: x * STANDARD_DAMAGE.get(name, 1.0) ** severity for name, x in values.items()}


def train_starter(drives: Iterable[KnownDrive], settings: PipelineSettings, seed: int) -> str:
    """The text of the model file."""
    random = Random(seed)
    examples = [
        example
        for drive in drives
        for soft in (False, True)
        for example in _examples(drive, settings, random, soft_zones=soft)
    ]
    columns = [INPUTS.index(name) for name in RELATIVE_INPUTS]
    rows = np.array([row for row, _ in examples])[:, columns]
    labels = np.array([label for _, label in examples])
    data = lightgbm.Dataset(rows, labels, feature_name=list(RELATIVE_INPUTS))
    booster = lightgbm.train(_PARAMETERS | {"seed": seed}, data, TREE_COUNT)
    card = ModelCard(
        task="cutter",
        source="starter",
        inputs=describe_inputs(RELATIVE_INPUTS, rows),
        validated=False,  # on any site's inspections
        details={"trained_on": "simulator", "seed": str(seed)},
    )
    return model_text(card, booster)


def _examples(
    drive: KnownDrive, settings: PipelineSettings, random: Random, *, soft_zones: bool
) -> Iterator[tuple[tuple[float, ...], bool]]:
    """Each sound step twice, as it was and damaged, and the steps of serious damage."""
    kn_per_bar, baseline = face_kn_per_bar(settings.diameter_m), Baseline()
    scatter, softness = TorqueScatter(), _softness(random)
    for step in drive.steps:
        values = _softened(step.means, next(softness)) if soft_zones else step.means
        bad_cutters = drive.bad_cutters[step.ring]
        cases = [(values, True)] if bad_cutters >= SERIOUS_BAD_CUTTERS else []
        if not bad_cutters:
            cases = [(values, False), (damaged(values, random.uniform(*SEVERITIES)), True)]
        for case, label in cases if len(baseline.metres) >= settings.cutter.learn_m else ():
            if load := load_of(case):
                yield input_row(load, case, None, baseline.usual, scatter.pct, kn_per_bar), label
        if not bad_cutters and (load := load_of(values)):
            baseline.add(load, step.length_mm, frozen=False, keep_m=settings.cutter.baseline_m)
            scatter.add(load.torque_knm, step.length_mm)


def _softness(random: Random) -> Iterator[float]:
    """Step by step: 0 in the simulated ground, up to 1 in the middle of a soft zone."""
    while True:
        yield from [0.0] * random.randint(100, 500)
        depth, steps = random.uniform(0.3, 1), random.randint(100, 300)
        for step in range(steps):
            yield depth * min(1.0, 0.75 * (1 - cos(2 * pi * step / steps)))


def _softened(values: Mapping[str, float], softness: float) -> dict[str, float]:
    """Where the muck circuit sets the speed, soft ground takes load off and adds no advance."""
    factors = {TORQUE: 0.2**softness, THRUST: 0.75**softness}
    return {name: value * factors.get(name, 1.0) for name, value in values.items()}
