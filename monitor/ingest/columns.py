"""Finding a log's header, and in it the time and the channels."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from monitor.config.intake import IntakeSettings, fold_name
from monitor.errors import InputError
from monitor.ingest.formats import HEAD_ROWS, Row, Sheet
from monitor.ingest.mapping import SIDE_CHANNELS, TIME_NAMES, ChannelMap

_DATE_NAMES = ("date", "day", "datum", "日期")


@dataclass(frozen=True, slots=True)
class Layout:
    sheet: Sheet
    header: Row
    header_index: int
    time_columns: tuple[int, ...]  # none, one, or the date and the time of day
    slot_columns: dict[str, int]

    @property
    def header_place(self) -> str:
        return f"{self.sheet.name}, row {self.header_index + self.sheet.first_row_number}"


def column_key(cell: str, known: Collection[str]) -> str:
    """The folded name; without its bracketed unit or remark, if it is known that way."""
    name = fold_name(cell)
    if name in known:
        return name
    bare = re.sub(r"[(\[【].*[)\]】]$|[*:]$", "", name)
    return bare if bare in known else name


def find_header(sheet: Sheet, known: Collection[str]) -> tuple[int, Row] | None:
    """The first of the rows that name the most known columns, and its index."""
    best, most = None, 0
    for index, row in enumerate(islice(sheet.rows(), HEAD_ROWS)):
        count = len({column_key(cell, known) for cell in row}.intersection(known))
        if count > most:
            best, most = (index, row), count
        elif most >= 3:
            break
    return best


def find_layout(sheet: Sheet, machine: IntakeSettings, channels: ChannelMap) -> Layout | None:
    """None for a sheet that holds nothing from the PLC, such as an inspection log."""
    time_names = [fold_name(name) for name in machine.time.tag or TIME_NAMES]
    known = {*channels.slots, *time_names}
    if (found := find_header(sheet, known)) is None:
        return None
    index, header = found
    keys = [column_key(cell, known) for cell in header]
    slot_columns: dict[str, int] = {}
    for column, key in enumerate(keys):
        if (slot := channels.slots.get(key)) and slot_columns.setdefault(slot, column) != column:
            raise InputError(
                f"{sheet.name}, row {index + sheet.first_row_number}: two columns are called "
                f"{header[column].strip()!r}; rename or remove one"
            )
    if SIDE_CHANNELS.issuperset(slot_columns):
        return None
    time_columns = _time_columns(keys, time_names, both=len(machine.time.tag) == 2)
    return Layout(sheet, header, index, time_columns, slot_columns)


def _time_columns(keys: list[str], time_names: list[str], both: bool) -> tuple[int, ...]:
    found = [keys.index(name) for name in time_names if name in keys]
    if both:
        return tuple(found) if len(found) == 2 else ()
    dates = [keys.index(name) for name in _DATE_NAMES if name in keys]
    return (*[column for column in dates[:1] if column not in found], *found[:1]) if found else ()
