"""Words and phrases that the user lists, as sequences of word ids."""

import re
from collections.abc import Sequence

import numpy as np

from topictilt.corpus.grams import Grams
from topictilt.corpus.language import readable
from topictilt.corpus.lexicon import Lexicon
from topictilt.corpus.settings import TextSettings
from topictilt.corpus.tokens import Tokenizer, cut_into_chunks, tokenize

_LONGEST_ENTRY = 100


def spell_out(entries: Sequence[str], lexicon: Lexicon, tokenizer: Tokenizer | None) -> np.ndarray:
    """Each entry's word ids, without punctuation at its ends. Zeros if a word is unknown."""
    rows = []
    for chunk in cut_into_chunks(entries):
        tokens = tokenize(chunk, tokenizer)
        words = lexicon.look_up(tokens.pieces())[tokens.ids].tolist()
        is_word = tokens.is_word[tokens.ids].tolist()
        for start, end in zip(tokens.bounds[:-1].tolist(), tokens.bounds[1:].tolist(), strict=True):
            places = [place for place in range(start, end) if is_word[place]] or [start]
            row = words[places[0] : places[-1] + 1]
            rows.append(row if all(row) and len(row) <= _LONGEST_ENTRY else [])
    sequences = np.zeros((len(rows), max([1, *map(len, rows)])), np.int32)
    for sequence, row in zip(sequences, rows, strict=True):
        sequence[: len(row)] = row
    return sequences


def user_stop_words(settings: TextSettings, lexicon: Lexicon) -> Grams:
    """The sequences that the user's stop words stand for."""
    entries = sorted({str(entry).strip() for entry in settings.stop_words})
    whole = lexicon.look_up(entries)
    # "R-VA" is no less a state's name than "VA".
    listed = {readable(entry.lower(), lexicon.language) for entry in entries}
    compounds = [
        word
        for word, name in enumerate(lexicon.words if entries else ())
        if "-" in name and (parts := re.findall("[^-]{2,}", name)) and listed.issuperset(parts)
    ]
    singles = np.append(whole, compounds)
    parts = [singles, spell_out(entries, lexicon, settings.tokenizer)]
    grams = Grams.join(parts, len(lexicon.words))
    return grams[grams.lengths > 0]
