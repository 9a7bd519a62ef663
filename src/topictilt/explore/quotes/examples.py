"""Real passages for each topic: typical ones, and those that show each side's listed words."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from topictilt.covariates.design import Contrast
from topictilt.explore.mentions import clear_topics
from topictilt.explore.quotes.excerpts import Library, Quote, quote_table
from topictilt.explore.study import Study, Subsample, distinct_rows
from topictilt.inference.estep import document_lengths
from topictilt.tables import Tables

PER_SIDE = 3
_LENGTH = 300
_MOSTLY = 0.5  # The paper asks for 0.8 of a document, which few short texts reach.
_LEAST_SHARE = 0.25
_POOL_SIZES = (40, 600)
_POOLED_NONZEROS = 1_500_000
_ENOUGH_WORDS = 12
_IN_ALL, _MOST_IN_LIST = 900, 60  # passages to read on in
_SPARE = 6  # further texts that are read for a list, since the best passages go first
_AS_SUBJECT = 0.2  # A listed word, such as "bland", says little about what a passage is on.
_MOST_LEVEL_SIDES = 120  # for one column, over all topics


@dataclass(frozen=True)
class Pool:
    """Distinct documents that are mostly about one topic."""

    topic: int
    sample: Subsample

    @cached_property
    def counts(self) -> sparse.csr_array:
        """n_dw gamma_dwk: the documents' counts within the topic."""
        counts = self.sample.ratios.copy()
        counts.data *= np.repeat(self.sample.shares[:, self.topic], np.diff(counts.indptr))
        counts.data *= self.words[counts.indices]
        return counts

    @property
    def words(self) -> np.ndarray:
        return self.sample.study.topics.words[self.topic]

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.maximum(self.counts.sum(axis=1), 1e-12)

    @cached_property
    def prominence(self) -> np.ndarray:
        """From 0 to 1 for each term: high if it is common in the topic and particular to it."""
        topics = self.sample.study.topics
        overall = np.maximum(topics.frequencies, 1e-300)
        owned = topics.shares[self.topic] * self.words / overall
        return np.sqrt(owned) * self.words / (self.words + 0.1 * np.square(self.words).sum())

    def mean(self, term_scores: np.ndarray) -> np.ndarray:
        """Each document's mean over its words in the topic. Of tilts, it is IRTM's equation 8."""
        return self.counts @ term_scores / self.lengths

    def ranked(self, listed: np.ndarray, eligible: np.ndarray) -> np.ndarray:
        """The places of the typical documents that use the `listed` terms most, best first."""
        scores = self.mean(self.prominence) * self.sample.shares[:, self.topic]
        if len(listed):
            uses = np.sqrt(self.counts[:, listed]).sum(axis=1)
            scores, eligible = scores * uses / np.sqrt(self.lengths), eligible & (uses > 0)
        # Very short texts are extreme by chance, and go last.
        is_short = self.lengths < min(np.median(self.lengths), _ENOUGH_WORDS) - 0.01
        # Sentences often tie, and rounding errors must not decide between them.
        order = np.lexsort((-scores.astype(float).round(4), is_short))
        return order[eligible[order]]


class _QuoteList(NamedTuple):
    """What one list of passages is to show: a topic, or one side of it."""

    pool: Pool
    listed: tuple[int, ...] = ()  # the side's words
    contrast: Contrast | None = None
    side: str = "neutral"
    by_tilt: bool = False  # It lists no word, though the sides' wording does differ elsewhere.

    def holds(self, rows: np.ndarray) -> np.ndarray:
        if self.contrast is None:
            return np.ones(len(rows), np.bool_)
        return _on_side(self.pool.sample.study, self.contrast, self.side, rows)

    def eligible(self) -> np.ndarray:
        """A mask of the pool. A sentence of praise in a one-star review does not show that side."""
        is_held = self.holds(self.pool.sample.rows)
        if not (self.by_tilt and is_held.any()):
            return is_held
        leans = (self.scores() * (1 if self.side == "high" else -1)).round(4)
        return is_held & (leans >= np.median(leans[is_held]))

    def scores(self) -> np.ndarray:
        pool = self.pool
        if self.contrast is None:
            return pool.sample.shares[:, pool.topic]
        return pool.mean(term_tilts(pool.sample.study, self.contrast.weights, pool.topic))


