"""Where a fit starts: the tilt of a one-topic model, and spectral topics under it.

Topics fitted before the tilt absorb the covariate, and become "good" and "bad" topics.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from topictilt.blocks.documents import VECTORS, Block, Documents
from topictilt.inference.estep import document_lengths, table_rows
from topictilt.inference.fitting.problem import Covariates, Settings
from topictilt.inference.fitting.spectral import (
    coordinates,
    guide_along,
    sample_rows,
    starting_words,
    tf_idf,
)
from topictilt.inference.fitting.subjects import categories, find_shares
from topictilt.inference.guide import Guide
from topictilt.inference.keywords import (
    Keywords,
    find_contexts,
    with_keyword_directions,
    with_keyword_topics,
)
from topictilt.inference.levels import Levels
from topictilt.inference.mstep import Statistics, TopicParameters
from topictilt.kernels.lanes import pad
from topictilt.kernels.mstep import Penalties


class Totals(NamedTuple):
    """The statistics that do not depend on the topics."""

    term_counts: np.ndarray  # terms
    tilt_counts: np.ndarray  # terms x features
    level_counts: np.ndarray  # levels


class Start(NamedTuple):
    params: TopicParameters
    totals: Totals
    is_subject: np.ndarray  # features
    guide: Guide | None = None


def count_totals(block: Block, levels: Levels) -> Totals:
    index = table_rows(block, "level", levels.values)
    features = np.column_stack([np.ones(block.size, np.float32), levels.with_origin[index]])
    features *= block.weights[:, None]
    # Indicators of many levels are mostly zero, and multiply faster as a sparse matrix.
    if np.count_nonzero(levels.values) < levels.values.size / 8:
        sums = (sparse.csr_array(features.T) @ block.counts).toarray().T
    else:
        sums = np.column_stack([block.counts.T @ feature for feature in features.T])
    lengths = np.bincount(index, document_lengths(block) * block.weights, len(levels.values))
    return Totals(sums[:, 0].astype(float), np.array(sums[:, 1:], float, order="C"), lengths)


def fit_one_topic(
    totals: Totals,
    levels: Levels,
    penalties: Penalties,
    max_steps: int = 8,
    tolerance: float = 0.02,
    n_jobs: int | None = None,
) -> tuple[TopicParameters, list[float]]:
    """Multinomial regression of the words on the features, and the tilt's change at each step."""
    params = TopicParameters.of(
        totals.term_counts[:, None] + penalties.smoothing, levels, n_jobs=n_jobs
    )
    statistics = Statistics(
        pad(totals.level_counts[:, None]),
        pad(totals.term_counts[:, None]),
        params.deviations,
        totals.tilt_counts.astype(np.float32),
    )
    changes: list[float] = []
    for _ in range(max_steps if params.tilt.size else 0):
        before, params = params, params.maximised(statistics, penalties, n_jobs=n_jobs)
        changes.append(tilt_change(before, params, totals))
        if changes[-1] <= tolerance:
            break
    return params, changes


def tilt_change(before: TopicParameters, after: TopicParameters, totals: Totals) -> float:
    """The tilt's movement relative to its size, with terms weighted by their counts."""
    moved = _weighted_square(
        after, after.tilt - before.tilt, after.deviations - before.deviations, totals
    )
    size = _weighted_square(after, after.tilt, after.deviations, totals)
    # The floor lets a tilt near zero, as when the covariate has no effect, count as settled.
    return float(np.sqrt(moved / (size + 1e-3 * totals.term_counts.sum() + 1e-12)))


def start_topics(
    documents: Documents, levels: Levels, settings: Settings, covariates: Covariates | None = None
) -> Start:
    """The spectral start's topics, under a one-topic model's tilt.

    Given the `covariates`, their categories may be found to be subjects, and any sentence
    vectors become a guide.
    """
    totals = documents.reduce(count_totals, levels)
    overall, _ = fit_one_topic(totals, levels, settings.penalties, n_jobs=settings.n_jobs)
    tilt = overall.tilt * (_z_scores(overall, totals) >= settings.least_starting_z)
    if settings.n_topics == 1 or not documents.nonzeros:
        words = np.repeat(overall.words[:, :1] / overall.words.sum(), settings.n_topics, axis=1)
        params = TopicParameters.of(words, levels, tilt, n_jobs=settings.n_jobs)
        return Start(params, totals, np.zeros(tilt.shape[1], bool))
    rows = sample_rows(documents)
    sample = documents.take(rows)
    counts, weights = sample.counts, sample.weights
    if covariates is None:
        design = levels.values[table_rows(sample, "level", levels.values)]
        candidates = []
    else:
        design = covariates.design[rows]
        candidates = categories(design, first=int(covariates.starts_with_number))
    weighted = tf_idf(counts, weights)
    shares, is_subject = find_shares(
        weighted, settings.n_topics, design, candidates, weights, settings.n_jobs
    )
    guide = None
    if covariates is not None and (vectors := sample.columns.get(VECTORS)) is not None:
        guide = guide_along(vectors, coordinates(vectors, settings.n_topics, weights), weights)
    shares, guide = steer(sample, weighted, shares, guide, settings.keywords)
    contexts = find_contexts(documents, settings.keywords) if settings.keywords else None
    words = starting_words(counts, shares, weights)
    words, tilt = words / words.sum(axis=0), tilt * ~is_subject
    params = TopicParameters.of(words, levels, tilt, n_jobs=settings.n_jobs, contexts=contexts)
    return Start(params, totals, is_subject, guide)


def steer(
    sample: Block,
    rows: sparse.csr_array,
    shares: np.ndarray,
    guide: Guide | None,
    keywords: Keywords,
) -> tuple[np.ndarray, Guide | None]:
    """The starting shares, once any guide and keywords have had their say. `rows` are tf-idf."""
    if guide is None or not guide.directions.any():
        # Where too few vectors differ, the prior would only flatten every document's shares.
        return with_keyword_topics(sample, keywords, rows, shares) if keywords else shares, None
    if keywords:
        guide = with_keyword_directions(sample, keywords, guide)
    return guide.shares(sample.columns[VECTORS]), guide


def _z_scores(background: TopicParameters, totals: Totals) -> np.ndarray:
    """Roughly, the size of each one-topic tilt in standard errors: terms x features."""
    features, weights = background.levels.values, totals.level_counts + 1e-12
    deviations = features - weights @ features / weights.sum()
    variances = weights @ np.square(deviations) / weights.sum()
    return np.abs(background.tilt) * np.sqrt(np.outer(totals.term_counts, variances))


def _weighted_square(
    params: TopicParameters, tilt: np.ndarray, deviations: np.ndarray, totals: Totals
) -> float:
    """sum_wk count_wk (tilt_w + deviation_wk)^2, with counts shared out by the topics' weights."""
    square = np.einsum("w,wp->", totals.term_counts, np.square(tilt))
    if len(deviations):
        terms = np.flatnonzero(params.slots >= 0)
        # Topics go first, since NumPy is slow along a short last axis.
        counts = params.words[terms, : params.n_topics].T.copy()
        counts *= (totals.term_counts[terms] / counts.sum(axis=0)).astype(np.float32)
        own = deviations[:, :, : params.n_topics].T.copy()
        square += np.einsum("kw,kpw,kpw->", counts, own, own + 2 * tilt[terms, : own.shape[1]].T)
    return max(float(square), 0.0)
