"""How far independent folds of one segment agree on which words lean to which side.

A classifier would learn more from a segment with more text. Instead, in each fold b and topic, with
z the side less its mean in a cell of the fold, and c_dw the uses of term w that the topic explains,

    S_bw = sum_d z_d c_dw        T_bw = sum_d (variance of the side - its mean * z_d) c_dw

Up to one factor, S is the slope of the term's rate on the side, and T its rate where the side is 0.
A square of S would hold the noise, but a product of two folds' does not, however little text they
have. So with p_w the term's probability,

    separation = sum_(b != c) sum_w a_w S_bw S_cw / sum_(b != c) sum_w a_w T_bw T_cw
    a_w = 1 / (p_w + floor)

is the terms' mean squared relative slope. For sides of -1 and 1 and no floor, (1 + separation) / 2
is the partisanship of Gentzkow, Shapiro and Taddy (2019), Measuring group differences in high-
dimensional choices, Econometrica 87. Beyond that, a term's weight for a pair of folds is raised if
it tells the sides apart in the other folds. Every segment has the same weights.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from topictilt.explore.importance.association import weights_of
from topictilt.explore.importance.separation import centre
from topictilt.explore.study import Subsample
from topictilt.stats.significance import t_test

_MOST_TERMS = 6_000  # The others have almost no weight.
_MOST_FOLDS = 20
_SMALLEST_CELL = 4  # documents
# Each rare term would add as much noise as a common one, and little else.
_FLOOR = 1e-4
_STEADY = 10  # uses, so a stray one in a small segment does not change a weight
# Without more weight, the noise of a thousand terms would drown a few that do divide the sides.
# So up to this many terms whose own lean has so small a p-value get this weight.
_MOST_TELLING, _TELLING_P_VALUE, _TELLING_WEIGHT = 100, 0.005, 10


class Agreement(NamedTuple):
    """Along each first axis lie all topics together, and then each of the K."""

    products: np.ndarray  # (1 + K) x B x B: of S, with zero for a fold and itself
    sizes: np.ndarray  # the same of T
    by_term: np.ndarray  # (1 + K) x L x terms: the parts of the products' sum, for L labels
    leans: np.ndarray  # (1 + K) x L x terms: the sign of S over all folds


@dataclass(frozen=True)
class Uses:
    """A sample's uses of its commonest terms, divided among the topics."""

    sample: Subsample
    segments: list[np.ndarray]  # each one's rows of the sample

    @cached_property
    def terms(self) -> np.ndarray:
        documents = np.bincount(self.sample.counts.indices, minlength=len(self.sample.study.terms))
        return np.sort(np.argsort(-documents, kind="stable")[:_MOST_TERMS])

    @cached_property
    def ratios(self) -> sparse.csr_array:
        return self.sample.ratios[:, self.terms]

    @cached_property
    def words(self) -> np.ndarray:
        return self.sample.study.topics.words[:, self.terms].astype(np.float32)

    @cached_property
    def root_weights(self) -> np.ndarray:
        """From the uses themselves, since the fitted topics have seen the sides.

        Segments count equally, or a small one's own terms would seem rare and outweigh the rest.
        """
        uses = (self.ratios.T @ self.shares).T * self.words
        uses = np.vstack([uses.sum(axis=0), uses])
        counts, evenly = self.sample.counts[:, self.terms], np.zeros(len(self.shares), np.float32)
        least = np.quantile([len(rows) for rows in self.segments], 0.25) / 2
        for rows in self.segments:
            evenly[rows] = 1 / max(len(rows), least)
        uses *= (evenly / evenly.mean() @ counts + _STEADY) / (counts.sum(axis=0) + _STEADY)
        return (uses / (uses.sum(axis=1, keepdims=True) + 1e-30) + _FLOOR) ** -0.5

    @cached_property
    def shares(self) -> np.ndarray:
        weights = weights_of(self.sample.study, self.sample.rows) * len(self.sample.rows)
        return self.sample.shares * weights[:, None].astype(np.float32)

    @cached_property
    def tokens(self) -> np.ndarray:
        """D x K: the sum of c over the terms."""
        return self.shares * (self.ratios @ self.words.T)

    def agreements(self, labels: list[np.ndarray], folds: np.ndarray) -> list[Agreement]:
        """For each segment, given its labels (rows x L) and a fold for every sampled document."""
        segments = self.segments
        n_folds, n_rows, n_terms = folds.max() + 1, 1 + len(self.words), len(self.terms)
        products, sizes = np.zeros((2, len(segments), n_rows, n_folds, n_folds))
        shape = 2, len(segments), n_rows, labels[0].shape[1], n_terms
        by_term, leans = np.zeros(shape, np.float32)
        others, documents = 1 - np.eye(n_folds), np.array([len(rows) for rows in segments])
        smallest = max(documents.min(), _SMALLEST_CELL * n_folds)
        for label in range(labels[0].shape[1]):
            sides, midways = [], []
            for rows, own in zip(segments, labels, strict=True):
                tokens, value = self.tokens[rows].astype(float), own[:, [label]]
                cells = _cells(folds[rows], value[:, 0], max(round(len(rows) / smallest), 1))
                sides.append(side := centre(value, tokens, cells))
                midways.append(side**2 - centre(side**2, tokens, cells) - (value - side) * side)
            overall = [
                self._sums(*pair, folds)[0].copy() for pair in zip(segments, sides, strict=True)
            ]
            telling, extra = _telling_terms(np.array(overall), documents)
            for index, (rows, side) in enumerate(zip(segments, sides, strict=True)):
                for values, found in (midways[index], sizes), (side, products):
                    sums = self._sums(rows, values, folds)
                    few = sums[..., telling]
                    more = few[:, :, None] * few[:, None] * (extra * others[..., None])
                    found[index] += sums @ sums.swapaxes(1, 2) * others + more.sum(axis=3)
                total = sums.sum(axis=1)
                by_term[index, :, label] = total**2 - np.einsum("kbw,kbw->kw", sums, sums)
                by_term[index, :, label][:, telling] += more.sum(axis=(1, 2))
                leans[index, :, label] = np.sign(total)
        return list(map(Agreement, products, sizes, by_term, leans))

    def _sums(self, rows: np.ndarray, values: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """(1 + K) x B x terms: sums of c times the `values` (rows x K) and the weights' roots."""
        # A fold with one side leaves only rounding error.
        values = (values * (np.abs(values) > 1e-6) * self.shares[rows]).astype(np.float32)
        found = np.empty((1 + len(self.words), folds.max() + 1, len(self.terms)), np.float32)
        for fold in range(found.shape[1]):
            own = folds[rows] == fold
            found[1:, fold] = (self.ratios[rows[own]].T @ values[own]).T
        found[1:] *= self.words[:, None]
        found[0] = found[1:].sum(axis=0)
        found *= self.root_weights[:, None]
        return found


def _cells(folds: np.ndarray, values: np.ndarray, n_cells: int) -> np.ndarray:
    """Deal each fold into cells, within which the sides are compared.

    Among few documents, more of a comparison falls on those that hardly discuss the topic. So a
    large segment gets more cells than a small one, and not larger ones.
    """
    return folds * n_cells + np.argsort(np.lexsort((values, folds))) % n_cells


def _telling_terms(slopes: np.ndarray, documents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some terms, and for each pair of folds their extra weights (B x B x those), from S.

    `slopes` is segments x B x terms. A term tells if a t test on the other folds finds that its
    mean over the segments leans. Were a large segment's evidence taken in full, its own wording
    would be found more readily than a small one's. So it is given the variance of a small one.
    """
    n_folds = slopes.shape[1]
    if n_folds < 4:
        return np.zeros(0, int), np.zeros((n_folds, n_folds, 0), np.float32)
    slopes = slopes / documents[:, None, None].astype(np.float32)
    inflation = np.maximum(documents / np.quantile(documents, 0.25), 1)

    def ratios(kept: np.ndarray, terms: np.ndarray | slice) -> np.ndarray:
        """t for each set of folds that a row of `kept` marks."""
        own, n = slopes[..., terms], kept.sum(axis=1, keepdims=True)
        own = np.concatenate([own.sum(axis=0, keepdims=True), own])
        sums = kept @ own
        squares = kept @ own**2 - sums**2 / n
        # The variance of the sum over segments allows for an author's habits in several.
        variances = np.maximum(squares[0], np.tensordot(inflation, squares[1:], 1)) * n / (n - 1)
        return np.abs(sums[0]) / np.sqrt(np.maximum(variances, 1e-30))

    whole = ratios(np.ones((1, n_folds)), slice(None))[0]
    terms, alone = np.argsort(-whole, kind="stable")[:_MOST_TELLING], 1 - np.eye(n_folds)
    without_pair = ratios((alone[:, None] * alone).reshape(-1, n_folds), terms)
    tells = t_test(without_pair, np.array(n_folds - 3)) <= _TELLING_P_VALUE
    return terms, (tells * np.float32(_TELLING_WEIGHT - 1)).reshape(n_folds, n_folds, -1)


def deal_folds(
    clusters: np.ndarray, values: np.ndarray, segments: np.ndarray, seed: int
) -> np.ndarray:
    """Deal whole clusters in turn, by side and segment, so that every fold has some of each.

    More folds give the variance more degrees of freedom, but leave more of them without a side.
    """
    clusters = np.unique(clusters, return_inverse=True)[1]
    sizes = np.bincount(clusters)
    side, when = (np.bincount(clusters, each) / sizes for each in (values, segments))
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), when, side))
    levels, counts = np.unique(values, return_counts=True)
    is_usual = values == levels[counts.argmax()]
    needed = (is_usual, ~is_usual) if len(levels) == 2 else (~is_usual,)  # in every fold
    fewest = min(len(np.unique(clusters[rows])) for rows in needed)
    n_folds = max(min(int(np.sqrt(2 * len(sizes))), fewest, _MOST_FOLDS), 1)
    return (np.argsort(order) % n_folds)[clusters]
