"""A first look at data that may not fit in memory: its size, every row's labels, and a sample."""

import hashlib
import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from topictilt import progress
from topictilt.analysis.budget import Budget, Size
from topictilt.analysis.dataset import texts_of
from topictilt.analysis.options import Options
from topictilt.corpus.columns import Column
from topictilt.errors import TopicTiltError
from topictilt.inference.documents import Backend
from topictilt.read import Source, Table, list_pieces
from topictilt.read.table import Piece, stacked

_LIGHT_PIECE_BYTES = 10_000
_BYTES_PER_COUNT = 4  # An entry of a count matrix costs what this much text does.
_ROWS_PER_LEVEL = 20
_FORCED_SHARE = 0.05
_SPLINE_FEATURES = 5
_STREAM = 0x5A3D1E


class Pieces:
    """A source's pieces, for several passes. Those that carry their rows are cut anew each time."""

    def __init__(self, source: Source, required: list[str], piece_bytes: int) -> None:
        self._list = partial(list_pieces, source, required, piece_bytes)
        self._kept: list[Piece] | None = None
        self._may_keep = isinstance(source, str) or hasattr(source, "__fspath__")

    def __iter__(self) -> Iterator[Piece]:
        if self._kept is not None:
            yield from self._kept
            return
        kept = []
        for piece in self._list():
            self._may_keep = self._may_keep and len(pickle.dumps(piece)) < _LIGHT_PIECE_BYTES
            kept += [piece] * self._may_keep
            yield piece
        self._kept = kept if self._may_keep else None


