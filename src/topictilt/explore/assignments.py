"""The words' assignments to topics, laid out term by term."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from topictilt.blocks.documents import Block, Documents
from topictilt.blocks.passages import CutDocuments
from topictilt.inference.estep import Deviations, Mixture, StoppingRule, expect, table_rows
from topictilt.inference.levels import Scaling, group_levels
from topictilt.inference.topics import Topics
from topictilt.kernels import effects
from topictilt.kernels.lanes import aligned_zeros, pad
from topictilt.kernels.sparse import sparse_rows

_STOPPING = StoppingRule(40, 0.003)
_NONZEROS_IN_MEMORY = 16_000_000


class TopicUses(NamedTuple):
    """Some terms' uses, divided among the topics. Topic axes are padded."""

    parts: np.ndarray  # nonzeros x K: each topic's responsibility
    counts: np.ndarray  # terms x levels x K, weighted
    squares: np.ndarray  # terms x K: weighted counts times squared responsibilities

    def by_series(self, rows: np.ndarray, topics: np.ndarray) -> np.ndarray:
        """Counts by level: of every term, and then of these `rows` within these `topics`."""
        whole = self.counts @ np.ones(self.counts.shape[2], np.float32)
        return np.vstack([whole, self.counts[rows, :, topics]], dtype=float)


@dataclass(frozen=True)
class Assignments:
    """An E-step's result, with the documents grouped into levels by their covariates."""

    mixture: Mixture
    level_features: np.ndarray  # levels x P, in the user's units
    levels: np.ndarray  # D
    topic_counts: np.ndarray  # D x K
    clear_counts: np.ndarray  # D x K: the same with squared responsibilities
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
        counts, clear, pull = documents.collect(_count_topics, mixture)
        features = levels.values * scaling.scale + scaling.offset
        n_topics = len(topics.words)
        return cls(mixture, features, index, counts[:, :n_topics], clear[:, :n_topics], pad(pull))

    def pooled(self, cut: CutDocuments) -> "Assignments":
        """From the passages' assignments, those of their documents."""
        return replace(
            self,
            levels=self.levels[cut.firsts],
            topic_counts=cut.total(self.topic_counts),
            clear_counts=cut.total(self.clear_counts),
            pull=pad(cut.total(self.pull)),
        )

    @cached_property
    def token_shares(self) -> np.ndarray:
        """D x K: the part of each document's words that each topic accounts for."""
        return _normalised(self.topic_counts)

    @cached_property
    def shares(self) -> np.ndarray:
        """D x K: `token_shares`, corrected for the bias that would shrink every effect on them.

        A topic that a document lacks still gets a little of each word that it could have
        produced. So its count is multiplied by 1 - exp(-clear count): the Poisson chance that the
        document has a token that is clearly the topic's.
        """
        return _normalised(self.topic_counts * -np.expm1(-self.clear_counts))

    def split(self, uses: sparse.csr_array, terms: np.ndarray, weights: np.ndarray) -> TopicUses:
        """Divide `uses`, which has a row for each of `terms` and a column for each document."""
        deviations = self.mixture.deviations
        if deviations is not None:
            deviations = deviations._replace(slots=deviations.slots[terms])
        words, n_levels = self.mixture.words[terms], len(self.level_features)
        return split_uses(uses, words, self.pull, self.levels, n_levels, weights, deviations, True)


def _normalised(counts: np.ndarray) -> np.ndarray:
    counts = counts.astype(float) + 1e-30
    return counts / counts.sum(axis=1, keepdims=True)


def split_uses(
    uses: sparse.csr_array,
    by_row: np.ndarray,
    by_column: np.ndarray,
    levels: np.ndarray,
    n_levels: int,
    weights: np.ndarray,
    deviations: Deviations | None = None,
    parts: bool = False,
) -> TopicUses:
    """Divide each entry in proportion to its row's and its column's padded topic weights."""
    n_rows, width = by_row.shape
    slots, values, features = deviations or Deviations(
        np.full(n_rows, -1, np.int32), aligned_zeros(0, 0, width), sparse_rows(np.zeros((1, 1)))
    )
    result = TopicUses(
        np.empty((max(uses.nnz * parts, 1), width), np.float32),
        aligned_zeros(n_rows, n_levels, width),
        aligned_zeros(n_rows, width),
    )
    effects.split_uses(
        sparse_rows(uses), by_row, by_column, levels, weights, features, slots, values, *result
    )
    return result


def _count_topics(block: Block, mixture: Mixture) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    counts = expect(block, mixture, _STOPPING).topic_counts
    priors = np.take(*mixture.priors_of(block), axis=0)
    pull = (counts + priors) * mixture.multipliers[table_rows(block, "level", mixture.multipliers)]
    # Dividing is symmetric in terms and documents, so here the documents are the rows.
    ones = np.ones(len(mixture.words), np.float32)
    split = split_uses(block.counts, pull, mixture.words, np.zeros(len(ones), np.int32), 1, ones)
    return counts, split.squares, pull


def gather_uses(
    documents: Documents, terms: np.ndarray, sizes: np.ndarray, order: np.ndarray
) -> Iterator[tuple[np.ndarray, sparse.csr_array]]:
    """Yield runs of the sorted `terms` with their uses (terms x documents), in bounded memory.

    `sizes` bounds each term's number of documents. A row's entries follow `order`.
    """
    for run in cut_runs(sizes, _NONZEROS_IN_MEMORY):
        counts = sparse.vstack(list(documents.map(_columns, terms[run])), format="csr")
        uses = counts[order].tocsc().T
        uses.indices = order.astype(np.int32)[uses.indices]
        yield terms[run], uses


def _columns(block: Block, terms: np.ndarray) -> sparse.csr_array:
    return block.counts if len(terms) == block.counts.shape[1] else block.counts[:, terms]


def cut_runs(costs: np.ndarray, most: float) -> list[slice]:
    """Cut items into consecutive runs that each cost about `most`, or less."""
    starts = np.flatnonzero(np.diff((np.cumsum(costs) - costs) // most, prepend=-1))
    return [slice(start, stop) for start, stop in pairwise([*starts, len(costs)])]
