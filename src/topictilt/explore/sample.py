"""A bounded number of documents in memory, for tables that more documents would not improve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from topictilt.explore.study import Study
from topictilt.kernels.lanes import pad
from topictilt.kernels.probabilities import divide_by_probability
from topictilt.kernels.sparse import sparse_rows

_MOST_DOCUMENTS = 20_000
_MOST_NONZEROS = 2_500_000


@dataclass(frozen=True)
class Sample:
    """Some of a study's documents."""

    study: Study
    rows: np.ndarray  # positions in the study

    @classmethod
    def draw(cls, study: Study) -> "Sample":
        """A random sample, which is the whole of a small corpus."""
        by_size = _MOST_NONZEROS * study.n_documents // max(study.documents.nonzeros, 1)
        rows = np.random.default_rng(0).permutation(study.n_documents)
        return cls(study, np.sort(rows[: int(np.clip(by_size, 1, _MOST_DOCUMENTS))]))

    @cached_property
    def counts(self) -> sparse.csr_array:
        return self.study.documents.take(self.rows).counts

    @cached_property
    def shares(self) -> np.ndarray:
        return self.study.shares[self.rows].astype(np.float32)

    @cached_property
    def ratios(self) -> sparse.csr_array:
        """n_dw / p(w | d). Times theta_dk beta_kw, it is the part of n_dw that topic k explains."""
        ratios = self.counts.astype(np.float32)
        words = self.study.topics.mixture.words
        divide_by_probability(sparse_rows(self.counts), words, pad(self.shares), ratios.data)
        return ratios


def distinct_rows(study: Study) -> np.ndarray:
    """The first document with each text, in a random order that never changes."""
    rows = np.sort(np.unique(study.text_codes, return_index=True)[1])
    return np.random.default_rng(0).permutation(rows)
