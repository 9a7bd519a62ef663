"""Starting topics without chance: varimax on singular vectors (Rohe and Zeng 2023), then k-means.

The steps are `tf_idf`, `coordinates`, which takes any matrix with a row for each document,
`shares_along` and `starting_words`. Weights count as copies throughout.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import softmax

from topictilt.blocks.documents import Documents
from topictilt.inference.guide import Guide, unit
from topictilt.kernels.lanes import LANES, pad, padded
from topictilt.kernels.products import product
from topictilt.kernels.sparse import wrap_rows
from topictilt.stats.linear import whiten
from topictilt.threads import thread_map

AXES_PER_TOPIC = 2
_SMOOTHING = 0.1  # added to each count of a term in a starting topic
_SAMPLE_NONZEROS = 1_000_000
_SAMPLE_SIZES = (2_000, 30_000)
_SHORT, _LONG = 15, 30  # mean tokens in a document
_NEGLIGIBLE = 1e-5  # of an eigenvalue, against the largest
# Many topics get a rougher start, whose cost would otherwise exceed that of the passes.
_MANY_AXES = 128
_PRODUCTS, _ROUGH_PRODUCTS = 6, 3
_MOST_GAIN = 1e7  # of one axis over another between orthogonalisations: what float32 can hold
_MOST_ROTATIONS, _ROUGH_ROTATIONS, _MOMENTUM = 100, 16, 0.7
_SETTLED = 1e-5  # an axis's squared movement in a step of the rotation
_STEPS, _SHARPNESS = 3, 20.0  # of k-means. More steps move the topics of short texts about.


def sample_rows(documents: Documents) -> np.ndarray:
    """Enough documents for a start."""
    return documents.sample_rows(_SAMPLE_NONZEROS, *_SAMPLE_SIZES)


def starting_words(
    counts: sparse.csr_array, shares: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Terms x topics: smoothed counts, with each document's words divided by its shares."""
    # Uneven smoothing lets topics that have no documents yet grow apart.
    smoothing = np.random.default_rng(0).uniform(0.9, 1.1, (counts.shape[1], shares.shape[1]))
    weighted = shares if weights is None else shares * weights[:, None]
    return product(counts, weighted, transposed=True) + _SMOOTHING * smoothing


