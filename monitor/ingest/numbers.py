"""Numbers as text, with either decimal mark and any grouping of thousands."""

import re
import unicodedata
from typing import Literal

DecimalMark = Literal[".", ","]

_GROUPED = {
    mark: re.compile(rf"[+-]?(\d*|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d*)?")
    for mark, group in [(".", ","), (",", ".")]
}
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def parse_number(text: str, mark: DecimalMark) -> float | None:
    """`mark` settles only what could be read both ways, such as 1,234. May be non-finite."""
    text = _tidy(text)
    own_mark = shown_mark(text) or mark
    digits, exponent, power = text.lower().partition("e")
    if not _GROUPED[own_mark].fullmatch(digits):
        return None
    plain = re.sub(rf"[^\d+\-{own_mark}]", "", digits).replace(",", ".")
    try:
        return float(plain + exponent + power)
    except ValueError:
        return None


def shown_mark(text: str) -> DecimalMark | None:
    """The decimal mark, if only one makes a number of the text."""
    digits, exponent, _ = _tidy(text).lower().partition("e")
    if not any(map(str.isdigit, digits)):
        return None
    if exponent:
        return "," if "," in digits else "." if "." in digits else None
    as_point, as_comma = (bool(_GROUPED[mark].fullmatch(digits)) for mark in ".,")
    return None if as_point == as_comma else "." if as_point else ","


def is_ambiguous(text: str) -> bool:
    return bool(_AMBIGUOUS.fullmatch(_tidy(text)))


def _tidy(text: str) -> str:
    """Also takes off what spreadsheets put on to keep a number as text, or to show it negative."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip().lstrip("'=").strip('"')
    if text.startswith("(") and text.endswith(")"):
        return f"-{text[1:-1]}"
    return f"-{text[:-1]}" if text.endswith("-") else text
