"""Two ways to judge a model: the paper's random rows, and rings that lie in its future."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import NDArray

from monitor.core.modelling import Matrix
from monitor.training.attitude.learners import Learner
from monitor.training.attitude.windows import Windows

FIRST_TRAINING_RINGS = 10
BLOCK_RINGS = 5
MIN_RINGS = FIRST_TRAINING_RINGS + BLOCK_RINGS
_MAX_BLOCKS = 25  # on a longer drive the blocks grow instead
_TEST_SHARE = 0.2
_FOLDS = 10


@dataclass(frozen=True, slots=True)
class Fit:
    r2: float
    mse: float


@dataclass(frozen=True, slots=True)
class RandomRows:
    training: Fit
    cross_validation: Fit
    test: Fit


def fit_of(measured: Matrix, predicted: Matrix) -> Fit:
    """A score that never varies leaves nothing to explain: R² is then 0."""
    mse, variance = float(np.mean((measured - predicted) ** 2)), float(np.var(measured))
    return Fit(1 - mse / variance if variance > 1e-9 else 0.0, mse)


def random_rows(learner: Learner, windows: Windows) -> RandomRows:
    """4:1, with ten folds inside the four. Optimistic: neighbouring windows overlap."""
    order = np.random.default_rng(0).permutation(len(windows))
    test_count = ceil(_TEST_SHARE * len(windows))
    test, training = windows.take(order[:test_count]), windows.take(order[test_count:])
    folds = np.arange(len(training)) % _FOLDS
    out_of_fold = np.empty(len(training))
    for fold in np.unique(folds):
        out = folds == fold
        out_of_fold[out] = learner(training.take(~out))(training.take(out))
    predict = learner(training)
    return RandomRows(
        fit_of(training.scores, predict(training)),
        fit_of(training.scores, out_of_fold),
        fit_of(test.scores, predict(test)),
    )


def forward_blocks(windows: Windows) -> list[NDArray[np.intp]]:
    """The ring positions of each held-out block."""
    later = np.unique(windows.positions)[FIRST_TRAINING_RINGS:]
    return np.array_split(later, min(len(later) // BLOCK_RINGS, _MAX_BLOCKS))


def forward_predictions(learner: Learner, windows: Windows) -> Matrix:
    """For the windows of every block, from a model that saw only the rings before that block."""
    return np.concatenate(
        [
            learner(windows.take(windows.positions < block[0]))(
                windows.take(np.isin(windows.positions, block))
            )
            for block in forward_blocks(windows)
        ]
    )


def last_ring_scores(windows: Windows, held_out: Windows) -> Matrix:
    """For each held-out window, the mean score of the last scored ring before its own."""
    positions, scores = windows.ring_means(windows.scores)
    return scores[np.searchsorted(positions, held_out.positions) - 1]
