"""What both forms of the stack train on, and the linear baseline that they are held against."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from topictilt.inference.documents import Block, Documents
from topictilt.inference.folds import out_of_fold
from topictilt.inference.ridge import Labelled, Learner, Problem, Solution, solve
from topictilt.inference.windows import Windows
from topictilt.models.stack.logit import Evidence, cross_fit
from topictilt.models.stack.scorer import Scorer

# Features times classes. Past it, only the most frequent features get weights.
_MOST_WEIGHTS = 12_000_000
_IMAGINED_DOCUMENTS = 1.0


class Stack(NamedTuple):
    scorer: Scorer
    held_out: np.ndarray  # documents x scores
    baseline_held_out: np.ndarray


@dataclass(frozen=True)
class Training:
    data: Labelled
    lengths: np.ndarray  # each document's number of kept features
    root_shares: np.ndarray  # documents x topics
    seed: int
    n_jobs: int | None

    @classmethod
    def prepare(
        cls,
        documents: Documents,
        levels: np.ndarray,
        folds: np.ndarray,
        shares: np.ndarray,
        n_scores: int,
        seed: int,
        n_jobs: int | None,
    ) -> "Training":
        kept = None
        if documents.n_terms * n_scores > _MOST_WEIGHTS:
            order = np.argsort(-documents.reduce(_count_documents), kind="stable")
            kept = np.sort(order[: _MOST_WEIGHTS // n_scores]).astype(np.int32)
        windows = Windows.over(documents, kept)
        lengths = np.zeros(len(levels), int)
        for rows, counts in windows.visit(np.random.default_rng(seed)):
            lengths[rows] = np.diff(counts.indptr)
        return cls(Labelled(windows, levels, folds), lengths, np.sqrt(shares), seed, n_jobs)

    @property
    def usable(self) -> np.ndarray:
        return self.lengths > 0

    def center(self, values: np.ndarray) -> np.ndarray:
        """The mean over the documents that have features."""
        return values[self.usable].sum(axis=0) / max(self.usable.sum(), 1)

    @cached_property
    def topic_center(self) -> np.ndarray:
        return self.center(self.root_shares)

    @property
    def topics(self) -> np.ndarray:
        """The topic evidence, documents x topics."""
        return (self.root_shares - self.topic_center) * self.usable[:, None]

    def scorer(self, **fitted: Any) -> Scorer:
        windows = self.data.windows
        return Scorer(windows.documents.n_terms, windows.features, self.topic_center, **fitted)

    def solve(self, *groups: Sequence[Problem]) -> list[list[Solution]]:
        """Solve all the problems together, and hand the solutions back in their groups."""
        problems = [problem for group in groups for problem in group]
        solutions = iter(solve(self.data, problems, self.seed, self.n_jobs))
        return [[next(solutions) for _ in group] for group in groups]

    def cross_fit(self, evidence: Evidence, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return cross_fit(evidence, targets, self.data.folds, self.usable)


def baseline_learners(penalties: Sequence[float]) -> list[Learner]:
    return [Learner(penalty, tfidf=True, epochs=4) for penalty in penalties]


def best_baseline(candidates: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Of held-out scores (penalties x documents x scores), those that follow the targets best."""
    centred = (targets - targets.mean(axis=0)).ravel()
    fits = [centred @ scores.ravel() / (scores.std() + 1e-12) for scores in candidates]
    return candidates[np.argmax(fits)]


def prior(targets: np.ndarray) -> np.ndarray:
    """Each class's share of these rows (documents x scores), kept away from 0 and 1."""
    n_classes = max(targets.shape[1], 2)
    counts = targets.sum(axis=0, dtype=np.float64) + _IMAGINED_DOCUMENTS / n_classes
    return counts / (len(targets) + _IMAGINED_DOCUMENTS)


def held_out_prior(targets: np.ndarray, folds: np.ndarray) -> np.ndarray:
    return out_of_fold(lambda train, test: np.tile(prior(targets[train]), (test.sum(), 1)), folds)


def _count_documents(block: Block) -> np.ndarray:
    return np.bincount(block.counts.indices, minlength=block.counts.shape[1])
