"""The stack for a number or for two classes: one score, the log odds of the high end."""

import numpy as np
from scipy.special import logit

from topictilt.inference.regression.ridge import Labelled, Learner, Problem
from topictilt.models.stack.combining import Evidence, Rule
from topictilt.models.stack.scorer import compress
from topictilt.models.stack.training import Stack, Training, baseline_learners, prior

# The sum of the first two is the polarity: the stack's default, and what its gate acts on.
_RIDGES = (
    Learner(0.8, idf_power=1.0, tilt_in_scale=3, smoothing=3),
    Learner(1.0, idf_power=0.5),
    Learner(0.1, idf_power=0.25, tilt_in_scale=10, smoothing=3),
)
_TILTS = (Learner(None, smoothing=0.5), Learner(None, smoothing=4), Learner(None, smoothing=40))
_SHAPE = Learner(1.0, idf_power=0.5, tilt_in_scale=3)
_BASELINES = baseline_learners((0.1, 0.4, 1.5))

_INTERCEPT = Rule(penalty=0.01)
_POLARITY = Rule(penalty=1, positive=True)
# The rest are doubted, so that a small corpus keeps close to the polarity alone.
_MAIN, _MINOR, _TOPIC = Rule(doubt=1e4), Rule(doubt=1e5), Rule(doubt=1e6)


def fit_one_score(
    training: Training, level_targets: np.ndarray, targets: np.ndarray, with_link: bool
) -> Stack:
    """`targets` (documents x 1) run from 0 to 1, and `level_targets` are their means by level."""
    target = _stretch(level_targets)
    baselines, ridges, shapes, tilts = training.solve(
        [Problem(learner, target) for learner in _BASELINES],
        [Problem(learner, target) for learner in _RIDGES],
        [Problem(_SHAPE, shape) for shape in _shapes(target, training.data)],
        [Problem(learner, target) for learner in _TILTS],
    )
    members = ridges + tilts + shapes
    log_length = np.log1p(training.lengths)
    length_center = float(training.center(log_length))
    log_length -= length_center
    ones, topics = np.ones(len(targets)), list(training.topics.T)

    def evidence(view: int) -> Evidence:
        polarity = ridges[0].held_out[view] + ridges[1].held_out[view]
        return _evidence(
            ([ones], _INTERCEPT),
            ([polarity], _POLARITY),
            ([member.held_out[view] for member in ridges + tilts], _MAIN),
            ([member.held_out[view] for member in shapes], _MINOR),
            ([polarity * member.held_out[view] for member in shapes], _MINOR),
            (topics, _TOPIC),
            ([log_length, polarity * log_length], _MINOR),
        )

    def baseline_evidence(view: int) -> Evidence:
        candidates = [baseline.held_out[view, :, None] for baseline in baselines]
        best = training.best_baseline(candidates, targets, view)
        return _evidence(([ones], _INTERCEPT), ([best[:, 0]], _POLARITY))

    combiner = training.combiner(targets, with_link)
    default = combiner.combine(evidence)
    weights = default.weights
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
    return Stack(scorer, default, combiner.combine(baseline_evidence))


def _shapes(target: np.ndarray, data: Labelled) -> list[np.ndarray]:
    """Targets for wording that marks a label far from the usual, far from the middle, or low."""
    if len(target) < 3:
        return []
    offset = target - data.means(target)[:, None]
    return [_stretch(shape) for shape in (abs(offset), abs(target - 0.5), offset.clip(max=0))]


def _stretch(values: np.ndarray) -> np.ndarray:
    """Spread the last axis from 0 to 1."""
    values = values - values.min(axis=-1, keepdims=True)
    return values / np.maximum(values.max(axis=-1, keepdims=True), 1e-12)


def _evidence(*groups: tuple[list[np.ndarray], Rule]) -> Evidence:
    values = np.stack([x for columns, _ in groups for x in columns], axis=1, dtype=np.float32)
    rules = [rule for columns, rule in groups for _ in columns]
    return Evidence(lambda rows: values[rows, None], rules)
