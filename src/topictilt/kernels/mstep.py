"""The M-step for topics, tilt and topic-specific deviations, for a range of terms.

Bounding each log normaliser by its tangent separates the terms. With exposure A_lk = N_lk / C_lk
at level l, and psi_k = tilt + deviation_k, a term's topic weights have the closed form
(S_k + eta) / Z_k, where Z_k = sum_l A_lk exp(x_l . psi_k). What remains to maximise is

    sum_k psi_k . s_k  -  sum_k (S_k + eta) log Z_k  -  penalties

It takes one soft-thresholded Newton step per feature. Over a step shorter than 1.79 / (the
feature's range), the curvature cannot grow enough to lose ground, so there is no line search.
"""

from typing import Any, NamedTuple

import numpy as np

from topictilt.kernels.compile import inline, kernel
from topictilt.kernels.estep import TINY
from topictilt.kernels.lanes import LANES, exp, load, maximum, minimum, splat, store, total
from topictilt.kernels.sparse import SparseRows

SAFE_STEP = 1.75


class Penalties(NamedTuple):
    """Priors on the words, as penalties on standardised features."""

    smoothing: float  # eta
    tilt_l1: float = 1.0  # lambda
    tilt_concavity: float = 0.0  # The L1 weight is lambda / (1 + concavity |tilt|).
    deviation_l2: float = 0.0  # tau
    deviation_l1: float = 0.0


class _Factors(NamedTuple):
    """One term's exp(x_l . psi_k), as a shared part per level and a part per level and topic."""

    shared: np.ndarray
    specific: np.ndarray  # 2 x levels x K. The first half stays 1, for terms without deviations.
    buffer: np.ndarray


@inline
def _tilt_by(factors: _Factors, columns: SparseRows, feature: int, step: float) -> None:
    start, stop = columns.pointers[feature], columns.pointers[feature + 1]
    for i in range(start, stop, LANES):
        store(factors.buffer, i, exp(load(columns.values, i) * step))
    for i in range(start, stop):
        j = np.uint64(i)
        factors.shared[np.uint64(columns.indices[j])] *= factors.buffer[j]


@inline
def _deviate_by(factors: _Factors, columns: SparseRows, feature: int, at: int, step: Any) -> None:
    width = factors.specific.shape[2]
    for i in range(columns.pointers[feature], columns.pointers[feature + 1]):
        j = np.uint64(i)
        place = at + columns.indices[j] * width
        factor = load(factors.specific, place) * exp(step * columns.values[j])
        store(factors.specific, place, factor)


@inline
def _moments(
    factors: _Factors, columns: SparseRows, exposure: np.ndarray, feature: int, half: int, k: int
) -> tuple[Any, Any, Any]:
    """Sums of rate, rate x and rate x^2 over the levels where the feature x is not zero."""
    mass = first = second = splat(0)
    for i in range(columns.pointers[feature], columns.pointers[feature + 1]):
        j = np.uint64(i)
        level, x = np.uint64(columns.indices[j]), columns.values[j]
        place = np.int64(level) * exposure.shape[1] + k
        rate = load(exposure, place) * load(factors.specific, half + place) * factors.shared[level]
        mass += rate
        first += rate * x
        second += rate * (x * x)
    return mass, first, second


@inline
def _rebalance(
    tilt: float, deviations: np.ndarray, at: int, is_topic: np.ndarray, penalties: Penalties
) -> float:
    """Move what the deviations have in common into the tilt, which changes only the penalties."""
    common = ones = splat(0)
    for k in range(0, is_topic.size, LANES):
        common += load(deviations, at + k)
        ones += load(is_topic, k)
    target = tilt + total(common) / total(ones)
    shrink = penalties.tilt_l1 / (penalties.deviation_l2 * total(ones))
    target -= min(max(target, -shrink), shrink)
    for k in range(0, is_topic.size, LANES):
        store(deviations, at + k, load(deviations, at + k) + load(is_topic, k) * (tilt - target))
    return target


