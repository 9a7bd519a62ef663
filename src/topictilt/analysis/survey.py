"""A first look at data that may not fit in memory: its size, every row's labels, and a sample."""

import hashlib
import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from math import prod
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from topictilt import progress
from topictilt.analysis.budget import Budget, Size
from topictilt.analysis.dataset import Dataset, texts_of
from topictilt.analysis.options import Options
from topictilt.corpus.columns import Column
from topictilt.errors import TopicTiltError
from topictilt.inference.documents import Backend
from topictilt.read import Source, Table, list_pieces
from topictilt.read.table import Piece, stacked

_LIGHT_PIECE_BYTES = 10_000
_BYTES_PER_COUNT = 4  # An entry of a count matrix costs what this much text does.
_BYTES_PER_TOKEN = 8
_FEWEST_SAMPLED = 100  # With fewer usable rows, some others come too, to explain the lack.
_LAST = 3  # added to the keys of the rows that cannot be used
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
    lengths: np.ndarray
    other_bytes: int
    digest: bytes
    notes: tuple[str, ...]


class Draw(NamedTuple):
    """The rows with the lowest keys are a uniform sample, of any size, of those that are usable.

    But a few rows of every level have keys below 0, so that no sample lacks a level.
    """

    keys: np.ndarray  # for each row
    rows: np.ndarray  # as many as fit in memory with their texts
    size: Size  # as if all texts were as long as the usable ones


@dataclass(frozen=True)
class Survey:
    pieces: Pieces
    joins: list[int]  # how many of those, in turn, are small enough to be read as one
    edges: np.ndarray  # the first row of each joined piece, and then the number of rows
    lengths: np.ndarray  # the bytes of each row's text
    other_bytes: int
    digest: str

    @property
    def n_rows(self) -> int:
        return len(self.lengths)

    def size(self, columns: Mapping[str, Column], options: Options) -> Size:
        widths = {
            name: _SPLINE_FEATURES if column.kind == "date" else len(column.levels) or 1
            for name, column in columns.items()
        }
        products = (
            prod(widths.get(name, 1) for name in pair.split(":")) for pair in options.interaction
        )
        return Size(
            rows=self.n_rows,
            text_bytes=int(self.lengths.sum(dtype=np.int64)),
            other_bytes=self.other_bytes,
            n_features=sum(widths.values()) + sum(products),
            n_classes=max(len(columns[name].levels) for name in options.by),
        )

    def draw(self, labels: Dataset, options: Options, budget: Budget) -> Draw:
        usable = self.lengths > 0
        for values in labels.values.values():
            usable &= ~np.isnan(values)
        if labels.weights is not None:
            usable &= labels.weights > 0
        # A stream of its own: data that was simulated or shuffled under this seed would follow it.
        keys = np.random.default_rng([options.seed, _STREAM]).random(self.n_rows, np.float32)
        keys[~usable] += _LAST
        size, rows = self.size(labels.columns, options), np.flatnonzero(usable)
        if len(rows):
            size = replace(size, text_bytes=int(self.lengths[rows].mean() * size.rows))
            keys[_few_of_each_level(labels, rows, keys, budget.sample_rows(size))] = -1
        n_rows = min(budget.sample_rows(size), max(len(rows), _FEWEST_SAMPLED))
        return Draw(keys, np.flatnonzero(lowest(keys, n_rows)), size)

    def read(self, rows: np.ndarray, backend: Backend) -> Table:
        """These rows, which are in order, with all their columns."""
        cuts = np.searchsorted(rows, self.edges)
        jobs = (
            (piece, size, rows[cuts[number] : cuts[number + 1]] - self.edges[number])
            for number, piece, size in self.numbered()
        )
        tables = []
        with progress.stage("Drawing a sample", len(self.joins)) as advance:
            for table in backend.map(_read_rows, jobs):
                tables.append(table)
                advance()
        return _join(tables)

    def numbered(self) -> Iterator[tuple[int, Piece, int]]:
        """Each joined piece with its number and its number of rows."""
        pieces = iter(self.pieces)
        for number, size in enumerate(np.diff(self.edges).tolist()):
            if not (few := list(islice(pieces, self.joins[number]))):
                raise _changed()
            yield number, replace(few[0], load=partial(_read_together, few)), size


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
    labels, lengths, other_bytes, digests, notes = zip(*glances, strict=True)
    # Each shard costs a pass a set of statistics, so thousands of small files would be slow.
    joins, free = [], -1
    for found in glances:
        n_bytes = int(found.lengths.sum()) + found.other_bytes
        if n_bytes > free:
            joins.append(0)
            free = budget.piece_bytes
        joins[-1], free = joins[-1] + 1, free - n_bytes
    survey = Survey(
        pieces,
        joins,
        np.cumsum([0, *map(len, lengths)])[np.cumsum([0, *joins])],
        np.concatenate(lengths),
        sum(other_bytes),
        hashlib.sha256(b"".join(digests)).hexdigest(),
    )
    frame = stacked([frame.lazy() for frame in labels]).collect()
    return survey, Table(frame, tuple(dict.fromkeys(note for some in notes for note in some)))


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


