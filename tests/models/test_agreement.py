"""Predictions and SHAP values against the boosters and `shap.TreeExplainer`."""

import json

import numpy as np
import pytest
import shap
import xgboost
from hypothesis import example, given, settings
from hypothesis import strategies as st

from monitor.errors import InputError
from monitor.models import tables
from monitor.models.files import model_text, parse_model
from tests.models.boosters import (
    TRAINERS,
    card_for,
    names_for,
    random_data,
    train_lightgbm,
    train_xgboost,
)

pytestmark = pytest.mark.filterwarnings("ignore:LightGBM binary classifier")

SHAPES = {
    "seed": st.integers(0, 10_000),
    "input_count": st.integers(1, 10),
    "tree_count": st.integers(1, 12),
    "depth": st.integers(0, 9),  # 0: no split is worth making
    "missing_share": st.sampled_from([0.0, 0.05, 0.5]),
    "binary": st.booleans(),
}
STUMPS = {"seed": 1, "input_count": 3, "tree_count": 9, "depth": 1, "missing_share": 0.05}
SINGLE_LEAVES = STUMPS | {"depth": 0}


def training_set(seed, input_count, missing_share, binary):
    rows, targets = random_data(seed, input_count, missing_share=missing_share)
    weights = np.random.default_rng(seed).uniform(0.1, 3, len(rows))
    return rows, targets > np.quantile(targets, 0.6) if binary else 50 + 20 * targets, weights


def lightgbm_splits(booster):
    nodes = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
    for node in nodes:
        if "threshold" in node:
            nodes += [node["left_child"], node["right_child"]]
            yield node["split_feature"], node["threshold"]


def xgboost_splits(booster):
    for tree in json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"][
        "trees"
    ]:
        nodes = zip(
            tree["left_children"], tree["split_indices"], tree["split_conditions"], strict=True
        )
        yield from ((column, float(np.float32(cut))) for left, column, cut in nodes if left >= 0)


def awkward_rows(splits, input_count, seed):
    """Values on a threshold, next to one in either precision, zero and missing, in any mix."""
    choices = [[0.0, np.nan, np.nan, -1e-40, 0.3, -1e30, 1e30] for _ in range(input_count)]
    for column, threshold in splits:
        cut = np.clip(threshold, -1e30, 1e30)
        below = float(np.nextafter(np.float32(cut), np.float32(-np.inf)))
        for value in (cut, cut, below, (cut + below) / 2):
            choices[column] += [value, np.nextafter(value, np.inf), np.nextafter(value, -np.inf)]
    random = np.random.default_rng(seed)
    return np.column_stack([random.choice(values, 80) for values in choices])


def assert_agrees(booster, rows, outputs, tolerance):
    model = parse_model(model_text(card_for(names_for(rows.shape[1])), booster))
    explainer = shap.TreeExplainer(booster)
    expected = explainer.shap_values(rows, check_additivity=False)
    close = {"rtol": 0, "atol": tolerance}
    np.testing.assert_allclose(model.explain(rows), expected, **close)
    np.testing.assert_allclose(model.base, explainer.expected_value, **close)
    np.testing.assert_allclose(model.predict(rows), outputs, **close)
    total = model.base + model.explain(rows).sum(axis=1)
    np.testing.assert_allclose(total, model.predict(rows), rtol=0, atol=1e-9)


@settings(max_examples=60, deadline=None)
@given(**SHAPES)
@example(**STUMPS, binary=True)
@example(**SINGLE_LEAVES, binary=True)
def test_lightgbm_agrees_with_shap(seed, input_count, tree_count, depth, missing_share, binary):
    rows, targets, weights = training_set(seed, input_count, missing_share, binary)
    booster = train_lightgbm(
        rows,
        targets,
        tree_count,
        weights=weights,
        objective="binary" if binary else "regression",
        max_depth=depth,
        num_leaves=60,
        min_gain_to_split=0 if depth else 1e12,
        bagging_fraction=0.8,
        bagging_freq=seed % 2,
    )
    rows = awkward_rows(lightgbm_splits(booster), input_count, seed)
    assert_agrees(booster, rows, booster.predict(rows, raw_score=True), 1e-9)


