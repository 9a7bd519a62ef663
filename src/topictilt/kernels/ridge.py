"""Sixteen linear models trained in one sweep over a count matrix, one in each lane.

Each feature has a row of two vectors in `table`, side by side so that one fetch from memory brings
both. `count_sides` fills the rows with counts, and `start_lanes` turns those into each lane's
weight and prior variance. A document's `code` picks its row in the small arrays that say what each
lane wants of it.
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
    maximum,
    minimum,
    splat,
    store,
    total,
)
from topictilt.kernels.prefetch import prefetch

ROW = 2 * LANES
LARGEST_COUNT = 255
# A large table is far from the processor, so rows are asked for this many entries early.
_AHEAD = 64


@inline
def _prefetch_row(table: np.ndarray, feature: int) -> None:
    prefetch(table, feature * ROW)
    prefetch(table, feature * ROW + LANES)


@inline
def _value(values: np.ndarray, counts: np.ndarray, entry: int) -> float:
    return item(values, int(min(item(counts, entry), np.float32(LARGEST_COUNT))))


@kernel
def count_sides(
    indptr: np.ndarray,
    indices: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    sides: np.ndarray,
    table: np.ndarray,
) -> None:
    """Add each document's weighted row of `sides` (codes x 2 x 16) to the rows of its features."""
    for document in range(len(codes)):
        high = load(sides, codes[document] * ROW) * weights[document]
        low = load(sides, codes[document] * ROW + LANES) * weights[document]
        for entry in range(indptr[document], indptr[document + 1]):
            _prefetch_row(table, item(indices, min(entry + _AHEAD, len(indices) - 1)))
            row = item(indices, entry) * ROW
            store(table, row, load(table, row) + high)
            store(table, row + LANES, load(table, row + LANES) + low)


@kernel
def start_lanes(table: np.ndarray, settings: np.ndarray, sums: np.ndarray) -> None:
    """Replace each feature's high and low counts by its first weight and its prior variance.

    `settings` is 6 x 16. `sums` receives the variances, weighted by document frequency.
    """
    high_share, n_documents = load(settings, 0), load(settings, LANES)
    smoothing, idf_power = load(settings, 2 * LANES), load(settings, 3 * LANES)
    tilt_in_scale, tilt_in_weight = load(settings, 4 * LANES), load(settings, 5 * LANES)
    weighted = splat(0.0)
    for feature in range(len(table)):
        high, low = load(table, feature * ROW), load(table, feature * ROW + LANES)
        frequency = high + low
        tilt = log((high / high_share + smoothing) / (low / (1.0 - high_share) + smoothing))
        idf = 1.0 + log((1.0 + n_documents) / (1.0 + frequency))
        scale = exp(idf_power * log(idf)) * (1.0 + tilt_in_scale * absolute(tilt))
        variance = scale * scale * minimum(frequency, 1.0)
        weighted += variance * frequency
        store(table, feature * ROW, tilt_in_weight * tilt)
        store(table, feature * ROW + LANES, variance)
    store(sums, 0, weighted)


@kernel
def sweep(
    indptr: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    values: np.ndarray,
    unit_length: bool,
    goals: np.ndarray,
    penalty: np.ndarray,
    table: np.ndarray,
    results: np.ndarray,
    learn: bool,
) -> None:
    """Score the documents into `results`, or with `learn` update the duals that it holds.

    A count c stands for `values[c]`. A document is scaled to unit length if `unit_length`, and
    otherwise by the root of its number of features. `goals` (codes x 3 x 16) holds the target and
    the bounds of the dual: bounds of zero hold a document out of a lane.
    """
    for place, document in enumerate(order):
        first, last = indptr[document], indptr[document + 1]
        following = order[min(place + 1, len(order) - 1)]
        shift, end = indptr[following] - first, indptr[following + 1] - 1
        score, square = splat(0.0), splat(0.0)
        for entry in range(first, last):
            _prefetch_row(table, item(indices, min(entry + _AHEAD, last - 1)))
            row = item(indices, entry) * ROW
            value = _value(values, counts, entry)
            score += load(table, row) * value
            square += load(table, row + LANES) * (value * value)
        length = square if unit_length else splat(last - first)
        shrink = exp(-0.5 * log(maximum(length, 1.0)))
        if not learn:
            store(results, document * LANES, score * shrink)
            continue
        ridge = load(penalty, 0) / weights[document]
        goal = codes[document] * 3 * LANES
        dual = load(results, document * LANES)
        residual = load(goals, goal) - score * shrink - ridge * dual
        moved = dual + residual / (square * shrink * shrink + ridge)
        moved = minimum(maximum(moved, load(goals, goal + LANES)), load(goals, goal + 2 * LANES))
        store(results, document * LANES, moved)
        step = (moved - dual) * shrink
        if total(absolute(step)) > 0:
            for entry in range(first, last):
                # These rows are at hand, which leaves time to fetch the next document's.
                _prefetch_row(table, item(indices, max(min(entry + shift, end), 0)))
                prefetch(counts, entry + shift)
                row = item(indices, entry) * ROW
                value = _value(values, counts, entry)
                store(table, row, load(table, row) + load(table, row + LANES) * (step * value))
