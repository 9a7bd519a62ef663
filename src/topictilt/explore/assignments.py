"""The words' assignments to topics, laid out term by term."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from topictilt.inference.documents import Block, Documents
from topictilt.inference.estep import Deviations, Effort, Mixture, expect, table_rows
from topictilt.inference.levels import Scaling, group_levels, sparse_rows
from topictilt.inference.topics import Topics
from topictilt.kernels import effects
from topictilt.kernels.lanes import aligned_zeros, pad

_EFFORT = Effort(40, 0.003)
_NONZEROS_IN_MEMORY = 16_000_000


class Split(NamedTuple):
    """Some terms' uses, divided among the topics. Topic axes are padded."""

    parts: np.ndarray  # nonzeros x K: each topic's responsibility
    counts: np.ndarray  # terms x levels x K, weighted
    squares: np.ndarray  # terms x K: weighted counts times squared responsibilities


@dataclass(frozen=True)
class Assignments:
    """An E-step's result, with the documents grouped into levels by their covariates."""

    mixture: Mixture
    level_features: np.ndarray  # levels x P, in the user's units
    levels: np.ndarray  # D
    topic_counts: np.ndarray  # D x K
    pull: np.ndarray  # D x padded K: what multiplies a word's probability in each topic

    @classmethod
    def infer(
        cls,
        documents: Documents,
        topics: Topics,
        matrix: np.ndarray,
        prevalence: np.ndarray | None,
        is_tilted: bool,
    ) -> "Assignments":
        """Knowing the covariates, so that a tilted word is not mistaken for another topic."""
        scaling = topics.scaling if is_tilted else Scaling.of(matrix)
        levels, index = group_levels(scaling.apply(matrix))
        documents, mixture = topics.given(documents, matrix if is_tilted else None, prevalence)
        counts, pull = documents.collect(_count_topics, mixture)
        features = levels.values * scaling.scale + scaling.offset
        return cls(mixture, features, index, counts[:, : len(topics.words)], pull)

    def label_free(self, topics: Topics, shares: np.ndarray) -> "Assignments":
        """The same levels, with the assignments that follow from `shares` (D x K)."""
        counts = (shares * self.topic_counts.sum(axis=1, keepdims=True)).astype(np.float32)
        return Assignments(topics.mixture, self.level_features, self.levels, counts, pad(shares))

    @cached_property
    def shares(self) -> np.ndarray:
        """D x K: the part of each document's words that each topic accounts for."""
        counts = self.topic_counts.astype(float)
        return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-30)

    def split(self, uses: sparse.csr_array, terms: np.ndarray, weights: np.ndarray) -> Split:
        """Divide `uses`, which has a row for each of `terms` and a column for each document."""
        n_levels, width = len(self.level_features), self.pull.shape[1]
        slots, deviations, features = self.mixture.deviations or Deviations(
            np.full(len(self.mixture.words), -1, np.int32),
            aligned_zeros(0, 0, width),
            sparse_rows(np.zeros((n_levels, 1))),
        )
        result = Split(
            np.empty((uses.nnz, width), np.float32),
            aligned_zeros(len(terms), n_levels, width),
            aligned_zeros(len(terms), width),
        )
        words = self.mixture.words[terms]
        given = self.pull, self.levels, weights, features, slots[terms], deviations
        effects.split_uses(sparse_rows(uses), words, *given, *result)
        return result


def _count_topics(block: Block, mixture: Mixture) -> tuple[np.ndarray, np.ndarray]:
    counts = expect(block, mixture, _EFFORT).topic_counts
    priors = mixture.priors[table_rows(block, "prior_level", mixture.priors)]
    multipliers = mixture.multipliers[table_rows(block, "level", mixture.multipliers)]
    return counts, (counts + priors) * multipliers


def gather_uses(
    documents: Documents, terms: np.ndarray, sizes: np.ndarray, order: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, sparse.csr_array]]:
    """Yield runs of the sorted `terms` with their uses (terms x documents), in bounded memory.

    `sizes` bounds each term's number of documents. A row's entries follow `order`.
    """
    for run in cut_runs(sizes, _NONZEROS_IN_MEMORY):
        counts = sparse.vstack(list(documents.map(_columns, terms[run])), format="csr")
        uses = (counts if order is None else counts[order]).tocsc().T
        if order is not None:
            uses.indices = order.astype(np.int32)[uses.indices]
        yield terms[run], uses


def _columns(block: Block, terms: np.ndarray) -> sparse.csr_array:
    return block.counts if len(terms) == block.counts.shape[1] else block.counts[:, terms]


def cut_runs(costs: np.ndarray, most: float) -> list[slice]:
    """Cut items into consecutive runs that each cost about `most`, or less."""
    starts = np.flatnonzero(np.diff((np.cumsum(costs) - costs) // most, prepend=-1))
    return [slice(start, stop) for start, stop in pairwise([*starts, len(costs)])]