@kernel
def maximise(
    start: int,
    stop: int,
    columns: SparseRows,  # features x levels, with a vector of zeros after the values
    ranges: np.ndarray,  # features
    exposure: np.ndarray,  # levels x K
    word_counts: np.ndarray,  # terms x K
    tilt_counts: np.ndarray,  # terms x features
    deviation_counts: np.ndarray,  # slots x leading features x K
    penalties: Penalties,
    fit_words: bool,
    fit_tilt: bool,
    words: np.ndarray,  # terms x K, updated
    tilt: np.ndarray,  # terms x features, updated
    slots: np.ndarray,  # terms: a row of `deviations`, or -1
    deviations: np.ndarray,  # slots x leading features x K, updated
    normalisers: np.ndarray,  # levels x K, added to
    is_topic: np.ndarray,  # K: 1 for a topic and 0 for padding
    scratch: np.ndarray,  # 3 x K
    shared: np.ndarray,  # levels, padded
    specific: np.ndarray,  # 2 x levels x K, of ones
    buffer: np.ndarray,  # like the values of `columns`
) -> None:
    """Step the terms from `start` to `stop`, and add their part of the new normalisers."""
    n_levels, width = exposure.shape
    n_features, n_specific = tilt.shape[1], deviations.shape[1]
    factors = _Factors(shared, specific, buffer)
    counts, rates, column_rates = scratch[0], scratch[1], scratch[2]

    for term in range(start, stop):
        slot = slots[term]
        half = n_levels * width if slot >= 0 else 0
        for level in range(0, n_levels, LANES):
            store(shared, level, splat(1))
        for place in range(0, half, LANES):
            store(specific, half + place, splat(1))
        for feature in range(n_features):
            if tilt[term, feature] != 0:
                _tilt_by(factors, columns, feature, tilt[term, feature])
        for feature in range(n_specific if slot >= 0 else 0):
            for k in range(0, width, LANES):
                deviation = load(deviations, (slot * n_specific + feature) * width + k)
                _deviate_by(factors, columns, feature, half + k, deviation)

        for k in range(0, width if fit_words else 0, LANES):
            count = load(word_counts, term * width + k) + penalties.smoothing
            store(counts, k, count * load(is_topic, k))
            rate = splat(TINY)
            for level in range(n_levels):
                place = level * width + k
                rate += load(exposure, place) * load(specific, half + place) * shared[level]
            store(rates, k, rate)

        for feature in range(n_features if fit_tilt else 0):
            longest = SAFE_STEP / ranges[feature]
            expected = spread = splat(0)
            for k in range(0, width, LANES):
                mass, first, second = _moments(factors, columns, exposure, feature, half, k)
                store(column_rates, k, mass)
                inverse = 1 / load(rates, k)
                mean = first * inverse
                expected += load(counts, k) * mean
                spread += load(counts, k) * maximum(second * inverse - mean * mean, 1e-6)
            old = tilt[term, feature]
            curvature = total(spread) + TINY
            target = old + (tilt_counts[term, feature] - total(expected)) / curvature
            shrink = penalties.tilt_l1 / (1 + penalties.tilt_concavity * abs(old)) / curvature
            target -= min(max(target, -shrink), shrink)
            tilt[term, feature] = min(max(target, old - longest), old + longest)
            has_deviation = slot >= 0 and feature < n_specific
            if tilt[term, feature] == old and not has_deviation:
                continue
            _tilt_by(factors, columns, feature, tilt[term, feature] - old)

            for k in range(0, width, LANES):
                elsewhere = maximum(load(rates, k) - load(column_rates, k), TINY)
                mass, first, second = _moments(factors, columns, exposure, feature, half, k)
                if has_deviation:
                    place = (slot * n_specific + feature) * width + k
                    was, count = load(deviations, place), load(counts, k)
                    mean = first / (elsewhere + mass)
                    variance = maximum(second / (elsewhere + mass) - mean * mean, 1e-6)
                    bend = count * variance + penalties.deviation_l2 + TINY
                    pull = load(deviation_counts, place) - count * mean
                    aim = was + (pull - was * penalties.deviation_l2) / bend
                    band = penalties.deviation_l1 / bend
                    aim -= minimum(maximum(aim, 0 - band), band)
                    now = minimum(maximum(aim, was - longest), was + longest)
                    store(deviations, place, now)
                    _deviate_by(factors, columns, feature, half + k, now - was)
                    mass = _moments(factors, columns, exposure, feature, half, k)[0]
                store(rates, k, elsewhere + mass)
            if has_deviation and penalties.deviation_l2 > 0 and penalties.deviation_l1 == 0:
                at = (slot * n_specific + feature) * width
                tilt[term, feature] = _rebalance(
                    tilt[term, feature], deviations, at, is_topic, penalties
                )

        for k in range(0, width, LANES):
            if fit_words:
                store(words, term * width + k, load(counts, k) / load(rates, k))
            weight = load(words, term * width + k)
            for level in range(n_levels):
                place = level * width + k
                tilted = weight * load(specific, half + place) * shared[level]
                store(normalisers, place, load(normalisers, place) + tilted)
