"""Texts to tokens, a chunk of documents at a time.

Nothing here runs a Polars expression: its thread pool ignores `n_jobs` and can hang after a fork.
"""

import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypeAlias

import numpy as np
import polars as pl

from topictilt.corpus.cleaning import clean
from topictilt.corpus.ngrams import EncodedChunk
from topictilt.corpus.repair import CompoundTest
from topictilt.corpus.segmentation import SEPARATOR, segment
from topictilt.errors import TopicTiltError
from topictilt.kernels import scan as scanner
from topictilt.kernels.copies import EMPTY, SKETCH_SIZE, sketch
from topictilt.kernels.ngrams import COLUMN_BITS, hash_letters
from topictilt.limits import MAX_DOCUMENT_BYTES

Text: TypeAlias = str | Sequence[str] | None
Texts: TypeAlias = pl.Series | Sequence[Text]
Tokenizer: TypeAlias = Callable[[str], Iterable[str]]

# A document's place in its chunk and a column share 32 bits.
CHUNK_DOCUMENTS = 1 << (32 - COLUMN_BITS)
_CHUNK_CHARACTERS = 2_000_000
_USUAL_SPELLINGS = 60_000  # in a chunk. Tables with room for any number are slow to clear.
_DOCUMENTS_PER_READ = 256
_SENTENCE_ENDS = frozenset(".!?\n。！？।؟")


