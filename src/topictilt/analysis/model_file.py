"""What a model file may hold, under tags that never change."""

import warnings
from typing import Any

from topictilt import store
from topictilt.analysis import privacy, release_0_1
from topictilt.analysis.baseline import Baseline
from topictilt.analysis.predictor import Predictor
from topictilt.analysis.seen import SeenTexts
from topictilt.analysis.state import AnalysisState
from topictilt.catalog import ESTIMATORS
from topictilt.corpus.encoder import Encoder
from topictilt.corpus.lexicon import Lexicon
from topictilt.corpus.ngrams import Ngrams
from topictilt.corpus.preprocess import CountPreprocessor, Preprocessor
from topictilt.corpus.subwords import Subwords
from topictilt.covariates.columns import KIND_CLASSES, Contrast
from topictilt.covariates.design import Design, Designs
from topictilt.covariates.features import ColumnFeatures, Interaction
from topictilt.errors import TopicTiltError
from topictilt.explore.changes.means import Moments
from topictilt.explore.changes.words import WordCounts
from topictilt.explore.naming import Naming
from topictilt.inference.fitting.minibatch import Averages
from topictilt.inference.fitting.online import OnlineFit
from topictilt.inference.fitting.problem import History
from topictilt.inference.fitting.sparse_online import SparseOnlineFit
from topictilt.inference.guide import Guide
from topictilt.inference.levels import Levels, Scaling
from topictilt.inference.mstep import TopicParameters
from topictilt.inference.prediction.tempering import Tempering
from topictilt.inference.prevalence import Prevalence
from topictilt.inference.regression.lasso import Lasso
from topictilt.inference.topics import Topics
from topictilt.models.building import estimator_class
from topictilt.models.stack import StackedClassifier, StackedRegressor
from topictilt.models.stack.calibration import Curve, Errors
from topictilt.models.stack.predictor import (
    SentenceVectors,
    StackedPredictor,
    TopicShares,
    WordFeatures,
)
from topictilt.models.stack.scorer import Scorer
from topictilt.options import Options
from topictilt.stats.linear import Line
from topictilt.store.atomic import PathLike

# Each tag and its class. An estimator's tag is its name.
_PARTS: dict[str, type] = {
    "analysis": AnalysisState,
    "options": Options,
    "naming": Naming,
    **{f"{kind}-column": each for kind, each in KIND_CLASSES.items()},
    "column-features": ColumnFeatures,
    "interaction": Interaction,
    "contrast": Contrast,
    "design": Design,
    "designs": Designs,
    "text-preprocessor": Preprocessor,
    "count-preprocessor": CountPreprocessor,
    "encoder": Encoder,
    "lexicon": Lexicon,
    "ngrams": Ngrams,
    "subwords": Subwords,
    "topics": Topics,
    "guide": Guide,
    "scaling": Scaling,
    "levels": Levels,
    "prevalence": Prevalence,
    "history": History,
    "em-parameters": TopicParameters,
    "running-averages": Averages,
    "online-fit": OnlineFit,
    "sparse-online-fit": SparseOnlineFit,
    "tempering": Tempering,
    "line": Line,
    "lasso": Lasso,
    "predictors": Predictor,
    "seen-texts": SeenTexts,
    "baseline": Baseline,
    "moments": Moments,
    "word-counts": WordCounts,
    "stacked-predictor": StackedPredictor,
    "word-features": WordFeatures,
    "topic-shares": TopicShares,
    "sentence-vectors": SentenceVectors,
    "scorer": Scorer,
    "curve": Curve,
    "conformal-errors": Errors,
    "StackedRegressor": StackedRegressor,
    "StackedClassifier": StackedClassifier,
}


def save(model: Any, path: PathLike) -> None:
    """Write an estimator, or what may be sent on of an analysis."""
    classes = _classes()
    if type(model) not in classes.values():
        raise TopicTiltError(f"A model file cannot hold a {type(model).__name__}.")
    if isinstance(model, AnalysisState):
        if model.summary["version"] == release_0_1.VERSION:
            warnings.warn(release_0_1.RARE_WORDS, stacklevel=3)
        model = privacy.sendable(model)
    store.save(model, path, classes)


def load(path: PathLike) -> Any:
    return store.load(path, _classes(), upgrades=[release_0_1.upgrade])


def load_state(path: PathLike) -> AnalysisState:
    state = load(path)
    if not isinstance(state, AnalysisState):
        raise TopicTiltError(
            f"{path} holds a bare {type(state).__name__}, which cannot read text. Give the "
            "model.tilt that fit wrote."
        )
    return state


def _classes() -> dict[str, type]:
    estimators = {name: estimator_class(name) for name in ESTIMATORS}
    return _PARTS | estimators
