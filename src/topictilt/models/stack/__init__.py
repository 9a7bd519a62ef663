"""The default predictor: linear text models and topics, combined and calibrated out of fold."""

from topictilt.models.stack.base import count_folds
from topictilt.models.stack.classifier import StackedClassifier
from topictilt.models.stack.regressor import StackedRegressor
from topictilt.models.stack.scorer import Explanation

__all__ = ["Explanation", "StackedClassifier", "StackedRegressor", "count_folds"]
