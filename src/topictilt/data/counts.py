"""Every row's counts: in memory, or in shards on disk. Nothing else tells the two apart."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl
from scipy import sparse

from topictilt import progress
from topictilt.blocks.array_files import read_counts, read_frame, write_arrays, write_frame
from topictilt.blocks.checkpoints import Journal
from topictilt.blocks.documents import VECTORS, Backend, Documents, Threads
from topictilt.blocks.passages import CutDocuments
from topictilt.blocks.shards import Shard, StoredDocuments
from topictilt.corpus.copies import Repeats, find_repeats
from topictilt.corpus.encoder import unit_rows
from topictilt.corpus.passages import WHOLE, Passages
from topictilt.corpus.preprocess import Counts, Preprocessor
from topictilt.data.scan import Batch, Scan, detached
from topictilt.data.texts import count, texts_of
from topictilt.kernels.copies import SKETCH_SIZE
from topictilt.read.table import stacked

# The predictor shuffles a few shards at a time, and a file may be sorted by its label.
_SHARDS_IN_WINDOW = 16
_ROW_FIELDS = "n_tokens", "n_known", "fingerprints", "sketches"  # of `Counts`


class Tally(NamedTuple):
    """The little about each row's counts that always stays in memory."""

    has_words: np.ndarray
    has_terms: np.ndarray
    fingerprints: np.ndarray  # equal for identical texts


class CountedBatch(Protocol):
    """The counts of consecutive rows. It can be sent to a worker."""

    @property
    def size(self) -> int: ...
    def load(self) -> tuple[Counts, pl.Series | None]:
        """The counts, and the rows' ids."""

    def keep(self, table: pl.DataFrame, name: str) -> pl.DataFrame | Path:
        """Put a table about these rows where the counts are."""


class CountStore(Protocol):
    """`in_use` is a mask of the rows."""

    @property
    def tally(self) -> Tally: ...
    @property
    def repeats(self) -> Repeats: ...
    @property
    def batches(self) -> Mapping[int, CountedBatch]: ...  # by the position of the first row
    @property
    def backend(self) -> Backend: ...
    @property
    def n_feature_entries(self) -> int: ...
    def terms(self, in_use: np.ndarray) -> Documents: ...
    def features(self, in_use: np.ndarray) -> sparse.csr_array | Documents: ...
    def passages(self, in_use: np.ndarray) -> CutDocuments | None: ...


@dataclass(frozen=True)
class CountsInMemory:
    """A `CountStore` that is its own only batch."""

    counts: Counts
    ids: pl.Series | None
    backend: Threads

    @property
    def size(self) -> int:
        return len(self.counts.n_tokens)

    @cached_property
    def tally(self) -> Tally:
        counts = self.counts
        return Tally(counts.n_tokens > 0, counts.has_terms, counts.fingerprints)

    @cached_property
    def repeats(self) -> Repeats:
        return find_repeats(self.counts.sketches.copy())

    @property
    def batches(self) -> Mapping[int, CountedBatch]:
        return {0: self}

    @property
    def n_feature_entries(self) -> int:
        return self.counts.features.nnz

    def terms(self, in_use: np.ndarray) -> Documents:
        documents = Documents.from_matrix(
            _keep_rows(self.counts.terms, in_use), self.backend.n_jobs
        )
        return documents.with_vectors(self.counts.vectors, in_use)

    def features(self, in_use: np.ndarray) -> sparse.csr_array:
        return _keep_rows(self.counts.features, in_use)

    def passages(self, in_use: np.ndarray) -> CutDocuments | None:
        if (cut := self.counts.passages) is None:
            return None
        kept, owners = _passages_in_use(cut.owners, cut.has_terms, in_use)
        documents = Documents.from_matrix(_keep_rows(cut.terms, kept), self.backend.n_jobs)
        documents = documents.with_vectors(cut.vectors, kept)
        return CutDocuments(documents, owners, cut.table["text"].filter(kept))

    def load(self) -> tuple[Counts, pl.Series | None]:
        return self.counts, self.ids

    def keep(self, table: pl.DataFrame, name: str) -> pl.DataFrame:
        return table

    def without_features(self) -> "CountsInMemory":
        empty = sparse.csr_array(self.counts.features.shape, dtype=np.float32)
        return replace(self, counts=replace(self.counts, features=empty))


