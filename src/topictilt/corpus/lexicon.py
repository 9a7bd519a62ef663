"""The words that a corpus uses, and the way from tokens to word ids."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np

from topictilt.corpus.grams import Grams
from topictilt.corpus.language import readable, word_keys
from topictilt.corpus.stop_words import stop_words
from topictilt.corpus.tokens import Tokens, is_emoji
from topictilt.limits import MAX_TERMS

# Longer runs of letters are codes or noise.
_LONGEST_WORD = 60
# From here on, one character can be a word: an emoji, a Han character, a Korean syllable.
_FIRST_WORD_CHARACTER = "\u2600"


@dataclass(frozen=True)
class Lexicon:
    """Readable words and punctuation marks. Word 0 is empty, and stands for all unknown ones."""

    words: tuple[str, ...]
    language: str
    stem: bool

    @cached_property
    def _index(self) -> dict[str, int]:
        keys = word_keys(self.words, self.language, self.stem)
        return dict(zip(keys, range(len(keys)), strict=True)) | {"": 0}

    @cached_property
    def is_word(self) -> np.ndarray:
        """False for punctuation."""
        return np.array([_is_word(word) for word in self.words])

    @cached_property
    def is_stop(self) -> np.ndarray:
        return self.among(stop_words(self.language))

    @cached_property
    def is_content(self) -> np.ndarray:
        """The words that may be displayed."""
        is_showable = np.array([_is_showable(word) for word in self.words])
        return is_showable & self.is_word & ~self.is_stop

    def among(self, listed: Iterable[str]) -> np.ndarray:
        """A mask of the words whose readable form is listed."""
        forms = sorted(listed)
        mask = np.zeros(len(self.words), np.bool_)
        for form, word in zip(forms, self.look_up(forms).tolist(), strict=True):
            mask[word] |= self.words[word].casefold() == form
        return mask

    def look_up(self, pieces: Sequence[str]) -> np.ndarray:
        """Each piece's word id."""
        # Without stemming, most pieces are their own key.
        direct = {} if self.stem else self._index
        ids = np.fromiter(map(direct.get, pieces, repeat(-1)), np.int32, len(pieces))
        missed = np.flatnonzero(ids < 0)
        forms = [readable(pieces[piece], self.language) for piece in missed.tolist()]
        ids[missed] = [
            self._index.get(key, 0) for key in word_keys(forms, self.language, self.stem)
        ]
        return ids


def keep_used(names: Sequence[str], *vocabularies: Grams) -> tuple[tuple[str, ...], list[Grams]]:
    """The names that the vocabularies use, and the vocabularies renumbered to match."""
    is_used = np.arange(len(names)) == 0
    for grams in vocabularies:
        is_used[grams.sequences] = True
    kept = tuple(names[name] for name in np.flatnonzero(is_used).tolist())
    new_ids = np.cumsum(is_used, dtype=np.int32) - 1
    return kept, [Grams(new_ids[grams.sequences], len(kept)) for grams in vocabularies]


def count_pieces(chunks: Sequence[Tokens]) -> tuple[dict[str, int], list[np.ndarray]]:
    """How often each spelling occurs, and where each chunk's pieces are among them."""
    hashes = np.concatenate([chunk.hashes for chunk in chunks])
    distinct, inverse = np.unique(hashes, return_inverse=True)
    places = np.split(inverse, np.cumsum([len(chunk.hashes) for chunk in chunks[:-1]], dtype=int))
    totals, spellings = np.zeros(len(distinct), np.int64), np.empty(len(distinct), object)
    for chunk, place in zip(chunks, places, strict=True):
        pieces, new = chunk.pieces(), np.flatnonzero(totals[place] == 0)
        spellings[place[new]] = [pieces[piece] for piece in new.tolist()]
        totals[place] += chunk.totals
    return dict(zip(spellings.tolist(), totals.tolist(), strict=True)), places


def build_lexicon(pieces: dict[str, int], language: str, stem: bool) -> Lexicon:
    """One word for each key, shown as its commonest form."""
    counts: Counter[str] = Counter()
    for piece, count in pieces.items():
        counts[readable(piece, language)] += count
    forms = sorted(form for form in counts if len(form) <= _LONGEST_WORD)
    forms.sort(key=counts.__getitem__, reverse=True)
    words = {"": ""}
    for key, form in zip(word_keys(forms, language, stem), forms, strict=True):
        words.setdefault(key, form)
    return Lexicon(tuple(words.values())[:MAX_TERMS], language, stem)


def _is_showable(word: str) -> bool:
    """Numbers and single letters are not."""
    if len(word) > 1:
        return word[0].isalpha() or not word[0].isnumeric()
    return word >= _FIRST_WORD_CHARACTER


def _is_word(word: str) -> bool:
    return word[:1].isalnum() or any(map(str.isalnum, word)) or (word != "" and is_emoji(word[0]))
