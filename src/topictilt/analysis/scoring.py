"""Predictions for new data, in memory or from file to file."""

import glob
import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from topictilt import progress, store
from topictilt.analysis.documents import infer_shares, share_columns, unused_name
from topictilt.analysis.outputs import PathLike, check_not_input
from topictilt.analysis.state import AnalysisState
from topictilt.blocks.backends import backend_for
from topictilt.corpus.encoder import check_vectors, unit_rows
from topictilt.corpus.preprocess import CountPreprocessor, Counts
from topictilt.data.budget import Budget
from topictilt.data.texts import count, texts_of
from topictilt.errors import DriftWarning
from topictilt.options import Options
from topictilt.read import CountMatrix, Piece, Source, Table, input_files, list_pieces, read_table
from topictilt.read.frames import DEFAULT_TEXT_COLUMN

_FEWEST_TOKENS_FOR_DRIFT = 200
_SUFFIXES = "csv|tsv|txt|parquet|xlsx?|jsonl?|gz|zip|z?sav|dta|rds|rda|rdata"
_DRIFT = 0.1  # the fall in the share of known words that is worth telling


@dataclass
class Coverage:
    """How much of the new text the model knows."""

    tokens: float = 0
    known: float = 0

    @classmethod
    def of(cls, counts: Counts) -> "Coverage":
        return cls(counts.n_tokens.sum(), counts.n_known.sum())

    def warn_of_drift(self, usual: float) -> None:
        if self.tokens >= _FEWEST_TOKENS_FOR_DRIFT and self.known / self.tokens < usual - _DRIFT:
            message = (
                f"The vocabulary has drifted: the model knows {self.known / self.tokens:.0%} of "
                f"these words, against {usual:.0%} in texts like its training data. Predictions "
                "will be less accurate than the held-out scores say."
            )
            warnings.warn(message, DriftWarning, stacklevel=4)


def for_new_data(
    analysis: AnalysisState, encoding: str | None = None, header: bool | None = None
) -> AnalysisState:
    """Another file has an encoding of its own. Columns that were named by place still are."""
    header = analysis.options.header if header is None else header
    if (encoding, header) == (analysis.options.encoding, analysis.options.header):
        return analysis
    return replace(analysis, options=replace(analysis.options, encoding=encoding, header=header))


def text_columns(analysis: AnalysisState, data: Any) -> tuple[str, ...]:
    """Bare texts need no column names, even for a model that was fitted on several columns."""
    if analysis.options.text and not _is_bare_text(data):
        return analysis.options.text
    is_counted = isinstance(analysis.preprocessor, CountPreprocessor) and not _is_bare_text(data)
    return () if is_counted else (DEFAULT_TEXT_COLUMN,)


def count_new(
    analysis: AnalysisState, data: Any, n_jobs: int | None = None, vectors: Any = None
) -> Counts:
    """Count one text, many texts, or any source that `fit` reads."""
    counts = _count_any(analysis, data, n_jobs)
    vectors = check_vectors(analysis.preprocessor.encoder, vectors, len(counts.n_tokens))
    return counts if vectors is None else counts.with_vectors(unit_rows(vectors))


def _count_any(analysis: AnalysisState, data: Any, n_jobs: int | None) -> Counts:
    if isinstance(data, str) and not _names_file(data):
        data = [data]
    if isinstance(data, list) and data and all(isinstance(text, str) for text in data):
        return analysis.preprocessor.transform(data, n_jobs)
    names = text_columns(analysis, data)
    is_count_frame = not names and hasattr(data, "columns") and not _has_texts(data)
    source = CountMatrix(data) if is_bare_matrix(data) or is_count_frame else data
    table = read_table(source, names, keep_rows=True, **analysis.options.reading)
    return _count_table(analysis, table, names, n_jobs)


def predict_counts(analysis: AnalysisState, counts: Counts, n_jobs: int | None) -> pl.DataFrame:
    if not len(counts.n_tokens):  # The estimators refuse no rows, so one blank gives the columns.
        return predict_counts(analysis, analysis.preprocessor.transform([None]), n_jobs).clear()
    topics = share_columns(infer_shares(analysis.model.topics_, counts, n_jobs))
    if analysis.naming.merges or analysis.naming.hidden:
        topics = analysis.naming.apply_to_shares(pl.DataFrame(topics)).get_columns()
    evidence = [
        pl.Series("known_terms", counts.n_known),
        pl.Series("no_evidence", counts.n_known == 0),
    ]
    return pl.DataFrame([*analysis.predictor.predict(counts, n_jobs), *evidence, *topics])


