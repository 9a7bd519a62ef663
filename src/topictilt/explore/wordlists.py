"""Each topic's low, neutral and high words, and the general words that belong to no one topic."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from topictilt.explore.assignments import cut_runs, gather_uses
from topictilt.explore.study import Study
from topictilt.explore.word_effects import Effects
from topictilt.kernels.lanes import pad
from topictilt.tables import Tables
from topictilt.threads import thread_map

Ranking = Literal["particular", "paper"]

SIDES = ("low", "neutral", "high")
FALSE_DISCOVERIES = 0.05
_LOW, _NEUTRAL, _HIGH, _UNLISTED = 0, 1, 2, -1
_MOST_LISTS = 2  # A word that is tilted alike in more topics than this is general.
_NEGLIGIBLE = 0.15  # A log ratio between the two ends that leaves a word neutral.
_NUMBERS_A_TASK = 4_000_000


class _Picks(NamedTuple):
    """Listed series, in the order of their lists."""

    rows: np.ndarray
    contrasts: np.ndarray
    sides: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class _Candidates:
    """The series within topics, with what the model says of them."""

    within: Effects
    whole: Effects
    whole_rows: np.ndarray  # each series' row of `whole`
    probabilities: np.ndarray  # p(term | topic)
    ownership: np.ndarray  # p(topic | term)
    topic_shares: np.ndarray  # p(topic)

    @classmethod
    def of(cls, study: Study, whole: Effects, within: Effects) -> "_Candidates":
        terms, topics = within.series.terms, within.series.topics
        words, shares = study.topics.words, study.topics.shares
        ownership = words[topics, terms] * shares[topics] / (shares @ words)[terms]
        rows = np.searchsorted(whole.series.terms, terms)
        return cls(within, whole, rows, words[topics, terms], ownership, shares[topics])


def word_lists(
    study: Study, whole: Effects, within: Effects, n_words: int, ranking: Ranking
) -> Tables:
    """`words` and `general_words`, with up to `n_words` in each list."""
    candidates = _Candidates.of(study, whole, within)
    frequencies = (study.topics.shares @ study.topics.words)[whole.series.terms]
    pick = _pick_as_paper if ranking == "paper" else _pick_particular
    listed, general = [], []
    for contrast in range(len(study.design.contrasts)):
        picks = pick(study, candidates, contrast, n_words)
        sides = _supported_sides(whole, contrast, whole.q_values[:, contrast] <= FALSE_DISCOVERIES)
        sides[candidates.whole_rows[picks.rows[picks.sides != _NEUTRAL]]] = _UNLISTED
        scores = frequencies * whole.series.estimates[:, contrast]
        listed.append(picks)
        general.append(_best(whole.series.topics, contrast, sides, scores, n_words))
    in_topics, overall = (
        _Picks(*map(np.concatenate, zip(*picks, strict=True))) for picks in (listed, general)
    )
    terms = np.union1d(within.series.terms[in_topics.rows], whole.series.terms[overall.rows])
    usage = _Usage.count(study, terms)
    return {
        "words": _table(study, within, in_topics, candidates.probabilities, usage),
        "general_words": _table(study, whole, overall, frequencies, usage).drop("topic"),
    }


def _supported_sides(effects: Effects, contrast: int, is_discovery: np.ndarray) -> np.ndarray:
    lower, upper = effects.series.lower[:, contrast], effects.series.upper[:, contrast]
    return np.select([~is_discovery, upper < 0, lower > 0], [_UNLISTED, _LOW, _HIGH], _UNLISTED)


def _pick_particular(study: Study, candidates: _Candidates, contrast: int, n_words: int) -> _Picks:
    """Rank by probability x effect x ownership, among the words that the evidence supports."""
    series, terms = candidates.within.series, candidates.whole_rows
    estimates = series.estimates[:, contrast]
    agrees = estimates * candidates.whole.series.estimates[terms, contrast] > 0
    is_discovery = candidates.within.q_values[:, contrast] <= FALSE_DISCOVERIES
    is_discovery |= agrees & (candidates.whole.q_values[terms, contrast] <= FALSE_DISCOVERIES)
    sides = _supported_sides(candidates.within, contrast, is_discovery)

    is_typical = candidates.ownership > candidates.topic_shares / 2
    is_owner = candidates.ownership > (1 + candidates.topic_shares) / 2
    is_general = np.zeros(len(sides), bool)
    for side in _LOW, _HIGH:
        n_topics = np.bincount(terms, (sides == side) & is_typical)[terms]
        is_general |= (sides == side) & (n_topics >= min(_MOST_LISTS + 1, study.n_topics))
    sides[is_general & ~is_owner & (study.n_topics > 1)] = _UNLISTED

    ends = study.design.contrasts[contrast]
    change = np.abs(estimates) * (ends.high - ends.low)
    is_tilted = (series.lower[:, contrast] > 0) | (series.upper[:, contrast] < 0)
    is_neutral = ~is_tilted | (change < _NEGLIGIBLE)
    sides[is_neutral] = _NEUTRAL
    weights = candidates.probabilities * candidates.ownership
    scores = weights * np.where(is_neutral, np.exp(-change), estimates)

    # A word keeps its place only in the topics that own most of it.
    by_ownership = np.flatnonzero(sides != _UNLISTED)
    by_ownership = by_ownership[np.lexsort((-weights[by_ownership], terms[by_ownership]))]
    sides[by_ownership[_places(terms[by_ownership]) >= _MOST_LISTS]] = _UNLISTED
    return _best(series.topics, contrast, sides, scores, n_words)


def _pick_as_paper(study: Study, candidates: _Candidates, contrast: int, n_words: int) -> _Picks:
    """The paper's equation 5, probability x shared tilt, beside the topic's likeliest words."""
    series = candidates.within.series
    tilt = candidates.whole.series.estimates[candidates.whole_rows, contrast]
    if study.is_tilted:
        tilt = (study.design.contrasts[contrast].weights @ study.topics.tilt)[series.terms]
    sides = np.select([tilt < 0, tilt > 0], [_LOW, _HIGH], _UNLISTED)
    tilted = _best(series.topics, contrast, sides, candidates.probabilities * tilt, n_words)
    sides = np.full(len(sides), _NEUTRAL)
    sides[tilted.rows] = _UNLISTED
    neutral = _best(series.topics, contrast, sides, candidates.probabilities, n_words)
    return _Picks(*map(np.concatenate, zip(tilted, neutral, strict=True)))


def _best(
    topics: np.ndarray, contrast: int, sides: np.ndarray, scores: np.ndarray, n_words: int
) -> _Picks:
    """The scores that are largest in size, for each topic and side."""
    lists = topics * len(SIDES) + sides
    rows = np.flatnonzero(sides != _UNLISTED)
    rows = rows[np.lexsort((-np.abs(scores[rows]), lists[rows]))]
    rows = rows[_places(lists[rows]) < n_words]
    return _Picks(rows, np.full(len(rows), contrast), sides[rows], scores[rows])


def _places(keys: np.ndarray) -> np.ndarray:
    """Each sorted key's place among its equals, from 0."""
    return np.arange(len(keys)) - np.searchsorted(keys, keys)


