"""What the stacked regressor and classifier share: input checks, folds, scores, explanations."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from topictilt.blocks.documents import Block, Documents
from topictilt.errors import TopicTiltError
from topictilt.inference.regression.ridge import Labelled, Windows
from topictilt.models.base.estimator import CountEstimator
from topictilt.models.base.inputs import check_design, check_matrix, check_sample_weight
from topictilt.models.stack.scorer import Explanation, Scorer
from topictilt.models.stack.training import Training, frequent_features
from topictilt.stats.folds import assign_folds, count_folds
from topictilt.threads import serial_blas

_MOST_FOLDS = 16
# Unnested, the stack reads a little of each fold's labels from the other folds' scores. Among more
# independent documents than this, that is too little to be worth four times the work.
_NESTED_DOCUMENTS = 3_000


@dataclass(frozen=True)
class StackInputs:
    """Counts of features, and any dense matrices with rows of about unit length."""

    counts: Any  # a matrix or `Documents`
    dense: tuple[np.ndarray, ...] = ()
    pretrained: tuple[int, ...] = ()  # which of `dense` bring knowledge from outside the corpus

    def select(self, mask: np.ndarray) -> "StackInputs":
        is_matrix = sparse.issparse(self.counts)
        counts = self.counts[mask] if is_matrix else self.counts.select(mask)
        return replace(self, counts=counts, dense=tuple(values[mask] for values in self.dense))


class StackedModel(CountEstimator):
    """A stack of linear models. Wherever it takes `X`, that may also be `StackInputs`."""

    scorer_: Scorer

    def __init__(self, *, random_state: Any = 0, n_jobs: int | None = None) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = False  # Hashed counts have random signs, which are dropped.
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        shares: Any = None,
        groups: Any = None,
        duplicates: Any = None,
        folds: Any = None,
        random_folds: bool = False,
    ) -> Self:
        """Train the linear models, and weigh and calibrate them out of fold.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_features)
            Counts of words and phrases.
        y : array-like of shape (n_documents,)
            The labels.
        sample_weight : array-like of shape (n_documents,), optional
            How much each document counts. Only the ratios matter.
        shares : array-like of shape (n_documents, n_topics), optional
            Topic shares from a model that has seen no label. Pass them to every later call too.
        groups : array-like of shape (n_documents,), optional
            Authors or the like. Scores and calibration then describe unseen groups.
        duplicates : array-like of shape (n_documents,), optional
            Keys that near-copies share, which keep them in one fold. By default, equal rows do.
        folds : array-like of shape (n_documents,), optional
            Your own plan of up to 16 folds, in place of `groups` and `duplicates`.
        random_folds : bool, default=False
            Says that `folds` holds out no groups, which makes a large fit faster.

        Returns
        -------
        self
            The fitted estimator.
        """
        everything = self._evidence(X, shares, reset=True)
        y = self._check_labels(y, everything.counts)
        weights = check_sample_weight(sample_weight, everything.counts)
        weights = np.ones(len(y)) if weights is None else weights
        is_used, seed = weights > 0, self._seed()
        if is_used.sum() < 2:
            raise TopicTiltError("The predictor got 1 sample, and needs two documents or more.")
        if folds is not None and (groups is not None or duplicates is not None):
            raise TopicTiltError("`folds` is a whole plan. Leave out `groups` and `duplicates`.")
        is_random = groups is None and (random_folds or folds is None)
        groups, folds = _codes(groups, is_used, "groups"), _codes(folds, is_used, "folds")
        evidence = everything if is_used.all() else everything.select(is_used)
        y, weights, copies = y[is_used], weights[is_used], np.arange(is_used.sum())
        if folds is None or not folds.any():  # A single fold would leave nothing to train on.
            texts = _codes(duplicates, is_used, "duplicates")
            evidence, rows, copies, folds = _plan(
                evidence, y, groups, texts, seed, self._levels(y)[1]
            )
            y, weights = y[rows], np.bincount(copies, weights)
        elif folds.max() >= _MOST_FOLDS:
            raise TopicTiltError(
                f"The plan has {folds.max() + 1} folds. Use at most {_MOST_FOLDS}."
            )

        weights = weights / weights.mean()
        levels, n_scores = self._levels(y)
        windows = Windows.over(evidence.counts, frequent_features(evidence.counts, n_scores))
        nested = not is_random or len(y) <= _NESTED_DOCUMENTS
        data = Labelled(windows, levels, folds, weights, nested)
        with serial_blas():
            held_out = self._fit(
                Training(data, evidence.dense, seed, self.n_jobs, evidence.pretrained), y
            )
        results = np.full((2, len(is_used), *held_out[0].shape[1:]), np.nan)
        results[:, is_used] = np.array(held_out)[:, copies]
        self.held_out_, self.baseline_held_out_ = results
        return self

    def raw_score(self, X: Any, *, shares: Any = None) -> np.ndarray:
        """Score documents, before calibration.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_features)
            Counts of words and phrases.
        shares : array-like of shape (n_documents, n_topics), optional
            Topic shares, if `fit` was given them, from the same model.

        Returns
        -------
        ndarray of shape (n_documents,) or (n_documents, n_classes)
            One score a document, or one a class for three or more.
        """
        scores, _ = self._score(X, shares)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def explain(self, X: Any, *, shares: Any = None) -> Explanation:
        """Split each score among features, topics and a base.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_features)
            Counts of words and phrases.
        shares : array-like of shape (n_documents, n_topics), optional
            Topic shares, if `fit` was given them, from the same model.

        Returns
        -------
        Explanation
            The `features`, `topics` and `base`. Positive parts point to a higher number, to the
            second of two classes, or to the predicted one of three or more.
        """
        features, dense, base = zip(*self._blocks(X, shares).map(self.scorer_.explain), strict=True)
        return Explanation(sparse.vstack(features, "csr"), np.vstack(dense), np.concatenate(base))

    def _check_labels(self, y: Any, documents: Documents) -> np.ndarray:
        raise NotImplementedError

    def _levels(self, y: np.ndarray) -> tuple[np.ndarray, int]:
        """Each document's level of the label, from 0 up, and the number of scores."""
        raise NotImplementedError

    def _fit(self, training: Training, y: np.ndarray) -> list[np.ndarray]:
        """Returns the held-out predictions of the stack and of the baseline."""
        raise NotImplementedError

    def _score(self, X: Any, shares: Any) -> tuple[np.ndarray, np.ndarray]:
        return self._blocks(X, shares).collect(self.scorer_.score)

    def _blocks(self, X: Any, shares: Any) -> Documents:
        evidence = self._evidence(X, shares, reset=False)
        dense = np.hstack([np.empty((evidence.counts.n_documents, 0)), *evidence.dense])
        if dense.shape[1] != len(self.scorer_.dense_center):
            raise TopicTiltError(
                f"The predictor was fitted with shares of {len(self.scorer_.dense_center)} topics, "
                f"and got {dense.shape[1]}. Pass `shares` from the same topic model."
            )
        return evidence.counts.attach(dense=dense)

    def _evidence(self, X: Any, shares: Any, reset: bool) -> StackInputs:
        given = X if isinstance(X, StackInputs) else StackInputs(X)
        X, dense = given.counts, given.dense
        if reset:
            documents = self._training_documents(X)
        elif isinstance(X, Documents) and hasattr(self, "scorer_"):
            documents = X  # The scorer checks its width.
        else:
            documents = self._new_documents(X)
        if shares is not None:
            shares = check_design(shares, documents, "shares")
            if shares.min(initial=0) < 0:
                raise TopicTiltError("Topic shares cannot be negative. Pass a model's `transform`.")
            dense = (*dense, np.sqrt(shares))
        return StackInputs(documents, dense, given.pretrained)

    def _check(self, X: Any, reset: bool) -> Documents:
        if not reset or isinstance(X, Documents):
            return super()._check(X, reset)
        counts = check_matrix(self, X, reset)
        # One block, so that the solver can shuffle all the rows without copying them.
        return Documents(tuple(Block(counts).cut([0, counts.shape[0]])), counts.shape[1])


