"""What all the estimators share: checked input, and the attributes of a topic model."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from topictilt import limits
from topictilt.errors import TopicTiltError
from topictilt.inference.documents import Documents
from topictilt.inference.problem import History
from topictilt.inference.topics import Topics

COUNT = [Interval(Integral, 1, None, closed="left")]
POSITIVE = [Interval(Real, 0, None, closed="neither")]
NOT_NEGATIVE = [Interval(Real, 0, None, closed="left")]
_LARGEST_COUNT = 1e12


class CountsOnlyMixin:
    """scikit-learn's checks score dense Gaussian features, which are nothing like word counts.

    This says so. It must come before the regressor's or classifier's mixin, which resets the tags.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        (tags.regressor_tags or tags.classifier_tags).poor_score = True
        return tags


class CountEstimator(BaseEstimator):
    """An estimator on a documents x terms matrix, which may also come as `Documents`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }
    random_state: Any
    n_jobs: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags

    def _random(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def _training_documents(self, X: Any) -> Documents:
        self._validate_params()
        documents = self._check(X, reset=True)
        if documents.n_terms > limits.MAX_TERMS:
            raise TopicTiltError(
                f"The matrix has {documents.n_terms:,} terms, and the limit is "
                f"{limits.MAX_TERMS:,}. Drop the rarest terms."
            )
        return documents

    def _new_documents(self, X: Any) -> Documents:
        check_is_fitted(self)
        return self._check(X, reset=False)

    def _check(self, X: Any, reset: bool) -> Documents:
        """Kernels check no bounds, so every matrix passes through here."""
        if isinstance(X, Documents):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return X
        if sparse.issparse(X):
            _check_indices(X)
        names = getattr(self, "feature_names_in_", None)
        if not reset and names is not None and hasattr(X, "columns"):
            counts = _align(X, names)
        else:
            counts = sparse.csr_array(validate_data(self, X, reset=reset, accept_sparse="csr"))
        if counts.data.min(initial=0) < 0:
            raise TopicTiltError(f"Negative values in data passed to {type(self).__name__}.")
        if counts.data.max(initial=0) > _LARGEST_COUNT:
            raise TopicTiltError(f"A count is above {_LARGEST_COUNT:.0e}. Rescale the matrix.")
        return Documents.from_matrix(counts, self.n_jobs)


class TopicModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, CountEstimator):
    """An estimator whose fit leaves `topics_` and `history_`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CountEstimator._parameter_constraints,
        "n_components": [Interval(Integral, 1, limits.MAX_TOPICS, closed="both")],
        "alpha": POSITIVE,
        "eta": POSITIVE,
        "max_iter": COUNT,
        "tol": NOT_NEGATIVE,
    }
    topics_: Topics
    history_: History

    @property
    def components_(self) -> np.ndarray:
        """Topics x terms, at the average covariates. Rows sum to 1."""
        return self.topics_.words

    @property
    def n_iter_(self) -> int:
        """The number of passes over the documents."""
        return len(self.history_.changes)

    @property
    def converged_(self) -> bool:
        return self.history_.converged

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def transform(self, X: Any) -> np.ndarray:
        """Each document's topic shares, inferred without its label: documents x topics."""
        documents = self._new_documents(X)
        return self.topics_.infer_shares(documents)


def check_numbers(estimator: BaseEstimator, y: Any, documents: Documents) -> np.ndarray:
    """`y` as one finite number for each document."""
    y = _check_target(estimator, y, documents)
    try:
        numbers = y.astype(np.float64)
    except (TypeError, ValueError):
        raise TopicTiltError(
            f"{type(estimator).__name__} needs numbers for y. For classes, use IRTMClassifier, "
            "SLDAClassifier, DMRClassifier, SAGE or DiscLDA."
        ) from None
    return check_array(numbers, ensure_2d=False, input_name="y")


def check_classes(
    estimator: BaseEstimator, y: Any, documents: Documents
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, and each document's index among them."""
    y = _check_target(estimator, y, documents)
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) > limits.MAX_LEVELS:
        raise TopicTiltError(f"y has {len(classes):,} classes; the limit is {limits.MAX_LEVELS:,}.")
    return classes, codes


def check_design(design: Any, documents: Documents, name: str) -> np.ndarray:
    """Optional covariates as documents x features, with no columns when there are none."""
    if design is None:
        return np.zeros((documents.n_documents, 0))
    design = check_array(
        design, dtype=np.float64, ensure_2d=False, ensure_min_features=0, input_name=name
    )
    _check_length(design, documents, name)
    return design[:, None] if design.ndim == 1 else design


def indicators(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Classes as features: one indicator for two classes, and otherwise one for each."""
    return np.eye(n_classes)[:, int(n_classes == 2) :][codes]


def _check_target(estimator: BaseEstimator, y: Any, documents: Documents) -> np.ndarray:
    if y is None:
        name = type(estimator).__name__
        raise TopicTiltError(f"{name} requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    _check_length(y, documents, "y")
    return y


def _check_length(values: np.ndarray, documents: Documents, name: str) -> None:
    if len(values) != documents.n_documents:
        raise TopicTiltError(
            f"{name} has {len(values):,} rows, but there are {documents.n_documents:,} documents."
        )


def _check_indices(matrix: Any) -> None:
    if matrix.format in ("csr", "csc"):
        try:
            matrix.check_format(full_check=True)
        except ValueError as error:
            raise TopicTiltError(f"The sparse matrix is damaged: {error}.") from None


def _align(frame: Any, names: np.ndarray) -> sparse.csr_array:
    """A frame's counts in the fitted order of terms. Terms that it lacks count as zero."""
    from topictilt.read import align_counts

    counts = sparse.csr_array(check_array(frame, accept_sparse="csr"))
    return align_counts(counts, [str(name) for name in frame.columns], list(names))
