"""`tbm-monitor replay`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from rich.console import Console

from monitor.cli.options import ConfigOption, MachineOption, OutOption, make_out_folder
from monitor.config import load_config
from monitor.errors import InputError
from monitor.inspections.log import read_log
from monitor.progress import progress_bar
from monitor.replay.findings import Findings, write_tables
from monitor.replay.overview import draw_overview
from monitor.replay.run import Replay
from monitor.replay.samples_csv import SampleTable
from monitor.replay.summary import describe_refusals, print_summary


def replay(
    files: Annotated[list[Path], typer.Argument(help="Recorded files, or folders of them.")],
    out: OutOption,
    config_path: ConfigOption = None,
    machine: MachineOption = None,
    models: Annotated[
        Path | None, typer.Option(help="A folder of models that `train` made.")
    ] = None,
    inspections: Annotated[
        Path | None, typer.Option(help="An inspection log, entered as the drive reaches each ring.")
    ] = None,
) -> None:
    """Run the live pipeline over recorded files."""
    config = load_config(config_path)
    machine = config.choose_machine(machine)
    log = read_log(inspections) if inspections else []
    findings = Findings()
    make_out_folder(out)
    # Beside the results: the system's temporary folder is often memory.
    with TemporaryDirectory(dir=out, prefix=".") as scratch, progress_bar("Replaying") as report:
        run = Replay(files, config, machine, models, log, report)
        samples = SampleTable(Path(scratch), config.timezone)
        for records in run:
            samples.add(findings.keep(records))
        if not findings.rings:
            raise InputError(f"no row could be used. {describe_refusals(findings)}")
        samples.write(out / "samples.csv")
    write_tables(findings, config, out)
    alarm_score = config.machines[machine].steering.alarm_score
    draw_overview(findings.rings, alarm_score, out / "overview.svg")
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    print_summary(console, findings, run.pipeline.status(), config.language)
    console.print(f"Wrote samples.csv, rings.csv, alarms.csv, advice.csv and overview.svg to {out}")
