"""LightGBM, as every cutter model is fitted."""

from collections.abc import Mapping, Sequence

import lightgbm
import numpy as np

from monitor.core.modelling import Matrix
from monitor.training.cutter.inputs import directions_of
from monitor.training.cutter.recording import Mask

Parameters = Mapping[str, float]

TREE_COUNT = 100
# The paper's Table 4.
PRESET: Parameters = {
    "num_leaves": 30,
    "max_depth": 3,
    "learning_rate": 0.1,
    "subsample": 0.1,
    "colsample_bytree": 1.0,
    "reg_alpha": 1.0,
    "reg_lambda": 1.0,
}
_FIXED = {
    "objective": "binary",
    "subsample_freq": 1,  # without it, `subsample` does nothing
    # The same rows and seed give the same trees.
    "deterministic": True,
    "force_row_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}


def fit_booster(
    rows: Matrix,
    abnormal: Mask,
    names: Sequence[str],
    parameters: Parameters,
    seed: int,
    *,
    weights: Matrix | None = None,
    tree_count: int = TREE_COUNT,
) -> lightgbm.Booster:
    data = lightgbm.Dataset(rows, abnormal.astype(float), weight=weights, feature_name=list(names))
    held = {
        "monotone_constraints": directions_of(names),
        "monotone_constraints_method": "intermediate",
    }
    return lightgbm.train({**_FIXED, **held, **parameters, "seed": seed}, data, tree_count)


def log_odds(booster: lightgbm.Booster, rows: Matrix) -> Matrix:
    return np.asarray(booster.predict(rows, raw_score=True, num_threads=1))


def balancing_weights(abnormal: Mask) -> Matrix:
    """Both classes count alike, however many rings each has."""
    counts = np.bincount(abnormal, minlength=2)
    return np.asarray(len(abnormal) / 2 / counts[abnormal.astype(int)])