class _Glance(NamedTuple):
    labels: pl.DataFrame
    has_text: np.ndarray
    text_bytes: int
    other_bytes: int
    digest: bytes
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Survey:
    pieces: Pieces
    edges: np.ndarray  # the first row of each piece, and then the number of rows
    has_text: np.ndarray  # for each row
    text_bytes: int
    other_bytes: int
    digest: str  # of the columns in use

    @cached_property
    def n_rows(self) -> int:
        return int(self.edges[-1])

    def size(self, options: Options, labels: pl.DataFrame) -> Size:
        """The design's width is judged from the labels, before their columns are read."""

        def width(name: str) -> int:
            some = labels[name].gather_every(1 + self.n_rows // 20_000)
            is_plain = some.dtype.is_nested() or some.dtype == pl.Object
            n_values = 1 if is_plain else some.n_unique()
            return n_values if n_values <= 1_000 and some.dtype == pl.String else _SPLINE_FEATURES

        widths = sum(map(width, options.covariates)) * (1 + len(options.interaction))
        return Size(self.n_rows, self.text_bytes, self.other_bytes, widths)

    def read(self, rows: np.ndarray, backend: Backend) -> Table:
        """These rows, which are in order, with all their columns."""
        cuts = np.searchsorted(rows, self.edges)
        jobs = (
            (piece, size, rows[cuts[number] : cuts[number + 1]] - self.edges[number])
            for number, piece, size in self.numbered()
        )
        tables = []
        with progress.stage("Drawing a sample", len(self.edges) - 1) as advance:
            for table in backend.map(_read_rows, jobs):
                tables.append(table)
                advance()
        frame = stacked([table.frame.lazy() for table in tables]).collect()
        if tables[0].counts is None:
            return Table(frame)
        counts = sparse.vstack([table.counts for table in tables], format="csr")
        return Table(frame, (), counts, tables[0].vocabulary)

    def numbered(self) -> Iterator[tuple[int, Piece, int]]:
        """Each piece with its number and its number of rows."""
        sizes, pieces = np.diff(self.edges).tolist(), iter(self.pieces)
        for number, size in enumerate(sizes):
            if (piece := next(pieces, None)) is None:
                raise _changed()
            yield number, piece, size


def take_survey(
    source: Source, required: list[str], options: Options, budget: Budget, backend: Backend
) -> tuple[Survey, Table]:
    """Read everything once. The table has every row's covariates and weight, and the notes."""
    pieces = Pieces(source, required, budget.piece_bytes)
    names = [name for name in (*options.covariates, options.weight) if name in required]
    glance = partial(_glance, options.text, list(dict.fromkeys(names)))
    glances = []
    with progress.stage("Sizing up the data") as advance:
        for found in backend.map(glance, pieces):
            glances.append(found)
            advance()
    labels, has_text, text_bytes, other_bytes, digests, notes = zip(*glances, strict=True)
    survey = Survey(
        pieces,
        np.cumsum([0, *map(len, has_text)]),
        np.concatenate(has_text),
        sum(text_bytes),
        sum(other_bytes),
        hashlib.sha256(b"".join(digests)).hexdigest(),
    )
    frame = stacked([frame.lazy() for frame in labels]).collect()
    return survey, Table(frame, tuple(dict.fromkeys(note for some in notes for note in some)))


def draw_keys(
    columns: Mapping[str, Column],
    values: Mapping[str, np.ndarray],
    usable: np.ndarray,
    n_rows: int,
    seed: int,
) -> np.ndarray:
    """A random key for each row. The rows with the lowest keys are a uniform sample of any size.

    But a few usable rows of every level come first, so that a sample of `n_rows` lacks none.
    """
    # A stream of its own: data that was simulated or shuffled under this seed would follow it.
    keys = np.random.default_rng([seed, _STREAM]).random(len(usable), np.float32)
    rows = np.flatnonzero(usable & ~np.any([np.isnan(v) for v in values.values()], axis=0))
    first = []
    for name, column in values.items() if len(rows) else ():
        # A number that is nearly constant has a rare level too: its other values.
        levels = column[rows] if columns[name].levels else column[rows] == np.median(column[rows])
        frame = pl.DataFrame({"row": rows, "level": levels, "key": keys[rows]})
        each = np.clip(_FORCED_SHARE * n_rows // frame["level"].n_unique(), 2, _ROWS_PER_LEVEL)
        lowest = pl.col("row").bottom_k_by(["key", "row"], int(each))
        first += frame.group_by("level").agg(lowest)["row"].to_list()
    keys[[row for rows in first for row in rows]] = -1
    return keys


def lowest(keys: np.ndarray, n_rows: int) -> np.ndarray:
    """A mask of about `n_rows` rows, with all of those that come first."""
    if n_rows >= len(keys):
        return np.ones(len(keys), bool)
    return (keys <= np.partition(keys, n_rows - 1)[n_rows - 1]) | (keys < 0)


def read_again(piece: Piece, size: int) -> Table:
    table = piece.read()
    if table.frame.height != size:
        raise _changed()
    return table


def _glance(text: tuple[str, ...], names: list[str], piece: Piece) -> _Glance:
    table = piece.read()
    frame, texts = table.frame, texts_of(table, text)
    digest = hashlib.sha256(frame.select(piece.required).hash_rows().to_numpy())
    if texts is None:
        assert table.counts is not None
        has_text, text_bytes = np.diff(table.counts.indptr) > 0, _BYTES_PER_COUNT * table.counts.nnz
        for array in table.counts.indptr, table.counts.indices, table.counts.data:
            digest.update(np.ascontiguousarray(array))
    else:
        lengths = texts.list.len() if texts.dtype == pl.List else texts.str.len_bytes()
        has_text, text_bytes = lengths.fill_null(0).to_numpy() > 0, int(texts.estimated_size())
    other_bytes = int(frame.drop(text, strict=False).estimated_size())
    labels = detached(frame.select(names))
    return _Glance(labels, has_text, text_bytes, other_bytes, digest.digest(), table.notes)


def detached(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy that shares nothing. A few rows of strings would keep their whole piece in memory."""
    return pl.DataFrame.deserialize(frame.serialize())


def _read_rows(job: tuple[Piece, int, np.ndarray]) -> Table:
    piece, size, rows = job
    table = read_again(piece, size)
    counts = None if table.counts is None else table.counts[rows]
    return replace(table, frame=detached(table.frame[rows]), counts=counts)


def _changed() -> TopicTiltError:
    return TopicTiltError("The data changed while it was being read. Try again once it is written.")
