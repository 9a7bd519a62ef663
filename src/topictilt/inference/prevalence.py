"""A Dirichlet prior on topic shares that depends on covariates: alpha_dk = exp(x_d . lambda_k)."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from topictilt.blocks.documents import Block, Documents
from topictilt.inference.estep import table_rows
from topictilt.inference.levels import Scaling, group_levels
from topictilt.kernels import prevalence
from topictilt.kernels.lanes import aligned_zeros
from topictilt.kernels.sparse import for_kernel

_INTERCEPT_VARIANCE = 100.0  # as in Mimno and McCallum (2008)
_MOST_LEVELS = 512  # A level costs only K numbers here, so cells can be finer than for the tilt.


class PriorStatistics(NamedTuple):
    """Sufficient statistics for Minka's (2000) bound on the Dirichlet-multinomial likelihood.

    The bound is a Poisson regression for each topic: `counts` ~ Poisson(`exposure` alpha).
    """

    counts: np.ndarray  # prior levels x padded K
    exposure: np.ndarray  # prior levels


@dataclass(frozen=True)
class Prevalence:
    """The prior at the average covariates, and how each standardised feature moves its log."""

    scaling: Scaling
    intercepts: np.ndarray  # K
    coefficients: np.ndarray  # features x K

    def __post_init__(self) -> None:
        if self.coefficients.shape != (len(self.scaling.mean), len(self.intercepts)):
            raise ValueError("The prevalence coefficients do not match their features and topics.")

    @classmethod
    def flat(
        cls,
        alpha: float,
        n_topics: int,
        design: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> "Prevalence":
        """The symmetric prior, ready to learn from the design's features."""
        scaling = Scaling.of(np.zeros((1, 0))) if design is None else Scaling.of(design, weights)
        return cls(
            scaling, np.full(n_topics, np.log(alpha)), np.zeros((len(scaling.mean), n_topics))
        )

    def features(self, design: np.ndarray) -> np.ndarray:
        """Rows in the user's units, centred and scaled."""
        return (design - self.scaling.mean) / self.scaling.scale

    def attach(
        self, documents: Documents, design: np.ndarray | None, weights: np.ndarray | None = None
    ) -> tuple[Documents, np.ndarray]:
        """The documents with their "prior_level", and those levels' features."""
        if design is None or not len(self.coefficients):
            return documents, np.zeros((1, len(self.coefficients)))
        levels, index = group_levels(self.features(design), weights, _MOST_LEVELS)
        return documents.attach(prior_level=index), levels.values

    def priors(self, features: np.ndarray) -> np.ndarray:
        """alpha for each row of features: rows x K."""
        return np.exp(np.clip(self.intercepts + features @ self.coefficients, -15, 15))

    def maximised(
        self,
        draws: PriorStatistics,
        features: np.ndarray,
        variance: float = 1.0,
        mass: float | None = None,
    ) -> "Prevalence":
        """After a Newton step on Minka's bound, under a Gaussian prior on the coefficients.

        With `mass`, the average document's alphas keep that sum, and only their balance is learned.
        """
        n_topics = len(self.intercepts)
        design = np.column_stack([np.ones(len(features)), features])
        precision = 1 / np.r_[_INTERCEPT_VARIANCE, np.full(features.shape[1], variance)]
        weights = np.vstack([self.intercepts, self.coefficients])
        counts = draws.counts[:, :n_topics].astype(np.float64)
        expected = self.priors(features) * draws.exposure[:, None]
        if mass is not None:
            expected *= counts.sum() / max(expected.sum(), 1e-12)
        gradient = design.T @ (counts - expected) - precision[:, None] * weights
        curvature = np.stack([(design.T * rates) @ design for rates in expected.T])
        step = np.linalg.solve(curvature + np.diag(precision), gradient.T[..., None])[..., 0].T
        weights += step / np.maximum(np.abs(design @ step).max(axis=0), 1)
        if mass is not None:
            weights[0] += np.log(mass / np.exp(weights[0]).sum())
        return replace(self, intercepts=weights[0], coefficients=weights[1:])

    def distance(self, other: "Prevalence") -> float:
        """The root mean square change in log alpha, were the features uncorrelated."""
        slopes = np.square(self.coefficients - other.coefficients).mean(axis=1).sum()
        return float(np.sqrt(np.square(self.intercepts - other.intercepts).mean() + slopes))

    def reordered(self, order: np.ndarray) -> "Prevalence":
        return Prevalence(self.scaling, self.intercepts[order], self.coefficients[:, order])


def count_draws(
    block: Block, topic_counts: np.ndarray, priors: np.ndarray, doubtful: bool = False
) -> PriorStatistics:
    """A block's evidence, from its E-step under the padded `priors`."""
    draws = PriorStatistics(aligned_zeros(*priors.shape), np.zeros(len(priors)))
    levels = table_rows(block, "prior_level", priors)
    weights = for_kernel(block.weights, np.float32)
    prevalence.count_draws(topic_counts, priors, levels, weights, doubtful, *draws)
    return draws