def predict_file(
    analysis: AnalysisState, source: Source, path: PathLike, options: Options, scheduler: Any
) -> int:
    """Write every input row with its predictions, batch by batch. Returns the number of rows."""
    check_not_input([path], source)
    check_vectors(encoder := analysis.preprocessor.encoder, None, 0)
    budget, names = Budget.of(options, encoder), text_columns(analysis, source)
    n_jobs = budget.threads(options)
    bare = replace(analysis.without_rows(), general_tables={}, quoting_tables={})
    pieces = list_pieces(source, names, budget.piece_bytes, keep_rows=True, **options.reading)
    coverage, n_rows = Coverage(), 0
    with (
        backend_for(scheduler, n_jobs, input_files(source)) as backend,
        progress.stage("Predicting") as advance,
        store.TableWriter(path) as writer,
    ):
        # A lone piece is shared among the threads.
        first = list(islice(pieces, 2))
        batches = chain(first, pieces) if len(first) > 1 else first
        for table, results, seen in backend.map(partial(_predict, bare, names, n_jobs), batches):
            for note in table.notes:
                progress.note(note)
            coverage = Coverage(coverage.tokens + seen.tokens, coverage.known + seen.known)
            writer.write(_beside(table.frame, results))
            n_rows += table.frame.height
            advance()
    coverage.warn_of_drift(analysis.preprocessor.known_share)
    return n_rows


def _predict(
    analysis: AnalysisState, names: tuple[str, ...], n_jobs: int | None, piece: Piece
) -> tuple[Table, pl.DataFrame, Coverage]:
    table = piece.read()
    with progress.hushed():
        counts = _count_table(analysis, table, names, n_jobs)
    return (
        replace(table, counts=None),
        predict_counts(analysis, counts, n_jobs),
        Coverage.of(counts),
    )


def is_bare_matrix(data: Any) -> bool:
    return getattr(data, "ndim", 0) == 2 and getattr(data, "dtype", np.dtype("O")).kind in "biuf"


def holds_texts(data: Any) -> bool:
    return not isinstance(next(iter(data), None), Mapping | os.PathLike)


def _count_table(
    analysis: AnalysisState, table: Table, names: tuple[str, ...], n_jobs: int | None
) -> Counts:
    names = names or ((DEFAULT_TEXT_COLUMN,) if _has_texts(table.frame) else ())
    return count(analysis.preprocessor, table, texts_of(table, names), n_jobs)


def _beside(inputs: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """Input columns keep their names and values, so ours give way."""
    taken = {*inputs.columns, *results.columns}
    renamed = {name: unused_name(name, taken) for name in results.columns if name in inputs.columns}
    if renamed:
        old, new = next(iter(renamed.items()))
        progress.note(f"The data already has a column '{old}', so the new one is '{new}'.")
    return inputs.hstack(results.rename(renamed))


def _names_file(text: str) -> bool:
    """Whether a string is meant as a path. A typo in one must not be scored as a text."""
    has_suffix = re.fullmatch(rf"[^\n]*\S\.(?i:{_SUFFIXES})", text)
    # "n/a" and "5*" are texts, unless there is a folder "n" or a file that "5*" matches.
    start = re.fullmatch(r"([^\s/\\]*[/\\])\S+", text)
    place = os.path.expanduser(start[1] if start else text)  # noqa: PTH111 (Path's can raise)
    can_be_place = bool(place.strip(". *?")) and "\0" not in place
    return bool(has_suffix) or (can_be_place and any(glob.iglob(place)))  # noqa: PTH207


def _is_bare_text(data: Any) -> bool:
    is_sequence = isinstance(data, list | tuple) or getattr(data, "ndim", 0) == 1
    return (is_sequence and holds_texts(data)) or isinstance(data, pl.Series)


def _has_texts(frame: Any) -> bool:
    """Whether a column "text" holds texts, and not the counts of that word."""
    has_column = DEFAULT_TEXT_COLUMN in frame.columns
    return has_column and any(isinstance(cell, str) for cell in frame[DEFAULT_TEXT_COLUMN][:100])
