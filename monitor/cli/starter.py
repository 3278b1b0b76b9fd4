"""`tbm-monitor train starter`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import track as show_progress

from monitor.core.samples import Sample, Step
from monitor.core.settings import PipelineSettings
from monitor.core.tracking import track
from monitor.models.files import save_model
from monitor.models.folder import STARTER_PATH
from monitor.training.cutter.starter import KnownDrive, train_starter
from simulators.drive import Drive

# Scenario and rings. The model sees means over 50 mm, so a sample every 15 s is enough.
DRIVES = [("mixed", 120)] * 4 + [("healthy", 60)] * 4
PERIOD_S = 15.0
FIRST_DRIVE_SEED = 9_000  # apart from the small seeds that people try the monitor on


def starter(
    out: Annotated[
        Path, typer.Option(file_okay=False, help="Folder for the model.", show_default=False)
    ] = STARTER_PATH.parent,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
) -> None:
    """Rebuild the starter cutter model from the simulator, by default inside the package."""
    settings = PipelineSettings()
    drives = [
        _known(Drive(scenario, FIRST_DRIVE_SEED + seed + number, rings, PERIOD_S), settings)
        for number, (scenario, rings) in enumerate(show_progress(DRIVES, "Simulating"))
    ]
    print(f"Wrote {save_model(out, train_starter(drives, settings, seed))}")


def _known(drive: Drive, settings: PipelineSettings) -> KnownDrive:
    samples = (Sample(int(row.pop("time")), row) for row in drive)
    steps = [item for item in track(samples, settings) if isinstance(item, Step)]
    return KnownDrive(steps, {truth.ring: truth.bad_cutters for truth in drive.truth})
