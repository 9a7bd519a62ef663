"""Apply a fitted model to a sample: the tables that describe these documents."""

import itertools
from typing import Any

import numpy as np
import polars as pl

from topictilt import progress
from topictilt.analysis.layout import Layout
from topictilt.analysis.predictor import Predictor, as_columns
from topictilt.analysis.sample import Rows, Sample
from topictilt.explore.overview import explore_all
from topictilt.explore.study import Study
from topictilt.inference.documents import Documents
from topictilt.inference.topics import Topics
from topictilt.tables import Tables


def study_of(sample: Sample, layout: Layout, topics: Topics) -> Study:
    dataset, rows = sample.dataset, sample.rows
    return Study(
        sample.documents,
        sample.preprocessor.terms,
        topics,
        layout.columns,
        sample.values,
        layout.wording,
        prevalence_design=layout.shares,
        fitted_prevalence=layout.prior_matrix(sample.values),
        groups=sample.groups,
        group_names=sample.group_names,
        group_column=dataset.group_column,
        weights=None if dataset.weights is None else dataset.weights[rows],
        duplicates=sample.fingerprints,
        rows=sample.input_rows,
        texts=None if dataset.texts is None else dataset.texts.gather(rows),
        preprocessor=sample.preprocessor,
    )


def find(
    sample: Sample, whole: Rows, study: Study, held_out: dict[str, np.ndarray] | None
) -> tuple[Tables, list[str]]:
    """Words, effects and examples, with notes on them. `held_out` has predictions by column."""
    options, frame = sample.options, sample.dataset.table.frame
    segment = None if options.segment is None else frame[options.segment].gather(sample.rows)
    with progress.stage("Measuring effects"):
        tables, notes = explore_all(
            study, held_out, segment, options.seed, n_words=options.words, ranking=options.ranking
        )
    columns = _columns(whole, sample.preprocessor.language)
    return {**tables, "exclusions": whole.exclusions(), "columns": columns}, notes


def documents_table(
    sample: Sample, study: Study, predictor: Predictor, predictions: dict[str, np.ndarray]
) -> pl.DataFrame:
    """One row for each input row. The predictor scores the excluded rows, which it never saw."""
    frame, threads = sample.dataset.table.frame, sample.options.threads
    others = np.flatnonzero(sample.reasons.is_not_null().to_numpy())
    shares = study.shares
    if len(others):
        counts, order = sample.counts.select(others), np.argsort(np.r_[sample.rows, others])
        more = study.topics.infer_shares(Documents.from_matrix(counts.terms, threads))
        shares = np.concatenate([shares, more])[order]
        predictions = {
            name: np.concatenate([predictions[name], expected])[order]
            for name, expected in predictor.expected(counts, threads).items()
        }
    rows = sample.dataset.locate(np.arange(frame.height))
    ids = None if sample.options.id is None else frame[sample.options.id]
    return rows_table(rows, ids, shares, predictor, predictions, sample.reasons)


def rows_table(
    rows: np.ndarray,
    ids: pl.Series | None,
    shares: np.ndarray,
    predictor: Predictor,
    predictions: dict[str, np.ndarray],
    reasons: pl.Series,
) -> pl.DataFrame:
    results = [
        pl.Series("row", rows, pl.Int64),
        *share_columns(shares),
        *(s for name, p in predictions.items() for s in as_columns(predictor.columns[name], p)),
        reasons,
    ]
    table = pl.DataFrame(results)
    if ids is not None:
        table.insert_column(1, ids.alias(unused_name(ids.name, table.columns)))
    return table


def share_columns(shares: np.ndarray) -> list[pl.Series]:
    return [pl.Series(f"topic_{topic}", column) for topic, column in enumerate(shares.T, 1)]


def unused_name(name: str, taken: Any) -> str:
    """`name`, or else the first of name_2, name_3 and so on that is free."""
    candidates = (name if number == 1 else f"{name}_{number}" for number in itertools.count(1))
    return next(candidate for candidate in candidates if candidate not in taken)


def _columns(sample: Rows, language: str) -> pl.DataFrame:
    """How each column was read, and in which role."""
    options, dataset = sample.options, sample.dataset
    rows = [(name, "text", "text", language) for name in options.text]
    for name, column in dataset.columns.items():
        role = (
            "by" if name in options.by else "control" if name in options.control else "prevalence"
        )
        span = f"{column.display(column.low)} to {column.display(column.high)}"
        rows.append((name, role, column.kind, ", ".join(column.levels) or span))
    if dataset.group_column is not None:
        rows.append((dataset.group_column, "group", "label", f"{sample.n_groups:,} groups"))
    single = {"weight": "number", "segment": "label", "id": "label"}
    rows += [
        (getattr(options, r), r, kind, "") for r, kind in single.items() if getattr(options, r)
    ]
    return pl.DataFrame(rows, ["column", "role", "kind", "detail"], orient="row")
