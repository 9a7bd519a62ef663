"""Scoring topics on held-out documents, by predicting half of each from the other half."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from topictilt.blocks.documents import Block, Documents
from topictilt.evaluate.sketch import PRIOR, commonest_terms, refine
from topictilt.inference.coherence import top_terms
from topictilt.inference.estep import ONE_SWEEP, StoppingRule, expect
from topictilt.inference.fitting.spectral import tf_idf
from topictilt.inference.fitting.start import count_totals, fit_one_topic
from topictilt.inference.fitting.subjects import categories, find_shares
from topictilt.inference.levels import Scaling, rough_levels
from topictilt.inference.mstep import TopicParameters
from topictilt.inference.prediction.inversion import reduce_sufficiently
from topictilt.kernels.mstep import Penalties
from topictilt.stats.folds import assign_folds, out_of_fold
from topictilt.stats.linear import ridge_weights

_MOST_NONZEROS = 400_000
_SAMPLE_SIZES = (500, 20_000)
_MOST_FEATURES = 24
_MOST_LEVELS = 32
_FEWEST_HELD_OUT = 3
_MOST_HELD_OUT = 0.4  # Past this share, the groups are too few to hold one out.
_STOPPING = StoppingRule(10, 0.01)
_PENALTIES = Penalties(PRIOR, tilt_l1=1.0)
_RIDGE = 5.0


@dataclass(frozen=True)
class CompletionSplit:
    """A sample on its commonest terms, with some documents held out and cut in two."""

    train: Block
    overall: TopicParameters  # one topic, whose tilt every size shares
    design: np.ndarray  # training documents x standardised features, with zeros for a subject
    seen: Block
    hidden: Block
    features: np.ndarray  # held-out documents x standardised features
    tilts: np.ndarray  # the mean tilt of their words along each feature
    folds: np.ndarray

    @classmethod
    def draw(
        cls,
        documents: Documents,
        y: np.ndarray,
        groups: np.ndarray | None,
        duplicates: np.ndarray | None,
        usual: int,
    ) -> Self | None:
        """None if there is too little to learn from or to predict. `usual` is a likely K."""
        rows = documents.sample_rows(_MOST_NONZEROS, *_SAMPLE_SIZES)
        groups, duplicates = (None if keys is None else keys[rows] for keys in (groups, duplicates))
        is_held = assign_folds(len(rows), groups=groups, duplicates=duplicates) == 0
        if is_held.mean() > _MOST_HELD_OUT:
            groups, is_held = None, assign_folds(len(rows), duplicates=duplicates) == 0
        counts = documents.take(rows).counts
        counts = counts[:, commonest_terms(counts[~is_held])]
        held = counts[is_held]
        seen, hidden = halve(held, np.random.default_rng(0))
        if is_held.sum() < _FEWEST_HELD_OUT or not (seen.nnz and hidden.nnz):
            return None

        design = np.asarray(y, float).reshape(len(y), -1)[rows]
        features = Scaling.of(design).apply(design)
        used = top_terms(features.var(axis=0)[None], _MOST_FEATURES)[0]
        if candidates := categories(design):
            ones = np.ones(len(rows), np.float32)
            is_subject = find_shares(tf_idf(counts, ones), usual, design, candidates, ones)[1]
        else:
            is_subject = np.zeros(design.shape[1], bool)
        features, wording = features[:, used], (features * ~is_subject)[:, used]
        levels, index = rough_levels(wording, most=_MOST_LEVELS)
        train = Block(counts[~is_held], {"level": index[~is_held]})
        overall, _ = fit_one_topic(count_totals(train, levels), levels, _PENALTIES, n_jobs=1)
        tilts = reduce_sufficiently(Block(held), overall.tilt)
        groups, duplicates = (None if k is None else k[is_held] for k in (groups, duplicates))
        return cls(
            train,
            overall,
            wording[~is_held],
            Block(seen, {"level": index[is_held]}),
            Block(hidden, {"level": index[is_held]}),
            features[is_held],
            tilts / np.maximum(tilts.std(axis=0), 1e-12),
            assign_folds(held.shape[0], groups=groups, duplicates=duplicates),
        )

    def fit(self, start: np.ndarray) -> TopicParameters:
        """Rough topics from these words (terms x K). Untilted ones would split along the labels."""
        params = TopicParameters.of(start, self.overall.levels, self.overall.tilt, n_jobs=1)
        return refine(self.train, params)[0]

    def score(self, params: TopicParameters) -> tuple[float, float]:
        """The log likelihood per hidden word, and the error in predicting the features."""
        n_topics = params.n_topics
        mixture = params.mixture(np.full((1, n_topics), PRIOR))
        counts = expect(self.seen, mixture, _STOPPING).topic_counts
        hidden = expect(self.hidden.with_state(counts), mixture, ONE_SWEEP)
        counts = (counts + hidden.topic_counts)[:, :n_topics]
        shares = counts / (counts.sum(axis=1, keepdims=True) + 1)
        # The shared tilt cancels from the E-step, so its part of the likelihood is added after.
        totals = count_totals(self.hidden, params.levels)
        total = hidden.log_likelihood.sum() + (params.tilt * totals.tilt_counts).sum()
        return float(total / totals.term_counts.sum()), self._error(shares)

    def _error(self, shares: np.ndarray) -> float:
        """Of a cross-fitted ridge on shares and tilts, as a share of the error of guessing."""
        inputs = np.hstack([shares, self.tilts])
        inputs, labels = inputs - inputs.mean(axis=0), self.features - self.features.mean(axis=0)
        if self.folds.max() == 0 or not labels.any():
            return np.nan

        def fit_predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            return inputs[test] @ ridge_weights(inputs[train], labels[train], _RIDGE)

        errors = labels - out_of_fold(fit_predict, self.folds)
        return float(np.linalg.norm(errors) / np.linalg.norm(labels))


def halve(
    counts: sparse.csr_array, random: np.random.Generator
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Deal each document's words into two halves at random. Counts need not be whole."""
    draws = np.maximum(np.ceil(counts.data), 1).astype(np.int64)
    seen = counts.copy()
    seen.data *= random.binomial(draws, 0.5) / draws
    hidden = counts - seen
    seen.eliminate_zeros()
    return seen, hidden