def tf_idf(counts: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    """Rows of length 1, in proportion to log2(1 + n) log((1 + D) / (df + 0.5)).

    Short texts are then divided by the root of their regularised degree (Qin and Rohe 2013).
    Otherwise a few that share one word would take a whole dimension.
    """
    sizes, terms = np.diff(counts.indptr), counts.indices.astype(np.intp)
    uses = np.bincount(terms, np.repeat(weights.astype(float), sizes), counts.shape[1])
    idf = np.log((1 + weights.sum(dtype=float)) / (uses + 0.5)).astype(np.float32)
    values = np.log2(1 + counts.data, dtype=np.float32) * idf.take(terms)
    rows = wrap_rows(values, counts.indices, counts.indptr, counts.shape[1])
    rows.data /= np.repeat(np.sqrt(squared_lengths(rows) + 1e-30), sizes)
    power = float(np.interp(np.average(counts.sum(axis=1), 0, weights), (_SHORT, _LONG), (0.5, 0)))
    if rows.nnz and power:
        degrees = rows @ (rows.T @ weights)
        rows.data /= np.repeat((degrees / np.average(degrees, 0, weights) + 1) ** power, sizes)
    return rows


def squared_lengths(rows: sparse.csr_array | np.ndarray) -> np.ndarray:
    if isinstance(rows, np.ndarray):
        return np.square(rows).sum(axis=1)
    return wrap_rows(np.square(rows.data), rows.indices, rows.indptr, rows.shape[1]).sum(axis=1)


def coordinates(
    rows: sparse.csr_array | np.ndarray,
    size: int,
    weights: np.ndarray,
    design: np.ndarray | None = None,
    n_jobs: int | None = 1,
) -> np.ndarray:
    """The places of `rows` on the leading singular axes of what the centred design leaves of them.

    Documents x `size`, with columns of zeros beyond the rank.
    """
    n_rows, n_terms = rows.shape
    weights = (weights / weights.sum()).astype(np.float32)[:, None]
    basis = centred_basis(np.zeros((n_rows, 0)) if design is None else design, weights[:, 0])
    weighted = (basis * weights).T

    def times(dense: np.ndarray, transposed: bool = False) -> np.ndarray:
        if isinstance(rows, np.ndarray):
            return (rows.T if transposed else rows) @ dense
        return product(rows, dense, transposed)

    def scatter(directions: np.ndarray) -> np.ndarray:
        places = times(directions)
        if basis.size:
            places -= np.dot(basis, weighted @ places)
        places *= weights
        return times(places, transposed=True)

    values, vectors = _leading_eigenvectors(scatter, n_terms, size, n_jobs)
    vectors = vectors[:, values > _NEGLIGIBLE * values.max(initial=1e-6)]
    return np.pad(times(vectors), ((0, 0), (0, size - vectors.shape[1])))


def _leading_eigenvectors(
    scatter: Callable[[np.ndarray], np.ndarray], n_terms: int, size: int, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """By subspace iteration with Chebyshev filters (Zhou, Saad, Tiago and Chelikowsky 2006).

    A filter is a polynomial in the matrix that is small for eigenvalues up to the least one found
    so far, and grows steeply above it. The leading vectors come out nearly exact, and the last
    ones roughly.
    """
    n_products = _ROUGH_PRODUCTS if size > _MANY_AXES else _PRODUCTS

    def by_columns(function: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
        result = np.empty_like(arrays[0])

        def run(first: int) -> None:
            own = result[:, first : first + LANES]
            parts = (pad(each[:, first : first + LANES]) for each in arrays)
            own[:] = function(*parts)[:, : own.shape[1]]

        list(thread_map(run, range(0, result.shape[1], LANES), n_jobs))
        return result

    def chebyshev(least: float, degree: int, before: np.ndarray, image: np.ndarray) -> np.ndarray:
        """T_degree(2 A / least - 1) times some vectors, given A times them."""
        now = image * (2 / least) - before
        for _ in range(degree - 1):
            before, now = now, scatter(now) * (4 / least) - 2 * now - before
        return now

    width = padded(size + LANES // 2)
    span = by_columns(scatter, np.random.default_rng(0).random((n_terms, width), np.float32) - 0.5)
    while True:
        wide = span.astype(float)
        span = span @ whiten(wide.T @ wide).astype(np.float32)
        image = by_columns(scatter, span)
        values, turn = (each[..., ::-1].copy() for each in np.linalg.eigh(span.T @ image))
        # A span that has shrunk holds every axis that there is.
        if n_products <= 0 or len(values) < width or values[-1] <= 0:
            return values[:size], span @ turn[:, :size]
        degree = int(np.clip(np.log(_MOST_GAIN) / np.log(4 * values[0] / values[-1]), 1, 3))
        span = by_columns(partial(chebyshev, float(values[-1]), degree), span @ turn, image @ turn)
        n_products -= degree


def residuals(places: np.ndarray, design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What is left once the centred design is regressed out."""
    basis = centred_basis(design, weights)
    return places - basis @ ((basis.T * weights) @ places / weights.sum())


def centred_basis(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Uncorrelated columns of mean 0 and variance 1, which span the centred design."""
    centred = design - np.average(design, 0, weights) if design.size else design
    variances, axes = np.linalg.eigh((centred.T * weights) @ centred / weights.sum())
    kept = variances > _NEGLIGIBLE * variances.max(initial=1e-6)
    return (centred @ (axes[:, kept] / np.sqrt(variances[kept]))).astype(np.float32)


def shares_along(
    places: np.ndarray, n_topics: int, weights: np.ndarray, design: np.ndarray
) -> np.ndarray:
    """The `rotated_shares` of the first K axes, after soft spherical k-means on twice as many.

    Which axes come just before the Kth and which just after is chance, so the later ones get a say.
    The centres are found with the design regressed out, or they would part along it. The last step
    assigns the documents as they are, so that one side can still have more of a topic.
    """
    places = places[:, : AXES_PER_TOPIC * n_topics]
    left = residuals(places, design, weights).astype(places.dtype)
    shares = rotated_shares(left[:, :n_topics], weights)
    left, used = unit(left), shares.any(axis=0)
    weighted = left * weights.astype(places.dtype)[:, None]
    for directions in [left] * (_STEPS - 1) + [unit(places)] if used.any() else []:
        centres = unit(shares[:, used].T @ weighted)
        shares[:, used] = softmax(_SHARPNESS * (directions @ centres.T), axis=1)
    return shares


def rotated_shares(places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Shares in proportion to the squares of the positive loadings of `places`, once rotated."""
    directions = unit(places)
    shares, used = np.zeros_like(directions), places.any(axis=0)
    shares[:, used] = np.square(np.maximum(varimax(directions[:, used], weights), 0))
    return shares / (shares.sum(axis=1, keepdims=True) + 1e-12)


def whitened(places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """With a mean square of 1 on every axis."""
    return places / np.sqrt(np.average(places**2, 0, weights) + 1e-30).astype(places.dtype)


def guide_along(vectors: np.ndarray, places: np.ndarray, weights: np.ndarray) -> Guide:
    """A guide from sentence vectors, which starts from the shares along their `coordinates`."""
    return Guide.fit(vectors, rotated_shares(whitened(places, weights), weights), weights)


def varimax(places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rotate so that each row loads on few columns (Kaiser 1958), with the long tails positive.

    Each step takes the rotation nearest to the criterion's gradient. Taking that gradient a little
    ahead, along the last step (Nesterov 1983), halves the number of steps. A step that turns back
    has overshot, and the next gradient is taken halfway along it.
    """
    weights = (weights / weights.sum()).astype(places.dtype)
    rotation = ahead = np.eye(places.shape[1], dtype=places.dtype)
    most = _ROUGH_ROTATIONS if AXES_PER_TOPIC * places.shape[1] > _MANY_AXES else _MOST_ROTATIONS
    weighted, step = places.T * weights, np.zeros_like(rotation)
    for _ in range(most if places.size else 0):
        loadings = places @ ahead
        squares = loadings * loadings
        squares -= weights @ squares
        squares *= loadings
        left, _, right = np.linalg.svd(weighted @ squares)
        last, step = step, left @ right - rotation
        rotation = rotation + step
        if np.square(step).sum() < _SETTLED * len(step):
            break
        ahead = rotation + (_MOMENTUM if np.vdot(step, last) > 0 else -0.5) * step
    loadings = places @ rotation
    return np.where(weights @ (loadings * loadings * loadings) < 0, -loadings, loadings)
