"""The E-step of every topic model, for one block of documents.

For document d and term w, topic k's responsibility is proportional to

    (N_dk + prior_dk) * multiplier_dk * words_wk * exp(x_d . deviations_wk)

Responsibilities are never stored. Every array's topic axis is padded with zeros to whole vectors.
"""

import numpy as np

from topictilt.kernels.compile import inline, kernel
from topictilt.kernels.lanes import (
    LANES,
    absolute,
    exp,
    item,
    load,
    log,
    splat,
    store,
    total,
    totals,
)
from topictilt.kernels.prefetch import prefetch
from topictilt.kernels.sparse import SparseRows

GROUP = 8  # Terms whose probabilities are summed together, which shares the cost of the sums.
TINY = 1e-30
_AHEAD = 8  # terms, whose rows are asked for while earlier ones are worked on


@inline
def _explain(
    table: np.ndarray,
    rows: np.ndarray,
    n: int,
    weights: np.ndarray,
    counts: np.ndarray,
    probabilities: np.ndarray,
    ratios: np.ndarray,
) -> None:
    """Each term's probability under the weights, and its count over that probability."""
    for j in range(0, n, GROUP):
        r0, r1, r2, r3 = item(rows, j), item(rows, j + 1), item(rows, j + 2), item(rows, j + 3)
        r4, r5, r6, r7 = (
            item(rows, j + 4),
            item(rows, j + 5),
            item(rows, j + 6),
            item(rows, j + 7),
        )
        p0 = p1 = p2 = p3 = p4 = p5 = p6 = p7 = splat(TINY)
        for k in range(0, weights.size, LANES):
            weight = load(weights, k)
            p0 += load(table, r0 + k) * weight
            p1 += load(table, r1 + k) * weight
            p2 += load(table, r2 + k) * weight
            p3 += load(table, r3 + k) * weight
            p4 += load(table, r4 + k) * weight
            p5 += load(table, r5 + k) * weight
            p6 += load(table, r6 + k) * weight
            p7 += load(table, r7 + k) * weight
        probability = totals((p0, p1, p2, p3, p4, p5, p6, p7))
        store(probabilities, j, probability)
        store(ratios, j, load(counts, j) / probability)


@inline
def _recount(
    table: np.ndarray,
    rows: np.ndarray,
    n: int,
    weights: np.ndarray,
    ratios: np.ndarray,
    topic_counts: np.ndarray,
    at: int,
) -> float:
    """Replace one document's topic counts, and return how far they moved."""
    moved = splat(0)
    for k in range(0, weights.size, LANES):
        a = b = c = d = splat(0)
        for j in range(0, n, 4):
            a += load(table, item(rows, j) + k) * item(ratios, j)
            b += load(table, item(rows, j + 1) + k) * item(ratios, j + 1)
            c += load(table, item(rows, j + 2) + k) * item(ratios, j + 2)
            d += load(table, item(rows, j + 3) + k) * item(ratios, j + 3)
        count = (a + b + (c + d)) * load(weights, k)
        moved += absolute(count - load(topic_counts, at + k))
        store(topic_counts, at + k, count)
    return total(moved)


