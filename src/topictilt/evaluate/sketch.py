"""Rough topics of any number, for any part of a sample, from one decomposition."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from topictilt.blocks.documents import VECTORS, Block
from topictilt.inference.estep import StoppingRule
from topictilt.inference.fitting.batch import sweep
from topictilt.inference.fitting.spectral import (
    coordinates,
    guide_along,
    residuals,
    shares_along,
    starting_words,
    tf_idf,
)
from topictilt.inference.fitting.start import steer
from topictilt.inference.guide import Guide
from topictilt.inference.keywords import Keywords
from topictilt.inference.mstep import TopicParameters
from topictilt.kernels.mstep import Penalties

_MOST_TERMS = 3_000
_SPARE_AXES = 10  # A part of the sample has other leading axes than the whole.
_SWEEPS = (3, 2, 2)  # in each pass
PRIOR = 0.1  # on a document's shares and on a topic's words


def commonest_terms(counts: sparse.csr_array) -> np.ndarray:
    uses = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.sort(np.argsort(-uses, kind="stable")[: min(_MOST_TERMS, np.sum(uses > 1))])


@dataclass(frozen=True)
class Sketch:
    """Documents with their places on the leading axes, from which the spectral start is made."""

    block: Block
    rows: sparse.csr_array  # tf-idf
    places: np.ndarray  # documents x axes: those of any sentence vectors, or else of `rows`
    design: np.ndarray  # the features that no axis follows

    @classmethod
    def of(cls, block: Block, design: np.ndarray, n_axes: int, n_jobs: int | None = 1) -> Self:
        rows, vectors = tf_idf(block.counts, block.weights), block.columns.get(VECTORS)
        source, wording = (rows, design) if vectors is None else (vectors, design[:, :0])
        places = coordinates(source, n_axes + _SPARE_AXES, block.weights, wording, n_jobs)
        return cls(block, rows, places, wording)

    def select(self, kept: np.ndarray) -> Self:
        """Some documents, on their own leading axes within the span of these (Rayleigh-Ritz)."""
        block, places, design = self.block.with_rows(kept), self.places[kept], self.design[kept]
        left = residuals(places, design, block.weights)
        axes = np.linalg.eigh(left.T @ left)[1][:, ::-1]
        return type(self)(block, self.rows[kept], places @ axes, design)

    def widest_gap(self, most_topics: int) -> int:
        """The number of axes, from 2 up, after which the singular values fall most steeply."""
        left = residuals(self.places[:, 1 : most_topics + 1], self.design, self.block.weights)
        values = np.linalg.norm(left, axis=0) + 1e-12
        return 2 + int(np.argmax(values[:-1] / values[1:])) if len(values) > 1 else 1

    def start(self, n_topics: int, keywords: Keywords = ()) -> tuple[np.ndarray, Guide | None]:
        """The spectral start's words (terms x K, with columns that sum to 1), and any guide."""
        weights, guide = self.block.weights, None
        shares = shares_along(self.places, n_topics, weights, self.design)
        if (vectors := self.block.columns.get(VECTORS)) is not None:
            guide = guide_along(vectors, self.places[:, :n_topics], weights)
        shares, guide = steer(self.block, self.rows, shares, guide, keywords)
        words = starting_words(self.block.counts, shares)
        return words / words.sum(axis=0), guide


def refine(
    block: Block, params: TopicParameters, guide: Guide | None = None
) -> tuple[TopicParameters, np.ndarray]:
    """The topics after a few passes under a fixed tilt, and the documents' shares."""
    priors, no_counts = np.full((1, params.n_topics), PRIOR), np.zeros_like(params.tilt)
    for sweeps in _SWEEPS:
        found, state = sweep(block, params.mixture(priors, guide), StoppingRule(sweeps), False)
        block = block.with_state(state)
        params = params.maximised(found.statistics(no_counts), Penalties(PRIOR), False, n_jobs=1)
    counts = state[:, : params.n_topics]
    return params, counts / (counts.sum(axis=1, keepdims=True) + 1e-12)
