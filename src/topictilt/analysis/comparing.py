"""`compare`: data in, every model's held-out error out."""

import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from topictilt import progress
from topictilt.analysis.dataset import as_source, describe, required_columns
from topictilt.analysis.fitting import check_model, count_topics
from topictilt.analysis.held_out import DEFAULT
from topictilt.analysis.layout import Layout
from topictilt.analysis.options import Extras, Options, from_keywords
from topictilt.analysis.outputs import check_not_input
from topictilt.analysis.predictor import as_target, fit_stack, fit_topics, infer_shares
from topictilt.analysis.sample import Sample, prepare
from topictilt.analysis.streaming import read_within_budget
from topictilt.analysis.summary import sample_notes
from topictilt.errors import TopicTiltError
from topictilt.evaluate.compare import Entry, comparison_table, contenders, run_models
from topictilt.evaluate.cross_validation import guess
from topictilt.read import Source
from topictilt.store import check_table_path, write_table
from topictilt.threads import serial_blas


def compare(
    data: Source,
    text: Any = None,
    by: Any = None,
    *,
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> pl.DataFrame:
    """Predict one column from the texts with every model that suits it, on the same folds.

    Returns a row for each model, best first: `r2` and `mae`, or `accuracy` and `log_loss`, each
    with its standard error, and the seconds that all folds took. The arguments are those of `fit`,
    but `out` is a .csv, .parquet or .xlsx file, and `set` applies to the model that `model` names.
    """
    source, keywords = as_source(data, {"text": text, "by": by, **options})
    return run_comparison(source, *from_keywords(keywords), out)


def run_comparison(
    source: Source, options: Options, extras: Extras, out: str | os.PathLike[str] | None
) -> pl.DataFrame:
    """`compare`, once its arguments are checked."""
    if len(options.covariates) > 1 or options.weight:
        raise TopicTiltError(
            "compare predicts one column from the text alone. Give a single --by, and no "
            "--control, --prevalence or --weight."
        )
    if out is not None:
        check_table_path(out)
        check_not_input([Path(out).expanduser()], source)
    if options.scheduler or extras.client:
        raise TopicTiltError(
            "compare runs on this machine, on a sample if need be. Drop --scheduler."
        )
    with progress.stage("Reading the data"):
        data, rows = read_within_budget(source, required_columns(options), options)
        dataset = replace(describe(data, options), input_rows=rows)
    check_model(options, dataset)
    with serial_blas():
        table = _compare(prepare(dataset, options, extras))
    if out is not None:
        write_table(table, out)
    return table


def _compare(sample: Sample) -> pl.DataFrame:
    options, folds, documents = sample.options, sample.folds, sample.documents
    column, values = sample.dataset.columns[options.by[0]], sample.values[options.by[0]]
    seed, threads = options.seed, options.threads
    n_topics, _ = count_topics(sample, Layout.of(sample.dataset.columns, sample.values, options))
    held_out = (
        "documents" if sample.groups is None else f"values of '{sample.dataset.group_column}'"
    )
    for note in sample_notes(sample):
        progress.note(note)
    progress.note(f"Comparing with {n_topics} topics, on held-out {held_out}.")

    with progress.stage("Fitting the predictor"):
        start = time.perf_counter()
        shares = infer_shares(fit_topics(documents, seed, threads), documents)
        _, stack = fit_stack(
            column,
            sample.features,
            values,
            shares,
            folds,
            seed,
            threads,
            random_folds=sample.groups is None,
        )
    settings: dict[str, dict[str, Any]] = {options.model: options.model_settings}
    models = contenders(bool(column.levels), n_topics, seed, threads, settings)
    entries = [
        Entry(DEFAULT, stack.default, time.perf_counter() - start),
        Entry("guess", guess(values, folds, len(column.levels)), None),
        *run_models(models, documents, as_target(column, values), folds),
    ]
    if stack.baseline is not None:  # It is fitted as a part of the default, so it has no time.
        entries.insert(1, Entry("linear baseline", stack.baseline, None))
    clusters = sample.fingerprints if sample.groups is None else sample.groups
    return comparison_table(entries, values, clusters)
