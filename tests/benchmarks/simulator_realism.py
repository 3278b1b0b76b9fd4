"""The simulator beside the real drive and beside Table 2 of the cutter paper.

python -m tests.benchmarks.simulator_realism [FOLDER of the slurry drive's 5 s files]
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from simulators.drive import Drive
from simulators.events import Scenario
from simulators.ground import ROCK, SOIL
from simulators.shield import JACK_CIRCLE_M

REAL_COLUMNS = {
    "100001": "ring",
    "100005": "thrust_kn",
    "100002": "speed_mm_min",
    "100004": "torque_knm",
    "100003": "rpm",
    "101420": "chamber_bar",
    "100030": "jack_top_bar",
    "100033": "jack_bottom_bar",
    "100010": "stroke_top_mm",
    "100013": "stroke_bottom_mm",
}
REAL_JACK_CIRCLE_M = 0.9 * 9
PROCESS = ["thrust_kn", "speed_mm_min", "torque_knm", "rpm", "chamber_bar", "roll_deg"]


def boring(rows: pl.DataFrame) -> pl.DataFrame:
    jacks_plausible = pl.max_horizontal("jack_top_bar", "jack_bottom_bar") < 400
    return rows.filter(pl.col("speed_mm_min") > 3, pl.col("rpm") > 0.3, jacks_plausible)


def real_rows(folder: Path) -> pl.DataFrame:
    columns = [pl.col(tag).cast(float, strict=False).alias(to) for tag, to in REAL_COLUMNS.items()]
    files = [pl.read_csv(path, infer_schema=False).select(columns) for path in folder.glob("*.csv")]
    return boring(pl.concat(files))


def simulated_rows(drive: Drive) -> pl.DataFrame:
    return boring(pl.DataFrame(iter(drive), schema=dict.fromkeys(drive.columns, pl.Float64)))


def figures(rows: pl.DataFrame, jack_circle_m: float) -> dict[str, float]:
    """One plain recipe for all drives, independent of the monitor's own."""
    tilt = (pl.col("stroke_bottom_mm") - pl.col("stroke_top_mm")) / jack_circle_m
    stroke_m = pl.col("stroke_top_mm") / 1_000
    rings = (
        rows.group_by("ring")
        .agg(
            pl.col(PROCESS[:5]).median(),
            ratio=(pl.col("torque_knm") / pl.col("thrust_kn")).median(),
            difference=(pl.col("jack_bottom_bar") - pl.col("jack_top_bar")).mean(),
            turn=tilt.tail(15).median() - tilt.head(15).median(),
            length_m=stroke_m.tail(15).median() - stroke_m.head(15).median(),
        )
        .sort("ring")
    )

    def change(values: pl.Series) -> float:
        return float(np.median(np.abs(np.diff(values))))

    whole = rings.filter(pl.col("length_m") > 0.75)
    effort = (whole["difference"] - whole["difference"].rolling_median(10).shift())[10:].to_numpy()
    turn_per_m = (whole["turn"] / whole["length_m"])[10:].to_numpy()
    scpi = np.abs(effort) / (np.maximum(0, np.sign(effort) * turn_per_m) + 1)
    return {
        **{f"change of {name}, %": 100 * change(rings[name].log()) for name in PROCESS[:4]},
        "change of torque / thrust, %": 100 * change(rings["ratio"].log()),
        "change of chamber pressure, bar": change(rings["chamber_bar"]),
        "standing bottom - top, bar": float(np.median(rings["difference"])),
        "change of bottom - top, bar": change(rings["difference"]),
        "turn in a ring (s.d.), mm/m": float(np.std(whole["turn"].to_numpy())),
        "abs(SCPI) median, bar": float(np.median(scpi)),
        "abs(SCPI) 95th percentile, bar": float(np.percentile(scpi, 95)),
    }


def main() -> None:
    drives = {}
    if len(sys.argv) > 1:
        drives["real"] = figures(real_rows(Path(sys.argv[1])), REAL_JACK_CIRCLE_M)
    for stratum in (SOIL, ROCK):
        rows = simulated_rows(Drive(Scenario(stratum=stratum), rings=400, period_s=20))
        drives[stratum.name] = figures(rows, JACK_CIRCLE_M)
    print(f"{'Ring to ring (median)':34}", *(f"{name:>7}" for name in drives))
    for figure in drives["rock"]:
        print(f"{figure:34}", *(f"{drive[figure]:7.2f}" for drive in drives.values()))

    rows = simulated_rows(Drive("mixed", rings=400, period_s=20))
    print(f"\n{'Scenario mixed, while boring':34}    mean    s.d.")
    for name in PROCESS:
        print(f"{name:32} {rows[name].mean():9.2f} {rows[name].std():7.2f}")


if __name__ == "__main__":
    main()
