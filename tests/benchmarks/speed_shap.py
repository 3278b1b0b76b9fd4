"""Prediction and SHAP beside `shap`, the boosters' own contributions and woodelf."""

import time
import warnings

import lightgbm
import numpy as np
import pandas as pd
import shap
import xgboost
from woodelf import WoodelfExplainer

from monitor.models.files import parse_model
from tests.benchmarks.figures import Figure, faster

SINGLE_ROWS = 300
BOOSTER_BATCH_ROWS = 2_000  # their cost a row does not fall with more


def measure(workload):
    warnings.filterwarnings("ignore", "LightGBM binary classifier")
    cases = [
        ("Reference LightGBM", workload.reference_cutter, True),
        ("Reference XGBoost", workload.reference_attitude, True),
        ("Starter cutter model", workload.starter, False),
        ("Refitted steering model", workload.refit, False),
    ]
    for name, case, has_targets in cases:
        # Shuffled, so that the tables gain nothing from a signal that drifts.
        rows = np.random.default_rng(0).permutation(case.rows)
        yield from _compare(name, case, rows, has_targets)


def _least_s(work, repeats=3):
    times_s = []
    for _ in range(repeats):
        began_s = time.process_time()
        work()
        times_s.append(time.process_time() - began_s)
    return min(times_s)


def _compare(name, case, rows, has_targets):
    model, booster = case.model, case.booster()
    explainer = shap.TreeExplainer(booster)
    is_lightgbm = isinstance(booster, lightgbm.Booster)

    def ours(batch):
        contributions = model.explain(batch)
        return model.base + contributions.sum(axis=1), contributions

    def with_shap(batch):
        """A prediction is the sum of the values, so no peer is charged a second call."""
        return explainer.shap_values(batch, check_additivity=False)

    def with_booster(batch):
        if is_lightgbm:
            return booster.predict(batch, pred_contrib=True, num_threads=1)
        return booster.predict(xgboost.DMatrix(batch, nthread=1), pred_contribs=True)

    def singly_us(way):
        singles = rows[:SINGLE_ROWS, None]
        return _least_s(lambda: [way(row) for row in singles]) / len(singles) * 1e6

    def batch_us(way, batch, repeats):
        return _least_s(lambda: way(batch), repeats) / len(batch) * 1e6

    def with_woodelf(batch):
        table = pd.DataFrame(batch, columns=[item.name for item in model.card.inputs])
        return WoodelfExplainer(booster).shap_values(table, verbose=False)

    def load():
        return parse_model(model.text + " ")  # another text, or the loaded model would be shared

    load_s = _least_s(load)
    tables = f"{model.tables.size_bytes / 1e6:.1f} MB of tables, loaded in {load_s * 1e3:.0f} ms"
    yield Figure(f"{name}: {len(model.card.inputs)} inputs, {_leaves(booster):,} leaves", tables)
    single = singly_us(ours), "shap", singly_us(with_shap)
    yield faster("– one row", *single, "µs", 10 if has_targets else None)
    ours_us = batch_us(ours, rows, 3)
    booster_us = batch_us(with_booster, rows[:BOOSTER_BATCH_ROWS], 1)
    yield faster(
        "– a row of a batch", ours_us, "booster", booster_us, "µs", 50 * has_targets or None
    )
    with_load = ours_us + load_s / len(rows) * 1e6, "woodelf", batch_us(with_woodelf, rows, 1)
    yield faster("– the same, with loading", *with_load, "µs", 1 if has_targets else None)

    sample = rows[:SINGLE_ROWS].copy()
    sample[np.random.default_rng(0).random(sample.shape) < 0.1] = np.nan
    error = np.abs(model.explain(sample) - with_shap(sample)).max()
    limit = 1e-9 if is_lightgbm else 16 * np.finfo(np.float32).eps
    target = {"target": f"≤ {limit:.0e}", "met": bool(error <= limit)}
    yield Figure("– largest difference", f"{error:.0e}", "shap", **target)


def _leaves(booster):
    if isinstance(booster, lightgbm.Booster):
        return sum(tree["num_leaves"] for tree in booster.dump_model()["tree_info"])
    return sum(tree.count("leaf=") for tree in booster.get_dump())
