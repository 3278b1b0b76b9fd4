"""The cutter paper's Tables 5 and 7, on a simulated drive with its five inspections.

python -m tests.benchmarks.cutter_paper [SEED]
"""

import sys

from monitor.core.settings import PipelineSettings
from monitor.models.folder import load_model_set
from monitor.training.cutter.row_split import GRID_TUNED, TUNED
from simulators.drive import Drive
from simulators.events import Opening, Scenario
from tests.cutter.drives import log_of, samples_of, study_of

FINDINGS = (9, 0, 5, 3, 15)  # the paper's Table 1
CYCLE_RINGS = 12
TRIALS = 20


def cells(predictions):
    measures = predictions.measures()
    shares = (f"{measures[name]:.2%}" for name in ("accuracy", "precision", "recall", "f1"))
    return " | ".join([*shares, f"{measures['auc']:.3f}"])


def main():
    seed = int(sys.argv[1]) if sys.argv[1:] else 7_100
    openings = [Opening(CYCLE_RINGS * cycle, found) for cycle, found in enumerate(FINDINGS, 1)]
    drive = Drive(Scenario(tuple(openings)), seed, openings[-1].ring + 1, period_s=1.0)
    starter = load_model_set(None).starter
    study = study_of(samples_of(drive), log_of(drive), PipelineSettings(), starter, TRIALS, True)
    split, held_out = study.row_split, study.held_out
    print(f"{split.row_count:,} rows. Model | accuracy | precision | recall | F1 | AUC")
    tables = {"random rows": split.models, "held out": {TUNED: held_out.predictions}}
    tables |= {f"held out, {name}": models for name, models in held_out.presets.items()}
    for title, models in tables.items():
        for name, predictions in models.items():
            print(f"{title}: {name} | {cells(predictions)}")
    grid, bayesian = split.searches[GRID_TUNED], split.searches[TUNED]
    for name, search in split.searches.items():
        print(
            f"{name}: {search.best.score:.3%} on validation rows, {search.elapsed_s:.0f} s in all"
        )
    reached_s = bayesian.seconds_to_reach(grid.best.score)
    share = "never" if reached_s is None else f"in {reached_s / grid.elapsed_s:.0%} of its time"
    print(f"The Bayesian search reached the grid's score {share}. Objection: {study.objection}")


if __name__ == "__main__":
    main()
