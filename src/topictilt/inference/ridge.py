"""Many linear text models, each fitted for every fold, in a few sweeps over the documents.

A ridge lane minimises, over the training documents of its fold,

    sum_d loss(t_d - mean(t) - r_d x_d . w)  +  penalty * sum_f w_f^2 / v_f

by dual coordinate descent (Hsieh et al. 2008). x_d holds a document's features and r_d shrinks long
documents. The prior variance v_f grows with a feature's rarity and with the size of its tilt, the
one-topic IRTM's log ratio of use between high and low targets. Every such statistic is counted
within the lane, so a held-out document's label touches nothing that scores it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from topictilt import progress
from topictilt.inference.windows import Windows
from topictilt.kernels.lanes import LANES, aligned_zeros, pad
from topictilt.kernels.ridge import LARGEST_COUNT, count_sides, start_lanes, sweep
from topictilt.threads import thread_map

MOST_FOLDS = LANES
_PRESENCE = np.ones(LARGEST_COUNT + 1, np.float32)
_SUBLINEAR = 1 + np.log(np.arange(LARGEST_COUNT + 1, dtype=np.float32).clip(1))
_SMALLEST_SHARE = 1e-6


@dataclass(frozen=True)
class Learner:
    """A kind of linear model.

    By default it reads which features are present, and pays nothing for overshooting a target at
    either end of its range. `tfidf` makes it plain ridge on sublinear tf-idf rows of unit length.
    """

    penalty: float | None  # None takes the tilt itself as the weights
    idf_power: float = 1.0
    tilt_in_scale: float = 0.0
    smoothing: float = 2.0  # imagined documents that pull a feature's tilt towards zero
    tfidf: bool = False
    epochs: int = 3


class Problem(NamedTuple):
    learner: Learner
    target: np.ndarray  # between 0 and 1, for each level of the label


class Solution(NamedTuple):
    held_out: np.ndarray  # documents: the score from the fold that left each one out
    weights: np.ndarray | None  # features: the mean over folds; None for tf-idf


@dataclass(frozen=True)
class Labelled:
    """Documents with each one's level of the label and its fold, both counted from 0."""

    windows: Windows
    levels: np.ndarray
    folds: np.ndarray

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1


def solve(
    data: Labelled, problems: Sequence[Problem], seed: int, n_jobs: int | None
) -> list[Solution]:
    """Fit every problem for every fold. Neighbours share a sweep, and sweeps share the threads."""
    size = LANES // data.n_folds
    batches: list[list[Problem]] = []
    for _, group in groupby(problems, lambda problem: problem.learner.tfidf):
        alike = list(group)
        batches += [alike[start : start + size] for start in range(0, len(alike), size)]
    solutions: list[Solution] = []
    with progress.stage("Training the predictor", len(batches)) as advance:
        for solved in thread_map(partial(_solve_batch, data, seed), batches, n_jobs):
            solutions += solved
            advance()
    return solutions


def _solve_batch(data: Labelled, seed: int, problems: list[Problem]) -> list[Solution]:
    """Lane p * n_folds + f fits problem p without fold f."""
    random = np.random.default_rng(seed)
    n_folds, n_levels = data.n_folds, len(problems[0].target)
    learners = [problem.learner for problem in problems for _ in range(n_folds)]
    codes = (data.folds * n_levels + data.levels).astype(np.int32)
    targets = np.tile(np.array([p.target for p in problems]).T.repeat(n_folds, 1), (n_folds, 1))
    trains = np.arange(n_folds).repeat(n_levels)[:, None] != np.arange(len(learners)) % n_folds
    sizes = np.bincount(codes, minlength=len(targets))[:, None] * trains

    table, mean_variance = _start(data.windows, codes, targets, trains, sizes, learners, random)
    tfidf = learners[0].tfidf
    penalty = aligned_zeros(LANES) + 1
    penalty[: len(learners)] = [learner.penalty or 1 for learner in learners]
    if not tfidf:
        penalty *= mean_variance
    goals = _goals(targets, trains, sizes, learners)

    def visit(results: np.ndarray, learn: bool) -> None:
        for rows, counts in data.windows.visit(random):
            order = random.permutation(len(rows)) if learn else np.arange(len(rows))
            own = results[rows]
            matrix = counts.indptr, counts.indices, counts.data
            values = _SUBLINEAR if tfidf else _PRESENCE
            sweep(*matrix, codes[rows], order, values, tfidf, goals, penalty, table, own, learn)
            results[rows] = own

    results = np.zeros((len(codes), LANES), np.float32)
    for _ in range(max(learner.epochs if learner.penalty else 0 for learner in learners)):
        visit(results, learn=True)
    visit(results, learn=False)

    lanes = np.arange(len(problems))[:, None] * n_folds + data.folds
    held_out = results[np.arange(len(codes)), lanes]
    if tfidf:
        return [Solution(scores, None) for scores in held_out]
    averaging = pad(np.eye(len(problems)).repeat(n_folds, 1) / n_folds)
    return list(map(Solution, held_out, averaging @ table[:, 0].T))


def _start(
    windows: Windows,
    codes: np.ndarray,
    targets: np.ndarray,
    trains: np.ndarray,
    sizes: np.ndarray,
    learners: list[Learner],
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The table of first weights and prior variances, and each lane's typical variance."""
    table = aligned_zeros(windows.n_features, 2, LANES)
    sides = pad(np.stack([targets * trains, (1 - targets) * trains], axis=1))
    entries = np.zeros(len(targets))
    for rows, counts in windows.visit(random):
        count_sides(counts.indptr, counts.indices, codes[rows], sides, table)
        entries += np.bincount(codes[rows], np.diff(counts.indptr), len(targets))
    high, low = np.tensordot(entries, sides, 1)
    n_entries = np.maximum(high + low, 1)
    settings = aligned_zeros(6, LANES) + 1
    settings[0] = np.clip(high / n_entries, _SMALLEST_SHARE, 1 - _SMALLEST_SHARE)
    settings[1, : len(learners)] = sizes.sum(axis=0)
    settings[2:, : len(learners)] = np.transpose(
        [(x.smoothing, x.idf_power, x.tilt_in_scale, x.penalty is None) for x in learners]
    )
    sums = aligned_zeros(LANES)
    start_lanes(table, settings, sums)
    return table, np.maximum(sums / n_entries, 1)


def _goals(
    targets: np.ndarray, trains: np.ndarray, sizes: np.ndarray, learners: list[Learner]
) -> np.ndarray:
    """The centred target and the dual's bounds, codes x 3 x 16."""
    means = (sizes * targets).sum(axis=0) / sizes.sum(axis=0)
    learns = trains & [learner.penalty is not None for learner in learners]
    is_plain = learners[0].tfidf
    lower = np.where(learns & (is_plain | (targets < 1)), -np.inf, 0)
    upper = np.where(learns & (is_plain | (targets > 0)), np.inf, 0)
    return pad(np.stack([targets - means, lower, upper], axis=1))
