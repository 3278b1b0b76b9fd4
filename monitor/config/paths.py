"""Files that the configuration names."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo


def _beside_configuration(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", "")) / path.expanduser()


ConfiguredFile = Annotated[Path, AfterValidator(_beside_configuration)]
