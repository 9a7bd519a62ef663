"""Cut text into spellings (words, numbers, signs) and number the distinct ones, in one pass."""

import numpy as np

from topictilt.kernels.compile import inline, kernel

# Character classes. Everything from MARK up continues a word, and from DIGIT up starts one.
SPACE, END, SIGN, EMOJI, JOINER, HYPHEN, PERIOD, COMMA, MARK, DIGIT, LETTER = range(11)

# A hyphen after so few letters belongs to the word: "e-mail", "non-profit", "up-to-date".
_LONGEST_PREFIX = 3
_MIX = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@inline
def _lower(letter: int) -> np.uint64:
    """Folding ASCII capitals here leaves most words with one spelling."""
    return np.uint64(letter | 32 if 65 <= letter <= 90 else letter)


@inline
def _absorb(digest: np.uint64, letter: int) -> np.uint64:
    return ((digest ^ (digest >> _HALF)) + _lower(letter)) * _MIX


@inline
def _is_flag_half(letter: int) -> bool:
    return 0x1F1E6 <= letter <= 0x1F1FF


@inline
def _end_of_emoji(text: np.ndarray, classes: np.ndarray, start: np.uint64) -> np.uint64:
    """Past a flag, or an emoji with its repeats, skin tone and joined parts (Unicode TS 51)."""
    one = np.uint64(1)
    end = start + one
    if _is_flag_half(text[start]):
        return end + one if _is_flag_half(text[end]) else end
    while text[end] == text[start]:
        end += one
    while True:
        if text[end] == 0xFE0F or 0x1F3FB <= text[end] <= 0x1F3FF:
            end += one
        elif text[end] == 0x200D and classes[text[end + one]] == EMOJI:
            end += one + one
        else:
            return end


@kernel
def scan(
    text: np.ndarray,
    classes: np.ndarray,
    slots: np.ndarray,
    ids: np.ndarray,
    spans: np.ndarray,
    hashes: np.ndarray,
    totals: np.ndarray,
    letters: np.ndarray,
) -> tuple[int, int, int]:
    """Fill the last five arrays, and return how many tokens, spellings and letters they hold.

    It stops early, with no tokens, if `hashes` has no room for another spelling.

    text: code points, with an END character after every document
    classes: the class of every code point
    slots: a zeroed hash table, its size a power of two above that of `hashes`
    ids: each token's spelling, where spelling 0 ends a document
    spans: tokens x 2, each token's start and end; left alone if it has no rows
    hashes: each spelling's 64-bit hash, which is its identity
    totals: spellings x 2, zeroed: each spelling's tokens without and with an ASCII capital first
    letters: the spellings after spelling 0, each followed by a zero, with ASCII in lower case
    """
    # Unsigned indices spare every access the test for a negative index.
    one = np.uint64(1)
    mask = np.uint64(len(slots) - 1)
    position = np.uint64(0)
    after_hyphen = np.uint64(len(text))
    n_tokens, n_spellings, n_letters = 0, 1, 0
    while position < np.uint64(len(text)):
        start = position
        kind = classes[text[position]]
        position += one
        if kind in (SPACE, MARK):
            continue
        letter = text[start]
        digest = _absorb(np.uint64(0), letter)
        if kind >= DIGIT:
            part, last_join = start, SPACE
            may_be_prefix = kind == LETTER and start != after_hyphen
            while True:
                letter = text[position]
                join = classes[letter]
                if join < MARK:
                    if join < JOINER:
                        break
                    before, after = classes[text[position - one]], classes[text[position + one]]
                    if join == JOINER:
                        joins = after == LETTER
                    elif join == HYPHEN:
                        is_short = position - start <= _LONGEST_PREFIX and may_be_prefix
                        joins = after >= DIGIT and (is_short or last_join == HYPHEN)
                    elif before == DIGIT:
                        joins = after == DIGIT
                    else:
                        # Initials keep their periods: "U.S."
                        joins = join == PERIOD and position - part == one
                        if after >= DIGIT:
                            joins = joins and classes[text[position + one + one]] < MARK
                        else:
                            joins = joins and last_join == PERIOD
                    if not joins:
                        break
                    part, last_join = position + one, join
                digest = _absorb(digest, letter)
                position += one
        elif kind == EMOJI:
            position = _end_of_emoji(text, classes, start)
            for index in range(start + one, position):
                digest = _absorb(digest, text[index])
        elif kind != END:
            is_after_word = start > 0 and classes[text[start - one]] >= MARK
            if kind == HYPHEN and is_after_word and classes[text[position]] >= DIGIT:
                after_hyphen = position
                continue
            while text[position] == letter:
                digest = _absorb(digest, letter)
                position += one

        spelling = 0
        if kind != END:
            slot = (digest >> _HALF) & mask
            while slots[slot] != 0 and hashes[slots[slot]] != digest:
                slot = (slot + one) & mask
            if slots[slot] == 0:
                if n_spellings == len(hashes):
                    return 0, n_spellings, n_letters
                slots[slot] = n_spellings
                hashes[n_spellings] = digest
                n_spellings += 1
                for index in range(start, position):
                    letters[n_letters] = _lower(text[index])
                    n_letters += 1
                letters[n_letters] = 0
                n_letters += 1
            spelling = slots[slot]
        ids[n_tokens] = spelling
        totals[spelling, np.uint64(_lower(text[start]) != text[start])] += 1
        if len(spans):
            spans[n_tokens, 0] = start
            spans[n_tokens, 1] = position
        n_tokens += 1
    return n_tokens, n_spellings, n_letters


@kernel
def hash_runs(hashes: np.ndarray, ids: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
    """Hash the sequence of nonzero `hashes[ids]` between each two bounds."""
    for run in range(len(out)):
        digest = np.uint64(0)
        for position in range(bounds[run], bounds[run + 1]):
            value = hashes[np.uint32(ids[np.uint64(position)])]
            digest = (digest ^ (digest >> _HALF)) * _MIX + value if value else digest
        out[run] = digest
