"""How a machine's telemetry is named, scaled and delivered."""

import codecs
import re
import unicodedata
from difflib import get_close_matches
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from monitor.config.units import conversion
from monitor.core.channels import CHAMBER, RPM, TORQUE, channel_specs
from monitor.core.machine import MachineBuild, Settings

Shape = Literal["flat", "kepware", "neuron", "thingsboard", "telegraf", "topic_per_tag"]
Sends = Literal["all", "parts", "changes"]
DateOrder = Literal["dmy", "mdy", "ymd"]

_USUALLY_SENDS: dict[Shape, Sends] = {
    "flat": "all",
    "kepware": "changes",
    "neuron": "parts",
    "thingsboard": "parts",
    "telegraf": "parts",
    "topic_per_tag": "changes",
}


def fold_name(name: str) -> str:
    """What is left of a tag or column name when letter case and spacing do not count."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name)).casefold()


def _one_or_several(value: object) -> object:
    """Many PLCs number their tags, and people leave the quotes off."""
    items = value if isinstance(value, list | tuple) else [value]
    return [str(item) if type(item) is int else item for item in items]


def _topic_filter(topic: str) -> str:
    if not re.fullmatch(r"((\+|[^+#/\0]*)/)*(\+|#|[^+#/\0]*)", topic):
        raise ValueError("+ must be a whole level of the topic, and # the whole last level")
    return topic


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError("not a known encoding; use one such as gbk, big5 or cp1251") from None


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_one_or_several)]
Topics = Annotated[
    tuple[Annotated[Name, AfterValidator(_topic_filter)], ...], BeforeValidator(_one_or_several)
]


class ChannelSource(Settings):
    """Where one channel comes from. A bare tag stands for `{ tag = ... }`, `false` for no tag."""

    tag: Names | None = Field(default=None, max_length=16)  # None: the channel's own name
    unit: Annotated[str, StringConstraints(max_length=32)] | None = None
    scale: float = Field(default=1.0, ge=1e-9, le=1e9)
    flip: bool = False
    signed: bool = False
    no_reading: tuple[float, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, value: object) -> object:
        if isinstance(value, dict | cls):
            return value
        return {"tag": [] if value is False else value}


class TimeSettings(Settings):
    tag: Names = Field(default=(), max_length=2)  # two: the date, then the time of day
    zone: ZoneInfo | None = None
    date_order: DateOrder | None = None


class FileSettings(Settings):
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None


class GatewaySettings(Settings):
    shape: Shape = "flat"
    topics: Topics = Field(default=(), max_length=200)
    flat_topics: Topics = Field(default=(), max_length=20)
    under: Name | None = None
    devices: Names = ()
    sends: Sends | None = None
    max_age_s: float | None = Field(default=None, gt=0, le=86_400)

    @model_validator(mode="after")
    def _fit_the_shape(self) -> Self:
        if self.under and self.shape != "flat" and not self.flat_topics:
            raise ValueError("under applies only to flat messages")
        if self.devices and self.shape not in ("neuron", "thingsboard", "telegraf"):
            raise ValueError("devices applies only to the shapes neuron, thingsboard and telegraf")
        if self.sends == "all" and self.shape == "topic_per_tag":
            raise ValueError('with a topic per tag, sends is "parts" or "changes"')
        return self

    @property
    def sending(self) -> Sends:
        return self.sends or _USUALLY_SENDS[self.shape]

    @property
    def max_age_ms(self) -> int:
        return round(1000 * (self.max_age_s or (3600 if self.sending == "changes" else 300)))

    def topic_filters(self, machine: str) -> tuple[str, ...]:
        last_levels = "tags/#" if self.shape == "topic_per_tag" else "telemetry"
        return (*(self.topics or [f"tbm/{machine}/{last_levels}"]), *self.flat_topics)


class IntakeSettings(MachineBuild):
    time: TimeSettings = TimeSettings()
    files: FileSettings = FileSettings()
    gateway: GatewaySettings = GatewaySettings()
    channels: dict[str, ChannelSource] = Field(default_factory=dict)

    @field_validator("channels")
    @classmethod
    def _fit_the_machine(
        cls, channels: dict[str, ChannelSource], info: ValidationInfo
    ) -> dict[str, ChannelSource]:
        if "groups" not in info.data:  # they have their own error
            return channels
        specs = channel_specs(info.data["groups"])
        fed: dict[str, str] = {}
        for channel, source in channels.items():
            if channel not in specs:
                raise ValueError(f"{channel}: {_unknown_channel(channel, list(specs))}")
            _check_source(channel, source, specs[channel].unit)
            for tag in _tags_of(channel, source):
                if fold_name(tag) in fed:
                    raise ValueError(f"{channel}: tag {tag!r} already feeds {fed[fold_name(tag)]}")
                fed[fold_name(tag)] = channel
        return channels

    def channel_tags(self) -> dict[str, tuple[str, ...]]:
        """Every channel's tags. One not configured goes by its own name, if that is free."""
        given = {name: _tags_of(name, source) for name, source in self.channels.items()}
        taken = {fold_name(tag) for tags in given.values() for tag in tags}
        return {
            name: given.get(name, () if fold_name(name) in taken else (name,))
            for name in channel_specs(self.groups)
        }


def _tags_of(channel: str, source: ChannelSource) -> tuple[str, ...]:
    return (channel,) if source.tag is None else source.tag


def _unknown_channel(channel: str, known: list[str]) -> str:
    if fold_name(channel) == "time":
        return "the time is not a channel; give its tag as time.tag"
    if channel.startswith(("jack_", "stroke_")):
        kind = [name for name in known if name.startswith(channel.partition("_")[0])]
        return f"unknown channel; the machine's groups give {', '.join(kind)}"
    near = get_close_matches(channel.lower(), known, n=1)
    return "unknown channel" + (f" (did you mean {near[0]}?)" if near else "")


def _check_source(channel: str, source: ChannelSource, channel_unit: str) -> None:
    if source.signed and channel not in (TORQUE, RPM):
        raise ValueError(f"{channel}.signed: only {TORQUE} and {RPM} are signed by rotation")
    if len(source.tag or ()) > 1 and channel != CHAMBER:
        raise ValueError(f"{channel}.tag: only {CHAMBER} takes several tags")
    if source.unit is not None:
        try:
            conversion(source.unit, channel_unit)
        except ValueError as error:
            raise ValueError(f"{channel}.unit: {error}") from None
