"""One `[machines.<name>]` table."""

from typing import Annotated

from pydantic import StringConstraints

from monitor.config.intake import IntakeSettings
from monitor.core.settings import PipelineSettings

# The name goes into topics, tags, paths and URLs, so it holds nothing that any of them parses.
MachineName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$", max_length=64)]


class MachineConfig(IntakeSettings, PipelineSettings):
    pass
