"""The control: could labels dealt at random have done as well?

A permutation test. Labels move between short runs of rings, because neighbouring rings resemble
each other and share a label. The better of the two input sets counts, in every shuffle as with the
true labels, so that having a choice earns nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, groupby

import numpy as np
from sklearn.metrics import roc_auc_score

from monitor.training.cutter.boosting import balancing_weights, fit_booster, log_odds
from monitor.training.cutter.inputs import columns_of
from monitor.training.cutter.labels import Label
from monitor.training.cutter.recording import Integers, Mask, Recording, spread

SHUFFLE_COUNT = 199
MAX_P_VALUE = 0.02
_ROWS_A_RUN = 8
_MAX_SOUND_RUNS = 200
# Fixed beforehand and small: a search on the true labels alone would favour them.
_PARAMETERS = {"num_leaves": 4, "learning_rate": 0.3, "min_data_in_leaf": 8, "max_bin": 31}
_TREE_COUNT = 12


@dataclass(frozen=True, slots=True)
class Control:
    """Areas under the ROC curve, over runs of rings that the model had not seen."""

    auc: float
    shuffled_aucs: list[float]

    @property
    def p_value(self) -> float:
        as_good = sum(shuffled >= self.auc for shuffled in self.shuffled_aucs)
        return (as_good + 1) / (len(self.shuffled_aucs) + 1)

    @property
    def beaten(self) -> bool:
        return self.p_value <= MAX_P_VALUE


def run_control(
    recording: Recording, folds: list[Mask], seed: int, on_shuffle: Callable[[], None]
) -> Control:
    runs = [run[spread(len(run), _ROWS_A_RUN)] for run in _runs(recording)]
    steps = np.concatenate(runs)
    run_of_row = np.repeat(np.arange(len(runs)), [len(run) for run in runs])
    tests = [test for fold in folds if (test := fold[steps]).any() and not test.all()]
    input_sets = recording.input_sets().values()

    def held_out_auc(names: tuple[str, ...], run_abnormal: Mask) -> float:
        rows, abnormal = recording.rows[steps][:, columns_of(names)], run_abnormal[run_of_row]
        scores = np.zeros(len(rows))
        for test in tests:
            weights = balancing_weights(abnormal[~test])
            booster = fit_booster(
                rows[~test],
                abnormal[~test],
                names,
                _PARAMETERS,
                seed,
                weights=weights,
                tree_count=_TREE_COUNT,
            )
            scores[test] = log_odds(booster, rows[test])
        run_scores = np.bincount(run_of_row, scores) / np.bincount(run_of_row)
        return float(roc_auc_score(run_abnormal, run_scores))

    def best_auc(run_abnormal: Mask) -> float:
        on_shuffle()
        return max(held_out_auc(names, run_abnormal) for names in input_sets)

    truth = recording.abnormal[[run[0] for run in runs]]
    random = np.random.default_rng(seed)
    shuffled = [best_auc(random.permutation(truth)) for _ in range(SHUFFLE_COUNT)]
    return Control(best_auc(truth), shuffled)


def _runs(recording: Recording) -> list[Integers]:
    """The steps of each inspection's abnormal rings, and of sound rings cut to like lengths."""
    labels = recording.labels
    abnormal_runs, sound_stretches = [], []
    for (_, abnormal), group in groupby(
        np.unique(recording.ring[recording.known]).tolist(),
        key=lambda ring: (labels.cycle(ring), labels.label(ring) is Label.ABNORMAL),
    ):
        (abnormal_runs if abnormal else sound_stretches).append(list(group))
    lengths = cycle([len(run) for run in abnormal_runs])
    sound_runs = []
    for rings in sound_stretches:
        while rings:
            length = next(lengths)
            sound_runs.append(rings[:length])
            del rings[:length]
    kept = [sound_runs[index] for index in spread(len(sound_runs), _MAX_SOUND_RUNS)]
    return [np.flatnonzero(np.isin(recording.ring, rings)) for rings in abnormal_runs + kept]
