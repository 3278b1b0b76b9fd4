"""Small boosters on random data, and their model files."""

import lightgbm
import numpy as np
import xgboost

from monitor.core.modelling import ModelCard, ModelInput
from monitor.models.files import model_text


def card_for(names, task="cutter"):
    return ModelCard(task, "site", tuple(ModelInput(name, "", -3, 3) for name in names), True)


def names_for(input_count):
    return [f"x{column}" for column in range(input_count)]


def random_data(seed, input_count=4, row_count=300, missing_share=0.0):
    """Every third input is coarse, so that it has ties, zeros and few thresholds."""
    random = np.random.default_rng(seed)
    rows = random.normal(size=(row_count, input_count))
    rows[:, ::3] = rows[:, ::3].round()
    targets = np.sin(rows @ random.normal(size=input_count)) + rows[:, 0] * rows[:, -1]
    rows[random.random(rows.shape) < missing_share] = np.nan
    return rows, targets + random.normal(scale=0.3, size=row_count)


def train_lightgbm(rows, targets, tree_count=5, names="auto", weights=None, **parameters):
    defaults = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 2, "num_leaves": 8}
    data = lightgbm.Dataset(rows, targets, weight=weights, feature_name=names)
    return lightgbm.train(defaults | parameters, data, tree_count)


def train_xgboost(rows, targets, tree_count=5, names=None, weights=None, **parameters):
    data = xgboost.DMatrix(rows, targets, weight=weights, feature_names=names, nthread=1)
    return xgboost.train({"nthread": 1, "max_depth": 3} | parameters, data, tree_count)


TRAINERS = {"lightgbm": train_lightgbm, "xgboost": train_xgboost}


def small_text(library="lightgbm", task="cutter", seed=0, **options):
    booster = TRAINERS[library](*random_data(seed), **options)
    return model_text(card_for(names_for(4), task), booster)
