"""The most probable value of a covariate, given a document's topic counts."""

import numpy as np

from topictilt.kernels.compile import kernel
from topictilt.kernels.lanes import LANES, exp, load, splat, store, total


@kernel
def solve_response(
    topic_counts: np.ndarray,  # documents x K
    tilt_sums: np.ndarray,  # documents: sum_w n_w tilt_w
    grid: np.ndarray,  # 2^n + 1 standardised values
    mean_tilts: np.ndarray,  # grid x K: the mean tilt of topic k's words at that value
    log_normalisers: np.ndarray,  # grid x K
    responses: np.ndarray,  # documents, written
    multipliers: np.ndarray,  # documents x K, written: 1 / C_k(response)
) -> None:
    """Find the root of tilt_sum - sum_k N_k E_k[tilt](y) - y, which falls as y grows."""
    width = topic_counts.shape[1]
    for d in range(responses.size):
        low, high = 0, grid.size - 1
        slope_low, slope_high = 0.0, 0.0  # A root beyond the grid stops at its last cell.
        while high - low > 1:
            middle = (low + high) // 2
            expected = splat(0)
            for k in range(0, width, LANES):
                expected += load(topic_counts, d * width + k) * load(mean_tilts, middle * width + k)
            slope = tilt_sums[d] - total(expected) - grid[middle]
            if slope >= 0:
                low, slope_low = middle, slope
            else:
                high, slope_high = middle, slope
        part = slope_low / (slope_low - slope_high)
        responses[d] = grid[low] + part * (grid[high] - grid[low])
        for k in range(0, width, LANES):
            below = load(log_normalisers, low * width + k)
            above = load(log_normalisers, high * width + k)
            store(multipliers, d * width + k, exp((below - above) * part - below))