def example_tables(library: Library, words: pl.DataFrame, is_cut: bool) -> Tables:
    """`excerpts` and `examples`. Typical passages have the side "neutral" and no covariate."""
    study = library.study
    leading = study.shares.argmax(axis=1)
    if is_cut:
        lengths = study.documents.collect(document_lengths)
        leading = clear_topics(study.shares, lengths, study.topics.prior)
    readings = _readings(study, words)
    # The two levels of a category mirror each other, and so share their passages.
    identities, distinct = [], {}
    for reading in readings:
        eligible = reading.eligible()
        key = reading.pool.topic, reading.contrast is None, reading.listed, eligible.tobytes()
        identities.append(key)
        distinct[key] = reading, eligible
    size = int(np.clip(_IN_ALL // len(distinct), PER_SIDE, _MOST_IN_LIST))
    ranked = {}
    for identity, (reading, eligible) in distinct.items():
        rows = reading.pool.sample.rows
        places = reading.pool.ranked(np.array(reading.listed, int), eligible)
        places = places[_in_turns(library, rows[places[: 2 * (size + _SPARE)]])][: size + _SPARE]
        ranked[identity] = places
        for row in rows[places].tolist():
            library.read(row)
    # Passages are cut last, when the most is known about which ones are boilerplate.
    quoted: set[int] = set()
    quotes = {}
    for identity, (reading, _) in distinct.items():
        quotes[identity] = _quotes(library, reading, ranked[identity], quoted)[:size]
        quoted |= {reading.pool.sample.rows[place] for place, _ in quotes[identity][:PER_SIDE]}
    table, first = [], next((term.column.name for term in study.compared.by), None)
    for reading, identity in zip(readings, identities, strict=True):
        pool, contrast, side = reading.pool, reading.contrast, reading.side
        names = (None, None) if contrast is None else (contrast.covariate, contrast.level)
        name, scores = names[0] or first, reading.scores()
        among = int(reading.holds(np.flatnonzero(leading == pool.topic)).sum())
        for place, quote in quotes[identity]:
            row = pool.sample.rows[place]
            value = name and study.columns[name].display(study.values[name][row])
            source = study.positions[row], value
            table.append((pool.topic + 1, *names, side, *source, scores[place], *quote, among))
    frame = quote_table("excerpts", table).sort("topic", maintain_order=True)
    keys = ["topic", "covariate", "level", "excerpt"]
    frame = frame.unique(keys, keep="first", maintain_order=True)
    return {"excerpts": frame, "examples": examples(frame)}


def examples(excerpts: pl.DataFrame) -> pl.DataFrame:
    """The first few of each list."""
    place = pl.int_range(pl.len()).over("topic", "covariate", "level", "side")
    return excerpts.filter(place < PER_SIDE).drop("among")


def quote_heaviest(library: Library, row: int, weights: np.ndarray) -> Quote:
    """The passage with the most positive weight, given one for each term in the text."""
    reading = library.read(row)
    span, _ = reading.best_passage(
        np.maximum(weights, 0)[None] * library.freshness(reading), _LENGTH
    )
    return reading.quote(span, [], as_whole=True)


def term_tilts(study: Study, weights: np.ndarray, topic: int | None = None) -> np.ndarray:
    """Each term's tilt along a contrast's `weights`, less the mean tilt: in a topic, or overall."""
    topics = study.topics
    if not study.is_tilted:
        return np.zeros(len(study.terms))
    tilts = weights @ topics.tilt
    if topic is None:
        return tilts - tilts @ topics.frequencies
    specific = topics.specific_tilt[:, topic]
    tilts[topics.specific_terms] += weights[: len(specific)] @ specific
    return tilts - tilts @ topics.words[topic]


def _pools(study: Study) -> list[Pool]:
    rows = distinct_rows(study)
    leading = study.shares.argmax(axis=1)[rows]
    shares = study.shares[rows, leading]
    length = max(study.documents.nonzeros / study.n_documents, 1)
    most = int(np.clip(_POOLED_NONZEROS / length / study.n_topics, *_POOL_SIZES))
    pools = []
    for topic in np.unique(leading).tolist():
        own = np.flatnonzero(leading == topic)
        largest = np.sort(shares[own])[-_POOL_SIZES[0] :]
        least = np.clip(largest[0], min(_LEAST_SHARE, largest[-1]), _MOSTLY)
        pools.append(Pool(topic, Subsample(study, rows[own[shares[own] >= least][:most]])))
    return pools


def _sides(
    study: Study, pools: list[Pool], contrasts: list[Contrast]
) -> list[tuple[Pool, Contrast, str]]:
    """Both sides of each contrast. With many levels, each topic gets its commonest ones."""
    if len(contrasts) > 2:
        name = contrasts[0].covariate
        by_level = {contrast.level: contrast for contrast in contrasts}
        levels, room = study.columns[name].levels, max(_MOST_LEVEL_SIDES // len(pools), 2)
        sides = []
        for pool in pools:
            codes, counts = np.unique(study.values[name][pool.sample.rows], return_counts=True)
            commonest = [levels[int(code)] for code in codes[np.argsort(-counts, kind="stable")]]
            found = [by_level[level] for level in commonest[:room] if level in by_level]
            both = ("low", "high") if 2 * len(found) <= room else ("high",)
            sides += [(pool, contrast, side) for contrast in found for side in both]
        return sides
    return [(pool, each, side) for pool in pools for each in contrasts for side in ("low", "high")]


def _on_side(study: Study, contrast: Contrast, side: str, rows: np.ndarray) -> np.ndarray:
    """Whether these documents' own labels are on that side."""
    column, values = study.columns[contrast.covariate], study.values[contrast.covariate][rows]
    if contrast.level is not None:
        is_level = values == column.levels.index(contrast.level)
        if side == "low" and column.reference is not None:
            return values == column.levels.index(column.reference)
        return is_level == (side == "high")
    scale = study.matrix[rows, contrast.weights.argmax()]
    position = (scale - contrast.low) / (contrast.high - contrast.low)
    return position > 2 / 3 if side == "high" else position < 1 / 3


def _readings(study: Study, words: pl.DataFrame) -> list[_QuoteList]:
    """The sides come first, so that they have the first choice of texts."""
    index = {term: place for place, term in enumerate(study.terms.tolist())}
    keys = ["topic", "covariate", "level", "side"]
    lists = words.select(*keys, "term").rows_by_key(keys)
    worded = {(name, level) for _, name, level, side in lists if side != "neutral"}
    pools, readings = _pools(study), []
    for encoding in study.design.by:
        name = encoding.column.name
        contrasts = [contrast for contrast in study.design.contrasts if contrast.covariate == name]
        for pool, contrast, side in _sides(study, pools, contrasts):
            listed = lists.get((pool.topic + 1, name, contrast.level, side), [])
            terms, differs = tuple(index[t] for (t,) in listed), (name, contrast.level) in worded
            readings.append(_QuoteList(pool, terms, contrast, side, differs and not terms))
    return readings + [_QuoteList(pool) for pool in pools]


def _quotes(
    library: Library, reading: _QuoteList, places: np.ndarray, quoted: set[int]
) -> list[tuple[int, Quote]]:
    """Each text's passage with the most of both the topic and the listed words, the best first."""
    pool, found = reading.pool, []
    standing = np.zeros(len(pool.words))  # The first of a list counts twice as much as its last.
    standing[list(reading.listed)] = np.linspace(1, 0.5, len(reading.listed))
    for place, row in zip(places.tolist(), pool.sample.rows[places].tolist(), strict=True):
        text = library.read(row)
        typical, listed = pool.prominence[text.terms], standing[text.terms]
        typical = typical * np.where(listed > 0, _AS_SUBJECT, 1)
        # Prominence levels off, so alone it would let a neighbouring subject pass for the topic.
        weights = np.array([typical, typical * pool.words[text.terms], listed])
        weights = weights if reading.listed else weights[:2]
        span, merit = text.best_passage(weights * library.freshness(text), _LENGTH)
        if merit <= 0:
            continue
        # On a side, a mark says that the word is listed for it.
        marks = text.strongest(span, typical if reading.contrast is None else listed)
        found.append((merit, place, row, text.quote(span, marks)))
    found.sort(key=lambda each: -float(f"{each[0]:.3g}"))
    rows = np.array([row for *_, row, _ in found], int)
    order = _in_turns(library, rows)
    if reading.contrast is None:
        order = order[np.argsort([row in quoted for row in rows[order].tolist()], kind="stable")]
        # The most typical can come again, but not a topic's only text.
        order = order[: 0 if len(pool.sample.rows) == 1 and set(rows) <= quoted else None]
    return [(found[each][1], found[each][3]) for each in order]


def _in_turns(library: Library, rows: np.ndarray) -> np.ndarray:
    """An order in which authors take turns, and texts with sentences go first."""
    groups, turns = library.study.groups, Counter[int]()
    delays = []
    for row in rows.tolist():
        author = row if groups is None else int(groups[row])
        delays.append(turns[author] + 2 * library.runs_on(row))
        turns[author] += 1
    return np.argsort(delays, kind="stable")
