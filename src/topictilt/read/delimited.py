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
from topictilt.read.names import (
    HEADER_SEARCH_ROWS,
    Names,
    column_names,
    count_held,
    find_header,
    is_header,
)
from topictilt.read.sheets import data_rows, title_note, without_empty_columns
from topictilt.read.table import Piece, Table
from topictilt.read.text import Span, TextFile

_SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "vertical bars"}
# A table of one column is read with a separator that no text contains.
_NO_SEPARATOR = "\x1f"
_ESCAPED_QUOTE = re.compile(rb'\\"\w')


@dataclass(frozen=True)
class Layout:
    """A file's dialect and header. Its rows begin at byte `start`, after `n_lines` lines."""

    source: str
    required: Names
    names: Names
    separator: str
    padded: bool
    has_escapes: bool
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
    records = re.compile(b"(?:%s)*+" % _record_pattern(layout.separator, layout.line_end))
    for span in file.spans(layout.start, batch_bytes, lambda data: _length(records, data)):
        yield Piece(path.name, required, partial(_load, layout, span, keep_rows))


def _record_pattern(separators: str, line_ends: str) -> bytes:
    """A record and its line end. A quotation mark opens a quoted cell only at a cell's start."""
    edge = rf"[^{re.escape(separators)}\r\n]"
    at_start = rf"(?:(?<!{edge})|(?<=[{re.escape(separators)}] )|(?<=^\xef\xbb\xbf))"
    quoted = r'"(?:[^"]++|"")*+"'
    cells = rf'(?:[^"{line_ends}]++|{at_start}{quoted}|(?!{at_start})")*+'
    return rf"{cells}(?:\r\n|[{line_ends}])".encode()


def _length(pattern: re.Pattern[bytes], data: bytes) -> int:
    match = pattern.match(data)
    return match.end() if match else 0


def _find_layout(file: TextFile, required: Names) -> Layout:
    """The header is the first record that some separator splits into the required names."""
    source, head = file.path.name, file.head()
    if not head.strip(b"\xef\xbb\xbf \t\r\n"):
        raise TopicTiltError(f"{source} is empty. Export it again, with a header and rows.")
    records, texts, splits = [], [], []
    for record in islice(_records(head), HEADER_SEARCH_ROWS):
        records.append(record)
        texts.append(record.decode(errors="replace").lstrip("\ufeff"))
        splits.append(_likeliest_split(texts[-1], required))
        if is_header(splits[-1][1], required):
            break
    index = find_header([cells for _, cells in splits], required)
    header, (separator, cells) = texts[index], splits[index]
    names = column_names(cells, required, source)
    separator = separator if len(names) > 1 else _NO_SEPARATOR
    notes = file.notes + title_note(source, index)
    if separator not in (",", _NO_SEPARATOR):
        notes += (f"{source} was read as separated by {_SEPARATORS[separator]}.",)
    above = b"".join(records[: index + 1])
    line_end = "\r" if above.endswith(b"\r") else "\n"
    return Layout(
        source=source,
        required=required,
        names=tuple(names),
        separator=separator,
        padded=0 < header.count(separator) == header.count(f"{separator} "),
        has_escapes=bool(_ESCAPED_QUOTE.search(head)),
        line_end=line_end,
        start=len(above),
        n_lines=above.count(line_end.encode()),
        notes=notes,
    )


def _records(head: bytes) -> Iterator[bytes]:
    record = re.compile(
        _record_pattern("".join(_SEPARATORS), "\r\n") + rb"|[^\r\n]*+(?:\r\n|\r|\n|\Z)"
    )
    return (match[0] for match in record.finditer(head) if match[0])


def _cells(record: str, separator: str) -> list[str]:
    lines = io.StringIO(record, newline="")
    return next(csv.reader(lines, delimiter=separator, skipinitialspace=True), [])


def _likeliest_split(record: str, required: Names) -> tuple[str, list[str]]:
    """The separator under which a record holds most required names, and its cells."""
    splits = {separator: _cells(record, separator) for separator in _SEPARATORS}

    def rank(separator: str) -> tuple[int, bool, int]:
        cells = splits[separator]
        return count_held(cells, required), separator == "\t" and len(cells) > 1, len(cells)

    best = max(splits, key=rank)
    return best, splits[best]


def _load(layout: Layout, span: Span, keep_rows: bool, whole_file: Path | None = None) -> Table:
    is_irregular = layout.padded or layout.has_escapes
    cells = None if is_irregular else _regular_cells(layout, whole_file or span.read())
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
        cells = pl.read_csv(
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
    # Many programs write TSV without quoting, where two stray marks would swallow the rows between.
    if layout.separator == "\t" and any(c.str.contains("\t", literal=True).any() for c in cells):
        return None
    return cells


def _irregular_cells(layout: Layout, span: Span) -> pl.DataFrame:
    """Read row by row, allowing stray quotation marks, padding and empty cells to spare."""
    text = span.read().decode()
    if layout.line_end == "\n":
        text = re.sub(r"\r(?!\n)", " ", text)
    lines = io.StringIO(text, newline="").readlines()
    width = len(layout.names)
    is_unquoted = (
        layout.separator == "\t"
        and '""' not in text
        and all(line.count("\t") == width - 1 for line in lines if line.strip())
    )
    rows, position = [], 0
    while position < len(lines):
        stop = position + 1 if is_unquoted else len(lines)
        row, n_lines = _next_row(layout, lines, range(position, stop), span.lines_before)
        rows.append([cell or None for cell in row[:width]] + [None] * (width - len(row)))
        position += n_lines
    return pl.DataFrame(rows, schema=dict.fromkeys(layout.names, pl.String), orient="row")


def _next_row(
    layout: Layout, lines: list[str], within: range, lines_before: int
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
        following = (lines[index] for index in within)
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
        f"Line {lines_before + within.start + 1:,} of {layout.source} has {problem}: "
        f"{lines[within.start].strip()[:60]!r}. "
        'Put each cell that holds a separator in quotes ("…"), and double the quotes inside it.'
    )
