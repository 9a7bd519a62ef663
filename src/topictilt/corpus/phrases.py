"""Phrases: runs of words that keep together far more than chance would have them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from topictilt.corpus.grams import Grams, Stream, extend
from topictilt.corpus.language import readable
from topictilt.corpus.lexicon import Lexicon
from topictilt.corpus.stop_words import links, negations
from topictilt.corpus.tokens import Tokens

LONGEST_PHRASE = 5
# Chi-squared with one degree of freedom at p = 0.00001, as in Rabinovich and Blei (2014).
_CRITICAL_VALUE = 19.51
# In a large corpus nearly every frequent pair is significant, so the tie must also be strong.
_LEAST_NPMI = 0.4
# "not good" is a weak tie, but "good" alone would mislead.
_LEAST_NPMI_NEGATED = 0.15
_ENOUGH_SPELLINGS = 10


def find_phrases(
    streams: Sequence[Stream], lexicon: Lexicon, least: int, n_jobs: int | None
) -> Grams:
    """The phrases that are seen at least `least` times.

    A phrase starts and ends with a content word, and may have links ("of") inside. Wherever it
    is cut in two, the halves must pass the test of independence.
    """
    is_content = lexicon.is_content
    is_link = lexicon.among(links(lexicon.language)) & lexicon.is_word
    is_negation = lexicon.among(negations(lexicon.language))
    n_words = len(is_content)
    totals = sum(np.bincount(stream.words, minlength=n_words) for stream in streams)
    counts = np.asarray(totals) * (is_content | is_link)
    n_tokens = float(np.asarray(totals)[1:].sum())
    frequent = np.flatnonzero(counts >= least)
    levels = [(Grams.join([frequent], n_words), counts[frequent])]
    phrases = []
    while len(levels) < LONGEST_PHRASE and len(levels[-1][0]):
        grams, counts = extend(levels[-1][0], streams, least, n_jobs, by_document=False)
        words = grams.sequences
        is_candidate = is_content[words[:, 0]] & is_content[words[:, -1]]
        is_candidate &= ~is_negation[words[:, -1]] & (words[:, 0] != words[:, -1])
        words, together = words[is_candidate], counts[is_candidate]
        floor = np.where(is_negation[words[:, 0]], _LEAST_NPMI_NEGATED, _LEAST_NPMI)
        holds = np.ones(len(words), np.bool_)
        for cut in range(1, words.shape[1]):
            left, right = (_count(levels, half) for half in (words[:, :cut], words[:, cut:]))
            holds &= chi_squared(together, left, right, n_tokens) > _CRITICAL_VALUE
            strength = np.log(together * n_tokens / (left * right))
            needed = floor if words.shape[1] == 2 else _LEAST_NPMI
            holds &= strength > needed * np.log(n_tokens / together)
        phrases.append(words[holds])
        levels.append((grams, counts))
    return Grams.join(phrases, n_words)


def commonest_forms(
    phrases: Grams, chunks: Sequence[Tokens], streams: Sequence[Stream], lexicon: Lexicon
) -> dict[int, str]:
    """How each phrase is most often written, by column."""
    seen: Counter[tuple[int, str]] = Counter()
    counts = np.zeros(len(phrases), np.int64)
    for tokens, stream in zip(chunks, streams, strict=True):
        columns, starts = phrases.find(stream.words, overlap=True)
        is_open = counts[columns] < _ENOUGH_SPELLINGS
        columns, starts = columns[is_open], starts[is_open]
        for column, start in zip(columns.tolist(), starts.tolist(), strict=True):
            pieces = tokens.ids[start : start + phrases.lengths[column]].tolist()
            forms = (readable(tokens.pieces[piece], lexicon.language) for piece in pieces)
            seen[column, " ".join(forms)] += 1
        counts += np.bincount(columns, minlength=len(phrases))
    return dict(reversed([pair for pair, _ in seen.most_common()]))


def chi_squared(
    together: np.ndarray, left: np.ndarray, right: np.ndarray, total: float
) -> np.ndarray:
    """Pearson's statistic for the 2 x 2 table of each pair, from its count and its margins."""
    spread = left * right * (total - left) * (total - right)
    return total * (together * total - left * right) ** 2 / np.maximum(spread, 1)


def _count(levels: list[tuple[Grams, np.ndarray]], sequences: np.ndarray) -> np.ndarray:
    grams, counts = levels[sequences.shape[1] - 1]
    return counts[grams.columns_of(sequences)].astype(np.float64)