@dataclass(frozen=True)
class _BatchOnDisk:
    terms: Shard
    features: tuple[Shard, ...]
    rest: Path  # a frame of what else `Counts` has, with any id and group
    passages: Shard | None  # their terms. Their table is beside `rest`.

    @property
    def size(self) -> int:
        return self.terms.size

    def load(self) -> tuple[Counts, pl.Series | None]:
        rest = read_frame(self.rest)
        features = sparse.vstack([shard.load().counts for shard in self.features], format="csr")
        fields: dict[str, Any] = {name: rest[name].to_numpy() for name in _ROW_FIELDS}
        ids = rest.get_column("id", default=None)
        terms = self.terms.load()
        counts = Counts(terms.counts, features, **fields, vectors=terms.columns.get(VECTORS))
        if self.passages is None:
            return counts, ids
        table = read_frame(self.rest.with_suffix(".cuts"))
        cut = self.passages.load()
        return replace(counts, passages=Passages(table, cut.counts, cut.columns.get(VECTORS))), ids

    def keep(self, table: pl.DataFrame, name: str) -> Path:
        return write_frame(self.rest.with_suffix(f".{name}"), table)


@dataclass(frozen=True)
class CountsOnDisk:
    """A `CountStore` of shards, which are counted and read where the backend runs."""

    batches: dict[int, _BatchOnDisk]
    tally: Tally
    repeats: Repeats
    groups: pl.Series | None
    all_terms: StoredDocuments
    all_features: Documents
    all_passages: StoredDocuments | None
    passage_rows: pl.DataFrame  # passages: owner, has_terms

    @property
    def backend(self) -> Backend:
        return self.all_terms.backend

    @property
    def n_feature_entries(self) -> int:
        return self.all_features.nonzeros

    def terms(self, in_use: np.ndarray) -> Documents:
        return self.all_terms.select(in_use)

    def features(self, in_use: np.ndarray) -> Documents:
        return self.all_features.select(in_use)

    def passages(self, in_use: np.ndarray) -> CutDocuments | None:
        if self.all_passages is None:
            return None
        owners, has_terms = (column.to_numpy() for column in self.passage_rows)
        kept, owners = _passages_in_use(owners, has_terms, in_use)
        return CutDocuments(self.all_passages.select(kept), owners)

    def share_vectors(self, sample: Counts, rows: np.ndarray) -> Counts:
        """The counts of these rows with their vectors, so that no text is encoded twice."""
        of_texts, of_passages = self.all_terms.take(rows).columns[VECTORS], None
        if self.all_passages is not None:
            places = np.flatnonzero(np.isin(self.passage_rows["owner"], rows))
            of_passages = self.all_passages.take(places).columns.get(VECTORS)
        return sample.with_vectors(of_texts, of_passages)


