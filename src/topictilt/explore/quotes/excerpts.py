"""Cutting a short passage from a text, and not quoting the same thing twice."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from topictilt.explore.study import Study
from topictilt.tables import schema_of

_READ_CHARACTERS = 12_000  # A passage is sought only this far into a long text.
_BREAK = re.compile(
    r"""[.!?]+(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\b(?:Mrs|Sen|Rep|Gov)\.)["'”’)]*\s+"""
    r"|[。！？]+[”）]*\s*|\n"
)
_DENSE_SCRIPT = re.compile("[\u2e80-\ud7af]")
_RUN_ON = 400  # A text this long with no sentence mark has lost its punctuation.
_MARK = re.compile("[.!?。！？।؟]")
_HIGHLIGHTS = 8
_FAINTEST = 0.3  # of the strongest highlight's weight
_CUT_SENTENCE = 0.8  # What a passage's merit is multiplied by for each end inside a sentence.


class Quote(NamedTuple):
    excerpt: str
    highlights: str  # JSON: each one's start and end in the excerpt, in code points


def quote_table(name: str, rows: Sequence[tuple[object, ...]]) -> pl.DataFrame:
    """A table of rows that hold quotes. Polars reads nested lists far faster from JSON."""
    schema = schema_of(name)
    table = pl.DataFrame(rows, {**schema, "highlights": pl.String}, orient="row")
    return table.with_columns(pl.col("highlights").str.json_decode(schema["highlights"]))


@dataclass(frozen=True)
class ReadText:
    """A text fit for quoting, and where its terms are."""

    text: str
    starts: np.ndarray
    ends: np.ndarray
    terms: np.ndarray
    is_whole: bool

    @cached_property
    def runs(self) -> list[int]:
        """A key for each three terms in a row. Copied passages share them."""
        terms = self.terms
        return ((terms[:-2] << 42) + (terms[1:-1] << 21) + terms[2:]).tolist()

    @cached_property
    def breaks(self) -> list[int]:
        """Where each sentence starts, and then where the text ends."""
        return [0, *(found.end() for found in _BREAK.finditer(self.text)), len(self.text)]

    @cached_property
    def density(self) -> int:
        """How many letters one of its characters is worth: three in Chinese or Japanese."""
        opening = self.text[:60]
        return 3 if 2 * len(_DENSE_SCRIPT.findall(opening)) > len(opening) else 1

    def best_passage(self, weights: np.ndarray, length: int) -> tuple[tuple[int, int], float]:
        """The span of at most `length` with the most merit, in whole sentences if possible.

        Each row of `weights` weighs the terms. Merit is the product of the rows' sums in the span,
        so a passage needs something of each.
        """
        length, size = length // self.density, len(self.text)
        if size <= length or not len(self.terms):
            return (0, min(size, length)), float(weights.sum(axis=1).prod())
        breaks = np.array(self.breaks)
        sentence = breaks.searchsorted(self.starts, "right")
        is_long = breaks[sentence] - breaks[sentence - 1] > length
        firsts = np.concatenate([breaks[:-1], self.starts[is_long]])
        whole = breaks[breaks.searchsorted(firsts + length, "right") - 1]
        cut = self.ends[np.maximum(self.ends.searchsorted(firsts + length, "right") - 1, 0)]
        is_cut = (whole < firsts + length // 3) & (whole < size)
        lasts = np.where(is_cut, np.clip(cut, firsts + length // 2, firsts + length), whole)
        sums = np.zeros((len(weights), len(self.terms) + 1))
        np.cumsum(weights, axis=1, out=sums[:, 1:])
        after, before = self.ends.searchsorted(lasts, "right"), self.starts.searchsorted(firsts)
        merits = (sums[:, np.maximum(after, before)] - sums[:, before]).prod(axis=0)
        n_cuts = is_cut + (np.arange(len(firsts)) >= len(breaks) - 1).astype(int)
        merits -= np.abs(merits) * (1 - _CUT_SENTENCE ** (n_cuts * len(weights)))
        best = np.argmax(merits)
        return (int(firsts[best]), min(int(lasts[best]), size)), float(merits[best])

    def passage_around(self, place: int, length: int) -> tuple[int, int]:
        """The span of about `length` around one term, in whole sentences if they are short."""
        start, end = int(self.starts[place]), int(self.ends[place])
        breaks, reach = self.breaks, length // self.density // 2
        first = breaks[bisect_left(breaks, start - reach)]
        if first > start:
            first = int(self.starts[self.starts.searchsorted(start - reach)])
        last = breaks[bisect_right(breaks, end + reach) - 1]
        if last < end:
            last = int(self.ends[self.ends.searchsorted(end + reach, "right") - 1])
        return first, last

    def strongest(self, span: tuple[int, int], weights: np.ndarray) -> np.ndarray:
        """The places of the few terms that weigh most in a span."""
        places = np.flatnonzero((self.starts >= span[0]) & (self.ends <= span[1]) & (weights > 0))
        places = places[weights[places] >= _FAINTEST * weights[places].max(initial=0)]
        return np.sort(places[np.argsort(-weights[places], kind="stable")[:_HIGHLIGHTS]])

    def quote(
        self, span: tuple[int, int], places: np.ndarray | list[int], as_whole: bool = False
    ) -> Quote:
        """The span on one line, with an ellipsis wherever it cuts a sentence.

        One that could be read `as_whole` has an ellipsis wherever the text goes on.
        """
        first, last = span
        breaks = (0, len(self.text)) if as_whole else self.breaks
        opens, closes = first in breaks, last in breaks
        closes &= self.is_whole or last < len(self.text)
        lead, body = "" if opens else "…", self.text[first:last].rstrip().replace("\n", " ")
        shift = len(lead) - first
        marks = [[int(self.starts[i]) + shift, int(self.ends[i]) + shift] for i in places]
        return Quote(lead + body + ("" if closes else "…"), str(marks))


@dataclass
class Library:
    """Reads a study's texts, each once, and remembers which passages recur among them."""

    study: Study
    _readings: dict[int, ReadText] = field(default_factory=dict)
    _runs: Counter[int] = field(default_factory=Counter)

    def read(self, row: int) -> ReadText:
        if row not in self._readings:
            assert self.study.texts is not None and self.study.preprocessor is not None
            whole = self.study.texts[row]
            text, found = self.study.preprocessor.locate(whole[:_READ_CHARACTERS])
            starts, ends, terms = np.array(found, np.int64).reshape(-1, 3).T
            reading = ReadText(text, starts, ends, terms, len(whole) <= _READ_CHARACTERS)
            self._readings[row] = reading
            self._runs.update(set(reading.runs))
        return self._readings[row]

    def runs_on(self, row: int) -> bool:
        assert self.study.texts is not None
        text = self.study.texts[row]
        return isinstance(text, str) and len(text) > _RUN_ON and not _MARK.search(text)

    def has_read(self, rows: np.ndarray) -> np.ndarray:
        return np.isin(rows, list(self._readings))

    def freshness(self, reading: ReadText) -> np.ndarray:
        """For each of a text's terms: 1, or less if it repeats or is in other texts' passages."""
        _, term, uses = np.unique(reading.terms, return_inverse=True, return_counts=True)
        freshness = 1 / np.sqrt(uses[term])
        if reading.runs:
            is_copied = np.array([self._runs[run] > 1 for run in reading.runs])
            freshness[np.convolve(is_copied, np.ones(3)) > 1] *= 0.1
        return freshness
