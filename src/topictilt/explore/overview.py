"""Every table that describes a fitted model and its documents."""

from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from topictilt import progress
from topictilt.explore import topic_summary
from topictilt.explore.covariates import contrast_table, topic_words_along
from topictilt.explore.effects import effect_tables
from topictilt.explore.importance.segments import segment_importance, with_default
from topictilt.explore.importance.tables import importance_tables
from topictilt.explore.over_time.curves import topic_curves
from topictilt.explore.over_time.divergence import divergence_tables
from topictilt.explore.positions import positions
from topictilt.explore.quotes import word_search
from topictilt.explore.quotes.disagreements import disagreements
from topictilt.explore.quotes.examples import example_tables
from topictilt.explore.quotes.excerpts import Library
from topictilt.explore.quotes.vocabulary import vocabulary
from topictilt.explore.study import HeldOut, Study, Subsample
from topictilt.tables import Tables
from topictilt.threads import meanwhile, serial_blas

Refit = Callable[[Study, pl.DataFrame], pl.DataFrame]


def explore_all(
    study: Study,
    held_out: Callable[[], HeldOut] = dict,
    segment: pl.Series | None = None,
    seed: int = 0,
    quotes: bool = True,
    n_jobs: int | None = 1,
    refit: Refit | None = None,
    **listing: Any,
) -> tuple[Tables, list[str]]:
    """The tables, and notes for the user.

    held_out: gives each `by` column's held-out predictions. It is called last, and may wait.
    segment: a value for each document, by which importance is broken down
    quotes: whether to make the tables that quote documents
    n_jobs: with more than one, tables are made side by side, which takes more memory
    refit: fills in the `robustness` of topic effects
    listing: the options of `effect_tables`
    """
    sample = Subsample.draw(study)
    with serial_blas():
        _ = study.assignments, study.shares  # Both threads need them.
        with meanwhile(partial(describe, sample, segment, seed), n_jobs) as described:
            tables, notes = effect_tables(study, **listing)
            with progress.stage("Describing topics"):
                tables |= described()
        effects = tables["topic_effects"].with_columns(robustness=pl.lit(None, pl.Float64))
        with meanwhile(lambda: refit(study, effects) if refit else effects, n_jobs) as checked:
            if study.texts is not None and study.preprocessor is not None:
                with progress.stage("Finding examples"):
                    tables["followers"] = word_search.followers(sample)
                    tables |= quote(sample, held_out, tables) if quotes else {}
            with progress.stage("Checking that effects return"):
                tables["topic_effects"] = checked()
        tables["positions"] = positions(study, held_out())
    if segment is not None and tables["segment_importance"].is_empty():
        notes.append(
            f"Nothing is broken down by '{segment.name}', which is empty or is itself the only "
            "column that is studied."
        )
    return tables, notes


def describe(sample: Subsample, segment: pl.Series | None, seed: int) -> Tables:
    study = sample.study
    covariances = topic_summary.share_covariances(study)
    return {
        "contrasts": contrast_table(study),
        "topics": topic_summary.topic_table(sample),
        "share_covariances": covariances,
        "topic_correlations": topic_summary.topic_correlations(covariances),
        "topic_words_along": topic_words_along(study),
        "term_topics": topic_summary.term_topics(study),
        **importance_tables(sample, seed),
        "segment_importance": segment_importance(study, segment),
        **divergence_tables(sample, with_default(study, segment), seed),
        "topic_curves": topic_curves(study),
        **({} if study.preprocessor is None else {"vocabulary": vocabulary(study)}),
    }


def quote(sample: Subsample, held_out: Callable[[], HeldOut], tables: Tables) -> Tables:
    library = texts = Library(sample.study)
    if is_cut := sample.study.cut is not None:
        sample = Subsample.draw(sample.study.of_passages)
        library = Library(sample.study)
    lists = [tables[name] for name in ("general_words", "words", "topic_words_along")]
    listed = [term for table in lists for term in table["term"].unique(maintain_order=True)]
    return {
        **example_tables(library, tables["words"], is_cut),
        "term_examples": word_search.term_examples(library, sample, listed),
        "disagreements": disagreements(texts, held_out()),
    }
