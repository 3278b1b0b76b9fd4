"""The search for LightGBM's seven hyperparameters: Bayesian, or over a grid to compare."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from time import perf_counter

import numpy as np
from bayes_opt import TargetSpace
from bayes_opt.acquisition import ExpectedImprovement
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from monitor.training.cutter.boosting import Parameters

Objective = Callable[[Parameters], float]  # higher is better

# The paper's Table 6.
RANGES = {
    "num_leaves": (20, 60),
    "max_depth": (3, 7),
    "learning_rate": (0.01, 1.0),
    "subsample": (0.5, 1.0),
    "colsample_bytree": (0.5, 1.0),
    "reg_alpha": (0.0, 1.0),
    "reg_lambda": (0.0, 1.0),
}
# The smallest grid that varies all seven: 128 trials.
GRID = RANGES | {"max_depth": (5, 7), "learning_rate": (0.1, 0.5)}
MAX_RANDOM_TRIALS = 5


@dataclass(frozen=True, slots=True)
class Trial:
    parameters: Parameters
    score: float
    elapsed_s: float  # since the search began, the Gaussian process's own time included


@dataclass(slots=True)
class Search:
    objective: Objective
    trials: list[Trial] = field(default_factory=list)
    _start_s: float = field(default_factory=perf_counter)

    @property
    def best(self) -> Trial:
        return max(self.trials, key=lambda trial: trial.score)

    @property
    def elapsed_s(self) -> float:
        return self.trials[-1].elapsed_s

    def seconds_to_reach(self, score: float) -> float | None:
        return next((trial.elapsed_s for trial in self.trials if trial.score >= score), None)

    def attempt(self, parameters: Parameters) -> float:
        score = self.objective(parameters)
        self.trials.append(Trial(parameters, score, perf_counter() - self._start_s))
        return score


def bayesian_search(objective: Objective, trial_count: int, seed: int) -> Search:
    """A Gaussian process over the unit cube, and the next trial where improvement is expected."""
    search, random = Search(objective), np.random.RandomState(seed)
    scores: dict[tuple[float, ...], float] = {}
    for number in range(trial_count):
        exploring = number < min(MAX_RANDOM_TRIALS, max(2, trial_count // 2))
        point = random.random_sample(len(RANGES)) if exploring else _suggest(scores, random)
        scores[tuple(point)] = search.attempt(_parameters(point))
    return search


def _suggest(scores: dict[tuple[float, ...], float], random: np.random.RandomState) -> np.ndarray:
    space = TargetSpace(None, dict.fromkeys(RANGES, (0.0, 1.0)))
    # Ranks, or a few hopeless trials would flatten the differences among the good ones.
    for rank, point in enumerate(sorted(scores, key=scores.__getitem__)):
        space.register(np.array(point), rank)
    # A length for each hyperparameter, since most matter little.
    kernel = ConstantKernel(1.0, (0.3, 10)) * Matern([1.0] * len(RANGES), (0.2, 20), nu=2.5)
    process = GaussianProcessRegressor(kernel, alpha=1e-2, normalize_y=True)
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        suggestion = ExpectedImprovement(xi=0.01).suggest(
            process, space, n_random=2_000, n_smart=1, random_state=random
        )
    return np.asarray(suggestion)


def grid_search(objective: Objective) -> Search:
    search = Search(objective)
    for values in product(*GRID.values()):
        search.attempt(dict(zip(GRID, values, strict=True)))
    return search


def _parameters(point: np.ndarray) -> Parameters:
    parameters: dict[str, float] = {}
    for (name, (low, high)), share in zip(RANGES.items(), point.tolist(), strict=True):
        if name == "learning_rate":  # it spans two decades
            parameters[name] = round(low * (high / low) ** share, 4)
        else:
            parameters[name] = round(
                low + share * (high - low), None if isinstance(low, int) else 3
            )
    return parameters
