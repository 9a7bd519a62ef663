"""The one E-step. Models differ in the `Mixture` that they hand it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from topictilt.blocks.documents import VECTORS, Block
from topictilt.inference.guide import Guide
from topictilt.kernels import estep
from topictilt.kernels.lanes import LANES, aligned_zeros, pad
from topictilt.kernels.sparse import SparseRows, for_kernel, sparse_rows


class StoppingRule(NamedTuple):
    """A document is swept at most `sweeps` times, or until `tolerance` of its tokens move."""

    sweeps: int
    tolerance: float = 0.0


THOROUGH = StoppingRule(60, 0.002)  # for new documents
FIRST_PASS = StoppingRule(12, 0.01)  # for a fit's first pass, which starts from the prior
LATER_PASS = StoppingRule(2)  # for topic counts that are already close
ONE_SWEEP = StoppingRule(1)  # reports on the shares that it is given


class Deviations(NamedTuple):
    """Topic-specific tilt, which unlike the shared tilt does not cancel from the E-step."""

    slots: np.ndarray  # terms: a row of `values`, or -1
    values: np.ndarray  # slots x features x padded K
    features: SparseRows  # levels x features


@dataclass(frozen=True)
class Mixture:
    """What explains a block's words. Topic axes are padded with zeros by `kernels.lanes.pad`.

    A document takes the row of `multipliers` that its column "level" names, and the row of
    `priors` that "prior_level" names. Without such a column it takes the first row.
    """

    words: np.ndarray  # terms x K
    priors: np.ndarray  # prior levels x K
    multipliers: np.ndarray  # levels x K
    deviations: Deviations | None = None
    guide: Guide | None = None  # moves the prior of each document that has a sentence vector

    def __post_init__(self) -> None:
        width = self.words.shape[1]
        for table in self.priors, self.multipliers:
            if table.shape[1:] != (width,) or not len(table) or width % LANES:
                raise ValueError("The mixture's arrays do not fit together.")

    def priors_of(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """A padded table of priors, and each document's row of it."""
        rows = table_rows(block, "prior_level", self.priors)
        if self.guide is None or VECTORS not in block.columns:
            return self.priors, rows
        alphas = self.priors[rows, : len(self.guide.directions)]
        own = self.guide.priors(block.columns[VECTORS], alphas)
        return pad(own), np.arange(block.size, dtype=np.int32)

    @classmethod
    def plain(cls, words: np.ndarray, priors: np.ndarray) -> "Mixture":
        """Without tilt, from unpadded `words` (terms x K) and `priors` (prior levels x K)."""
        return cls(pad(words), pad(priors), pad(np.ones((1, words.shape[1]))))


class Expectation(NamedTuple):
    topic_counts: np.ndarray  # documents x K
    log_likelihood: np.ndarray  # documents, under the shares that entered the last sweep
    level_counts: np.ndarray  # levels x K
    word_counts: np.ndarray  # terms x K
    deviation_counts: np.ndarray  # like the deviations: word counts weighted by each feature


def expect(
    block: Block, mixture: Mixture, stopping: StoppingRule, statistics: bool = False
) -> Expectation:
    """Update the block's topic counts, from its state or else from the prior.

    The sums that an M-step needs are empty unless `statistics` is set. Only they use the
    documents' weights: a document's own shares do not depend on how much it counts.
    """
    n_terms, width = mixture.words.shape
    levels = table_rows(block, "level", mixture.multipliers)
    priors, prior_levels = mixture.priors_of(block)
    slots, deviations, features = mixture.deviations or _no_deviations(mixture)
    room = int(np.diff(block.counts.indptr).max(initial=0)) + 2 * LANES
    result = Expectation(
        starting_counts(block, mixture),
        np.zeros(block.size),
        np.zeros((len(mixture.multipliers) * statistics, width)),
        aligned_zeros(n_terms * statistics, width),
        aligned_zeros(len(deviations) * statistics, *deviations.shape[1:]),
    )
    estep.expect(
        sparse_rows(block.counts),
        for_kernel(block.weights, np.float32),
        mixture.words,
        priors,
        prior_levels,
        mixture.multipliers,
        levels,
        features,
        slots,
        deviations,
        max(int(stopping.sweeps), 1),
        float(stopping.tolerance),
        *result,
        np.zeros((3, room), np.float32),
        np.zeros(room, np.int64),
        aligned_zeros(width),
        aligned_zeros(room, width) if len(deviations) else mixture.words,
    )
    return result


def starting_counts(block: Block, mixture: Mixture) -> np.ndarray:
    """A copy of the block's state, or else zeros, for a kernel to update: documents x K."""
    n_terms, width = mixture.words.shape
    if block.counts.shape[1] != n_terms:
        raise ValueError(f"The documents have {block.counts.shape[1]} terms, not {n_terms}.")
    topic_counts = aligned_zeros(block.size, width)
    if block.state is not None:
        topic_counts[:] = block.state
    return topic_counts


def document_lengths(block: Block) -> np.ndarray:
    return block.counts @ np.ones(block.counts.shape[1], np.float32)


def count_tokens(block: Block) -> float:
    return block.total(document_lengths(block))


def table_rows(block: Block, column: str, table: np.ndarray) -> np.ndarray:
    """Each document's row of the table, checked because kernels do not check."""
    if column not in block.columns or len(table) == 1:
        return np.zeros(block.size, np.int32)
    rows = for_kernel(block.columns[column], np.int32)
    if rows.size and not 0 <= rows.min() <= rows.max() < len(table):
        raise ValueError(f"The column {column!r} points outside its table.")
    return rows


def _no_deviations(mixture: Mixture) -> Deviations:
    nothing = np.zeros(0, np.int32)
    pointers = np.zeros(len(mixture.multipliers) + 1, np.int32)
    return Deviations(
        nothing,
        np.zeros((0, 0, mixture.words.shape[1]), np.float32),
        SparseRows(pointers, nothing, np.zeros(0, np.float32)),
    )
