"""The trees in a LightGBM or XGBoost text, read without importing either library."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

# LightGBM reads any value this close to zero as zero.
_LIGHTGBM_ZERO = float(np.float32(1e-35))
_XGBOOST_LOGISTIC = {"binary:logistic", "reg:logistic"}
_XGBOOST_IDENTITY = {
    "reg:squarederror",
    "reg:pseudohubererror",
    "reg:absoluteerror",
    "reg:quantileerror",
}


@dataclass(frozen=True, slots=True)
class Tree:
    """Lists by node, the root first. A row goes left when its value is at most the threshold."""

    left: Sequence[int]  # -1 at a leaf
    right: Sequence[int]
    column: Sequence[int]
    threshold: Sequence[float]
    missing_goes_left: Sequence[bool]
    value: Sequence[float]  # of a leaf
    cover: Sequence[float]  # the training weight that reached the node


@dataclass(frozen=True, slots=True)
class Ensemble:
    trees: list[Tree]
    intercept: float
    column_count: int
    column_names: list[str]  # empty if the booster was trained without names


def read_lightgbm(text: str) -> Ensemble:
    body, found, _ = text.partition("\nend of trees")
    if not found:
        raise ValueError("the LightGBM text is cut off")
    header, *sections = (_fields(section) for section in body.split("\nTree="))
    if header["num_tree_per_iteration"] != "1" or "average_output" in header:
        raise ValueError("multi-class and random-forest boosters are not supported")
    names = header["feature_names"].split()
    unnamed = names == [f"Column_{column}" for column in range(len(names))]
    trees = [_lightgbm_tree(section) for section in sections]
    return Ensemble(trees, 0.0, len(names), [] if unnamed else names)


def _fields(section: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in section.splitlines())


def _lightgbm_tree(fields: dict[str, str]) -> Tree:
    def integers(key: str) -> list[int]:
        return [int(word) for word in fields[key].split()]

    # Bit 0: categorical. Bit 1: missing goes left. Bits 2-3: nothing, zero or NaN is missing.
    kinds = integers("decision_type")
    if fields.get("is_linear") == "1" or any(kind & 0b101 for kind in kinds):
        raise ValueError("linear trees, categories and zero_as_missing are not supported")
    split_count = len(kinds)

    def children(key: str) -> list[int]:
        nodes = [child if child >= 0 else split_count + ~child for child in integers(key)]
        return nodes + [-1] * (split_count + 1)

    thresholds = [_outside_zero_band(float(word)) for word in fields["threshold"].split()]
    return Tree(
        left=children("left_child"),
        right=children("right_child"),
        column=integers("split_feature"),
        threshold=thresholds,
        # A split that saw no NaN in training reads it as zero.
        missing_goes_left=[
            bool(kind & 0b10) if kind & 0b1000 else threshold >= 0
            for kind, threshold in zip(kinds, thresholds, strict=True)
        ],
        value=[0.0] * split_count + [float(word) for word in fields["leaf_value"].split()],
        cover=integers("internal_count") + integers("leaf_count"),
    )


def _outside_zero_band(threshold: float) -> float:
    if abs(threshold) > _LIGHTGBM_ZERO:
        return threshold
    return _LIGHTGBM_ZERO if threshold >= 0 else math.nextafter(-_LIGHTGBM_ZERO, -math.inf)


def read_xgboost(text: str) -> Ensemble:
    learner = json.loads(text)["learner"]
    booster, shape = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] != "gbtree" or int(shape["num_class"]) > 1 or int(shape["num_target"]) > 1:
        raise ValueError("only a gbtree booster with one output is supported")
    intercept = float(np.float32(shape["base_score"].strip("[]")))
    objective = learner["objective"]["name"]
    if objective in _XGBOOST_LOGISTIC:
        intercept = math.log(intercept / (1 - intercept))
    elif objective not in _XGBOOST_IDENTITY:
        raise ValueError(f"the objective {objective} is not supported")
    trees = [_xgboost_tree(tree) for tree in booster["model"]["trees"]]
    return Ensemble(trees, intercept, int(shape["num_feature"]), learner["feature_names"])


def _xgboost_tree(tree: dict[str, Any]) -> Tree:
    if any(tree["split_type"]):
        raise ValueError("categories are not supported")
    conditions = np.array(tree["split_conditions"], dtype=np.float32)
    # XGBoost rounds a value to float32 and goes left below the condition. The last float64 to
    # go left is the midpoint between the condition and the float32 below, or just under it.
    midpoints = (conditions.astype(np.float64) + np.nextafter(conditions, -np.inf)) / 2
    rounds_down = midpoints.astype(np.float32) < conditions
    return Tree(
        left=tree["left_children"],
        right=tree["right_children"],
        # A pruned node stays in the lists, with a marker for its column.
        column=np.where(np.less(tree["left_children"], 0), 0, tree["split_indices"]).tolist(),
        threshold=np.where(rounds_down, midpoints, np.nextafter(midpoints, -np.inf)).tolist(),
        missing_goes_left=[bool(flag) for flag in tree["default_left"]],
        value=conditions.tolist(),
        cover=np.array(tree["sum_hessian"], dtype=np.float32).tolist(),
    )
