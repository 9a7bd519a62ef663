"""The scope of a streamed fit: shards of every row, and samples as large as the budget allows."""

import uuid
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import polars as pl
from scipy import sparse

from topictilt import progress
from topictilt.analysis.budget import LIBRARIES, Budget, show_bytes
from topictilt.analysis.dataset import (
    Dataset,
    texts_of,
    with_group,
    without_unused_levels,
)
from topictilt.analysis.held_out import Assessment
from topictilt.analysis.options import Extras, Options
from topictilt.analysis.row_files import RowFiles
from topictilt.analysis.sample import Sample, find_exclusions, prepare
from topictilt.analysis.scope import Scope
from topictilt.analysis.sharded_table import score_all_rows
from topictilt.analysis.sharding import Counter, ShardedRows
from topictilt.analysis.survey import Survey, lowest
from topictilt.analysis.workspace import adopt
from topictilt.explore.study import Study
from topictilt.inference.checkpoints import Journal
from topictilt.inference.documents import Backend
from topictilt.read import Table
from topictilt.read.table import plural
from topictilt.version import __version__

# The table of documents is held in memory if it needs less than this share of the room.
_TABLE_SHARE = 0.05
_CANDIDATES_PER_ROW = 2
_FEWEST_ORIGINALS = 10_000
_PLACES = ("threads", "scheduler", "scratch")  # where the work runs changes no result


@dataclass(frozen=True)
class StreamedScope(Scope):
    whole: ShardedRows
    for_predictor: ShardedRows
    n_repeats: int  # the rows that the predictor passed over
    budget: Budget
    journal: Journal

    def sample_predictions(self, assessment: Assessment) -> dict[str, np.ndarray]:
        rows, predictions = self.sample.input_rows, {}
        places = np.searchsorted(self.for_predictor.rows, rows)
        for name, values in assessment.predictions.items():
            predictions[name] = values.take(places, axis=0, mode="clip")
            predictions[name][~self.for_predictor.in_use[rows]] = np.nan
        return predictions

    def documents_table(self, study: Study, assessment: Assessment) -> pl.DataFrame | RowFiles:
        sampled = np.zeros(len(self.whole.in_use), bool)
        sampled[self.sample.input_rows] = True
        files = score_all_rows(self.whole, self.for_predictor, sampled, study.topics, assessment)
        n_bytes = 8 * len(sampled) * len(files.scan().collect_schema())
        return files.scan().collect() if n_bytes < _TABLE_SHARE * self.budget.room else files

    def facts(self) -> dict[str, Any]:
        return {
            "memory": self.budget.total,
            "shards": len(self.whole.shards.pieces),
            "repeats": self.n_repeats,
            "resumed_passes": self.journal.n_replayed,
            "documents": {step: n_rows for step, _, n_rows in self._steps()},
        }

    def notes(self) -> list[str]:
        n_all = len(self.whole.rows)
        notes = [f"The data was streamed from disk, within {show_bytes(self.budget.total)}."]
        notes += [
            f"{title} used a sample of {n_rows:,} of the {n_all:,} documents."
            for step, title, n_rows in self._steps()
            if n_rows + self.n_repeats * (step == "predictor") < n_all
        ]
        if len(notes) > 1:
            notes[-1] += " More --memory gives larger samples."
        if self.n_repeats:
            notes.append(
                f"The predictor passed over {plural(self.n_repeats, 'document')}, to leave out "
                "those that largely repeat passages of others."
            )
        return [" ".join(notes)]

    def _steps(self) -> list[tuple[str, str, int]]:
        title = "The vocabulary, number of topics, effects, examples and plain model's score"
        return [
            ("topics", "The topics", len(self.for_topics.rows)),
            ("predictor", "The predictor and its scores", len(self.for_predictor.rows)),
            ("sample", title, len(self.sample.rows)),
        ]


