"""The starter model on the real drive and on the simulator.

python -m tests.benchmarks.cutter_starter [FOLDER of the slurry drive's 5 s files]
"""

import csv
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from monitor.core.settings import PipelineSettings
from monitor.models.folder import load_model_set
from simulators.drive import Drive
from tests.cutter.drives import (
    DAMAGED_RING_COUNT,
    ROOT,
    SLURRY_CONFIG,
    Run,
    real_rings,
    samples_of,
    try_placements,
)
from tests.support.commands import read_csv, run_command

LEARNING_RINGS = 5
SPACING_RINGS = 10
FILE_DAMAGE = {"100005": 1.10, "100004": 1.25, "100002": 0.70}  # thrust, torque, speed
SCENARIOS = ("cutter-damage", "healthy", "harder-rock", "mixed-face", "clogging", "pressure-low")
SEEDS = range(500, 520)


def each_place_alone(rings, settings, models):
    numbers = list(rings)
    places = numbers[LEARNING_RINGS : 1 - DAMAGED_RING_COUNT]
    untouched, runs = try_placements(rings, settings, models, set(places))
    delays = [run.raised[0] - place + 1 for place, run in runs.items() if run.raised]
    print(
        f"Rings {numbers[0]}-{numbers[-1]}: {100 * len(untouched.raised) / len(numbers):.1f} alarms"
        f" per 100 rings {untouched.raised}, {len(untouched.in_alarm) / len(numbers):.1%} in alarm."
        f" Of {len(places)} places: {len(delays) / len(places):.0%} raise a new alarm (median: in"
        f" ring {median(delays):.0f} of the damage),"
        f" {sum(bool(run.in_alarm) for run in runs.values()) / len(places):.0%} are in alarm.",
        flush=True,
    )
    return [bool(runs[place].raised) for place in places]


def all_at_once_through_replay(folder, places):
    """The damage written into the files, and the `replay` command run over them."""
    rings = {place + offset for place in places for offset in range(DAMAGED_RING_COUNT)}
    with TemporaryDirectory() as scratch:
        files, out = Path(scratch, "files"), Path(scratch, "out")
        files.mkdir()
        for path in folder.glob("*.csv"):
            rows = read_csv(path)
            for row in rows if int(path.stem) in rings else ():
                row |= {tag: float(row[tag]) * factor for tag, factor in FILE_DAMAGE.items()}
            with (files / path.name).open("w", newline="") as file:
                writer = csv.DictWriter(file, rows[0])
                writer.writeheader()
                writer.writerows(rows)
        assert run_command("replay", files, "--config", SLURRY_CONFIG, "--out", out) == 0
        events = read_csv(out / "alarms.csv")
    raised = [int(e["ring"]) for e in events if (e["kind"], e["event"]) == ("cutter", "raised")]
    caught = sum(any(0 <= ring - at < DAMAGED_RING_COUNT for ring in raised) for at in places)
    others = [ring for ring in raised if ring not in rings]
    print(f"Through replay: {caught} of {len(places)} places at once; other alarms at {others}.")


def on_the_simulator(models):
    for scenario in SCENARIOS:
        runs = [
            Run.start(PipelineSettings(), models).feed(samples_of(Drive(scenario, seed, 30, 20)))
            for seed in SEEDS
        ]
        alarmed = sum(bool(run.raised) for run in runs)
        print(f"Simulated {scenario}: an alarm in {alarmed} of {len(runs)} drives of 30 rings.")


def main():
    folder = Path(sys.argv[1]) if sys.argv[1:] else ROOT.parent / "shared/data/slurry-drive/5s"
    (settings, rings), models = real_rings(folder), load_model_set(None)
    caught = each_place_alone(rings, settings, models)
    spreads = [caught[first::SPACING_RINGS] for first in range(SPACING_RINGS)]
    shares = ", ".join(f"{sum(spread)}/{len(spread)}" for spread in spreads)
    print(f"New alarms at every {SPACING_RINGS}th place, by the first place taken: {shares}")
    numbers = list(rings)
    for half in (numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]):
        each_place_alone({ring: rings[ring] for ring in half}, settings, models)
    all_at_once_through_replay(folder, [])
    all_at_once_through_replay(folder, numbers[SPACING_RINGS:-DAMAGED_RING_COUNT:SPACING_RINGS])
    on_the_simulator(models)


if __name__ == "__main__":
    main()
