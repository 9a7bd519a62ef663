"""Automatic topic labels: a few terms that are common in a topic and particular to it."""

import re
from collections.abc import Sequence

import numpy as np

from topictilt.corpus.stop_words import common_words, negations
from topictilt.inference.coherence import top_terms

_CANDIDATES = 40
_TERMS = 3
_LONGEST = 44
_PHRASE_BONUS = 1.6
_SAME_STEM = 5
_LIGHT_WORD = 0.01
_NOT_A_NOUN = 0.4
_ADVERB_OR_PAST = re.compile(r"[a-z]{2,}([^aeimpb]ly|[et]ely|ably|[^e]ed)")
# These carry tone, so they are no stop words, but they say little about a subject.
_LIGHT = """
ask asked asks began begin believe bring call called calls came come comes coming continue feel felt
find found gave give given gives giving go goes going gone got happen happened hear heard help hope
keep knew know known let like look looked looking looks love loved made make makes making mean means
meet need needed needs provide put said saw say saying says see seem seemed seems seen show start
started take taken takes taking talk tell think thought told took tried try trying use used uses
using want wanted wants went write writes wrote
allow allowed allows change changed create created expect expected held include included includes
move required understand working
able available bad best better big different early easy fine full good great hard high important
large last later little long low new next nice old own possible real right same single small sure
true whole wrong
absolutely amazing awesome certain clear favorite past simple special total various
actually again against ago almost already always away back definitely enough especially even ever
far instead maybe much nearly often once only perhaps pretty probably quite rather really simply
sometimes soon still today together tonight too usually very well yes yesterday yet
one two three four five six ten first second third half hundred thousand million millions billion
billions percent few less least many more most several
anything bit day days everything fact guy guys kind lot lots nothing part people person please
something stuff thank thanks thing things time times way ways year years
amount difference differences effort efforts end example number numbers place point reason
cant didnt doesnt dont im isnt ive thats theres theyre theyve wasnt weve whats wont wouldnt youre
不错 比较 非常 很好 很大 有点 感觉 觉得 还是 还可以 一般 一点 特别 真的 实在 下次 东西 时候 知道
"""


def label_topics(
    uses: np.ndarray, partiality: np.ndarray, terms: np.ndarray, language: str
) -> list[str]:
    """One label for each topic. No two are alike, and none repeats a word.

    A term scores p(term | topic) sqrt(p(topic | term)) exp(-partiality): a label names a subject,
    so a word that belongs to one side gives way to a neutral one. Both arrays are K x terms.
    """
    scores = uses / uses.sum(axis=1, keepdims=True) * np.sqrt(uses / uses.sum(axis=0))
    scores *= np.exp(-partiality)
    light = common_words(language) | negations(language) | set(_LIGHT.split())
    labels: list[str] = []
    taken: set[str] = set()
    for topic, top in enumerate(top_terms(scores, _CANDIDATES)):
        names = terms[top].tolist()
        merits = scores[topic, top] * [_legibility(name, light) for name in names]
        # A term that another topic has more claim to comes last.
        merits *= np.where(scores[:, top].argmax(axis=0) == topic, 1, 0.5)
        # Terms can tie, and rounding errors must not rank those.
        ranked = [names[place] for place in np.lexsort((top, -np.log(merits + 1e-300).round(3)))]
        chosen = choose_terms(sorted(ranked, key=taken.__contains__))
        taken.update(chosen)
        label = ", ".join(chosen)
        labels.append(f"{label} ({topic + 1})" if label in labels else label)
    return labels


def _legibility(term: str, light: frozenset[str]) -> float:
    words = term.split()
    if len(term) < 2 or not any(map(str.isalpha, term)) or len(set(words)) < len(words):
        return 0.1
    if light.issuperset(words):
        return _LIGHT_WORD
    if _ADVERB_OR_PAST.fullmatch(term):
        return _NOT_A_NOUN
    return _PHRASE_BONUS if 1 < len(words) <= 3 else 1.0


def choose_terms(ranked: Sequence[str]) -> list[str]:
    """The first few terms that fit in a label, and share no word."""
    chosen = [ranked[0]]
    for term in ranked[1:]:
        fits = len(", ".join([*chosen, term])) <= _LONGEST
        if fits and len(chosen) < _TERMS and not any(_overlap(term, other) for other in chosen):
            chosen.append(term)
    return chosen


def _overlap(first: str, second: str) -> bool:
    """Whether two terms share a word, in any of its forms."""
    return any(_same_word(a, b) for a in first.split() for b in second.split())


def _same_word(first: str, second: str) -> bool:
    short, long = sorted((first, second), key=len)
    if short >= "\u2e80":  # Chinese and Japanese words are built from shared characters.
        return short in long
    if len(short) >= _SAME_STEM and short[:_SAME_STEM] == long[:_SAME_STEM]:
        return True
    stem = short.removesuffix("y").removesuffix("e") if len(short) > 3 else short
    return short == long or (
        len(stem) > 2 and long.startswith(stem) and len(long) <= len(short) + 3
    )
