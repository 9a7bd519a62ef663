"""Permutation tests from exact moments, with no resampling.

The statistic is T = sum_j z_j R_j over n units: z is a column with the other columns regressed
out, and R a unit's total residual under no effect. With both centred, over all n! ways of dealing
the z to the units, T has the mean 0 and

    variance     = sum z^2 sum R^2 / (n - 1)
    third moment = sum z^3 sum R^3 n / ((n - 1)(n - 2))

(Pitman 1937, Significance tests which may be applied to samples from any populations II, JRSS
Supplement 4). The long tail is that of the Pearson type III distribution with these moments (Mielke
and Berry 2007, Permutation Methods). That distribution cuts the short tail off, so the normal
stands in there, which errs toward no effect.

A sandwich variance collapses when a small level lacks a topic or a word by chance. This one cannot,
because it pools all the units.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from topictilt.stats.linear import members, whiten

_TINY = 1e-100


class Null(NamedTuple):
    """C x K statistics, and their distribution under no effect."""

    statistics: np.ndarray
    covariances: np.ndarray  # C x K x K
    skews: np.ndarray

    def deviates(self) -> np.ndarray:
        variances = np.diagonal(self.covariances, axis1=1, axis2=2)
        return deviates(self.statistics, variances, self.skews)

    def pairs(self) -> dict[str, np.ndarray]:
        """Columns with a row for every two outcomes. Statistics and skews lie on the diagonal."""
        diagonal = np.eye(self.skews.shape[1])
        return {
            "statistic": (self.statistics[..., None] * diagonal).ravel(),
            "null_covariance": self.covariances.ravel(),
            "skew": (self.skews[..., None] * diagonal).ravel(),
        }


def deviates(statistics: np.ndarray, variances: np.ndarray, skews: np.ndarray) -> np.ndarray:
    """The standard normal values that lie as far into their tail as these statistics do."""
    signs = np.sign(statistics)
    sizes = np.abs(statistics) / np.sqrt(np.maximum(variances, _TINY)) * (variances > _TINY)
    # Within one standard deviation, the skewed tail is the thinner.
    is_long = (skews * signs > 1e-3) & (sizes > 1)
    shape, size = 4 / skews[is_long] ** 2, sizes[is_long]
    tail = special.gammaincc(shape, shape + size * np.sqrt(shape))
    sizes[is_long] = np.minimum(size, -special.ndtri(tail))
    return signs * sizes


@dataclass(frozen=True)
class Shuffle:
    """C columns, dealt out at random to the units that D documents make up."""

    units: np.ndarray  # D codes from 0
    weights: np.ndarray  # D
    spread: np.ndarray  # C: the factor of sum R^2 in the variance
    lean: np.ndarray  # C: the factor of sum R^3 in the third moment
    tails: np.ndarray  # 2 x C: the excess kurtosis is the first + the second sum R^4 / (sum R^2)^2
    is_own: np.ndarray  # C: whether the column belongs to whole units, as a party does to authors

    @classmethod
    def of(
        cls,
        axes: np.ndarray,
        units: np.ndarray,
        weights: np.ndarray,
        levels: np.ndarray | None = None,
    ) -> "Shuffle":
        """`axes` holds z, in a row for each document or else for each of their `levels`."""
        levels = np.arange(len(units)) if levels is None else levels
        sizes = np.bincount(units, weights)
        n, shape = len(sizes), (len(sizes), len(axes))
        parts = weights / (sizes[units] + _TINY)
        means = sparse.coo_array((parts, (units, levels)), shape) @ axes
        at_levels = np.bincount(levels, weights, len(axes))
        squares = at_levels @ axes**2
        total = squares - (at_levels @ axes) ** 2 / sizes.sum()
        within = squares - sizes @ means**2
        # That is, an intraclass correlation of over a half.
        is_own = within / max(len(units) - n, 1) < total / len(units) / 2
        means -= means.mean(axis=0)
        second, third = np.square(means).sum(axis=0), (np.square(means) * means).sum(axis=0)
        spread, lean = second / max(n - 1, 1), third * n / max((n - 1) * (n - 2), 1)
        fourth = np.square(np.square(means)).sum(axis=0) / (second**2 + _TINY)
        return cls(units, weights, spread, lean, _tails(fourth, max(n, 4)), is_own)

    def deviates(
        self, statistics: np.ndarray, squares: np.ndarray, cubes: np.ndarray, fourths: np.ndarray
    ) -> np.ndarray:
        """For S x C statistics, from each series' sums of R^2, R^3 and R^4.

        Thousands of tests look far into the tail, which is light when a few units hold most of a
        word's uses. A negative excess kurtosis k moves a deviate u out by -k (u^3 - 3u) / 24
        (Cornish and Fisher 1938, Revue de l'Institut International de Statistique 5).
        """
        variances = np.outer(squares, self.spread)
        found = deviates(statistics, variances, _skews(np.outer(cubes, self.lean), variances))
        kurtosis = self.tails[0] + np.outer(fourths / (squares**2 + _TINY), self.tails[1])
        return found * (1 - np.clip(kurtosis, -2, 0) * np.maximum(found**2 - 3, 0) / 24)

    def null(self, axes: np.ndarray, residuals: np.ndarray, slopes: np.ndarray) -> Null:
        """From the `residuals` (D x K) of a regression, and its `slopes` (C x K) along `axes`.

        Each contrast's own part is put back, R = E + slope Z, which leaves the residuals of the
        model without it (Freedman and Lane 1983, JBES 1).
        """
        by_unit = members(self.units, self.weights)
        rest, own = by_unit @ residuals, by_unit @ axes
        own_squares = np.square(own)
        halves = own.T @ rest + slopes * own_squares.sum(axis=0)[:, None] / 2
        mixed = slopes[:, :, None] * halves[:, None, :]
        covariances = (rest.T @ rest + mixed + mixed.swapaxes(1, 2)) * self.spread[:, None, None]
        cubes = (rest * rest * rest).sum(axis=0) + 3 * slopes * (own.T @ rest**2)
        cubes += 3 * slopes**2 * (own_squares.T @ rest)
        cubes += slopes**3 * (own_squares * own).sum(axis=0)[:, None]
        skews = _skews(cubes * self.lean[:, None], np.diagonal(covariances, axis1=1, axis2=2))
        return Null(slopes * (self.weights @ axes**2)[:, None], covariances, skews)


def shuffle_regression(
    design: np.ndarray,
    outcomes: np.ndarray,
    contrasts: np.ndarray,
    clusters: np.ndarray,
    texts: np.ndarray,
    weights: np.ndarray,
) -> Null:
    """The permutation distribution for `robust.regress`, whose estimates are the statistics.

    A column that belongs to whole clusters is dealt to them, and any other to the distinct `texts`.
    """
    weighted = design * weights[:, None]
    whitener = whiten(design.T @ weighted)
    inverse = whitener @ whitener.T
    coefficients = inverse @ (weighted.T @ outcomes)
    axes, residuals = design @ (inverse @ contrasts.T), outcomes - design @ coefficients
    slopes = contrasts @ coefficients / (weights @ axes**2 + _TINY)[:, None]
    shuffle = Shuffle.of(axes, clusters, weights)
    found = shuffle.null(axes, residuals, slopes)
    if texts.max() > clusters.max() and not shuffle.is_own.all():
        by_text = Shuffle.of(axes, texts, weights).null(axes, residuals, slopes)
        for values, others in zip(found, by_text, strict=True):
            values[~shuffle.is_own] = others[~shuffle.is_own]
    return found


def _tails(a: np.ndarray, n: int) -> np.ndarray:
    """`Shuffle.tails` for n units, where a = sum z^4 / (sum z^2)^2.

    With b the same of R, and (n)_k = n (n - 1) .. (n - k + 1), T's kurtosis is (n - 1)^2 times

        a b (1 / n + 4 / (n)_2) + 3 (1 - a)(1 - b) / (n)_2
        + (1 - 2a)(1 - 2b) (6 / (n)_3 + 9 / (n)_4)

    (Pitman 1937). That is linear in b.
    """
    pairs = 3 * (1 - a) * (n - 1) / n
    triples = (1 - 2 * a) * (n - 1) / (n * (n - 2)) * (6 + 9 / (n - 3))
    singles = a * (n - 1) * (n + 3) / n
    return np.array([pairs + triples - 3, singles - pairs - 2 * triples])


def _skews(third_moments: np.ndarray, variances: np.ndarray) -> np.ndarray:
    return third_moments / np.maximum(variances, _TINY) ** 1.5
