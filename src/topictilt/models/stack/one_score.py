"""The stack for a number or for two classes: one score, the log odds of the high end."""

import numpy as np
from scipy.special import logit

from topictilt.inference.ridge import Learner, Problem
from topictilt.models.stack.logit import Evidence
from topictilt.models.stack.scorer import Scorer, compress
from topictilt.models.stack.training import (
    Stack,
    Training,
    baseline_learners,
    best_baseline,
    prior,
)

# The first gives the polarity that the gate strengthens or weakens.
_RIDGES = (
    Learner(0.8, idf_power=1.0, tilt_in_scale=3, smoothing=3),
    Learner(0.15, idf_power=0.25, tilt_in_scale=10, smoothing=3),
    Learner(5.0, idf_power=0.5, tilt_in_scale=3),
)
_TILTS = (Learner(None, smoothing=0.5), Learner(None, smoothing=4), Learner(None, smoothing=40))
_SHAPE = Learner(1.0, idf_power=0.5, tilt_in_scale=3)
_BASELINES = baseline_learners((0.1, 0.4, 1.5))
_MAIN_PENALTY = 1.0
_MINOR_PENALTY = 20.0
_INTERCEPT_PENALTY = 0.01
_POSITIVE_RIDGES = True
_POSITIVE_TILTS = False


def fit_one_score(training: Training, level_targets: np.ndarray, targets: np.ndarray) -> Stack:
    """`targets` (documents x 1) run from 0 to 1, and `level_targets` are their means by level."""
    target = _stretch(level_targets)
    baselines, ridges, shapes, tilts = training.solve(
        [Problem(learner, target) for learner in _BASELINES],
        [Problem(learner, target) for learner in _RIDGES],
        [Problem(_SHAPE, shape) for shape in _shapes(target, training.data.levels)],
        [Problem(learner, target) for learner in _TILTS],
    )
    linear = ridges + tilts + shapes
    polar = ridges[0].held_out
    log_length = np.log1p(training.lengths)
    length_center, topic_center = map(training.center, (log_length, training.root_shares))
    log_length -= length_center
    intercept = np.ones(len(targets))
    groups = [
        ([x.held_out for x in ridges], _MAIN_PENALTY, _POSITIVE_RIDGES),
        ([x.held_out for x in tilts], _MAIN_PENALTY, _POSITIVE_TILTS),
        ([x.held_out for x in shapes], _MINOR_PENALTY, False),
        ([polar * x.held_out for x in shapes], _MINOR_PENALTY, False),
        (list((training.root_shares - topic_center).T), _MINOR_PENALTY, False),
        ([log_length, polar * log_length], _MINOR_PENALTY, False),
        ([intercept], _INTERCEPT_PENALTY, False),
    ]
    weights, held_out = training.cross_fit(_evidence(groups), targets)
    edges = np.cumsum([len(linear), len(shapes), len(topic_center)])
    of_linear, of_gates, of_topics, (of_length, length_gate, base) = np.split(weights, edges)

    mixing = np.zeros((3, len(linear)), np.float32)
    mixing[0], mixing[1, 0], mixing[2, len(linear) - len(shapes) :] = of_linear, 1, of_gates
    scorer = Scorer(
        n_features=training.data.windows.documents.n_terms,
        kept=training.data.windows.features,
        **compress(mixing @ np.array([x.weights for x in linear])),
        topic_center=topic_center,
        topic_weights=of_topics[:, None],
        length_center=float(length_center),
        length_weights=np.array([of_length]),
        length_gate=float(length_gate),
        base=np.array([base]),
        empty_score=logit(prior(targets)),
    )
    baseline = best_baseline(np.array([x.held_out[:, None] for x in baselines]), targets)
    groups = [([baseline[:, 0]], _MAIN_PENALTY, True), ([intercept], _INTERCEPT_PENALTY, False)]
    return Stack(scorer, held_out, training.cross_fit(_evidence(groups), targets)[1])


def _shapes(target: np.ndarray, levels: np.ndarray) -> list[np.ndarray]:
    """Targets for wording that marks how far from the usual a label is, in either direction."""
    if len(target) < 3:
        return []
    offset = target - target[levels].mean()
    return [_stretch(shape) for shape in (abs(offset), abs(target - 0.5), offset.clip(max=0))]


def _stretch(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / (np.ptp(values) or 1)


def _evidence(groups: list[tuple[list[np.ndarray], float, bool]]) -> Evidence:
    """From groups of columns, each with its penalty and whether its weights must be positive."""
    columns = [(column, *rule) for group, *rule in groups for column in group]
    values, penalties, positive = zip(*columns, strict=True)
    values_array = np.stack(values, axis=1, dtype=np.float32)[:, None]
    return Evidence(values_array, np.array(penalties), np.array(positive))
