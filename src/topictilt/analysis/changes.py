"""Compare the rows that a model is applied to with its baseline."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import special

from topictilt.analysis.baseline import (
    OBSERVED,
    PREDICTED,
    UNFIT,
    Baseline,
    counts_of,
    distinct,
    moments,
)
from topictilt.analysis.held_out import FEWEST_SCORED
from topictilt.corpus.copies import FEWEST_TEXTS
from topictilt.covariates.columns import Column
from topictilt.covariates.groups import group_codes
from topictilt.data.corpus import Corpus
from topictilt.explore.changes.means import Moments, adjusted, difference, share_changes
from topictilt.explore.changes.themes import text_fits
from topictilt.explore.changes.words import NewTexts, new_term_tables
from topictilt.inference.topics import Topics
from topictilt.read.table import plural
from topictilt.stats.robust import find_clusters
from topictilt.tables import Tables, conformed, schema_of

_TABLES = "changes", "overall_changes", "new_terms", "new_term_examples"
_UNFIT_RISE = 2  # The fit's share rests on an approximation, so the test is against twice that.
_SHORT_ANSWER = 6  # words. People give such an answer independently of each other.


class Changes(NamedTuple):
    tables: Tables
    shares: Moments | None = None
    is_unfit: np.ndarray | None = None  # a mask of every row
    compared: dict[str, int] | None = None  # how many texts, for the summary
    notes: tuple[str, ...] = ()


def unchanged() -> Changes:
    """For the fit's own data."""
    return Changes({name: pl.DataFrame(schema=schema_of(name)) for name in _TABLES})


def compare(
    baseline: Baseline, corpus: Corpus, topics: Topics, documents: pl.DataFrame, seen: np.ndarray
) -> Changes:
    """`corpus` has every text in use, whichever columns it lacks. The fit saw the rows `seen`."""
    counts, notes = counts_of(corpus), []
    rows = corpus.counts.tally.has_words.copy()
    if (weights := corpus.metadata.weights) is not None:
        rows &= weights > 0
    if (rows & seen).any() and (corpus.in_use & ~seen).sum() >= FEWEST_SCORED:
        notes.append(f"What changed leaves out {plural((rows & seen).sum(), 'row')} of the fit.")
        rows &= ~seen
    clusters = _clusters(corpus, counts.n_tokens)

    def of(outcomes: np.ndarray, mask: np.ndarray, column: Column | None = None) -> Moments:
        rest = clusters[mask], None if weights is None else weights[mask]
        return (
            moments(column, outcomes[mask], *rest) if column else Moments.of(outcomes[mask], *rest)
        )

    shares = documents.select(f"topic_{k + 1}" for k in range(len(topics.words))).to_numpy()
    tables, now, is_unfit = unchanged().tables, None, None
    if baseline.shares is not None:
        now = of(shares, rows & corpus.in_use)
        tables["changes"] = share_changes(baseline.shares, now)

    parts = [
        _rows(difference(before, of(values, mask, column)), column, measure)
        for column, measure, before, values, mask in _columns(baseline, corpus, documents, rows)
    ]
    overall = pl.concat([tables["overall_changes"], *parts])
    if parts:
        overall = overall.with_columns(q_value=adjusted(overall["p_value"].to_numpy()))
    if baseline.unfit is not None:
        fits = text_fits(counts.terms, counts.n_tokens, shares, topics)
        is_unfit = corpus.counts.tally.has_words & (fits <= baseline.least_fit)
        overall = pl.concat(
            [overall, _unfit_row(baseline.unfit, of(is_unfit[:, None] * 1.0, rows))]
        )
    else:
        notes.append(
            "This model file is of release 0.1, which recorded little to compare with. Only words "
            "that it lacks are tested, no text is judged to fit no theme, and topics' shares can "
            "seem to change in a small fit. Fit again for the whole comparison."
        )
    tables["overall_changes"] = overall.fill_nan(None)

    firsts, texts, labels = distinct(corpus, rows), corpus.all_texts, corpus.metadata.groups
    new = NewTexts(
        None if texts is None else texts.gather(firsts),
        counts.features[firsts if texts is None else firsts[:0]],
        corpus.locate(firsts),
        None if labels is None else group_codes(labels.gather(firsts)),
        float(counts.n_tokens[firsts].mean()),
    )
    if len(firsts) >= FEWEST_TEXTS:
        tables |= new_term_tables(baseline.words, new, corpus.preprocessor)
    compared = {"documents": int(rows.sum()), "fit": baseline.words.n_texts}
    return Changes(tables, now, is_unfit, compared, tuple(notes))


def _clusters(corpus: Corpus, n_words: np.ndarray) -> np.ndarray:
    """Every row's independent unit. A batch from one group is compared as it is, text by text."""
    labels, size = corpus.metadata.groups, len(n_words)
    groups = None if labels is None or labels.n_unique() < 2 else group_codes(labels)
    texts = np.where(n_words <= _SHORT_ANSWER, -1 - np.arange(size), corpus.counts.repeats.copies)
    return find_clusters(size, groups, texts)


def _columns(
    baseline: Baseline, corpus: Corpus, documents: pl.DataFrame, rows: np.ndarray
) -> Iterator[tuple[Column, str, Moments, np.ndarray, np.ndarray]]:
    """Each `by` column as observed where it is given, and as predicted in the other rows."""
    for name, before in baseline.columns.items():
        column, observed = corpus.columns[name], corpus.metadata.values[name]
        names = [f"probability_{name}_{level}" for level in column.levels] or [f"predicted_{name}"]
        is_given = ~np.isnan(observed)
        for measure, values, mask in [
            (OBSERVED, observed, is_given),
            (PREDICTED, documents.select(names).to_numpy(), ~is_given),
        ]:
            if (mask := mask & rows & corpus.in_use).any():
                yield column, measure, before[measure], values, mask


def _rows(columns: Mapping[str, Any], column: Column, measure: str) -> pl.DataFrame:
    levels = column.levels or (None,)
    names = {"measure": [measure] * len(levels), "covariate": [column.name] * len(levels)}
    rows = conformed("overall_changes", {**columns, **names, "level": levels})
    return rows.tail(1) if len(levels) == 2 else rows  # The first of two levels mirrors the second.


def _unfit_row(before: Moments, after: Moments) -> pl.DataFrame:
    """An exact binomial test for a rise, at the batch's effective size.

    For the share s that size is n = s (1 - s) / variance, and at most the degrees of freedom plus
    one. Against the rate r, p = P(Binomial(n, r) >= n s) = I_r(n s, n (1 - s) + 1), the incomplete
    beta function. r is twice the fit's share or two standard errors above it, whichever is more.
    """
    share, variance = float(after.mean[0]), float(after.covariance[0, 0])
    size = min(share * (1 - share) / variance if variance > 1e-12 else np.inf, after.degrees + 1)
    usual = before.mean[0] + 2 * np.sqrt(before.covariance[0, 0])
    null = min(max(_UNFIT_RISE * before.mean[0], usual), (1 + before.mean[0]) / 2)
    p = np.array([special.betainc(max(size * share, 1e-9), size * (1 - share) + 1, null)])
    tested = {"measure": [UNFIT], "p_value": p, "q_value": adjusted(p)}
    return conformed("overall_changes", difference(before, after) | tested)
