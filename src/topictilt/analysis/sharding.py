"""Count each piece once, where the backend runs, and keep the counts on disk."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from topictilt import progress
from topictilt.analysis.dataset import Dataset, count, texts_of
from topictilt.analysis.options import Options
from topictilt.analysis.sample import Rows, Tally
from topictilt.analysis.survey import Survey, detached, read_again
from topictilt.analysis.workspace import read_frame, write_frame
from topictilt.corpus.passages import Originals, Passages
from topictilt.corpus.preprocess import Counts, Preprocessor
from topictilt.inference.array_files import read_arrays, write_arrays
from topictilt.inference.checkpoints import Journal
from topictilt.inference.documents import Backend, Documents
from topictilt.inference.shards import Shard, StoredDocuments
from topictilt.read import Piece
from topictilt.read.table import stacked

# The predictor shuffles a few shards at a time, and a file may be sorted by its label.
_SHARDS_IN_WINDOW = 16


@dataclass(frozen=True)
class Counted:
    """One piece on disk."""

    terms: Shard
    features: tuple[Shard, ...]
    labels: Path  # a frame of what else `Counts` has, with any id and group

    def passages(self) -> Passages:
        return Passages(*read_arrays(self.labels.with_suffix(".passages")))

    def load(self) -> tuple[Counts, pl.Series | None]:
        """The counts, and the ids."""
        labels = read_frame(self.labels)
        features = sparse.vstack([shard.load().counts for shard in self.features], format="csr")
        vectors = (labels[name].to_numpy() for name in ("n_tokens", "n_known", "fingerprints"))
        ids = labels.get_column("id", default=None)
        return Counts(self.terms.load().counts, features, *vectors), ids


@dataclass(frozen=True)
class Shards:
    """Every input row's counts."""

    pieces: dict[int, Counted]  # by the position of the first row
    terms: Documents
    features: Documents

    def originals(self, candidates: np.ndarray) -> np.ndarray:
        """A mask of the candidates that do not largely repeat passages of earlier ones."""
        seen = Originals(int(candidates.sum()))
        return np.concatenate(
            [
                seen.among(piece.passages(), candidates[start : start + piece.terms.size])
                for start, piece in self.pieces.items()
            ]
        )


@dataclass(frozen=True)
class ShardedRows(Rows):
    """Rows whose labels are in memory, and whose counts are on disk."""

    dataset: Dataset
    tally: Tally
    reasons: pl.Series
    options: Options
    shards: Shards
    in_use: np.ndarray  # a mask of the input rows

    @cached_property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.in_use)

    @cached_property
    def documents(self) -> Documents:
        return self.shards.terms.select(self.in_use)

    @cached_property
    def features(self) -> Documents:
        return self.shards.features.select(self.in_use)

    @property
    def n_feature_entries(self) -> int:
        return self.shards.features.nonzeros * len(self.rows) // len(self.in_use)

    def narrowed(self, mask: np.ndarray) -> "ShardedRows":
        """Those of these rows that are also in this mask of the input rows."""
        return self if mask[self.in_use].all() else replace(self, in_use=self.in_use & mask)


@dataclass(frozen=True)
class Counter:
    """What a worker needs to count a piece."""

    preprocessor: Preprocessor
    text: tuple[str, ...]
    labels: dict[str, str]  # the columns for "id" and "group", if any
    folder: Path
    window_nonzeros: int
    usual_bytes: float  # of a text

    def run(
        self, survey: Survey, backend: Backend, journal: Journal
    ) -> tuple[Shards, Tally, pl.Series | None]:
        """All the shards, each row's tally, and its group."""
        pieces, tallies, groups = {}, [], []
        jobs = [number for number, size in enumerate(np.diff(survey.edges)) if size]
        with progress.stage("Counting all documents", len(jobs)) as advance:
            results = backend.map(self._count, (job for job in survey.numbered() if job[2]))
            for number, (counted, tally, labels) in zip(jobs, results, strict=True):
                pieces[int(survey.edges[number])] = counted
                tallies.append(tally)
                groups.append(labels.lazy())
                advance()
        store = partial(StoredDocuments.of, backend=backend, journal=journal)
        features = store(shard for piece in pieces.values() for shard in piece.features)
        shards = Shards(
            pieces,
            store(piece.terms for piece in pieces.values()),
            replace(features, window_nonzeros=self.window_nonzeros),
        )
        tally = Tally(*map(np.concatenate, zip(*tallies, strict=True)))
        return shards, tally, stacked(groups).collect().get_column("group", default=None)

    def _count(self, job: tuple[int, Piece, int]) -> tuple[Counted, Tally, pl.DataFrame]:
        """The labels are written last, so a piece that has them was counted by a killed run."""
        number, piece, size = job
        path = self.folder / f"{number}.labels"
        if not path.exists():
            write_frame(path, self._write_counts(number, piece, size))
        labels = read_frame(path)
        terms = labels["terms"].to_numpy()
        n_terms, n_features = len(self.preprocessor.terms), self.preprocessor.n_features
        entries = labels["features"].to_numpy()
        features = tuple(
            Shard(file, n_features, rows.stop - rows.start, int(entries[rows].sum()))
            for file, rows in self._feature_files(number, entries)
        )
        counted = Counted(
            Shard(self.folder / f"{number}.terms", n_terms, size, int(terms.sum())), features, path
        )
        fingerprints = labels["fingerprints"].to_numpy().copy()
        tally = Tally(labels["n_tokens"].to_numpy() > 0, terms > 0, fingerprints)
        return counted, tally, detached(labels.select({"group"} & self.labels.keys()))

    def _write_counts(self, number: int, piece: Piece, size: int) -> pl.DataFrame:
        table = read_again(piece, size)
        texts = texts_of(table, self.text)
        counts = count(self.preprocessor, table, texts, n_jobs=1)
        passages = Passages.of(pl.Series([""] * size) if texts is None else texts, self.usual_bytes)
        write_arrays(self.folder / f"{number}.passages", *passages)
        Shard.write(self.folder / f"{number}.terms", counts.terms)
        entries = np.diff(counts.features.indptr)
        for file, rows in self._feature_files(number, entries):
            Shard.write(file, counts.features[rows])
        # A group that was found in the sample may be missing from some of the files.
        labels = {
            role: table.frame.get_column(name, default=pl.Series([None] * size))
            for role, name in self.labels.items()
        }
        sizes = {"terms": np.diff(counts.terms.indptr), "features": entries}
        return pl.DataFrame({**vars(counts), **sizes, **labels})

    def _feature_files(self, number: int, entries: np.ndarray) -> Iterator[tuple[Path, slice]]:
        n_files = min(
            1 + _SHARDS_IN_WINDOW * int(entries.sum()) // self.window_nonzeros, len(entries)
        )
        edges = (len(entries) * file // n_files for file in range(n_files + 1))
        for start, stop in pairwise(edges):
            yield self.folder / f"{number}-{start}.features", slice(start, stop)
