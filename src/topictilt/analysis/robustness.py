"""How often each topic effect returns under resampled rows and a nearby number of topics.

Whole refits would cost several fits. So the start's sample is decomposed once, and each resample
gets the fit's kind of start and a few passes under the fit's tilt. What a resample changes in the
effects is added to the fit's own effects.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy import special

from topictilt.blocks.documents import VECTORS, Block
from topictilt.evaluate.sketch import Sketch, refine
from topictilt.evaluate.stability import match_topics, resamples
from topictilt.explore.study import Study
from topictilt.explore.support import DISCOVERY, THESE_TEXTS
from topictilt.inference.fitting.spectral import AXES_PER_TOPIC, sample_rows
from topictilt.inference.levels import rough_levels
from topictilt.inference.mstep import TopicParameters
from topictilt.stats.significance import q_values
from topictilt.threads import serial_blas, thread_map

_MOST_LEVELS = 16
_STEPS = (0, -1, 1, -1, 1)  # from the number of topics, in each refit
_MANY_TOPICS = 10  # Of fewer, one topic less is not nearby: a real one would have to go.
_SAME_TOPIC = 0.8  # the least correlation of two topics' shares


def with_robustness(study: Study, effects: pl.DataFrame) -> pl.DataFrame:
    """`topic_effects`, with the share of refits in which each effect returns.

    It returns if the refit has the topic, and the effect there has the same sign and q <= 0.05.
    Nothing is measured if no row supports a claim.
    """
    if study.n_topics == 1 or effects["support"].is_null().all():
        return effects
    with serial_blas():
        shares = _returns(study, effects).mean(axis=0).ravel()
    return effects.with_columns(robustness=pl.Series(shares, nan_to_null=True))


def _returns(study: Study, effects: pl.DataFrame) -> np.ndarray:
    """Refits x contrasts x K. The table runs by contrast, and then by topic."""
    units, topics, n_topics = study.of_passages, study.topics, study.n_topics
    rows = sample_rows(units.documents)
    owners = rows if study.cut is None else study.cut.owners[rows]
    sample = units.documents.take(rows)
    # As in the fit, no topic starts along a column that tilts the words, unless it is the subject.
    wording = ~topics.is_subject & study.is_tilted
    design = topics.scaling.apply(units.matrix[rows]) if study.is_tilted else units.matrix[rows]
    design = design[:, np.flatnonzero(wording)]
    levels, index = rough_levels(design, most=_MOST_LEVELS)
    tilt = (topics.tilt.T * topics.scaling.scale)[:, wording]
    columns = {"level": index} | ({VECTORS: sample.columns[VECTORS]} if topics.guide else {})
    sketch = Sketch.of(
        Block(sample.counts, columns), design, AXES_PER_TOPIC * n_topics, study.n_jobs
    )

    shares, own = study.assignments.shares, units.assignments.shares[rows]

    def refit(resample: tuple[np.ndarray, int]) -> tuple[np.ndarray, np.ndarray]:
        kept, step = resample
        part = sketch if kept.all() else sketch.select(kept[owners])
        size = n_topics + (step if n_topics - len(topics.keywords) >= _MANY_TOPICS else abs(step))
        words, guide = part.start(size, topics.keywords)
        params = TopicParameters.of(words, levels, tilt, n_jobs=1, contexts=topics.contexts)
        return _align(own[kept[owners]], refine(part.block, params, guide)[1])

    whole = _contrasts(study, shares, np.arange(study.n_documents))
    estimates = effects["estimate"].to_numpy().reshape(whole.shape)
    evidence = _evidence(study, effects).reshape(whole.shape)
    y = study.compared.matrix(study.values)[:, 0]
    masks = list(resamples(y, study.groups, study.text_codes, len(_STEPS)))
    jobs = [(np.ones(len(y), bool), 0), *zip(masks, _STEPS, strict=True)]
    refits = thread_map(refit, jobs, study.n_jobs)
    before, returns = next(refits)[0], []
    for kept, (after, likeness) in zip(masks, refits, strict=True):
        sampled = kept[owners]
        by_rows = _contrasts(study, shares[kept], np.flatnonzero(kept)) - whole
        by_topics = _contrasts(study, after - before[sampled], owners[sampled])
        ratios = 1 + (by_rows + by_topics) / np.where(estimates == 0, np.inf, estimates)
        q = q_values(2 * special.ndtr(-np.abs(ratios) * evidence))
        returns.append((likeness >= _SAME_TOPIC) & (ratios > 0) & (q <= DISCOVERY))
    return np.array(returns)


def _align(shares: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The other topics' shares in the order of the first, and each pair's correlation.

    A spare topic is a piece of the one that it is most like, and is added to that one's match.
    """
    centred = (shares - shares.mean(axis=0)).T
    partners, likeness = match_topics(centred, (others - others.mean(axis=0)).T)
    aligned = others[:, partners] * (likeness != 0)
    for spare in np.delete(others, partners, axis=1).T:
        aligned[:, np.argmax(centred @ spare / (centred.std(axis=1) + 1e-30))] += spare
    moved = (aligned - aligned.mean(axis=0)).T
    sizes = np.linalg.norm(centred, axis=1) * np.linalg.norm(moved, axis=1)
    return aligned, (centred * moved).sum(axis=1) / (sizes + 1e-30)


def _contrasts(study: Study, outcomes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Contrasts x K, by least squares. `outcomes` belong to these rows of the study."""
    design, weights = study.prevalence_design or study.design, study.unit_weights[rows]
    features = design.matrix({name: values[rows] for name, values in study.values.items()})
    features = features[:, design.identified]
    features = features - np.average(features, 0, weights)
    weighted = features.T * weights
    slopes = np.linalg.lstsq(weighted @ features, weighted @ outcomes)[0]
    return np.array([each.weights[design.identified] for each in design.contrasts]) @ slopes


def _evidence(study: Study, effects: pl.DataFrame) -> np.ndarray:
    """Each row's normal deviate, for the claim that it supports."""
    deviates = -special.ndtri(np.maximum(effects["p_value"].to_numpy(), 1e-300) / 2)
    is_of_texts = effects["support"].eq_missing(THESE_TEXTS).to_numpy()
    if study.groups is None or not is_of_texts.any():
        return deviates
    # With groups, the table's p-value tests the stronger claim.
    texts = replace(study, groups=None)
    found = texts.regress(study.prevalence_design or study.design, study.assignments.shares)
    return np.where(is_of_texts, np.abs(found.values / found.errors).ravel(), deviates)
