"""The peer of `replay`: both reference models and `shap` in batch, and nothing else."""

import sys
from pathlib import Path

import lightgbm
import numpy as np
import shap
import xgboost


def main(folder):
    rows = np.load(folder / "cutter.npy")
    booster = lightgbm.Booster(model_file=folder / "cutter.txt")
    booster.predict(rows)
    shap.TreeExplainer(booster).shap_values(rows, check_additivity=False)

    rows = np.load(folder / "attitude.npy")
    booster = xgboost.Booster(model_file=folder / "attitude.json")
    booster.inplace_predict(rows)
    shap.TreeExplainer(booster).shap_values(rows, check_additivity=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
