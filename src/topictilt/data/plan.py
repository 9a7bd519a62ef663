"""Read a source within the memory budget, and plan which rows each step uses.

Data that fits in memory is the case in which the sample is every row, and no shard is written.
"""

import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import polars as pl

from topictilt import progress
from topictilt.blocks.backends import backend_for
from topictilt.blocks.documents import Backend, Threads
from topictilt.corpus.encoder import Encoder, check_vectors, unit_rows
from topictilt.corpus.preprocess import Counts, Preprocessor, TextSettings
from topictilt.covariates.columns import Column
from topictilt.data.budget import LIBRARIES, Budget, Size, show_bytes
from topictilt.data.corpus import Corpus
from topictilt.data.counts import CountsInMemory, ShardWriter
from topictilt.data.metadata import Metadata
from topictilt.data.sampling import draw_keys, for_predictor, lowest
from topictilt.data.scan import Scan, scan
from topictilt.data.texts import (
    choose_encoder,
    count,
    learn_vocabulary,
    require_no_encoder,
    texts_of,
)
from topictilt.data.workspace import adopt, clear_workspace, workspace
from topictilt.options import PLACES, Extras, FilePath, Options
from topictilt.read import Source, Table, input_files, list_pieces
from topictilt.read.forks import require_queries
from topictilt.read.names import MissingColumnError
from topictilt.version import __version__

_PEEK_BYTES = 1 << 20
_FEWEST_SAMPLED = 100  # With fewer usable rows, some others come too, to explain the lack.


@dataclass(frozen=True)
class RowPlan:
    whole: Corpus  # every input row
    sample: Corpus  # in memory with its texts: for the number of topics, effects and examples
    for_topics: Corpus
    for_predictor: Corpus
    n_repeats: int  # the documents that the predictor passed over
    budget: Budget
    checksums: dict[str, str]  # of each named column


@dataclass(frozen=True)
class _Input:
    """Every row's metadata, and as many whole rows as the budget holds."""

    scan: Scan
    size: Size
    metadata: Metadata
    keys: np.ndarray  # of `draw_keys`
    rows: np.ndarray  # those of the sample
    table: Table  # the sample

    @property
    def positions(self) -> np.ndarray | None:
        return None if len(self.rows) == self.size.rows else self.rows

    def in_memory(self, counts: Counts, options: Options) -> CountsInMemory:
        ids = self.table.frame.get_column(options.id or "", default=None)
        return CountsInMemory(counts, ids, Threads(options.threads))


@contextmanager
def plan_rows(
    source: Source,
    options: Options,
    extras: Extras,
    out: FilePath | None,
    check: Callable[[Metadata], object],
) -> Iterator[RowPlan]:
    """The data, ready for a fit. `check` sees the columns before the long work."""
    encoder = choose_encoder(options, extras)
    budget, files = Budget.of(options, encoder), input_files(source)
    scheduler, threads = extras.client or options.scheduler, budget.threads(options)
    # A run finds what a killed one left by the folder that it writes, or else by what it reads.
    place = options.scratch or out, str(files if out is None else Path(out).expanduser().resolve())
    with ExitStack() as stack:
        folder = stack.enter_context(workspace(*place)) if scheduler else None
        backend = stack.enter_context(
            backend_for(scheduler, threads, [folder, *files] if folder else [])
        )
        data = _read(source, options, budget, backend, check=check)
        if not folder and not budget.holds(data.size):
            folder = stack.enter_context(workspace(*place))
        elif not folder:
            clear_workspace(place[0])
        options = replace(options, threads=budget.threads(options, data.size))
        whole, sample = _count(data, options, extras, encoder, budget, backend, folder)
        keys, size, checksums = data.keys, data.size, data.scan.checksums
        del data  # The columns as text take room.
        for_topics = whole.narrowed(lowest(keys, budget.topic_rows(size)))
        training, n_repeats = for_predictor(whole, keys, budget.predictor_rows(size))
        yield RowPlan(whole, sample, for_topics, training, n_repeats, budget, checksums)


