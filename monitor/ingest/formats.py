"""Files of any supported format, as sheets of rows of text."""

import codecs
import csv
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from monitor.errors import InputError
from monitor.ingest.payloads import MAX_MESSAGE_BYTES, PayloadError, flatten, parse_json

Row = list[str]
# The header is looked for in this many rows.
HEAD_ROWS = 100

_DELIMITERS = ",;\t|"
_JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}
_EXCEL_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
SUFFIXES = {".csv", ".tsv", ".txt", ".tab", ".parquet", *_JSON_SUFFIXES, *_EXCEL_SUFFIXES}
_HEAD_BYTES = 256_000
_FRAME_ROWS = 8192


@dataclass(frozen=True, slots=True)
class Sheet:
    name: str  # for messages
    rows: Callable[[], Iterator[Row]]  # each call starts again; raises InputError
    first_row_number: int = 1  # 0 where the header is not a row of the file
    # Whether numbers are known to have a decimal point, being typed or separated by commas.
    has_decimal_point: bool = True
    delimiter: str | None = None


def open_sheets(path: Path, encoding: str | None = None, under: str | None = None) -> list[Sheet]:
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    # By content, because HMIs write tab-separated text and call it .xls.
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _excel_sheets(path)
    if head.startswith(b"PAR1"):
        return [Sheet(str(path), partial(_parquet_rows, path), first_row_number=0)]
    encoding = _encoding(head, encoding)
    text = head.decode(encoding, "replace")
    if path.suffix.lower() in _JSON_SUFFIXES or text.lstrip().startswith('{"'):
        return [Sheet(str(path), partial(_json_rows, path, encoding, under), first_row_number=0)]
    delimiter = _delimiter(text)
    rows = partial(_text_rows, path, encoding, delimiter)
    return [Sheet(str(path), rows, has_decimal_point=False, delimiter=delimiter)]


def _encoding(head: bytes, configured: str | None) -> str:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if configured and not head.startswith(codecs.BOM_UTF8):
        return configured
    # GBK is tried by its core, GB 2312: all of GBK would also accept most Western text.
    for test, encoding in [("utf-8", "utf-8-sig"), ("gb2312", "gb18030")]:
        try:
            codecs.getincrementaldecoder(test)().decode(head)
        except UnicodeDecodeError:
            continue
        return encoding
    return "cp1252"


def _delimiter(text: str) -> str:
    """The one that gives the most cells in rows of equal width, the header among them."""
    lines = text.splitlines()[: 2 * HEAD_ROWS]

    def score(delimiter: str) -> tuple[int, int]:
        try:
            widths = [len(row) for row in csv.reader(lines, delimiter=delimiter) if len(row) > 1]
        except csv.Error:
            return 0, 0
        # Decimal commas also split rows evenly, but they never split the header.
        return len(widths), sum(widths)

    return max(_DELIMITERS, key=score)


def _lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with path.open(encoding=encoding, errors="replace", newline="") as file:
            for line in iter(partial(file.readline, MAX_MESSAGE_BYTES), ""):
                if len(line) == MAX_MESSAGE_BYTES:
                    raise InputError(f"{path}: a line is over {MAX_MESSAGE_BYTES:,} characters")
                yield line
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _text_rows(path: Path, encoding: str, delimiter: str) -> Iterator[Row]:
    with closing(_lines(path, encoding)) as lines:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            yield from reader
        except csv.Error as error:
            raise InputError(f"{path}, row {reader.line_num}: {error}") from None


def _json_rows(path: Path, encoding: str, under: str | None) -> Iterator[Row]:
    def records() -> Iterator[dict[str, Any] | None]:
        for line in _lines(path, encoding):
            try:
                record = parse_json(line.strip().rstrip(",").encode() or b"{}")
                yield flatten(record, under) if isinstance(record, dict) else None
            except PayloadError:
                yield None

    names = list({name: None for record in records() for name in record or ()})
    yield names
    for record in records():
        if record is None:
            yield ["(not a JSON object)"]
        else:
            yield ["" if (value := record.get(name)) is None else str(value) for name in names]


def _excel_sheets(path: Path) -> list[Sheet]:
    import fastexcel

    try:
        names = fastexcel.read_excel(path.read_bytes()).sheet_names
    except fastexcel.FastExcelError:
        raise InputError(f"{path}: not a readable workbook (damaged, or with a password)") from None
    return [
        Sheet(
            f"{path}, sheet {name}" if len(names) > 1 else str(path),
            partial(_excel_rows, path, name),
        )
        for name in names
    ]


def _excel_rows(path: Path, name: str) -> Iterator[Row]:
    import fastexcel

    book = fastexcel.read_excel(path.read_bytes())
    frame = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    yield from map(list, frame.fill_null("").iter_rows())


def _parquet_rows(path: Path) -> Iterator[Row]:
    import polars as pl

    table = pl.scan_parquet(path, glob=False)
    yield table.collect_schema().names()
    for frame in table.select(pl.all().cast(pl.String).fill_null("")).collect_batches():
        yield from map(list, frame.iter_rows())
