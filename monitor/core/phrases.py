"""What the monitor has to say, before it is put into a language."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Phrase:
    """A key of the message catalogue, and the values for its blanks."""

    key: str
    values: dict[str, int | float | str] = field(default_factory=dict)


Message = tuple[Phrase, ...]


def say(key: str, **values: int | float | str) -> Phrase:
    return Phrase(key, values)
