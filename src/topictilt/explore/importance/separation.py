"""How well a topic's wording alone tells the sides apart, in documents that it has not seen.

The label is first freed of what the topic shares and the other columns explain. Within each topic,
a term's weight is then the mean of that residual over its uses in the other folds. Separation is
the correlation of a document's residual with the mean weight of its words in the topic.
"""

from typing import NamedTuple

import numpy as np

from topictilt.explore.importance.association import (
    clusters_of,
    other_columns,
    residuals,
    weights_of,
)
from topictilt.explore.study import Subsample
from topictilt.inference.coherence import top_terms
from topictilt.kernels.products import product
from topictilt.stats.folds import out_of_fold
from topictilt.stats.linear import members
from topictilt.stats.robust import single_coefficient
from topictilt.stats.significance import Verdict

_LEVELS_PER_TOPIC = 3  # Each costs a pass over the counts.
# Two documents meet twice, once with each held out, which at most doubles the variance.
_REUSE = 2.0


class Separation(NamedTuple):
    """One value for each topic."""

    estimate: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    p_value: np.ndarray
    explained: np.ndarray  # the part of the label's variance due to discussing it and its wording


def separate(sample: Subsample, name: str, folds: np.ndarray) -> Separation:
    """Each topic's separation of one `by` column. `folds` has a fold for each sampled document."""
    study, rows = sample.study, sample.rows
    weights = weights_of(study, rows)
    masses = sample.shares * weights[:, None].astype(np.float32)
    labels, choices = _labels(sample, name)
    others = other_columns(study, name, rows)
    labels = residuals(labels, others, weights)
    unexplained = residuals(labels, np.hstack([others, sample.shares[:, 1:]]), weights)
    # Labels that the other columns determine leave only rounding error.
    unexplained *= np.abs(unexplained).max(axis=0) > 1e-6 * np.abs(labels).max(axis=0)
    variance = max((weights @ np.square(labels)).sum(), 1e-300)
    unexplained = (unexplained / np.sqrt(variance)).astype(np.float32)

    # Per document and topic: label x score, label x label and score x score.
    moments = np.zeros((3, *masses.shape), np.float32)
    for choice in choices.T if len(np.unique(folds)) > 1 else ():
        target = unexplained[:, choice]
        score = centre(_cross_fit(sample, target, folds), masses, folds)
        target = centre(target, masses, folds)
        moments += target * score, target * target, score * score
    moments *= sample.shares
    clusters = clusters_of(study, rows)
    sums = [clusters @ moment for moment in moments]
    fisher = _correlate(*sums)
    estimate, lower, upper = np.tanh([fisher.estimate, fisher.lower, fisher.upper])

    share = np.maximum(masses.sum(axis=0), 1e-30)
    means = np.take_along_axis(masses.T @ labels / share[:, None], choices, axis=1)
    between = share * np.square(means).sum(axis=1) / variance
    within = np.square(np.fmax(estimate, 0)) * sums[1].sum(axis=0)
    return Separation(
        estimate, lower, upper, np.maximum(fisher.p_value, estimate < 0), between + within
    )


def _labels(sample: Subsample, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The column as features, and which each topic is judged on: its commonest levels."""
    own = sample.study.features_of({name})
    labels = sample.study.matrix[np.ix_(sample.rows, own)]
    return labels, top_terms(sample.shares.T @ labels, _LEVELS_PER_TOPIC)


def _cross_fit(sample: Subsample, target: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each document's mean term weight in each topic, with weights from the other folds."""
    words = np.ascontiguousarray(sample.study.topics.words.T, np.float32)
    shares, ratios = sample.shares, sample.ratios
    masses = shares * (weights_of(sample.study, sample.rows)[:, None] * len(shares))
    masses = masses.astype(np.float32)
    parts = {fold: ratios[folds == fold] for fold in np.unique(folds)}
    sums = {
        fold: [
            product(part, values[folds == fold], transposed=True)
            for values in (masses, masses * target)
        ]
        for fold, part in parts.items()
    }

    def fit_predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        fold = folds[test][0]
        uses, totals = (
            sum(pair[side] for other, pair in sums.items() if other != fold) * words
            for side in range(2)
        )
        totals -= uses * (totals.sum(axis=0) / np.maximum(uses.sum(axis=0), 1e-30))
        totals *= words / (uses + np.float32(1e-6))
        part, own = parts[fold], shares[test]
        return own * product(part, totals) / (own * product(part, words) + 1)

    return out_of_fold(fit_predict, folds).astype(np.float32)


def centre(values: np.ndarray, masses: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Less each fold's mean: a fold that runs high leaves the others low, which is no signal."""
    by_fold = members(folds, np.ones(len(folds), np.float32))
    means = by_fold @ (values * masses) / np.maximum(by_fold @ masses, 1e-30)
    return values - means[folds]


def _correlate(products: np.ndarray, targets: np.ndarray, scores: np.ndarray) -> Verdict:
    """Fisher's arctanh of the correlation r, from each cluster's sums (clusters x K).

    For x and y scaled to unit sums of squares, a cluster's score is its sum of
    x y - r (x^2 + y^2) / 2, by the delta method. That variance collapses when a few clusters line
    up by chance, so the score test, whose variance is taken at r = 0, must agree.
    """
    target_sum, score_sum = targets.sum(axis=0), scores.sum(axis=0)
    varies = (target_sum > 1e-12) & (score_sum > 1e-20)
    target_sum, score_sum = (np.where(varies, sums, np.nan) for sums in (target_sum, score_sum))
    products = products / np.sqrt(target_sum * score_sum)
    estimate = np.clip(products.sum(axis=0), -0.999999, 0.999999)
    parts = np.nan_to_num(targets / target_sum + scores / score_sum) / 2
    inflation, degrees = single_coefficient(parts)
    errors = (products - estimate * parts) * inflation
    spread = np.sqrt(_REUSE * np.square(errors).sum(axis=0)) / (1 - estimate**2)
    deviates = estimate / np.sqrt(_REUSE * np.square(products).sum(axis=0) + 1e-30)
    return Verdict.by_t(np.arctanh(estimate), spread, degrees).confirmed(deviates)
