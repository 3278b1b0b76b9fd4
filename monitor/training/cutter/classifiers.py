"""The paper's four classifiers at their presets, and its five measures of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from monitor.core.modelling import Matrix
from monitor.training.cutter.boosting import PRESET, fit_booster, log_odds
from monitor.training.cutter.recording import Mask

NEIGHBOURS = 5
# Bounds on time: the SVM's grows with the square of its rows.
MAX_SVM_ROWS = 5_000
MAX_ROWS_A_TREE = 10_000


@dataclass(frozen=True, slots=True)
class Predictions:
    """A score above zero says abnormal, which is the positive class."""

    abnormal: Mask
    scores: Matrix

    @property
    def accuracy(self) -> float:
        return float(np.mean((self.scores > 0) == self.abnormal))

    @property
    def confusion(self) -> list[list[int]]:
        """Truth by row and prediction by column, normal first."""
        matrix = metrics.confusion_matrix(self.abnormal, self.scores > 0, labels=[False, True])
        return [[int(count) for count in row] for row in matrix]

    def measures(self) -> dict[str, float | None]:
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(
            self.abnormal, self.scores > 0, average="binary", zero_division=0
        )
        both_classes = 0 < self.abnormal.sum() < len(self.abnormal)
        return {
            "accuracy": self.accuracy,
            "precision": float(precision),
            "recall": float(recall),
            "f1": float(f1),
            "auc": metrics.roc_auc_score(self.abnormal, self.scores) if both_classes else None,
        }


def preset_scores(
    rows: Matrix, abnormal: Mask, test_rows: Matrix, names: Sequence[str], seed: int
) -> dict[str, Matrix]:
    """Each classifier's scores for `test_rows`, after training on `rows`."""
    if len(rows) < NEIGHBOURS or len(set(abnormal.tolist())) < 2:
        only_class = np.full(len(test_rows), 1.0 if abnormal.any() else -1.0)
        return dict.fromkeys(["KNN", "SVM", "Random forest", "LightGBM"], only_class)
    scaler = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
    scaled, test_scaled = scaler.fit_transform(rows), scaler.transform(test_rows)
    few = np.random.default_rng(seed).permutation(len(rows))[:MAX_SVM_ROWS]
    neighbours = KNeighborsClassifier(NEIGHBOURS).fit(scaled, abnormal)
    forest = RandomForestClassifier(
        n_estimators=100,
        max_depth=10,
        min_samples_leaf=20,
        max_samples=min(len(rows), MAX_ROWS_A_TREE),
        random_state=seed,
    ).fit(scaled, abnormal)
    # A tree sees a tenth of the rows: of a few rings, too few for LightGBM's 20 a leaf.
    preset = {**PRESET, "min_data_in_leaf": min(20, max(2, len(rows) // 100))}
    return {
        "KNN": neighbours.predict_proba(test_scaled)[:, 1] - 0.5,
        "SVM": SVC(C=1).fit(scaled[few], abnormal[few]).decision_function(test_scaled),
        "Random forest": forest.predict_proba(test_scaled)[:, 1] - 0.5,
        "LightGBM": log_odds(fit_booster(rows, abnormal, names, preset, seed), test_rows),
    }
