"""The rows of one log as numbers: the time, then one column for each slot."""

from array import array
from collections.abc import Iterator
from itertools import islice
from math import inf, isfinite, nan
from operator import itemgetter
from reprlib import repr as shorten

import numpy as np

from monitor.core.records import Refusal
from monitor.errors import InputError
from monitor.ingest.columns import Layout
from monitor.ingest.formats import Row
from monitor.ingest.numbers import DecimalMark, is_ambiguous, parse_number, shown_mark
from monitor.ingest.sorting import Rows
from monitor.ingest.stamps import StampReader, body_rows, stamp_of
from monitor.ingest.times import TimeError

EMPTY, UNREADABLE = nan, inf

_CHUNK_ROWS = 8192


def read_rows(
    layout: Layout, slots: list[str], stamps: StampReader, mark: DecimalMark | None
) -> Iterator[tuple[Rows, list[Refusal]]]:
    """Chunks of rows in the file's order. A cell is finite, EMPTY or UNREADABLE."""
    parser = _RowParser(layout, stamps, mark or _decimal_mark(layout))
    places = [0, *(1 + slots.index(slot) for slot in layout.slot_columns)]
    body = body_rows(layout)
    kept = refused = 0
    first_refusal = ""
    while (chunk := parser.parse(islice(body, _CHUNK_ROWS))) is not None:
        cells, refusals = chunk
        if not kept:
            _require_seconds(layout, cells[:, 0])
        rows = np.full((len(cells), 1 + len(slots)), EMPTY)
        rows[:, places] = cells
        kept, refused = kept + len(rows), refused + len(refusals)
        first_refusal = first_refusal or (refusals[0].detail if refusals else "")
        yield rows, refusals
    if refused > kept and refused > 2:
        raise InputError(f"{first_refusal} ({refused:,} of {refused + kept:,} rows are unreadable)")


class _RowParser:
    def __init__(self, layout: Layout, stamps: StampReader, mark: DecimalMark) -> None:
        self._layout = layout
        self._stamps = stamps
        self._mark = mark
        self._columns = list(layout.slot_columns.values())

    def parse(self, rows: Iterator[tuple[int, Row]]) -> tuple[Rows, list[Refusal]] | None:
        """None when there are no more rows."""
        numbers, refusals, number = array("d"), [], None
        width, time_columns = len(self._layout.header), self._layout.time_columns
        # The extra column keeps the result a tuple when only one is mapped.
        pick = itemgetter(self._columns[0], *self._columns)
        is_plain = self._mark == "." and len(time_columns) == 1
        for number, row in rows:
            if is_plain and len(row) == width:
                try:
                    cells = list(map(float, pick(row)))
                    cells[0] = self._stamps.time_ms(row[time_columns[0]], number)
                    if isfinite(sum(cells)):
                        numbers.fromlist(cells)
                        continue
                except ValueError:
                    pass
            parsed = self._parse_carefully(number, row)
            if isinstance(parsed, Refusal):
                refusals.append(parsed)
            else:
                numbers.fromlist(parsed)
        if number is None:
            return None
        return np.frombuffer(numbers).reshape(-1, 1 + len(self._columns)), refusals

    def _parse_carefully(self, number: int, row: Row) -> list[float] | Refusal:
        """Empty for a row that is not data: a blank, a row of units, the header again."""
        layout = self._layout
        cells = [
            self._cell(row[column]) if column < len(row) else EMPTY for column in self._columns
        ]
        stamp = stamp_of(row, layout.time_columns)
        place = f"{layout.sheet.name}, row {number}"
        try:
            time_ms = self._stamps.time_ms(stamp, number)
        except TimeError as error:
            if not any(map(isfinite, cells)) or row == layout.header:
                return []
            cause = f"the time {shorten(stamp)} {error}" if stamp.strip() else "it has no time"
            return Refusal("bad_time", f"{place}: {cause}")
        if any(cell.strip() for cell in row[len(layout.header) :]):
            return Refusal("bad_row", f"{place}: {len(row)} cells under {len(layout.header)} names")
        return [time_ms, *cells]

    def _cell(self, text: str) -> float:
        number: float | None
        try:
            if self._mark == "." or "." not in text:
                number = float(text if self._mark == "." else text.replace(",", "."))
            else:
                number = parse_number(text, self._mark)
        except ValueError:
            if not text.strip():
                return EMPTY
            number = parse_number(text, self._mark) if len(text) < 64 else None
        return number if number is not None and isfinite(number) else UNREADABLE


def _decimal_mark(layout: Layout) -> DecimalMark:
    """What the first number that can be read only one way shows."""
    if layout.sheet.has_decimal_point:
        return "."
    doubt = None
    for number, row in body_rows(layout):
        for cell in (row[column] for column in layout.slot_columns.values() if column < len(row)):
            if "." not in cell and "," not in cell:
                continue
            if mark := shown_mark(cell):
                return mark
            if not doubt and is_ambiguous(cell) and (layout.sheet.delimiter != "," or "," in cell):
                doubt = f"{layout.sheet.name}, row {number}: {cell.strip()!r}"
    if doubt:
        raise InputError(
            f"{doubt} may have a decimal mark or a thousands separator, and no other number "
            'shows which; set files.decimal to "." or ","'
        )
    return "."


def _require_seconds(layout: Layout, times_ms: Rows) -> None:
    """A spreadsheet that saves a log as CSV writes times as it shows them: often to the minute."""
    distinct = np.unique(times_ms)
    if len(times_ms) > 3 * len(distinct) and np.all(np.diff(distinct) >= 60_000):
        raise InputError(
            f"{layout.sheet.name}: {len(times_ms):,} rows share {len(distinct):,} times, so the "
            "seconds were lost, as when a spreadsheet saves a log. Use the original file"
        )
