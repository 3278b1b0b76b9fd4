"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        help="The site's configuration. Without it: default channel names, four equal groups.",
    ),
]
MachineOption = Annotated[
    str | None, typer.Option("--machine", help="Which machine, if the configuration has several.")
]
OutOption = Annotated[Path, typer.Option("--out", file_okay=False, help="Folder for the results.")]