@dataclass(frozen=True)
class Tokens:
    """A chunk of documents. Spelling 0, the empty string, ends each of them."""

    joined_spellings: str  # the distinct spellings, joined by zeros
    initials: np.ndarray  # spellings: first code point
    hashes: np.ndarray  # spellings: the same in every chunk and on every machine
    is_word: np.ndarray  # spellings: false for punctuation
    totals: np.ndarray  # spellings: occurrences
    capitals: np.ndarray  # spellings: occurrences that start with a capital
    ids: np.ndarray  # tokens: the spelling
    bounds: np.ndarray  # documents + 1: each document's first token
    spans: np.ndarray  # tokens x 2, if asked for: start and end in the scanned text

    def spellings(self) -> list[str]:
        return self.joined_spellings.split("\0")

    def count_words(self) -> np.ndarray:
        return EncodedChunk(self.ids, self.bounds).count(self.is_word)

    def fingerprints(self) -> np.ndarray:
        """A hash of each document's words."""
        return self._hash(self.is_word, self.bounds)

    def letter_prints(self) -> np.ndarray:
        """A hash of each document that ignores case, accents, spacing and punctuation."""
        return self._letter_hashes[1]

    @cached_property
    def sketches(self) -> np.ndarray:
        """Documents x marks, for `find_repeats`."""
        words, prints = self._letter_hashes
        marks = np.full((len(prints), SKETCH_SIZE), EMPTY)
        is_at = (self.initials == ord("@")) & ~self.is_word
        sketch(words, is_at, self.ids.astype(np.int32), self.bounds, marks)
        is_short = marks.min(axis=1) == EMPTY
        marks[is_short] = exact_sketches(prints[is_short])
        return marks

    @cached_property
    def _letter_hashes(self) -> tuple[np.ndarray, np.ndarray]:
        """A hash of each spelling's letters, zero if it has none, and of each document's."""
        folded = unicodedata.normalize("NFKD", self.joined_spellings + "\0").casefold()
        letters = np.frombuffer(folded.encode("utf-32-le"), np.uint32)
        kinds = _classes()[letters]
        letters = letters[(kinds >= scanner.DIGIT) | (kinds == scanner.EMOJI) | (letters == 0)]
        spellings = np.empty((len(self.hashes), 2), np.uint64)
        digests = np.empty(len(self.bounds) - 1, np.uint64)
        hash_letters(letters, spellings, self.ids.astype(np.int32), digests)
        return spellings[:, 0].copy(), digests

    def sentences(self) -> tuple[np.ndarray, np.ndarray]:
        """A hash of each sentence's words, whatever its numbers, and the sentences' bounds."""
        is_end = np.isin(self.initials, [0, *map(ord, _SENTENCE_ENDS)])
        bounds = np.append(0, np.flatnonzero(is_end.take(self.ids)) + 1)
        is_number = _classes()[self.initials] == scanner.DIGIT
        return self._hash(self.is_word & ~is_number, bounds), bounds

    def _hash(self, chosen: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        digests = np.empty(len(bounds) - 1, np.uint64)
        scanner.hash_runs(self.hashes * chosen, self.ids.astype(np.int32), bounds, digests)
        return digests


def exact_sketches(prints: np.ndarray) -> np.ndarray:
    """Sketches that match only where these 64-bit hashes do."""
    marks = np.full((len(prints), SKETCH_SIZE), EMPTY)
    marks[:, 0], marks[:, 1] = prints >> np.uint64(32) << np.uint64(1), prints << np.uint64(1)
    return marks


def cut_into_chunks(texts: Texts) -> Iterator[list[Text]]:
    """Runs of documents of bounded size. Where they end depends on the texts alone."""
    chunk: list[Text] = []
    size = 0
    for row, text in enumerate(_iterate(texts)):
        length = len(text) if text else 0
        if length > MAX_DOCUMENT_BYTES:
            raise TopicTiltError(
                f"The text in row {row} has {length:,} characters, and the limit is "
                f"{MAX_DOCUMENT_BYTES:,}. Split it into several documents."
            )
        chunk.append(text)
        size += length
        if size >= _CHUNK_CHARACTERS or len(chunk) == CHUNK_DOCUMENTS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def spread_sample(texts: Texts, size: int) -> list[Text]:
    """At most `size` texts, evenly spaced."""
    return [_plain(texts[row]) for row in range(0, len(texts), max(1, -(-len(texts) // size)))]


def tokenize(
    texts: Sequence[Text],
    tokenizer: Tokenizer | None = None,
    dotless_i: bool = False,
    is_compound: CompoundTest | None = None,
) -> Tokens:
    """Tokenise one chunk. A list of strings is a document that has been cut already."""
    if tokenizer is None and all(text is None or isinstance(text, str) for text in texts):
        return scan(
            [segment(clean(str(text or ""), is_compound)) for text in texts], dotless_i=dotless_i
        )
    return scan(
        [SEPARATOR.join(cut(text, tokenizer)) for text in texts], is_cut=True, dotless_i=dotless_i
    )


def cut(text: Text, tokenizer: Tokenizer | None) -> list[str]:
    """One document's tokens, when the user decides where they end."""
    if text is None:
        return []
    if isinstance(text, str) and tokenizer is None:
        tokens = tokenize([text])
        return np.array(tokens.spellings(), object)[tokens.ids[:-1]].tolist()
    given = tokenizer(text) if tokenizer and isinstance(text, str) else text
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TopicTiltError("The tokenizer must return a list of strings for each text.")
    return [str(token).replace("\0", " ").strip() for token in given if token is not None]


def scan(
    texts: Sequence[str], *, is_cut: bool = False, spans: bool = False, dotless_i: bool = False
) -> Tokens:
    """Tokenise clean texts. With `is_cut`, only SEPARATOR ends a token.

    With `dotless_i`, the lower case of I is ı, as in Turkish.
    """
    joined = "\0".join([*texts, ""])
    if dotless_i:
        joined = joined.replace("I", "ı")
    text = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
    ids, buffer = np.empty(len(text), np.int32), np.empty(2 * len(text), np.uint32)
    places = np.empty((len(text) if spans else 0, 2), np.int32)
    classes = _cut_classes() if is_cut else _classes()
    for room in min(_USUAL_SPELLINGS, len(text) + 1), len(text) + 1:
        slots = np.zeros(2 << room.bit_length(), np.uint32)
        hashes, totals = np.zeros(room, np.uint64), np.zeros((room, 2), np.int32)
        found = scanner.scan(text, classes, slots, ids, places, hashes, totals, buffer)
        n_tokens, n_spellings, n_letters = found
        if n_tokens:
            break
    letters = np.append(np.uint32(0), buffer[:n_letters])
    joined_spellings = letters[:-1].tobytes().decode("utf-32-le")
    initials = np.append(np.uint32(0), letters[1:][letters[:-1] == 0])
    kinds = _classes()[initials]
    is_word = (kinds >= scanner.DIGIT) | (kinds == scanner.EMOJI)
    if is_cut:
        is_word |= np.array(
            [any(map(str.isalnum, spelling)) for spelling in joined_spellings.split("\0")]
        )
    capitals = np.where(
        np.strings.isupper(initials.view("U1")), totals[:n_spellings, 0], totals[:n_spellings, 1]
    )
    ids = ids[:n_tokens].astype(np.min_scalar_type(n_spellings))
    bounds = np.append(0, np.flatnonzero(ids == 0) + 1)
    return Tokens(
        joined_spellings,
        initials,
        hashes[:n_spellings].copy(),
        is_word,
        totals[:n_spellings].sum(axis=1, dtype=np.int32),
        capitals,
        ids,
        bounds,
        places[:n_tokens],
    )


def is_emoji(character: str) -> bool:
    return _classes()[ord(character)] == scanner.EMOJI


def _iterate(texts: Texts) -> Iterator[Text]:
    if isinstance(texts, str):
        raise TopicTiltError("Give the texts as a list, even when there is only one.")
    if not isinstance(texts, pl.Series):
        return map(_plain, texts)
    starts = range(0, len(texts), _DOCUMENTS_PER_READ)
    batches = (texts.slice(start, _DOCUMENTS_PER_READ).to_list() for start in starts)
    return (_plain(text) for batch in batches for text in batch)


def _plain(text: object) -> Text:
    if text is None or isinstance(text, str | list | tuple):
        return text
    if isinstance(text, pl.Series | np.ndarray):
        return list(text)
    # NaN is how pandas spells a blank cell.
    return None if isinstance(text, float) and np.isnan(text) else str(text)


@cache
def _classes() -> np.ndarray:
    by_category = {"L": scanner.LETTER, "M": scanner.MARK, "N": scanner.DIGIT}
    by_category |= {"P": scanner.SIGN, "S": scanner.SIGN, "C": scanner.SPACE, "Z": scanner.SPACE}
    classes = np.full(sys.maxunicode + 1, scanner.SPACE, np.uint8)
    # The two planes after these hold only Han characters, and the rest no visible ones.
    categories = "".join(map(unicodedata.category, map(chr, range(0x20000))))
    major, minor = np.frombuffer(categories.encode(), "S1").reshape(-1, 2).T
    for category, kind in by_category.items():
        classes[np.flatnonzero(major == category.encode())] = kind
    classes[0x20000:0x40000] = scanner.LETTER
    symbols = np.flatnonzero((major == b"S") & (minor == b"o"))
    is_pictograph = ((symbols >= 0x2600) & (symbols < 0x2C00)) | (symbols >= 0x1F1E6)
    classes[symbols[is_pictograph]] = scanner.EMOJI
    for characters, kind in {
        "\0": scanner.END,
        "\n": scanner.SIGN,
        "'’ʼ´`‘_&·": scanner.JOINER,
        "-‐‑": scanner.HYPHEN,
        ".": scanner.PERIOD,
        ",:": scanner.COMMA,
        "\u00ad\u200c\u200d\u2060": scanner.MARK,
    }.items():
        classes[list(map(ord, characters))] = kind
    return classes


@cache
def _cut_classes() -> np.ndarray:
    classes = np.full(sys.maxunicode + 1, scanner.LETTER, np.uint8)
    classes[0] = scanner.END
    classes[ord(SEPARATOR)] = classes[0xD800:0xE000] = scanner.SPACE
    return classes