def _codes(keys: Any, is_used: np.ndarray, name: str) -> np.ndarray | None:
    if keys is None:
        return None
    if np.shape(keys) != is_used.shape:
        raise TopicTiltError(f"`{name}` must give one {name[:-1]} for each document.")
    return np.unique(np.asarray(keys)[is_used], return_inverse=True)[1]


def _plan(
    evidence: StackInputs,
    y: np.ndarray,
    groups: np.ndarray | None,
    texts: np.ndarray | None,
    seed: int,
    n_scores: int,
) -> tuple[StackInputs, np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows' evidence, their positions, each row's place among them, and their folds.

    Rows are merged and sorted by content, so neither their order nor their repetition in place
    of a weight changes the fit, and no text is scored by a model that saw its copy.
    """
    documents = evidence.counts
    hashes = documents.collect(_project, np.random.default_rng(0).random(documents.n_terms))
    texts = hashes if texts is None else texts
    labels = np.unique(y, return_inverse=True)[1]
    keys = np.c_[hashes, texts, labels, *evidence.dense, labels if groups is None else groups]
    _, rows, copies = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    if len(rows) < 2:
        rows = copies = np.arange(len(y))
    n_folds = count_folds(documents.nonzeros, groups is not None, n_scores)
    groups = None if groups is None else groups[rows]
    folds = assign_folds(len(rows), n_folds, seed, groups, texts[rows], labels[rows])
    if not folds.any() and groups is not None:
        raise TopicTiltError("`groups` leaves nothing to hold out. Give two groups or more.")
    if not folds.any():
        folds = assign_folds(len(rows), n_folds, seed)
    counts = Documents(tuple(documents.take(rows).cut([0, len(rows)])), documents.n_terms)
    distinct = replace(evidence, counts=counts, dense=tuple(x[rows] for x in evidence.dense))
    return distinct, rows, copies.ravel(), folds


def _project(block: Block, direction: np.ndarray) -> np.ndarray:
    return block.counts @ direction