def detached(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy that shares nothing. A few rows of strings would keep their whole piece in memory."""
    return pl.DataFrame.deserialize(frame.serialize())


def _glance(text: tuple[str, ...], names: list[str], piece: Piece) -> _Glance:
    table = piece.read()
    frame, texts = table.frame, texts_of(table, text)
    # Any plain column may turn out to be the group.
    plain = (name for name, dtype in frame.schema.items() if not dtype.is_nested())
    hashed = frame.select(list(dict.fromkeys([*piece.required, *plain])))
    digest = hashlib.sha256(hashed.hash_rows().to_numpy().tobytes())
    if texts is None:
        assert table.counts is not None
        lengths = _BYTES_PER_COUNT * np.diff(table.counts.indptr)
        for array in table.counts.indptr, table.counts.indices, table.counts.data:
            digest.update(array.tobytes())
    elif texts.dtype == pl.List:
        lengths = _BYTES_PER_TOKEN * texts.list.len().to_numpy()
    else:
        lengths = texts.str.len_bytes().fill_null(0).to_numpy()
    other_bytes = int(frame.drop(text, strict=False).estimated_size())
    labels = detached(frame.select(names))
    return _Glance(labels, lengths.astype(np.int32), other_bytes, digest.digest(), table.notes)


def _few_of_each_level(
    labels: Dataset, rows: np.ndarray, keys: np.ndarray, n_sampled: int
) -> list[int]:
    chosen = []
    for name, column in labels.columns.items():
        values = labels.values[name][rows]
        # A number that is nearly constant has a rare level too: its other values.
        levels = values if column.levels else values == np.median(values)
        frame = pl.DataFrame({"row": rows, "level": levels, "key": keys[rows]})
        each = np.clip(_FORCED_SHARE * n_sampled // frame["level"].n_unique(), 2, _ROWS_PER_LEVEL)
        firsts = frame.group_by("level").agg(pl.col("row").bottom_k_by(["key", "row"], int(each)))
        chosen += [row for few in firsts["row"].to_list() for row in few]
    return chosen


def _read_together(pieces: list[Piece]) -> Table:
    return _join([piece.read() for piece in pieces])


def _join(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    frame = stacked([table.frame.lazy() for table in tables]).collect()
    if tables[0].counts is None:
        return Table(frame)
    counts = sparse.vstack([table.counts for table in tables], format="csr")
    return Table(frame, (), counts, tables[0].vocabulary)


def _read_rows(job: tuple[Piece, int, np.ndarray]) -> Table:
    piece, size, rows = job
    table = read_again(piece, size)
    counts = None if table.counts is None else table.counts[rows]
    return replace(table, frame=detached(table.frame[rows]), counts=counts)


def _changed() -> TopicTiltError:
    return TopicTiltError("The data changed while it was being read. Try again once it is written.")
