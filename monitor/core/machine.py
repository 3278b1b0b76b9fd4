"""The machine's build, as far as the monitor needs it."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

GroupName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_]{1,24}$")]


class Settings(BaseModel):
    """Base of every table in the configuration: a misspelt key is an error, not a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class JackGroup(Settings):
    clock: float = Field(ge=0, le=12)  # its middle, looking toward the face: 12 top, 3 right
    cylinders: int = Field(default=1, ge=1, le=100)


FOUR_EQUAL_GROUPS = {
    "top": JackGroup(clock=12),
    "right": JackGroup(clock=3),
    "bottom": JackGroup(clock=6),
    "left": JackGroup(clock=9),
}


class MachineBuild(Settings):
    diameter_m: float = Field(default=6.28, ge=0.5, le=25)
    ring_length_m: float = Field(default=1.5, ge=0.3, le=4)
    groups: dict[GroupName, JackGroup] = Field(default=FOUR_EQUAL_GROUPS, max_length=12)