@kernel
def expect(
    documents: SparseRows,
    sample_weights: np.ndarray,  # documents: scales what each adds to the statistics
    words: np.ndarray,  # terms x K
    priors: np.ndarray,  # prior levels x K
    prior_levels: np.ndarray,  # documents
    multipliers: np.ndarray,  # levels x K
    levels: np.ndarray,  # documents
    features: SparseRows,  # levels x features with deviations
    slots: np.ndarray,  # terms: a row of `deviations`, or -1
    deviations: np.ndarray,  # slots x features x K; no rows when tilt is shared
    sweeps: int,
    tolerance: float,
    topic_counts: np.ndarray,  # documents x K, updated
    log_likelihood: np.ndarray,  # documents, written
    level_counts: np.ndarray,  # levels x K, added to
    word_counts: np.ndarray,  # terms x K, added to; no rows to skip the statistics
    deviation_counts: np.ndarray,  # like `deviations`, added to
    scratch: np.ndarray,  # 3 x room, where room is two vectors more than the longest document
    rows: np.ndarray,  # room
    weights: np.ndarray,  # K
    table: np.ndarray,  # `words` itself, or room x K to build tilted rows in
) -> None:
    """Sweep each document until its topic counts move by less than `tolerance` per token."""
    pointers, terms, values = documents
    counts, probabilities, ratios = scratch[0], scratch[1], scratch[2]
    width = weights.size
    has_deviations = deviations.shape[0] > 0
    slot_size, end = deviations.shape[1] * width, terms.size - 1

    for d in range(levels.size):
        start, n = pointers[d], pointers[d + 1] - pointers[d]
        level, prior, at = levels[d], prior_levels[d] * width, d * width
        for i in range(n):
            j = np.uint64(i)
            counts[j] = item(values, start + i)
            rows[j] = (i if has_deviations else item(terms, start + i)) * width
        store(counts, n, splat(0))
        for i in range(n, n + GROUP):
            rows[np.uint64(i)] = 0
        lengths = splat(0)
        for i in range(0, n, LANES):
            lengths += load(counts, i)
        length = total(lengths)

        first, last = features.pointers[level], features.pointers[level + 1]
        for i in range(n if has_deviations else 0):
            term, soon = item(terms, start + i), item(terms, min(start + i + _AHEAD, end))
            slot = item(slots, term)
            for k in range(0, width, LANES):
                prefetch(words, soon * width + k)
                prefetch(deviations, item(slots, soon) * slot_size + k)
                row = load(words, term * width + k)
                if slot >= 0:
                    shift = splat(0)
                    for f in range(first, last):
                        place = slot * slot_size + item(features.indices, f) * width + k
                        shift += load(deviations, place) * item(features.values, f)
                    row *= exp(shift)
                store(table, i * width + k, row)

        mass = splat(0)
        for _ in range(sweeps):
            mass = splat(0)
            for k in range(0, width, LANES):
                share = load(topic_counts, at + k) + load(priors, prior + k)
                mass += share
                store(weights, k, share * load(multipliers, level * width + k))
            _explain(table, rows, n, weights, counts, probabilities, ratios)
            if _recount(table, rows, n, weights, ratios, topic_counts, at) <= tolerance * length:
                break

        logs, scale = splat(0), 1 / splat(total(mass))
        for i in range(0, n, LANES):
            logs += load(counts, i) * log(load(probabilities, i) * scale + TINY)
        log_likelihood[d] = total(logs)

        if word_counts.shape[0] == 0:
            continue
        for k in range(width):
            level_counts[level, k] += topic_counts[d, k] * sample_weights[d]
        for k in range(0, width, LANES):
            store(weights, k, load(weights, k) * sample_weights[d])
        for i in range(n):
            row, ratio, place = item(rows, i), item(ratios, i), item(terms, start + i) * width
            soon = item(terms, min(start + i + _AHEAD, end)) * width
            for k in range(0, width, LANES):
                prefetch(word_counts, soon + k)
                count = load(table, row + k) * load(weights, k) * ratio
                store(word_counts, place + k, load(word_counts, place + k) + count)
        for f in range(first, last):
            x, column = features.values[f], features.indices[f] * width
            for i in range(n):
                slot = item(slots, item(terms, start + i))
                soon = item(slots, item(terms, min(start + i + _AHEAD, end))) * slot_size + column
                row, ratio, place = item(rows, i), item(ratios, i) * x, slot * slot_size + column
                for k in range(0, width if slot >= 0 else 0, LANES):
                    prefetch(deviation_counts, soon + k)
                    moment = load(table, row + k) * load(weights, k) * ratio
                    store(deviation_counts, place + k, load(deviation_counts, place + k) + moment)