@dataclass(frozen=True)
class _Usage:
    """The paper's equations 6 and 7: uses by topic and side, with topics inferred from text alone."""

    terms: np.ndarray  # sorted
    counts: np.ndarray  # terms x levels x (K + 1); the last column is the sum

    @classmethod
    def count(cls, study: Study, terms: np.ndarray) -> "_Usage":
        assignments, shares = study.assignments, pad(study.shares)
        n_levels, width = len(assignments.level_features), assignments.pull.shape[1]
        tokens = assignments.topic_counts.sum(axis=0, dtype=float)
        sizes = np.minimum(tokens @ study.topics.words[:, terms], study.n_documents)
        parts = [np.zeros((0, n_levels, study.n_topics), np.float32)]
        for some, uses in gather_uses(study.documents, terms, sizes):
            runs = cut_runs((np.diff(uses.indptr) + n_levels) * width, _NUMBERS_A_TASK)
            count = partial(_count_run, study, shares, some, uses)
            parts += thread_map(count, runs, study.n_jobs)
        counts = np.concatenate(parts)
        return cls(terms, np.dstack([counts, counts.sum(axis=2)]))

    def percent_high(
        self, study: Study, terms: np.ndarray, topics: np.ndarray, contrasts: np.ndarray
    ) -> np.ndarray:
        counts = self.counts[np.searchsorted(self.terms, terms), :, topics].astype(float)
        sides = _level_sides(study).T[contrasts]
        with np.errstate(invalid="ignore"):
            return 100 * (counts * (sides > 0)).sum(axis=1) / (counts * (sides != 0)).sum(axis=1)


def _count_run(
    study: Study, shares: np.ndarray, terms: np.ndarray, uses: sparse.csr_array, run: slice
) -> np.ndarray:
    words = study.topics.mixture.words[terms[run]]
    counts = study.assignments.split_label_free(uses[run], words, shares, study.unit_weights)
    return counts[:, :, : study.n_topics]


def _level_sides(study: Study) -> np.ndarray:
    """Levels x C: 1 for the high side, -1 for the low, and 0 for a level that is not compared."""
    weights = np.array([contrast.weights for contrast in study.design.contrasts]).T
    # A single feature divides at its mean. Among several, the weights' signs say which side.
    centres = study.matrix.mean(axis=0) @ weights * (np.count_nonzero(weights, axis=0) == 1)
    return np.sign(study.assignments.level_features @ weights - centres).astype(np.int8)


def _table(
    study: Study, effects: Effects, picks: _Picks, probabilities: np.ndarray, usage: _Usage
) -> pl.DataFrame:
    terms, topics = effects.series.terms[picks.rows], effects.series.topics[picks.rows]
    percent = pl.Series(usage.percent_high(study, terms, topics, picks.contrasts)).fill_nan(None)
    table = effects.table(study, picks.rows, picks.contrasts).with_columns(
        side=pl.Series(SIDES).gather(picks.sides),
        score=picks.scores,
        probability=probabilities[picks.rows],
        percent_low=100 - percent,
        percent_high=percent,
    )
    first = ["topic", "covariate", "level", "side", "term", "score", "probability"]
    order = np.lexsort((picks.sides, picks.contrasts, topics))
    return table[order].select(*first, pl.exclude(first))