def read_corpus(
    source: Source, options: Options, extras: Extras, check: Callable[[Metadata], object]
) -> Corpus:
    """The data in memory with a vocabulary of its own, or a sample if it is too much."""
    budget = Budget.of(options, encoder := choose_encoder(options, extras))
    data = _read(source, options, budget, backend := Threads(budget.threads(options)), check=check)
    corpus, _ = _count(data, options, extras, encoder, budget, backend, None)
    return _with_sample_note(corpus, data, budget)


def read_corpus_like(
    source: Source,
    options: Options,
    preprocessor: Preprocessor,
    columns: Mapping[str, Column],
    group: str | None,
    vectors: Any = None,
) -> Corpus:
    """Likewise, read and counted as the training data was. It may lack any column but the text.

    So a row is in use whichever values it lacks.
    """
    budget = Budget.of(options, preprocessor.encoder)
    data = _read(source, options, budget, Threads(budget.threads(options)), like=columns)
    frame, texts = data.table.frame, texts_of(data.table, options.text)
    vectors = check_vectors(preprocessor.encoder, vectors, data.size.rows)
    counted = count(preprocessor, data.table, texts, options.threads)
    if vectors is not None:
        counted = counted.with_vectors(unit_rows(vectors[data.rows]))
    counts = data.in_memory(counted, options)
    absent = [name for name in options.optional_columns if name not in frame.columns]
    notes = (f"The data has no column '{name}', so it is not used." for name in absent)
    metadata = replace(
        data.metadata.take(data.rows),
        groups=frame.get_column(group or "", default=None),
        notes=(*notes, *data.metadata.notes),
    )
    bare = replace(metadata, columns={}, values={})
    corpus = Corpus.of(options, preprocessor, bare, counts, texts, data.positions)
    return _with_sample_note(replace(corpus, metadata=metadata), data, budget)


def _present(source: Source, options: Options) -> list[str]:
    """The covariates that new data has, under any spelling that a fit accepts."""

    def has(*names: str) -> bool:
        try:
            pieces = list_pieces(source, [*options.text, *names], _PEEK_BYTES, **options.reading)
            for piece in islice(pieces, 1):
                piece.read()
        except MissingColumnError:
            return False
        return True

    return [name for name in options.covariates if has(name)]


def _read(
    source: Source,
    options: Options,
    budget: Budget,
    backend: Backend,
    like: Mapping[str, Column] | None = None,
    check: Callable[[Metadata], object] = lambda _: None,
) -> _Input:
    require_queries()
    required = [*options.text, *options.covariates, *([] if like else options.optional_columns)]
    with progress.stage("Reading the data"):
        try:
            scanned, columns = scan(source, list(dict.fromkeys(required)), options, budget, backend)
        except MissingColumnError:
            if like is None:
                raise
            required = [*options.text, *_present(source, options)]
            scanned, columns = scan(source, required, options, budget, backend)
        metadata = Metadata.read(columns, options, scanned.lengths > 0, like)
        check(metadata)
        # New data is sampled without regard to its columns, so that its means are unbiased.
        needed = replace(metadata, columns={}, values={}) if like else metadata
        usable = (scanned.lengths > 0) & ~np.any(list(needed.missing(options).values()), axis=0)
        size = Size.of(
            scanned.lengths,
            usable,
            scanned.other_bytes,
            scanned.vocabulary,
            metadata.columns,
            options,
        )
        n_rows = budget.sample_rows(size)
        keys = draw_keys(needed, usable, n_rows, options.seed)
        if n_rows < size.rows:
            n_rows = min(n_rows, max(usable.sum(), _FEWEST_SAMPLED))
        rows = np.flatnonzero(lowest(keys, n_rows))
        return _Input(scanned, size, metadata, keys, rows, scanned.read(rows, backend))


