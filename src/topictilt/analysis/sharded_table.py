"""The table of documents for a streamed fit, made piece by piece where the backend runs.

No row that the fit could use is scored by a model that saw its label, its text or its group.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from topictilt import progress
from topictilt.analysis.findings import rows_table
from topictilt.analysis.held_out import Assessment
from topictilt.analysis.predictor import Predictor, fit_stack, infer_shares
from topictilt.analysis.row_files import RowFiles
from topictilt.analysis.sharding import Counted, ShardedRows
from topictilt.analysis.survey import detached
from topictilt.analysis.workspace import write_frame
from topictilt.corpus.preprocess import Counts
from topictilt.inference.documents import Documents
from topictilt.inference.topics import Topics

_KNOWN = -1  # in place of a model's number: the row has a held-out prediction already


class _Job(NamedTuple):
    piece: Counted
    start: int
    reasons: pl.Series
    models: np.ndarray  # for each row
    known: dict[str, np.ndarray]  # for the rows that have a prediction already


@dataclass(frozen=True)
class _Model:
    """A predictor that may have been trained without some levels, or on only one."""

    predictor: Predictor
    constants: dict[str, np.ndarray]

    def expected(self, counts: Counts) -> dict[str, np.ndarray]:
        results = {
            name: np.tile(row, (len(counts.n_tokens), 1)) for name, row in self.constants.items()
        }
        for name, values in self.predictor.expected(counts, n_jobs=1).items():
            n_levels = len(self.predictor.columns[name].levels)
            classes = getattr(self.predictor.stacks[name], "classes_", None)
            results[name] = values if classes is None else values @ np.eye(n_levels)[classes]
        return results


@dataclass(frozen=True)
class _Scorer:
    topics: Topics
    models: list[_Model]  # the default predictor, and then any that leave out a fold
    id_column: str | None

    def __call__(self, job: _Job) -> Path:
        counts, ids = job.piece.load()
        predictions = {}
        for name, known in job.known.items():
            predictions[name] = np.empty((len(job.models), *known.shape[1:]))
            predictions[name][job.models == _KNOWN] = known
        for number in np.unique(job.models[job.models != _KNOWN]):
            rows = np.flatnonzero(job.models == number)
            for name, values in self.models[number].expected(counts.select(rows)).items():
                predictions[name][rows] = values
        table = rows_table(
            job.start + np.arange(len(job.models)),
            None if ids is None or self.id_column is None else ids.alias(self.id_column),
            self.topics.infer_shares(Documents.from_matrix(counts.terms, n_jobs=1)),
            self.models[0].predictor,
            predictions,
            job.reasons,
        )
        return write_frame(job.piece.labels.with_suffix(".rows"), table)


def score_all_rows(
    whole: ShardedRows,
    trained: ShardedRows,
    sampled: np.ndarray,
    topics: Topics,
    assessment: Assessment,
) -> RowFiles:
    """`trained` are the predictor's rows, and `sampled` is a mask of the rows in the sample."""
    predictor = assessment.predictor
    models, choices = [_Model(predictor, {})], np.zeros(len(whole.in_use), np.int8)
    sources = np.full(len(whole.in_use), -1, np.int32)
    if whole.groups is None:
        sources[whole.rows] = _find(whole.fingerprints, trained.fingerprints)
    elif trained is not whole:
        choices[whole.rows] = 1 + whole.folds
        models += _fold_models(whole.narrowed(sampled), choices, predictor)
    sources[trained.rows] = np.arange(len(trained.rows))
    choices[sources >= 0] = _KNOWN

    def jobs() -> Iterator[_Job]:
        for start, piece in whole.shards.pieces.items():
            rows = slice(start, start + piece.terms.size)
            found = sources[rows][sources[rows] >= 0]
            known = {name: values[found] for name, values in assessment.predictions.items()}
            reasons = detached(whole.reasons[rows].to_frame()).to_series()
            yield _Job(piece, start, reasons, choices[rows], known)

    scorer, files = _Scorer(topics, models, whole.options.id), []
    with progress.stage("Scoring all documents", len(whole.shards.pieces)) as advance:
        for file in whole.shards.terms.backend.map(scorer, jobs()):
            files.append(file)
            advance()
    return RowFiles(files)


def _find(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Each key's position among the others, or -1."""
    order = np.argsort(among, kind="stable").astype(np.int32)
    positions = order[np.searchsorted(among[order], keys).clip(max=len(among) - 1)]
    return np.where(among[positions] == keys, positions, -1)


def _fold_models(sample: ShardedRows, choices: np.ndarray, predictor: Predictor) -> list[_Model]:
    """The default predictor has seen most groups. Each of these has seen none of one fold's."""
    options, models = sample.options, []
    with progress.stage("Holding out groups", int(choices.max())) as advance, progress.hushed():
        for number in range(1, choices.max() + 1):
            rows = sample.narrowed(choices != number)
            shares = infer_shares(predictor.topics, rows.documents)
            stacks, constants = {}, {}
            for name, column in predictor.columns.items():
                values = rows.values[name]
                if column.levels and np.ptp(values) == 0:
                    constants[name] = np.eye(len(column.levels))[int(values[0])]
                    continue
                stacks[name], _ = fit_stack(
                    column,
                    rows.features,
                    values,
                    shares,
                    # The stack's own folds are those that remain.
                    choices[rows.rows],
                    options.seed,
                    options.threads,
                    random_folds=True,  # Nesting only serves held-out scores, and none is used.
                )
            models.append(_Model(replace(predictor, stacks=stacks), constants))
            advance()
    return models