@dataclass(frozen=True)
class ShardWriter:
    """What a worker needs to count a batch into files."""

    preprocessor: Preprocessor
    text: tuple[str, ...]
    kept: dict[str, str]  # the columns for "id" and "group", if any
    folder: Path
    window_nonzeros: int

    def run(self, scan: Scan, backend: Backend, vectors: np.ndarray | None) -> CountsOnDisk:
        """`vectors` are the user's own, if any."""
        if vectors is not None:
            for start, stop in pairwise(np.unique(scan.edges)):
                write_arrays(self.folder / f"{start}.terms-vectors", unit_rows(vectors[start:stop]))
        batches, tallies, groups, cuts = {}, [], [], []
        starts = scan.edges[:-1][np.diff(scan.edges) > 0].tolist()
        with progress.stage("Counting all documents", len(starts)) as advance:
            results = backend.map(self._count, (batch for batch in scan.batches() if batch.size))
            for start, (batch, tally, group, cut) in zip(starts, results, strict=True):
                batches[start] = batch
                tallies.append(tally)
                cuts.append(cut)
                groups.append(group.lazy())
                advance()
        sketches = np.empty((scan.edges[-1], SKETCH_SIZE), np.uint32)
        for start, batch in batches.items():
            sketches[start : start + batch.size] = read_frame(batch.rest)["sketches"].to_numpy()
        store = partial(StoredDocuments.of, backend=backend, journal=Journal(self.folder))
        features = store(shard for batch in batches.values() for shard in batch.features)
        group = stacked(groups).collect().get_column("group", default=None)
        passages = [batch.passages for batch in batches.values() if batch.passages]
        return CountsOnDisk(
            batches,
            Tally(*map(np.concatenate, zip(*tallies, strict=True))),
            find_repeats(sketches),
            None if group is None else group.alias(self.kept["group"]),
            store(batch.terms for batch in batches.values()),
            replace(features, window_nonzeros=self.window_nonzeros),
            store(passages) if passages else None,
            pl.concat(cuts),
        )

    def _count(self, batch: Batch) -> tuple[_BatchOnDisk, Tally, pl.DataFrame, pl.DataFrame]:
        """The frame is written last, so a batch that has one was counted by a killed run."""
        path = self.folder / f"{batch.start}.rest"
        if not path.exists():
            write_frame(path, self._write_counts(batch))
        rest = read_frame(path)
        terms, entries = rest["terms"].to_numpy(), rest["features"].to_numpy()
        n_terms, n_features = len(self.preprocessor.terms), self.preprocessor.n_features
        features = tuple(
            Shard(file, n_features, rows.stop - rows.start, int(entries[rows].sum()))
            for file, rows in self._feature_files(batch, entries)
        )
        shard = _shard(path.with_suffix(".terms"), n_terms, terms)
        fingerprints = rest["fingerprints"].to_numpy().copy()
        tally = Tally(rest["n_tokens"].to_numpy() > 0, rest["has_terms"].to_numpy(), fingerprints)
        group = detached(rest.select({"group"} & self.kept.keys()))
        if self.preprocessor.passage_unit == WHOLE:
            return _BatchOnDisk(shard, features, path, None), tally, group, pl.DataFrame()
        owners = read_frame(path.with_suffix(".cuts"))["owner"] + batch.start
        sizes = np.diff(read_counts(file := path.with_suffix(".passages"), n_terms).indptr)
        passages = _shard(file, n_terms, sizes)
        cut = pl.DataFrame({"owner": owners, "has_terms": sizes > 0})
        return _BatchOnDisk(shard, features, path, passages), tally, group, cut

    def _write_counts(self, batch: Batch) -> pl.DataFrame:
        table = batch.read()
        texts = texts_of(table, self.text)
        with progress.hushed():
            counts = count(self.preprocessor, table, texts, n_jobs=1)
        for name, part in ("terms", counts), ("passages", counts.passages):
            if part is not None and part.vectors is not None:
                write_arrays(self.folder / f"{batch.start}.{name}-vectors", part.vectors)
        Shard.write(self.folder / f"{batch.start}.terms", counts.terms)
        if counts.passages is not None:
            Shard.write(self.folder / f"{batch.start}.passages", counts.passages.terms)
            write_frame(self.folder / f"{batch.start}.cuts", counts.passages.table)
        entries = np.diff(counts.features.indptr)
        for file, rows in self._feature_files(batch, entries):
            Shard.write(file, counts.features[rows])
        # A group that was found in the sample may be missing from some of the files.
        kept = {
            role: table.frame.get_column(name, default=pl.Series([None] * batch.size))
            for role, name in self.kept.items()
        }
        sizes = {"terms": np.diff(counts.terms.indptr), "features": entries}
        fields = {name: getattr(counts, name) for name in (*_ROW_FIELDS, "has_terms")}
        return pl.DataFrame({**fields, **sizes, **kept})

    def _feature_files(self, batch: Batch, entries: np.ndarray) -> Iterator[tuple[Path, slice]]:
        n_files = min(
            1 + _SHARDS_IN_WINDOW * int(entries.sum()) // self.window_nonzeros, batch.size
        )
        edges = (batch.size * file // n_files for file in range(n_files + 1))
        for start, stop in pairwise(edges):
            yield self.folder / f"{batch.start + start}.features", slice(start, stop)


def _shard(path: Path, n_terms: int, sizes: np.ndarray) -> Shard:
    """The counts in this file, with any vectors that lie beside it."""
    vectors = path.with_name(f"{path.name}-vectors")
    columns = {VECTORS: vectors} if vectors.exists() else {}
    return Shard(path, n_terms, len(sizes), int(sizes.sum()), columns=columns)


def _passages_in_use(
    owners: np.ndarray, has_terms: np.ndarray, in_use: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A mask of the passages, and the place of each one's text among the rows in use."""
    kept = in_use[owners] & has_terms
    return kept, (np.cumsum(in_use) - 1)[owners[kept]]


def _keep_rows(matrix: sparse.csr_array, in_use: np.ndarray) -> sparse.csr_array:
    rows = np.flatnonzero(in_use)
    # When only empty rows go, the entries stay where they are, and need no copy.
    if np.diff(matrix.indptr)[rows].sum() == matrix.nnz:
        pointers = np.append(matrix.indptr[rows], matrix.indptr[-1])
        shape = len(rows), matrix.shape[1]
        return sparse.csr_array((matrix.data, matrix.indices, pointers), shape)
    return matrix[rows]
