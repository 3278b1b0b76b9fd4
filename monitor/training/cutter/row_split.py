"""The paper's recipe as printed: raw inputs, and rows dealt at random 7:2:1.

Every ring has rows on both sides of this split, so it mostly shows how well a model recognises
rings. It is run for comparison, and decides nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.core.modelling import Matrix
from monitor.training.cutter.boosting import Parameters, fit_booster, log_odds
from monitor.training.cutter.classifiers import Predictions, preset_scores
from monitor.training.cutter.cleaning import typical_rows
from monitor.training.cutter.inputs import columns_of
from monitor.training.cutter.recording import Mask, Recording
from monitor.training.cutter.search import Search, bayesian_search, grid_search

TUNED = "BO-LightGBM"
GRID_TUNED = "Grid-LightGBM"


@dataclass(frozen=True, slots=True)
class RowSplit:
    names: tuple[str, ...]
    row_count: int
    training_rows: Matrix
    kept: Mask  # of the training rows, by the cleaning
    models: dict[str, Predictions]  # on the test rows
    searches: dict[str, Search]  # scored by accuracy on the validation rows


def run_row_split(
    recording: Recording, trial_count: int, seed: int, *, grid: bool, on_fit: Callable[[], None]
) -> RowSplit:
    names = recording.input_sets()["raw"]
    rows, abnormal = recording.sample_rows[:, columns_of(names)], recording.sample_abnormal
    order = np.random.default_rng(seed).permutation(len(rows))
    training, validation, test = np.split(order, [len(rows) * 7 // 10, len(rows) * 9 // 10])
    training.sort()
    kept = typical_rows(rows[training], seed)
    clean_rows, clean_abnormal = rows[training[kept]], abnormal[training[kept]]

    def tuned(parameters: Parameters, judged: np.ndarray) -> Predictions:
        booster = fit_booster(clean_rows, clean_abnormal, names, parameters, seed)
        return Predictions(abnormal[judged], log_odds(booster, rows[judged]))

    def objective(parameters: Parameters) -> float:
        on_fit()
        return tuned(parameters, validation).accuracy

    presets = preset_scores(clean_rows, clean_abnormal, rows[test], names, seed)
    models = {name: Predictions(abnormal[test], scores) for name, scores in presets.items()}
    searches = {GRID_TUNED: grid_search(objective)} if grid else {}
    searches[TUNED] = bayesian_search(objective, trial_count, seed)
    models |= {name: tuned(search.best.parameters, test) for name, search in searches.items()}
    return RowSplit(names, len(rows), rows[training], kept, models, searches)
