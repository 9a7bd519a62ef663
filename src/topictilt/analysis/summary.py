"""What summary.json says of the data and the fit, and the tables on how the data was read."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from topictilt.corpus.encoder import Encoder
from topictilt.covariates.columns import Column, ScaleColumn
from topictilt.data.budget import show_bytes
from topictilt.data.corpus import Corpus
from topictilt.data.counts import CountsOnDisk
from topictilt.data.plan import RowPlan
from topictilt.explore.mentions import find_rating
from topictilt.options import Options
from topictilt.read.table import plural
from topictilt.tables import Tables
from topictilt.version import __version__

_LISTED_ROWS = 5
_LISTED_LABELS = 11
_STEPS = {
    "topics": "The topics",
    "predictor": "The predictor and its scores",
    "sample": "The vocabulary, number of topics, effects, examples and plain model's score",
}


def describe_fit(plan: RowPlan, options: Options, model: Any) -> dict[str, Any]:
    whole, preprocessor = plan.whole, plan.whole.preprocessor
    rating = find_rating(whole.columns, options.by)
    return {
        **describe_data(whole),
        "terms": len(preprocessor.terms),
        "topics": len(model.topics_.words),
        "model": options.model if options.by else "dmr",  # A prior with columns, and no tilt.
        "text": list(options.text),
        "by": list(options.by),
        "language": preprocessor.language,
        "passages": preprocessor.passage_unit,
        "rating": rating and rating.name,
        "encoder": _describe_encoder(preprocessor.encoder),
        "columns": {name: _describe_column(column) for name, column in whole.columns.items()},
        "converged": model.history_.converged,
        "notes": [*_plan_notes(plan), *data_notes(whole), *preprocessor.notes],
        "streaming": _describe_streaming(plan),
        "settings": _settings(options, model),
        "version": __version__,
    }


def _describe_encoder(encoder: Encoder | None) -> dict[str, Any] | None:
    names = "name", "revision", "digest", "size"
    return None if encoder is None else {name: getattr(encoder, name) for name in names}


def describe_data(corpus: Corpus) -> dict[str, Any]:
    """The part of the summary that changes when a model is applied to other data."""
    return {
        "rows": len(corpus.reasons),
        "documents": corpus.n_documents,
        "excluded": len(corpus.reasons) - corpus.n_documents,
        "exclusions": {reason: rows for reason, rows, _ in corpus.exclusions.iter_rows()},
        "duplicates": _count_duplicates(corpus),
        "group": corpus.metadata.group_column,
        "groups": corpus.n_groups or None,
        "checksum": f"{int(corpus.counts.tally.fingerprints[corpus.rows].sum()):016x}",
    }


def data_notes(corpus: Corpus) -> list[str]:
    notes = list(corpus.metadata.notes)
    for reason, count, rows in corpus.exclusions.iter_rows():
        listed = ", ".join(map(str, rows[:_LISTED_ROWS])) + (", …" if count > _LISTED_ROWS else "")
        notes.append(f"Left out of the fit, with {reason}: {plural(count, 'row')} ({listed}).")
    if n_duplicates := _count_duplicates(corpus):
        notes.append(
            f"Duplicates: {plural(n_duplicates, 'text')} repeated an earlier one, or nearly. "
            "Copies share a fold, and only short answers count as independent evidence."
        )
    return notes


def data_tables(corpus: Corpus) -> Tables:
    """Which rows were left out, and how each column was read in which role."""
    options, group = corpus.options, corpus.metadata.group_column
    rows = [(name, "text", "text", corpus.preprocessor.language) for name in options.text]
    for name, column in corpus.columns.items():
        role = next(role for role in ("by", "control", "prevalence") if name in vars(options)[role])
        span = f"{column.display(column.low)} to {column.display(column.high)}"
        if isinstance(column, ScaleColumn) and len(column.ticks) <= _LISTED_LABELS:
            span = " < ".join(column.ticks.values())
        rows.append((name, role, column.kind, ", ".join(column.levels) or span))
    if group is not None:
        rows.append((group, "group", "label", f"{corpus.n_groups:,} groups"))
    single = {"weight": "number", "segment": "label", "id": "label"}
    details = (
        {}
        if corpus.segments is None
        else {"segment": plural(corpus.segments.drop_nulls().n_unique(), "distinct value")}
    )
    rows += [
        (name, role, single[role], details.get(role, ""))
        for role in single
        if (name := vars(options)[role])
    ]
    columns = pl.DataFrame(rows, ["column", "role", "kind", "detail"], orient="row")
    return {"exclusions": corpus.exclusions, "columns": columns}


def name_of(source: Any) -> str | None:
    """A file's name without its folders, which are the user's own business."""
    return Path(source).name if isinstance(source, str | os.PathLike) else None


def _count_duplicates(corpus: Corpus) -> int:
    worded = corpus.counts.repeats.copies[corpus.counts.tally.has_words]
    return len(worded) - int(np.count_nonzero(np.bincount(worded)))


def _describe_column(column: Column) -> dict[str, Any]:
    if column.levels:
        return {"kind": column.kind, "levels": list(column.levels), "reference": column.reference}
    ends = {"low": column.display(column.low), "high": column.display(column.high)}
    if isinstance(column, ScaleColumn):
        ticks = column.ticks
        return {"kind": column.kind, **ends, "points": [*ticks], "labels": [*ticks.values()]}
    return {"kind": column.kind, **ends}


def _step_sizes(plan: RowPlan) -> dict[str, int]:
    steps = plan.for_topics, plan.for_predictor, plan.sample
    return {step: corpus.n_documents for step, corpus in zip(_STEPS, steps, strict=True)}


def _describe_streaming(plan: RowPlan) -> dict[str, Any] | None:
    counts = plan.whole.counts
    if not isinstance(counts, CountsOnDisk):
        return None
    return {
        "memory": plan.budget.total,
        "shards": len(counts.batches),
        "repeats": plan.n_repeats,
        "resumed_passes": counts.all_terms.journal.n_replayed,
        "documents": _step_sizes(plan),
    }


def _plan_notes(plan: RowPlan) -> list[str]:
    n_all = plan.whole.n_documents
    sentences = [
        f"{_STEPS[step]} used a sample of {n_rows:,} of the {n_all:,} documents."
        for step, n_rows in _step_sizes(plan).items()
        if n_rows + plan.n_repeats * (step == "predictor") < n_all
    ]
    if sentences:
        sentences.append("More --memory gives larger samples.")
    if isinstance(plan.whole.counts, CountsOnDisk):
        within = show_bytes(plan.budget.total)
        sentences.insert(0, f"The data was streamed from disk, within {within}.")
    if plan.n_repeats:
        sentences.append(
            f"The predictor passed over {plural(plan.n_repeats, 'document')}, to leave out those "
            "that largely repeat parts of others."
        )
    return [" ".join(sentences)] if sentences else []


def _settings(options: Options, model: Any) -> dict[str, Any]:
    given = {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(options).items()}
    return {
        **given,
        "stop_words": name_of(options.stop_words),
        "scheduler": options.scheduler and "Dask",
        "scratch": name_of(options.scratch),
        "estimator": model.get_params(),
    }