def _learn(data: _Input, options: Options, extras: Extras, budget: Budget) -> Corpus:
    """The sample, with the groups and the vocabulary that it suggests."""
    table, texts = data.table, texts_of(data.table, options.text)
    metadata = data.metadata.take(data.rows).with_groups(table.frame, options)
    wanted, most = options.max_terms or TextSettings.max_terms, budget.most_terms(data.size)
    bounded = replace(options, max_terms=min(wanted, most))
    named = metadata.groups if options.named_group else None  # A guess removes no term.
    preprocessor, counts = learn_vocabulary(table, texts, named, data.size.rows, bounded, extras)
    if len(preprocessor.terms) == most < wanted:
        note = (
            f"With so many levels, {show_bytes(budget.total)} has room for only the {most:,} "
            "commonest terms. More --memory keeps more."
        )
        metadata = replace(metadata, notes=(*metadata.notes, note))
    store = data.in_memory(counts, options)
    return Corpus.of(options, preprocessor, metadata, store, texts, data.positions)


def _count(
    data: _Input,
    options: Options,
    extras: Extras,
    encoder: Encoder | None,
    budget: Budget,
    backend: Backend,
    folder: Path | None,
) -> tuple[Corpus, Corpus]:
    """Every row, and the sample. With a `folder`, every row is counted into shards there."""
    vectors = check_vectors(encoder, extras.vectors, data.size.rows)
    sample = _learn(data, options, extras, budget)
    store = sample.counts
    assert isinstance(store, CountsInMemory)
    if encoder is not None:
        sample = replace(sample, preprocessor=sample.preprocessor.with_encoder(encoder))
    if (texts := sample.all_texts) is None:
        require_no_encoder(encoder)
    if folder is None:
        if vectors is not None:
            store = replace(store, counts=store.counts.with_vectors(unit_rows(vectors[data.rows])))
        elif encoder is not None and texts is not None:
            encoded = sample.preprocessor.encoded(store.counts, texts, options.threads)
            store = replace(store, counts=encoded)
        return (whole := replace(sample, counts=store).without_unused_levels()), whole
    # The features are most of the sample's memory, and the predictor reads its own from disk.
    sample = replace(sample, counts=(store := store.without_features()))
    if budget.total < 2 * LIBRARIES:
        progress.note(
            f"The libraries alone take about {show_bytes(LIBRARIES)}, so the fit may need more "
            f"than {show_bytes(budget.total)}."
        )
    if adopt(folder, _identity(data.scan, budget, sample)):
        progress.note("Going on from the checkpoint of a run that was killed.")
    preprocessor, roles = (
        sample.preprocessor,
        {"id": options.id, "group": sample.metadata.group_column},
    )
    kept = {role: name for role, name in roles.items() if name}
    writer = ShardWriter(preprocessor, options.text, kept, folder, budget.window_nonzeros)
    counts = writer.run(data.scan, backend, vectors)
    if encoder is not None:
        store = replace(store, counts=counts.share_vectors(store.counts, data.rows))
    metadata = replace(data.metadata, groups=counts.groups, notes=sample.metadata.notes)
    whole = Corpus.of(options, preprocessor, metadata, counts).without_unused_levels()
    # The sample's levels are those of all the rows, and not only its own.
    return whole, replace(sample, counts=store, metadata=whole.metadata.take(data.rows))


def _identity(scanned: Scan, budget: Budget, sample: Corpus) -> str:
    """A digest of all that the shards and checkpoints depend on."""
    preprocessor = sample.preprocessor
    digest = preprocessor.encoder.digest if preprocessor.encoder else ""
    if preprocessor.tokenizer is not None or digest is None:
        return uuid.uuid4().hex  # The user's function or vectors may not be the same as before.
    settings = {key: value for key, value in asdict(sample.options).items() if key not in PLACES}
    # Stop words show in the vocabularies.
    words = preprocessor.terms, preprocessor.subwords.lexicon.words, preprocessor.blocked.sequences
    versions = __version__, pl.__version__, digest
    return str(joblib.hash((versions, scanned.digest, budget, settings, words), "sha1"))


def _with_sample_note(corpus: Corpus, data: _Input, budget: Budget) -> Corpus:
    if data.positions is None:
        return corpus
    note = (
        f"The data does not fit in {show_bytes(budget.total)}, so all results are for a random "
        f"sample of {len(data.rows):,} of its {data.size.rows:,} rows. More --memory gives a "
        "larger sample, and predict scores every row."
    )
    metadata = replace(corpus.metadata, notes=(*corpus.metadata.notes, note))
    return replace(corpus, metadata=metadata)
