"""`tbm-monitor train`."""

import typer

from monitor.cli.starter import starter
from monitor.cli.train_attitude import attitude
from monitor.cli.train_cutter import cutter

app = typer.Typer(no_args_is_help=True, help="Train a model and report on it.")
app.command()(cutter)
app.command()(attitude)
app.command()(starter)
