"""Writes samples.csv."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from monitor.core.modelling import Explanation, matrix_of
from monitor.core.records import AXES, Axis, ScoredSample, SteeringMeasure

TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.f%:z"
_AXIS_FIELDS = ("scpi", "score", "pressure_difference_bar", "effort_bar", "response_mm_m")
_STEERING = (
    "slope_variance",
    "reserve_bar",
    *(f"{name}_{axis}" for axis in AXES for name in (*_AXIS_FIELDS, "literal_scpi")),
)


class SampleTable:
    """Batches wait in `scratch`, since the columns are known only at the end: models come and go
    along a drive, and the paper's Eq. 2 takes its bounds from all of the data.
    """

    def __init__(self, scratch: Path, timezone: ZoneInfo) -> None:
        self._scratch = scratch
        self._timezone = timezone
        self._parts: list[Path] = []
        self._shap_columns: dict[str, None] = {}
        self._literal_bounds: dict[Axis, tuple[float, float]] = {}

    def add(self, samples: Sequence[ScoredSample]) -> None:
        if not samples:
            return
        numbers = _steering_columns([sample.steering for sample in samples])
        for axis in AXES:
            self._widen_bounds(axis, numbers[f"literal_scpi_{axis}"])
            explanations = list(map(attrgetter(f"attitude_{axis}"), samples))
            output, shap = _model_columns(explanations, f"attitude_shap_{axis}")
            numbers |= {f"predicted_score_{axis}": output} | shap
        log_odds, shap = _model_columns([s.cutter for s in samples], "cutter_shap")
        numbers |= {"cutter_probability": 0.5 + 0.5 * np.tanh(log_odds / 2)} | shap
        self._shap_columns |= dict.fromkeys(name for name in numbers if "_shap_" in name)
        frame = pl.DataFrame(
            [
                pl.Series("time", [sample.time_ms for sample in samples], pl.Int64),
                pl.Series("ring", [sample.ring for sample in samples], pl.Int64),
                pl.Series("phase", [str(sample.phase) for sample in samples], pl.String),
                pl.Series("invalid", [" ".join(s.invalid) or None for s in samples], pl.String),
                *(pl.Series(name, column, nan_to_null=True) for name, column in numbers.items()),
            ]
        )
        self._parts.append(self._scratch / f"{len(self._parts)}.arrow")
        frame.write_ipc(self._parts[-1])

    def write(self, path: Path) -> None:
        def shap(prefix: str) -> list[str]:
            return [name for name in self._shap_columns if name.startswith(prefix)]

        columns = ["time", "ring", "phase", "cutter_probability", *shap("cutter_"), *_STEERING]
        for axis in AXES:
            columns += [f"literal_score_{axis}", f"predicted_score_{axis}"]
            columns += shap(f"attitude_shap_{axis}_")
        columns.append("invalid")
        local_time = (
            pl.col("time").cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(self._timezone.key)
        )
        with path.open("wb") as file:
            file.write(f"{','.join(columns)}\n".encode())
            for part in self._parts:
                frame = pl.read_ipc(part.read_bytes())
                part.unlink()
                absent = [name for name in self._shap_columns if name not in frame.columns]
                frame = frame.with_columns(
                    local_time,
                    *(self._literal_score(axis) for axis in AXES),
                    *(pl.lit(None, pl.Float64).alias(name) for name in absent),
                )
                frame[columns].write_csv(file, include_header=False, datetime_format=TIME_FORMAT)

    def _widen_bounds(self, axis: Axis, literal_scpi: np.ndarray) -> None:
        known = literal_scpi[~np.isnan(literal_scpi)]
        if known.size:
            low, high = self._literal_bounds.get(axis, (np.inf, -np.inf))
            self._literal_bounds[axis] = min(low, known.min()), max(high, known.max())

    def _literal_score(self, axis: Axis) -> pl.Expr:
        """Eq. 2 as printed: 100 halfway between the least and the greatest SCPI, 0 at either."""
        low, high = self._literal_bounds.get(axis, (0.0, 0.0))
        share = (pl.col(f"literal_scpi_{axis}") - low) / (high - low)
        score = 100 * (1 - (2 * share - 1).abs())
        return score.fill_nan(None).alias(f"literal_score_{axis}")


def _steering_columns(measures: Iterable[SteeringMeasure | None]) -> dict[str, np.ndarray]:
    """A step's samples share one measure, so each is unpacked once."""
    runs = [list(run) for _, run in groupby(measures, id)]
    rows = np.array([_steering_row(run[0] or SteeringMeasure()) for run in runs], dtype=np.float64)
    table = np.repeat(rows.T, [len(run) for run in runs], axis=1)
    return dict(zip(_STEERING, table, strict=True))


def _steering_row(measure: SteeringMeasure) -> list[float | None]:
    row = [measure.slope_variance, measure.reserve_bar]
    for axis in (measure.vertical, measure.horizontal):
        row += [*(getattr(axis, name) for name in _AXIS_FIELDS), axis.literal_scpi]
    return row


def _model_columns(
    explanations: Sequence[Explanation | None], prefix: str
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The outputs, and the SHAP columns. NaN where a sample has none."""
    count = len(explanations)
    output = np.full(count, np.nan)
    shap = {f"{prefix}_base": np.full(count, np.nan)}
    rows = np.flatnonzero([explanation is not None for explanation in explanations])
    for model, run in groupby(filter(None, explanations), attrgetter("model")):
        same_model = list(run)
        index, rows = rows[: len(same_model)], rows[len(same_model) :]
        output[index] = [explanation.output for explanation in same_model]
        shap[f"{prefix}_base"][index] = model.base
        values = matrix_of([explanation.contributions for explanation in same_model])
        for model_input, column in zip(model.card.inputs, values.T, strict=True):
            name = f"{prefix}_{model_input.name}"
            if name not in shap:
                shap[name] = np.full(count, np.nan)
            shap[name][index] = column
    return output, shap
