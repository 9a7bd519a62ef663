"""The stack for a number or for two classes: one score, the log odds of the high end."""

import numpy as np
from scipy.special import logit

from topictilt.inference.ridge import Learner, Problem
from topictilt.models.stack.logit import Evidence
from topictilt.models.stack.scorer import compress
from topictilt.models.stack.training import (
    Stack,
    Training,
    baseline_learners,
    best_baseline,
    prior,
)

# The sum of the first two is the polarity: the stack's default, and what its gate acts on.
_RIDGES = (
    Learner(0.8, idf_power=1.0, tilt_in_scale=3, smoothing=3),
    Learner(1.0, idf_power=0.5),
    Learner(0.1, idf_power=0.25, tilt_in_scale=10, smoothing=3),
)
_TILTS = (Learner(None, smoothing=0.5), Learner(None, smoothing=4), Learner(None, smoothing=40))
_SHAPE = Learner(1.0, idf_power=0.5, tilt_in_scale=3)
_BASELINES = baseline_learners((0.1, 0.4, 1.5))

_POLARITY_PENALTY = 1.0
_INTERCEPT_PENALTY = 0.01
# These are divided by the number of documents: a small corpus keeps close to the default.
_MAIN_PENALTY = 5e3
_MINOR_PENALTY = 5e4
_TOPIC_PENALTY = 5e5


def fit_one_score(training: Training, level_targets: np.ndarray, targets: np.ndarray) -> Stack:
    """`targets` (documents x 1) run from 0 to 1, and `level_targets` are their means by level."""
    target = _stretch(level_targets)
    baselines, ridges, shapes, tilts = training.solve(
        [Problem(learner, target) for learner in _BASELINES],
        [Problem(learner, target) for learner in _RIDGES],
        [Problem(_SHAPE, shape) for shape in _shapes(target, training.data.levels)],
        [Problem(learner, target) for learner in _TILTS],
    )
    members = ridges + tilts + shapes
    polarity = ridges[0].held_out + ridges[1].held_out
    log_length = np.log1p(training.lengths)
    length_center = float(training.center(log_length))
    log_length -= length_center
    groups = [
        ([member.held_out for member in ridges + tilts], _MAIN_PENALTY),
        ([member.held_out for member in shapes], _MINOR_PENALTY),
        ([polarity * member.held_out for member in shapes], _MINOR_PENALTY),
        (list(training.topics.T), _TOPIC_PENALTY),
        ([log_length, polarity * log_length], _MINOR_PENALTY),
    ]
    columns = [column for group, _ in groups for column in group]
    penalties = np.array([penalty for group, penalty in groups for _ in group])
    values = _stack(polarity, columns)
    # Dependent documents are fewer in effect, and each of them also weighs less.
    dependence = _design_effect(values, targets[:, 0], training.data.folds)
    evidence = _evidence(values, penalties * dependence**2 / len(targets))
    weights, held_out = training.cross_fit(evidence, targets)

    base, of_polarity = weights[:2]
    edges = np.cumsum([len(members), len(shapes), len(training.topic_center)])
    of_members, of_gates, of_topics, (of_length, length_gate) = np.split(weights[2:], edges)
    plain, polar, intensity = mixing = np.zeros((3, len(members)), np.float32)
    polar[:2] = 1
    plain[:] = of_members + of_polarity * polar
    intensity[len(members) - len(shapes) :] = of_gates
    scorer = training.scorer(
        **compress(mixing @ np.array([member.weights for member in members])),
        topic_weights=of_topics[:, None],
        length_center=length_center,
        length_weight=float(of_length),
        length_gate=float(length_gate),
        base=np.array([base]),
        empty_score=logit(prior(targets)),
    )
    baseline = best_baseline(np.array([x.held_out[:, None] for x in baselines]), targets)
    _, baseline = training.cross_fit(_evidence(_stack(baseline[:, 0], []), np.empty(0)), targets)
    return Stack(scorer, held_out, baseline)


def _shapes(target: np.ndarray, levels: np.ndarray) -> list[np.ndarray]:
    """Targets for wording that marks a label far from the usual, far from the middle, or low."""
    if len(target) < 3:
        return []
    offset = target - target[levels].mean()
    return [_stretch(shape) for shape in (abs(offset), abs(target - 0.5), offset.clip(max=0))]


def _stretch(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / (np.ptp(values) or 1)


def _stack(polarity: np.ndarray, others: list[np.ndarray]) -> np.ndarray:
    """Documents x columns: an intercept, the polarity, and then the others."""
    return np.stack([np.ones_like(polarity), polarity, *others], axis=1, dtype=np.float32)


def _evidence(values: np.ndarray, other_penalties: np.ndarray) -> Evidence:
    """The polarity's weight may not be negative: that would only fit quirks of the folds."""
    penalties = np.concatenate([[_INTERCEPT_PENALTY, _POLARITY_PENALTY], other_penalties])
    return Evidence(lambda rows: values[rows, None], penalties, np.arange(len(penalties)) == 1)


def _design_effect(columns: np.ndarray, targets: np.ndarray, folds: np.ndarray) -> float:
    """How many times more the folds disagree about the columns than random folds would.

    It is near 1 for independent documents, and large when folds hold out a few whole authors.
    """
    default = columns[:, :2].astype(np.float64)
    residuals = targets - default @ np.linalg.lstsq(default, targets)[0]
    pulls = columns * residuals[:, None]
    pulls -= pulls.mean(axis=0)
    pulls /= pulls.std(axis=0) + 1e-12
    sizes = np.bincount(folds)
    sums = np.array([np.bincount(folds, pull) for pull in pulls.T])
    return max(1.0, float((sums**2 / sizes).sum() / (len(sums) * (len(sizes) - 1))))
