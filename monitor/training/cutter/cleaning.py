"""The paper's cleaning: a one-class SVM that keeps nine rows in ten."""

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from monitor.core.modelling import Matrix
from monitor.training.cutter.recording import Mask

DROPPED_SHARE = 0.1
# The fit takes time in the square of its rows, and more rows hardly move its boundary.
MAX_FITTED_ROWS = 5_000
MIN_ROWS = 50  # below this, every row is on the boundary


def typical_rows(rows: Matrix, seed: int) -> Mask:
    """Only ever for training rows: no test row or live sample is dropped."""
    if len(rows) < MIN_ROWS:
        return np.ones(len(rows), dtype=np.bool_)
    fitted = np.random.default_rng(seed).permutation(rows)[:MAX_FITTED_ROWS]
    svm = make_pipeline(
        SimpleImputer(keep_empty_features=True), StandardScaler(), OneClassSVM(nu=DROPPED_SHARE)
    )
    scores = svm.fit(fitted).decision_function(rows)
    kept: Mask = scores >= np.quantile(scores, DROPPED_SHARE)
    return kept
