"""The one fold plan, and the one way to predict out of fold."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

# In the table of scores: our own method, and the `folds`, which say what rows a score is for.
DEFAULT = "default predictor"
RANDOM, UNSEEN, LATER, NEW = "random", "unseen groups", "later rows", "new data"
UNCHECKED = "given data"  # which may include rows that the predictor learnt from

N_FOLDS = 5
_SMALL_CORPUS_FOLDS = 8
_SMALL_CORPUS_NONZEROS = 16_000_000
_USUAL_MODELS = 5  # A label costs about so many linear models, or one for each of more classes.
_BALANCED_UNITS = 2_000  # Balancing is a Python loop, and smaller units even out by themselves.
_ENOUGH_GROUPS = 25  # five to a fold


def are_few(groups: np.ndarray) -> bool:
    """Whether folds of these groups would differ more by their groups' habits than by labels.

    Unequal groups count for fewer, as in Kish's effective sample size.
    """
    return bool(len(groups) ** 2 < _ENOUGH_GROUPS * np.square(np.bincount(groups)).sum())


def count_folds(nonzeros: int, grouped: bool = False, n_classes: int = 0) -> int:
    """How many folds suit a matrix of features with this many entries.

    A small corpus misses a held-out fifth enough to understate its score, and can afford more.
    Folds of groups are nested, at a cost that grows with the square of their number.
    """
    is_small = nonzeros * max(n_classes / _USUAL_MODELS, 1) <= _SMALL_CORPUS_NONZEROS
    return _SMALL_CORPUS_FOLDS if is_small and not grouped else N_FOLDS


def assign_folds(
    n: int,
    n_folds: int = N_FOLDS,
    seed: int = 0,
    groups: np.ndarray | None = None,
    duplicates: np.ndarray | None = None,
    labels: np.ndarray | None = None,
) -> np.ndarray:
    """Give each of `n` documents a fold from 0 up, in folds of about equal size.

    Documents with the same key in `groups` share a fold, and so do those with the same key in
    `duplicates`. There are fewer than `n_folds` folds only when there are too few such units.
    Groups with like `labels` are spread over the folds. Otherwise a fold of one party's authors
    would face a model that was trained mostly on the other's.
    """
    random = np.random.default_rng(seed)
    texts = np.arange(n) if duplicates is None else _number_by_first_row(duplicates)
    if groups is None:
        return _deal(texts, None, n_folds, random)
    groups = _number_by_first_row(groups)
    units = _link(groups, texts)
    if np.bincount(units).max() <= max(np.bincount(groups).max(), n / n_folds):
        return _deal(units, labels, n_folds, random)
    # Shared texts chain most groups together. Each such text then follows its first author.
    first_rows = np.unique(texts, return_index=True)[1]
    return _deal(_number_by_first_row(groups[first_rows[texts]]), labels, n_folds, random)


def out_of_fold(
    fit_predict: Callable[[np.ndarray, np.ndarray], np.ndarray],
    folds: np.ndarray,
    enough: int | None = None,
) -> np.ndarray:
    """Predict each fold by `fit_predict(train, test)`, which takes two masks of the documents.

    With `enough`, stop once that many documents are predicted, and leave the others NaN.
    """
    predictions, done = np.empty(0), 0
    for fold in np.unique(folds):
        test = folds == fold
        predicted = fit_predict(~test, test)
        if not done:
            predictions = np.full((len(folds), *predicted.shape[1:]), np.nan)
        predictions[test] = predicted
        done += len(predicted)
        if enough is not None and done >= enough:
            break
    return predictions


def _number_by_first_row(keys: np.ndarray) -> np.ndarray:
    """Codes from 0 up that do not depend on how the keys are spelled."""
    _, first_rows, codes = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows))[codes]


def _link(groups: np.ndarray, texts: np.ndarray) -> np.ndarray:
    """Units of documents that are connected through a shared group or text."""
    n_groups = groups.max() + 1
    size = n_groups + texts.max() + 1
    graph = sparse.coo_array((np.ones(len(groups), bool), (groups, n_groups + texts)), (size, size))
    return connected_components(graph, directed=False)[1][groups]


def _deal(
    units: np.ndarray, labels: np.ndarray | None, n_folds: int, random: np.random.Generator
) -> np.ndarray:
    """Give each large unit to the fold with least of its kind, and deal out the rest in turn."""
    sizes = np.bincount(units)
    kinds = np.zeros(len(sizes), int)
    if labels is not None:
        means = np.unique(np.bincount(units, labels) / sizes, return_inverse=True)[1]
        n_kinds = min(means.max() + 1, max(2, len(sizes) // (2 * n_folds)))
        kinds = means * n_kinds // (means.max() + 1)
    order = random.permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    folds = np.empty(len(sizes), np.int32)
    folds[order] = np.arange(len(sizes)) % n_folds
    loads, totals = np.zeros((kinds.max() + 1, n_folds), int).tolist(), [0] * n_folds
    for unit in order[:_BALANCED_UNITS]:
        own = loads[kinds[unit]]
        folds[unit] = fold = min(zip(own, totals, range(n_folds), strict=True))[2]
        own[fold] += sizes[unit]
        totals[fold] += sizes[unit]
    return folds[units]
