"""Fit the stack's weights to held-out evidence, and judge the result out of fold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from topictilt.models.stack.calibration import Curve, fit_link
from topictilt.models.stack.logit import fit_weights, probabilities

# A few weights need no more than this, whatever the size of the corpus.
_MOST_CELLS = 200_000
_FEWEST_ROWS = 2_000
_NOISE_RANGE = 0.05, 100
ALL_FOLDS = -1


class Rule(NamedTuple):
    """How far a column of evidence is trusted."""

    penalty: float = 0.0  # in imagined documents
    doubt: float = 0.0  # a penalty that fades as documents grow in number
    positive: bool = False  # the first such column is the main evidence


class Evidence(NamedTuple):
    """Held-out columns. They can be large, so they are built a few rows at a time."""

    values: Callable[[np.ndarray], np.ndarray]  # rows x scores x columns, for these row numbers
    rules: list[Rule]


class Combined(NamedTuple):
    weights: np.ndarray
    link: Curve | None
    scores: np.ndarray  # documents x scores, under the weights of the other folds
    expected: np.ndarray  # the targets that those scores and the other folds' link imply


@dataclass(frozen=True)
class Combiner:
    targets: np.ndarray  # documents x scores, between 0 and 1
    folds: np.ndarray
    usable: np.ndarray  # the documents that have features
    nested: bool
    with_link: bool

    def combine(self, evidence_of: Callable[[int], Evidence]) -> Combined:
        """`evidence_of(f)` must owe nothing to fold f's labels, unless f is `ALL_FOLDS`."""
        evidence_of = lru_cache(1)(evidence_of)
        n_rows = max(_MOST_CELLS // self.targets.shape[1], _FEWEST_ROWS)
        sample = np.random.default_rng(0).permutation(np.flatnonzero(self.usable))[:n_rows]
        zeros = np.zeros(len(evidence_of(ALL_FOLDS).rules))
        final = self._fit(evidence_of(ALL_FOLDS), sample, zeros)
        scores, expected = np.empty(self.targets.shape), np.empty(self.targets.shape)
        for fold in range(self.folds.max() + 1):
            evidence = evidence_of(fold if self.nested else ALL_FOLDS)
            train, test = sample[self.folds[sample] != fold], np.flatnonzero(self.folds == fold)
            weights, link = self._fit(evidence, train, zeros if self.nested else final[0])
            for rows in np.array_split(test, 1 + len(test) // n_rows):
                scores[rows] = evidence.values(rows) @ weights
                fitted = probabilities(scores[rows])
                expected[rows] = link(fitted) if link else fitted
        return Combined(*final, scores, expected)

    def _fit(
        self, evidence: Evidence, rows: np.ndarray, start: np.ndarray
    ) -> tuple[np.ndarray, Curve | None]:
        values, targets = evidence.values(rows), self.targets[rows]
        penalty, doubt, positive = map(np.array, zip(*evidence.rules, strict=True))
        # Dependent documents are fewer in effect, and each of them also weighs less.
        dependence = _design_effect(values, targets, self.folds[rows])
        # Refinements are worth about as much as the evidence that they refine.
        noise = _noise_to_signal(values[:, :, positive.argmax()], targets)
        caution = dependence * max(noise, 1)
        penalties = penalty * np.where(positive, caution, 1)
        penalties += doubt * noise * dependence**2 / max(len(rows), 1)
        weights = fit_weights(values, targets, penalties, positive, start)
        if not self.with_link:
            return weights, None
        return weights, fit_link(values[:, 0] @ weights, targets[:, 0], caution)


def _noise_to_signal(scores: np.ndarray, targets: np.ndarray) -> float:
    """(1 - r^2) / r^2, for the correlation r of the scores with their targets."""
    least, most = _NOISE_RANGE
    if not len(scores):
        return most
    x, y = ((values - values.mean(axis=0)).ravel().astype(float) for values in (scores, targets))
    explained = max(x @ y, 0) ** 2 / ((x @ x) * (y @ y) + 1e-30)
    return float(np.clip(1 / (explained + 1e-9) - 1, least, most))


def _design_effect(values: np.ndarray, targets: np.ndarray, folds: np.ndarray) -> float:
    """How many times more the folds disagree about the columns than random folds would.

    It is near 1 for independent documents, and large when folds hold out a few whole authors.
    """
    members = (np.unique(folds)[:, None] == folds).astype(np.float32)
    if len(members) < 2:
        return 1.0
    pulls = np.einsum("dsc,ds->dc", values, (targets - targets.mean(axis=0)).astype(np.float32))
    pulls -= pulls.mean(axis=0)
    pulls /= pulls.std(axis=0) + 1e-12
    disagreement = (members @ pulls) ** 2 / members.sum(axis=1, keepdims=True)
    return max(1.0, float(disagreement.sum(axis=0).mean()) / (len(members) - 1))
