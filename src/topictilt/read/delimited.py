"""CSV and its relatives. Every cell is read as text, so "NA" and "007" stay as they are."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from topictilt.errors import TopicTiltError
from topictilt.limits import MAX_DOCUMENT_BYTES
from topictilt.read.names import HEADER_SEARCH_ROWS, Names, column_names, count_held, find_header
from topictilt.read.sheets import data_rows, title_note, without_empty_columns
from topictilt.read.table import Piece, Table
from topictilt.read.text import Span, TextFile

_SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "vertical bars"}
# A table of one column is read with a separator that no text contains.
_NO_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class Layout:
    """A file's dialect and header. Its rows begin at byte `start`, after `n_lines` lines."""

    source: str
    required: Names
    names: Names
    separator: str
    padded: bool
    line_end: str
    start: int
    n_lines: int
    notes: tuple[str, ...]


def delimited_pieces(
    path: Path, required: Names, batch_bytes: int | None, keep_rows: bool = False
) -> Iterator[Piece]:
    """With `keep_rows`, empty rows and footers stay, because rows must line up with a matrix."""
    # The csv module's only way to accept long cells is this setting for the whole process.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_DOCUMENT_BYTES))
    file = TextFile.detect(path)
    layout = _find_layout(file, required)
    if batch_bytes is None and file.is_seekable:
        file.refuse_long_lines()
        whole = Span((path, layout.start, path.stat().st_size), layout.n_lines, is_last=True)
        yield Piece(path.name, required, partial(_load, layout, whole, keep_rows, path))
        return
    records = re.compile(b"(?:%s)*+" % _record_pattern(layout.separator))
    for span in file.spans(layout.start, batch_bytes, lambda data: _length(records, data)):
        yield Piece(path.name, required, partial(_load, layout, span, keep_rows))


def _record_pattern(separators: str) -> bytes:
    """A record and its line end. A quotation mark opens a quoted cell only at a cell's start."""
    edge = rf"[^{re.escape(separators)}\r\n]"
    at_start = rf"(?:(?<!{edge})|(?<=[{re.escape(separators)}] )|(?<=^\xef\xbb\xbf))"
    quoted = r'"(?:[^"]++|"")*+"'
    return rf'(?:[^"\r\n]++|{at_start}{quoted}|(?!{at_start})")*+(?:\r\n|\n|\r(?=.))'.encode()


def _length(pattern: re.Pattern[bytes], data: bytes) -> int:
    match = pattern.match(data)
    return match.end() if match else 0


def _find_layout(file: TextFile, required: Names) -> Layout:
    source, head = file.path.name, file.head()
    if not head.strip(b"\xef\xbb\xbf \t\r\n"):
        raise TopicTiltError(f"{source} is empty. Export it again, with a header and rows.")
    records = list(islice(_records(head), HEADER_SEARCH_ROWS))
    texts = [record.decode(errors="replace").lstrip("\ufeff") for record in records]
    splits = [_likeliest_split(text, required) for text in texts]
    index = find_header([cells for _, cells in splits], required)
    separator, padded = _sniff(texts[index], splits[index][0])
    names = column_names(_cells(texts[index], separator), required, source)
    notes = file.notes + title_note(source, index)
    if separator not in (",", _NO_SEPARATOR):
        notes += (f"{source} was read as separated by {_SEPARATORS[separator]}.",)
    above = b"".join(records[: index + 1])
    line_end = "\r" if above.endswith(b"\r") else "\n"
    n_lines = above.count(line_end.encode())
    return Layout(
        source, required, tuple(names), separator, padded, line_end, len(above), n_lines, notes
    )


def _records(head: bytes) -> Iterator[bytes]:
    record = re.compile(_record_pattern("".join(_SEPARATORS)) + rb"|[^\r\n]*+(?:\r\n|\r|\n|\Z)")
    return (match[0] for match in record.finditer(head) if match[0])


def _cells(record: str, separator: str) -> list[str]:
    lines = io.StringIO(record, newline="")
    return next(csv.reader(lines, delimiter=separator, skipinitialspace=True), [])


def _likeliest_split(record: str, required: Names) -> tuple[str, list[str]]:
    """The separator under which a record holds most required names, and its cells."""
    splits = ((separator, _cells(record, separator)) for separator in _SEPARATORS)
    return max(splits, key=lambda split: (count_held(split[1], required), len(split[1])))


def _sniff(header: str, separator: str) -> tuple[str, bool]:
    if len(_cells(header, separator)) == 1:
        return _NO_SEPARATOR, False
    dialect = csv.Sniffer().sniff(header, delimiters=separator)
    return dialect.delimiter, dialect.skipinitialspace


def _load(layout: Layout, span: Span, keep_rows: bool, whole_file: Path | None = None) -> Table:
    cells = None if layout.padded else _regular_cells(layout, whole_file or span.read())
    if cells is None:
        cells = _irregular_cells(layout, span)
    notes: tuple[str, ...] = ()
    if not keep_rows:
        keep, notes = data_rows(cells, layout.required, layout.source, span.is_last)
        cells = cells.filter(keep) if notes else cells
    return Table(without_empty_columns(cells), layout.notes + notes)


def _regular_cells(layout: Layout, source: Path | bytes) -> pl.DataFrame | None:
    """The fast way, which is None for a file that breaks the rules of CSV."""
    try:
        return pl.read_csv(
            source,
            has_header=False,
            separator=layout.separator,
            eol_char=layout.line_end,
            skip_lines=layout.n_lines if isinstance(source, Path) else 0,
            schema=dict.fromkeys(layout.names, pl.String),
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )
    except pl.exceptions.PolarsError:
        return None


def _irregular_cells(layout: Layout, span: Span) -> pl.DataFrame:
    """Read row by row, allowing stray quotation marks, padding and empty cells to spare."""
    lines = io.StringIO(span.read().decode(), newline="").readlines()
    width = len(layout.names)
    rows, position = [], 0
    while position < len(lines):
        row, n_lines = _next_row(layout, lines, position, span.lines_before + position + 1)
        rows.append([cell or None for cell in row[:width]] + [None] * (width - len(row)))
        position += n_lines
    return pl.DataFrame(rows, schema=dict.fromkeys(layout.names, pl.String), orient="row")


def _next_row(
    layout: Layout, lines: list[str], position: int, line_number: int
) -> tuple[list[str], int]:
    """One row and the lines that it takes. An unusual quoting must give exactly the right width."""
    width = len(layout.names)
    quotings: tuple[dict[str, Any], ...] = (
        {"skipinitialspace": layout.padded},
        {"skipinitialspace": True},
        {"escapechar": "\\"},
        {"quoting": csv.QUOTE_NONE},
    )
    problem = "a quotation mark that is never closed, or the file is cut short"
    for quoting in quotings:
        following = (lines[index] for index in range(position, len(lines)))
        reader = csv.reader(following, delimiter=layout.separator, strict=True, **quoting)
        try:
            row = next(reader)
        except csv.Error:
            continue
        is_standard = quoting is quotings[0]
        if len(row) == width or (is_standard and not "".join(row[width:]).strip()):
            return row, reader.line_num
        if is_standard:
            problem = f"{len(row)} cells where the header has {width}"
    raise TopicTiltError(
        f"Line {line_number:,} of {layout.source} has {problem}: {lines[position].strip()[:60]!r}. "
        'Put each cell that holds a separator in quotes ("…"), and double the quotes inside it.'
    )