@settings(max_examples=60, deadline=None)
@given(**SHAPES)
@example(**STUMPS, binary=False)
@example(**SINGLE_LEAVES, binary=False)
def test_xgboost_agrees_with_shap(seed, input_count, tree_count, depth, missing_share, binary):
    rows, targets, weights = training_set(seed, input_count, missing_share, binary)
    booster = train_xgboost(
        rows,
        targets,
        tree_count,
        weights=weights,
        objective="binary:logistic" if binary else "reg:squarederror",
        max_depth=max(depth, 1),
        gamma=0.1 if depth else 1e12,
        tree_method=["hist", "exact"][seed % 2],
        subsample=0.8,
    )
    rows = awkward_rows(xgboost_splits(booster), input_count, seed)
    outputs = booster.predict(xgboost.DMatrix(rows), output_margin=True)
    float32_rounding = 16 * np.finfo(np.float32).eps * max(1, np.abs(outputs).max())
    assert_agrees(booster, rows, outputs, float32_rounding)


@pytest.mark.parametrize("library", TRAINERS)
def test_a_row_gives_the_same_bits_in_a_batch_of_any_size(library):
    rows, targets = random_data(3, 6, 2500, missing_share=0.02)
    booster = TRAINERS[library](rows, targets, 40, max_depth=6)
    model = parse_model(model_text(card_for(names_for(6)), booster))
    rows[100:200] = rows[100] + np.linspace(0, 0.05, 100)[:, None]  # a slow drift
    for answer in (model.predict, model.explain):
        alone = np.concatenate([answer(row[None]) for row in rows]).tobytes()
        for size in (2, 11, 37, 1025, len(rows)):
            batches = [answer(rows[start : start + size]) for start in range(0, len(rows), size)]
            assert np.concatenate(batches).tobytes() == alone
    assert model.explain(rows[:0]).shape == (0, 6)
    assert model.predict(rows[:0]).shape == (0,)


def test_an_input_that_no_tree_uses_gets_exactly_zero():
    rows, targets = random_data(0)
    constant = np.column_stack([rows, np.ones(len(rows))])
    model = parse_model(model_text(card_for(names_for(5)), train_xgboost(constant, targets)))
    assert not model.explain(np.column_stack([rows, targets]))[:, 4].any()


def test_the_largest_model_of_the_search_fits_its_tables():
    rows, targets = random_data(0, 10, 5000, missing_share=0.02)
    booster = train_lightgbm(rows, targets, 100, num_leaves=60, max_depth=7)
    model = parse_model(model_text(card_for(names_for(10)), booster))
    assert model.tables.size_bytes < tables.MAX_TABLE_BYTES / 3
    expected = shap.TreeExplainer(booster).shap_values(rows[:20])
    np.testing.assert_allclose(model.explain(rows[:20]), expected, rtol=0, atol=1e-9)


def test_a_model_whose_tables_would_be_too_large_is_refused():
    rows, targets = random_data(0, 16, 3000)
    booster = train_lightgbm(rows, targets, 6, num_leaves=1000, min_data_in_leaf=1)
    with pytest.raises(InputError, match=r"tables would take \d+ MB and the limit is 96 MB"):
        parse_model(model_text(card_for(names_for(16)), booster))


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("tables.MAX_LEAVES", "more than 2 leaves"),
        ("tables.MAX_THRESHOLDS", "more than 2 different thresholds"),
        ("blocks.MAX_DEPTH", "more than 2 splits deep"),
        ("files.MAX_INPUTS", "4 inputs, and the limit is 1 to 2"),
    ],
)
def test_each_limit_is_named_in_its_refusal(limit, cause, monkeypatch):
    text = model_text(card_for(names_for(4)), train_xgboost(*random_data(77)))
    monkeypatch.setattr(f"monitor.models.{limit}", 2)
    with pytest.raises(InputError, match=cause):
        parse_model(text)
