"""`fit`: data in, analysis out."""

import os
import time
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import polars as pl

from topictilt import progress
from topictilt.analysis import summary
from topictilt.analysis.dataset import Dataset, as_source, describe, required_columns
from topictilt.analysis.findings import documents_table, find, study_of
from topictilt.analysis.held_out import assess, held_out_summary
from topictilt.analysis.layout import Layout
from topictilt.analysis.options import AUTO, Extras, Options, from_keywords
from topictilt.analysis.outputs import check_destination
from topictilt.analysis.result import Analysis
from topictilt.analysis.sample import Sample, prepare
from topictilt.evaluate.choose_topics import choose_topics
from topictilt.evaluate.stability import stability
from topictilt.models.catalog import build_model, model_tables
from topictilt.read import Source, read_table
from topictilt.tables import Tables
from topictilt.threads import serial_blas
from topictilt.version import __version__


def fit(
    data: Source,
    text: Any = None,
    by: Any = None,
    *,
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Analysis:
    """Find the topics in a table of texts, how `by` tilts their wording, and how to predict it.

    Parameters
    ----------
    data : a path, glob or folder; a pandas or Polars frame; or a `CountMatrix`. A list of texts, or
        a matrix with `vocabulary=`, takes the values of `by` in place of a column's name.
    text, by : a column's name, or a list of names.
    out : a folder to write the report, model and tables to.
    **options : those of `topictilt fit --help`, with underscores. `kind`, `reference` and `set`
        also take a dict, `stop_words` a list, and `scheduler` a Dask client. `tokenizer` is a
        function from a text to its tokens.
    """
    source, keywords = as_source(data, {"text": text, "by": by, **options})
    return run(source, *from_keywords(keywords), out)


def run(
    source: Source, options: Options, extras: Extras, out: str | os.PathLike[str] | None
) -> Analysis:
    """`fit`, once its arguments are checked."""
    start = time.perf_counter()
    if out is not None:
        check_destination(out, source, options.stop_words)
    with serial_blas():
        analysis = analyse(prepare(read_dataset(source, options), options, extras))
    analysis.summary["source"] = summary.name_of(source)
    analysis.summary["seconds"] = round(time.perf_counter() - start, 2)
    if out is not None:
        analysis.write(out)
    return analysis


def read_dataset(source: Source, options: Options) -> Dataset:
    with progress.stage("Reading the data"):
        dataset = describe(read_table(source, required_columns(options)), options)
    _build(options, dataset, n_topics=1)  # Refuse an unsuitable model before the long work.
    return dataset


def analyse(sample: Sample) -> Analysis:
    options, preprocessor = sample.options, sample.preprocessor
    layout = Layout.of(sample.dataset.columns, sample.values, options)
    model, tables = _choose_model(sample, layout)
    with progress.stage("Fitting topics"):
        notes = layout.fit(model, sample.documents, sample.values)
    assessment = assess(sample, model)
    study = study_of(sample, layout, model.topics_)
    found, effect_notes = find(sample, study, assessment.predictions)
    tables |= {
        **found,
        **assessment.tables,
        **model_tables(model, preprocessor.terms, layout.first.name, layout.first.levels),
        "convergence": _convergence(model),
        "signature_terms": preprocessor.signature_terms,
        "documents": documents_table(sample, study, assessment.predictor, assessment.predictions),
    }
    if options.stability:
        refit = partial(layout.fit, documents=sample.documents, values=sample.values)
        scores = stability(model, refit, options.stability)
        tables["topics"] = tables["topics"].with_columns(stability=scores)
    if not model.history_.converged and options.model_settings.get("method") != "online":
        notes.append("The topics were still changing. Allow more passes with --set max_iter=500.")
    facts = {
        **summary.describe_sample(sample),
        "terms": len(preprocessor.terms),
        "topics": study.n_topics,
        "model": options.model,
        "text": list(options.text),
        "by": list(options.by),
        "language": preprocessor.language,
        "columns": summary.describe_columns(sample),
        "held_out": held_out_summary(tables["scores"], options.by[0]),
        "converged": model.history_.converged,
        "notes": [*summary.sample_notes(sample), *preprocessor.notes, *notes, *effect_notes],
        "settings": _settings(options, model),
        "version": __version__,
    }
    # The model file is for sending on, so it names nothing of this machine.
    kept = replace(options, stop_words=None, scheduler=None, group=sample.dataset.group_column)
    return Analysis.of(kept, preprocessor, layout, model, assessment.predictor, tables, facts)


def count_topics(sample: Sample, layout: Layout) -> tuple[int, Tables]:
    """The number of topics asked for, or else the one that a search finds, with its table."""
    options = sample.options
    if options.topics != AUTO:
        return int(options.topics), {}
    design, held_together = (
        layout.wording.matrix(sample.values),
        (sample.groups, sample.fingerprints),
    )
    with progress.stage("Choosing the number of topics"):
        n_topics, search = choose_topics(
            sample.documents, design, *held_together, options.seed, options.threads
        )
    return n_topics, {"topic_search": search}


def _choose_model(sample: Sample, layout: Layout) -> tuple[Any, Tables]:
    n_topics, tables = (1, {}) if sample.options.model == "mnir" else count_topics(sample, layout)
    return _build(sample.options, sample.dataset, n_topics), tables


def _build(options: Options, dataset: Dataset, n_topics: int) -> Any:
    is_categorical = bool(dataset.columns[options.by[0]].levels)
    return build_model(
        options.model,
        is_categorical,
        n_topics,
        options.seed,
        options.threads,
        options.model_settings,
    )


def _convergence(model: Any) -> pl.DataFrame:
    history = model.history_
    passes = {"log_likelihood": history.log_likelihoods, "change": history.changes}
    return pl.DataFrame(passes, dict.fromkeys(passes, pl.Float64)).with_row_index("step", 1)


def _settings(options: Options, model: Any) -> dict[str, Any]:
    given = {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(options).items()}
    stop_words = summary.name_of(options.stop_words)
    scheduler = options.scheduler and "Dask"
    return {
        **given,
        "stop_words": stop_words,
        "scheduler": scheduler,
        "estimator": model.get_params(),
    }
