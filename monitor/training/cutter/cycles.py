"""Folds of whole inspection cycles."""

import numpy as np

from monitor.training.cutter.recording import Mask, Recording


def cycle_folds(recording: Recording, within: Mask, fold_count: int) -> list[Mask]:
    """The steps of each fold. Cycles are dealt out in turn, those with damage first."""
    damaged = set(recording.cycle[within & recording.abnormal].tolist())
    informative = set(recording.cycle[within & recording.known].tolist())
    cycles = sorted(
        set(recording.cycle[within].tolist()),
        key=lambda cycle: (cycle not in damaged, cycle not in informative, cycle),
    )
    fold_count = min(fold_count, len(informative))
    return [
        within & np.isin(recording.cycle, cycles[fold::fold_count]) for fold in range(fold_count)
    ]
