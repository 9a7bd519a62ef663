"""`fit` and `compare`: data in, results out."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from topictilt import progress
from topictilt.analysis import outputs, pipeline, replication, summary
from topictilt.analysis.comparing import compare_models
from topictilt.analysis.scoring import holds_texts, is_bare_matrix
from topictilt.api.keywords import Arguments, takes_options
from topictilt.api.result import Analysis
from topictilt.blocks.array_files import StaleWorkError
from topictilt.data.keywords import with_keyword_files
from topictilt.data.plan import plan_rows, read_corpus
from topictilt.errors import TopicTiltError, worded
from topictilt.explore.naming import Naming
from topictilt.options import Extras, FilePath, Options, from_keywords
from topictilt.read import CountMatrix, Source
from topictilt.read.frames import DEFAULT_TEXT_COLUMN, frame_from_columns
from topictilt.store import check_table_path, write_table
from topictilt.threads import serial_blas

_UNNAMED_COLUMN = "y"


class Repeat(NamedTuple):
    """What makes a fit the repeat of a recorded one."""

    compare: Callable[[dict[str, str], int], None]  # sees the checksums and the number of rows
    naming: Naming


@takes_options(Arguments)
def fit(
    data: Any,
    text: str | Iterable[str] | None = None,
    by: Any = None,
    *,
    vocabulary: Iterable[str] | None = None,
    out: FilePath | None = None,
    **options: Any,
) -> Analysis:
    """Find the topics in a table of texts, how `by` tilts their wording, and how to predict it.

    The keywords are the options of ``topictilt fit``. None stands for an option's default.

    Parameters
    ----------
    {data}
    out : path, optional
        A folder to write the report, model and tables to.
    {options}

    Returns
    -------
    Analysis
        The tables, the predictor and the report.

    Examples
    --------
    >>> import topictilt as tt
    >>> analysis = tt.fit(reviews, text="text", by="stars", group="author", topics=3)
    >>> complaints = analysis.words(side="low")
    >>> predictions = analysis.predict(["The soup was stale."])
    """
    source, keywords = as_source(data, vocabulary, {"text": text, "by": by, **options})
    return run_fit(source, *from_keywords(keywords), out, keep_documents=True)


@takes_options(Arguments)
def compare(
    data: Any,
    text: str | Iterable[str] | None = None,
    by: Any = None,
    *,
    vocabulary: Iterable[str] | None = None,
    out: FilePath | None = None,
    **options: Any,
) -> pl.DataFrame:
    """Predict one column from the texts with every model that suits it, on the same folds.

    The keywords are those of `fit`. `set` applies to the model that `model` names. A second `by`,
    `control`, `prevalence`, `weight` and `scheduler` are refused.

    Parameters
    ----------
    {data}
    out : path, optional
        A .csv, .parquet or .xlsx file to write the table to.
    {options}

    Returns
    -------
    polars.DataFrame
        A row for each model, best first: `r2` and `mae`, or `accuracy` and `log_loss`, each with
        its standard error, and the `seconds` that all folds took.

    Examples
    --------
    >>> models = tt.compare(reviews, text="text", by="stars", topics=3)  # doctest: +SKIP
    """
    source, keywords = as_source(data, vocabulary, {"text": text, "by": by, **options})
    return run_comparison(source, *from_keywords(keywords), out)


def run_fit(
    source: Source,
    options: Options,
    extras: Extras,
    out: FilePath | None,
    keep_documents: bool = False,
    repeat: Repeat | None = None,
) -> Analysis:
    """`fit`, once its arguments are checked.

    A table of documents that is too large for memory outlasts the call only with `keep_documents`.
    """
    start, options = time.perf_counter(), with_keyword_files(options)
    check = partial(pipeline.check_model, options)
    if out is not None:
        outputs.check_destination(out, source, options.stop_words)

    def attempt() -> Analysis:
        with serial_blas(), plan_rows(source, options, extras, out, check) as plan:
            checksums = replication.input_checksums(plan, options, extras)
            if repeat:
                repeat.compare(checksums, len(plan.whole.in_use))
            state = pipeline.fit(plan, options)
            state.summary["source"] = summary.name_of(source)
            state.summary[replication.RECORD] = replication.record(
                state, options, extras, plan.budget.total, checksums
            )
            state = replication.with_naming(state, repeat.naming) if repeat else state
            state.summary["notes"] = list(map(worded, state.summary["notes"]))
            state.summary["seconds"] = round(time.perf_counter() - start, 2)
            if out is not None:
                Analysis(state).write(out)
            if state.row_files and not keep_documents:
                return Analysis(replace(state, documents=None, passages=None))
            for files in state.row_files:
                files.keep(options.scratch)
        return Analysis(state)

    with suppress(StaleWorkError):
        return attempt()
    progress.note("The working files were damaged or did not match, so the fit starts afresh.")
    return attempt()


def run_comparison(
    source: Source, options: Options, extras: Extras, out: FilePath | None
) -> pl.DataFrame:
    """`compare`, once its arguments are checked."""
    if options.keywords:
        raise TopicTiltError("compare scores models with free topics. Drop --keywords.")
    if len(options.covariates) > 1 or options.weight or not options.by:
        raise TopicTiltError(
            "compare predicts one column from the text alone. Give a single --by, and no "
            "--control, --prevalence or --weight."
        )
    if out is not None:
        check_table_path(out)
        outputs.check_not_input([out], source)
    if options.scheduler or extras.client:
        raise TopicTiltError(
            "compare runs on this machine, on a sample if need be. Drop --scheduler."
        )
    with serial_blas():
        corpus = read_corpus(source, options, extras, partial(pipeline.check_model, options))
        table = compare_models(corpus)
    if out is not None:
        write_table(table, out)
    return table


def as_source(
    data: Any, vocabulary: Any, keywords: dict[str, Any]
) -> tuple[Source, dict[str, Any]]:
    """Let bare texts, or a bare matrix, come with the values of `by` in place of its name."""
    is_matrix = vocabulary is not None or is_bare_matrix(data)
    is_list = isinstance(data, list | tuple | np.ndarray) or hasattr(data, "to_list")
    is_bare = is_matrix or (is_list and holds_texts(data))
    if is_bare and keywords.get("by") is None and not isinstance(keywords.get("text"), str):
        keywords["by"] = keywords.pop("text", None)  # fit(X, y), as in scikit-learn
    by = keywords.get("by")
    if by is None or isinstance(by, str) or not is_bare:
        return (CountMatrix(data, vocabulary) if is_matrix else data), keywords
    if hasattr(by, "columns"):
        by = {name: by[name] for name in by.columns}
    elif not isinstance(by, Mapping):
        by = {getattr(by, "name", None) or _UNNAMED_COLUMN: by}
    keywords["by"] = list(by)
    if is_matrix:
        return CountMatrix(data, vocabulary, frame_from_columns(by, "by")), keywords
    keywords["text"] = keywords.get("text") or DEFAULT_TEXT_COLUMN
    return {keywords["text"]: data, **by}, keywords