def stream(
    survey: Survey,
    labels: Dataset,
    budget: Budget,
    options: Options,
    extras: Extras,
    folder: Path,
    backend: Backend,
) -> StreamedScope:
    if budget.total < 2 * LIBRARIES:
        progress.note(
            f"The libraries alone take about {show_bytes(LIBRARIES)}, so the fit may need more "
            f"than {show_bytes(budget.total)}."
        )
    keys, rows, size = survey.draw(labels, options, budget)
    table = survey.read(rows, backend)
    drawn = replace(_at(labels, rows), table=table, texts=texts_of(table, options.text))
    drawn = with_group(drawn, options)
    sample = _without_features(prepare(drawn, options, extras, size.rows))

    if adopt(folder, _identity(survey, budget, sample)):
        progress.note("Going on from the checkpoint of a run that was killed.")
    group, journal = sample.dataset.group_column, Journal(folder)
    kept = {role: name for role, name in {"id": options.id, "group": group}.items() if name}
    counter = Counter(
        sample.preprocessor,
        options.text,
        kept,
        folder,
        budget.window_nonzeros,
        size.text_bytes / size.rows,
    )
    shards, tally, groups = counter.run(survey, backend, journal)

    frame = pl.DataFrame([] if groups is None or group is None else [groups.alias(group)])
    reasons = find_exclusions(labels, tally, options)
    in_use = reasons.is_null().to_numpy()
    dataset = replace(labels, table=Table(frame), group_column=group, notes=drawn.notes)
    dataset = without_unused_levels(dataset, in_use)
    whole = ShardedRows(dataset, tally, reasons, options, shards, in_use)
    # The sample's levels are those of all the rows, and not only its own.
    drawn = replace(_at(dataset, rows), table=table, texts=sample.dataset.texts)
    training, n_repeats = _for_predictor(whole, keys, budget.predictor_rows(size))
    return StreamedScope(
        replace(sample, dataset=drawn),
        whole,
        whole.narrowed(lowest(keys, budget.topic_rows(size))),
        training,
        n_repeats,
        budget,
        journal,
    )


def _identity(survey: Survey, budget: Budget, sample: Sample) -> str:
    """A digest of all that the shards and checkpoints depend on."""
    preprocessor = sample.preprocessor
    if preprocessor.tokenizer is not None:
        return uuid.uuid4().hex  # There is no telling whether a function is the same as before.
    settings = {key: value for key, value in asdict(sample.options).items() if key not in _PLACES}
    # Stop words show in the vocabularies.
    words = preprocessor.terms, preprocessor.speller.lexicon.words, preprocessor.blocked.sequences
    versions = __version__, pl.__version__
    return str(joblib.hash((versions, survey.digest, budget, settings, words), "sha1"))


def _for_predictor(whole: ShardedRows, keys: np.ndarray, n_rows: int) -> tuple[ShardedRows, int]:
    """At most `n_rows` random rows, and how many were passed over for repeating others' passages.

    Passages that recur across folds would teach the predictor to recall them, and flatter its
    score. The larger the corpus, the more of them there are.
    """
    candidates = whole.in_use & lowest(keys, _CANDIDATES_PER_ROW * n_rows)
    chosen = whole.shards.originals(candidates) | (keys < 0)
    # When nearly every text is made from a form, the forms are what there is to learn.
    if chosen.sum() < (fewest := min(n_rows, _FEWEST_ORIGINALS)):
        chosen = lowest(np.where(chosen, keys, keys + 1), fewest)
    n_repeats = int((candidates & ~chosen).sum())
    return whole.narrowed(chosen & lowest(np.where(chosen, keys, 2), n_rows)), n_repeats


def _at(dataset: Dataset, rows: np.ndarray) -> Dataset:
    """The labels of these rows."""
    values = {name: values[rows] for name, values in dataset.values.items()}
    weights = None if dataset.weights is None else dataset.weights[rows]
    return replace(dataset, values=values, weights=weights, input_rows=rows)


def _without_features(sample: Sample) -> Sample:
    """They are most of its memory, and the predictor reads its own from disk."""
    empty = sparse.csr_array(sample.counts.features.shape, dtype=np.float32)
    return replace(sample, counts=replace(sample.counts, features=empty))
