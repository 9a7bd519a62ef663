"""Words and phrases that more texts use than in the fit, whether the model knows them or not.

Of a term's a + b texts, a are new and b are the fit's. If its rate has not changed, a is binomial,
with the new texts' share of all texts as its chance. That share is raised if they are longer.
Where groups repeat a term, both counts are divided by its design effect (Rao and Scott 1992, A
simple method for the analysis of clustered binary data, Biometrics 48).
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse, special

from topictilt.corpus.copies import FEWEST_TEXTS
from topictilt.corpus.language import word_keys
from topictilt.corpus.lexicon import Lexicon, build_lexicon, count_spellings
from topictilt.corpus.ngrams import EncodedChunk, Ngrams, count_documents, extend
from topictilt.corpus.preprocess import Preprocessor
from topictilt.corpus.segmentation import close_gaps
from topictilt.corpus.tokens import cut_into_chunks, tokenize
from topictilt.errors import TopicTiltError
from topictilt.explore.changes import N_FAMILIES
from topictilt.explore.quotes.excerpts import ReadText, quote_table
from topictilt.explore.support import DISCOVERY
from topictilt.stats.linear import members
from topictilt.stats.significance import q_values
from topictilt.tables import Tables, conformed

_LONGEST = 3  # words
_MANY_WORDS = 4_000_000  # in a fit, past which its phrases may have come from a sample
_LEAST_RISE = 1.5  # times the fit's rate. In a large batch, any slight rise would be supported.
_QUOTED_TERMS, _QUOTES, _QUOTE_LENGTH = 30, 3, 200


@dataclass(frozen=True)
class WordCounts:
    """How many of the fit's distinct texts use each of the predictor's words and phrases."""

    texts: np.ndarray | None  # zero for those that are never shown. Format 1 has none.
    n_texts: int
    mean_words: float | None  # in a text


@dataclass(frozen=True)
class NewTexts:
    """Distinct texts. Count data has `features` in place of `texts`."""

    texts: pl.Series | None
    features: sparse.csr_array
    rows: np.ndarray  # positions in the input
    groups: np.ndarray | None
    mean_words: float


def are_shown(ngrams: Ngrams, lexicon: Lexicon) -> np.ndarray:
    """A mask of those that start and end with a word of substance, and have no punctuation."""
    words = ngrams.sequences
    last = words[np.arange(len(words)), ngrams.lengths - 1]
    is_plain = (lexicon.is_word[words] | (words == 0)).all(axis=1)
    return lexicon.is_content[words[:, 0]] & lexicon.is_content[last] & is_plain


def new_term_tables(before: WordCounts, new: NewTexts, preprocessor: Preprocessor) -> Tables:
    """`new_terms`, and `new_term_examples`, which quotes the first of them."""
    if new.texts is None:
        columns = np.flatnonzero(np.bincount(new.features.indices) >= FEWEST_TEXTS)
        uses, lengths = new.features[:, columns], np.ones(len(columns))
        names = preprocessor.feature_names(columns)
    else:
        preprocessor, uses = _with_new_terms(preprocessor, new.texts)
        found, names = preprocessor.term_ngrams, preprocessor.terms.tolist()
        columns, lengths = np.full(len(found), -1), found.lengths
        for length in np.unique(lengths):
            sequences = found.sequences[lengths == length, :length]
            columns[lengths == length] = preprocessor.word_ngrams.columns_of(sequences)
    earlier, n_listed = _earlier_texts(before, columns, lengths, preprocessor)
    uses = uses.astype(bool).astype(np.float32)
    n_texts, documents = uses.shape[0], uses.sum(axis=0).astype(np.int64)
    exposure = n_texts * max(new.mean_words / (before.mean_words or np.inf), 1)
    effects = 1 if new.groups is None else _design_effects(uses, new.groups)
    chance = exposure / (exposure + before.n_texts)
    p_values = special.betainc(documents / effects, earlier / effects + 1, chance)
    # Every term of the fit could have risen, so all count as tests.
    family = np.append(p_values, np.ones(n_listed))
    q = q_values(family[None])[0, : len(names)]
    is_new = (columns < 0) & (lengths == 1)
    if before.texts is not None and is_new.any():
        totals = np.where(preprocessor.word_ngrams.lengths == 1, before.texts, 0) / (1 - chance)
        totals = np.append(totals[totals > 0], documents[is_new])
        forms = [names[place] for place in np.flatnonzero(is_new)]
        pooled = _with_other_forms(uses[:, is_new], forms, preprocessor.language)
        sizes = np.maximum(documents[is_new], pooled) / np.broadcast_to(effects, len(q))[is_new]
        luck = _by_luck(sizes, totals, chance)
        p_values[is_new] = special.betainc(sizes, FEWEST_TEXTS, chance)
        q[is_new] = np.fmin(q[is_new], np.maximum(luck, p_values[is_new]))
    q = np.minimum(2 * N_FAMILIES * q, 1)  # The two tests share this family's chance of error.
    has_risen = documents / exposure >= _LEAST_RISE * earlier / before.n_texts
    order = np.lexsort((lengths, -documents, p_values))
    order = order[((q <= DISCOVERY) & has_risen)[order]]
    table = {
        "term": [names[place] for place in order],
        "documents": documents[order],
        "rate": documents[order] / n_texts,
        "rate_before": np.minimum(earlier[order] / before.n_texts, 1),
        "new": columns[order] < 0,
        "p_value": p_values[order],
        "q_value": q[order],
    }
    return {
        "new_terms": conformed("new_terms", table),
        "new_term_examples": _examples(new, preprocessor, uses, order[:_QUOTED_TERMS]),
    }


def _with_new_terms(known: Preprocessor, texts: pl.Series) -> tuple[Preprocessor, sparse.csr_array]:
    """A copy whose terms are all that enough of these texts use, and their counts.

    Known words keep their ids, and the others follow.
    """
    old = known.subwords.lexicon
    chunks = [
        tokenize(chunk, known.tokenizer, old.dotless_i, old.is_compound)
        for chunk in cut_into_chunks(texts)
    ]
    totals, places = count_spellings(chunks)
    spellings = list(totals)
    unknown = {
        s: totals[s] for s, word in zip(spellings, old.look_up(spellings), strict=True) if not word
    }
    added = build_lexicon(unknown, old.language, old.stem, old.dotless_i).words[1:]
    lexicon = replace(old, words=(*old.words, *added))
    size, ids = len(lexicon.words), lexicon.look_up(spellings)
    blocked, encoded = Ngrams(known.blocked.sequences, size), []
    for chunk, place in zip(chunks, places, strict=True):
        encoded.append(EncodedChunk(ids[place].take(chunk.ids), chunk.bounds))
        blocked.erase(encoded[-1].words)
    words = Ngrams.join([np.flatnonzero(lexicon.is_word)], size)
    runs = [words[count_documents(words, encoded, 1, overlap=True) >= FEWEST_TEXTS]]
    for _ in range(1, _LONGEST):
        runs.append(extend(runs[-1], encoded, FEWEST_TEXTS, 1, by_document=True)[0])
    terms = Ngrams.join([run.sequences for run in runs], size)
    terms = terms[are_shown(terms, lexicon)]
    copy = replace(
        known,
        terms=np.array(close_gaps(terms.names(lexicon.words)), object),
        subwords=replace(known.subwords, lexicon=lexicon),
        blocked=blocked,
        term_ngrams=terms,
        word_ngrams=Ngrams(known.word_ngrams.sequences, size),
    )
    uses = sparse.vstack([terms.count(chunk, overlap=True) for chunk in encoded], format="csr")
    return copy.with_tokenizer(known.tokenizer), uses


def _earlier_texts(
    before: WordCounts, columns: np.ndarray, lengths: np.ndarray, preprocessor: Preprocessor
) -> tuple[np.ndarray, int]:
    """The fit's count of each term, a bound or NaN, and how many terms the fit counted."""
    rare = FEWEST_TEXTS - 1.0
    if before.texts is None:
        return np.where((columns < 0) & (lengths == 1), rare, np.nan), len(preprocessor.terms)
    # A large corpus's phrases come from a sample, which can miss those of middling use.
    phrases = before.texts[(preprocessor.word_ngrams.lengths > 1) & (before.texts > 0)]
    is_large = len(phrases) > 0 and before.n_texts * (before.mean_words or 0) > _MANY_WORDS
    bounds = np.where(lengths > 1, np.median(phrases) if is_large else rare, rare)
    listed = np.maximum(before.texts[columns], rare)
    return np.where(columns < 0, bounds, listed), int(np.count_nonzero(before.texts))


def _with_other_forms(uses: sparse.csr_array, words: list[str], language: str) -> np.ndarray:
    """The texts that use any form of each new word, less those that the fit may have had."""
    try:
        keys = word_keys(words, language, True)
    except TopicTiltError:  # The language has no stemmer.
        keys = words
    stems = np.unique(keys, return_inverse=True)[1]
    texts = (members(stems) @ uses.T).astype(bool).sum(axis=1)
    return (texts - (FEWEST_TEXTS - 1) * (np.bincount(stems) - 1))[stems]


def _by_luck(documents: np.ndarray, totals: np.ndarray, chance: float) -> np.ndarray:
    """How many words are expected to be rare in the fit, and yet in so many new texts.

    Only a word of about that total could be, which makes this test far stronger than one that
    counts every word (Tarone 1990, A modified Bonferroni method for discrete data, Biometrics 46).
    """
    sizes, n_words = np.unique(np.ceil(totals), return_counts=True)
    wanted, places = np.unique(np.floor(documents), return_inverse=True)
    least = np.maximum(wanted[:, None], sizes - (FEWEST_TEXTS - 1))
    tails = special.betainc(least, np.maximum(sizes - least + 1, 1), chance) * (least <= sizes)
    return (tails @ n_words)[places]


def _design_effects(uses: sparse.csr_array, groups: np.ndarray) -> np.ndarray:
    """How many times more each term's count varies among groups than among independent texts."""
    by_group, sizes = members(groups) @ uses, np.bincount(groups)
    rates = uses.sum(axis=0) / len(groups)
    squares = by_group.power(2).sum(axis=0) - 2 * rates * (sizes @ by_group)
    squares += rates**2 * (sizes @ sizes)
    return np.maximum(squares / np.maximum(len(groups) * rates * (1 - rates), 1e-9), 1)


def _examples(
    new: NewTexts, preprocessor: Preprocessor, uses: sparse.csr_array, chosen: np.ndarray
) -> pl.DataFrame:
    rows: list[tuple[object, ...]] = []
    for term in chosen if new.texts is not None else ():
        assert new.texts is not None
        names, ngrams = preprocessor.terms[[term]], preprocessor.term_ngrams[np.array([term])]
        one = replace(preprocessor, terms=names, term_ngrams=ngrams)
        one, quotes = one.with_tokenizer(preprocessor.tokenizer), dict[str, tuple]()
        for row in uses[:, [term]].nonzero()[0][: 4 * _QUOTES].tolist():
            text, found = one.locate(new.texts[row : row + 1].to_list()[0])
            if found and len(quotes) < _QUOTES:
                starts, ends, terms = np.array(found).T
                reading = ReadText(text, starts, ends, terms, True)
                sentence = np.searchsorted(reading.breaks, starts[0], "right")
                first, last = reading.breaks[sentence - 1 : sentence + 1]
                reach = _QUOTE_LENGTH // reading.density // 2
                span = max(first, starts[0] - reach), max(min(last, ends[0] + reach), ends[0])
                # A cut falls between words, where the script has spaces.
                before, after = (
                    text.find(" ", span[0], starts[0]),
                    text.rfind(" ", ends[0], span[1]),
                )
                span = (
                    before + 1 if span[0] > first and before >= 0 else span[0],
                    after if span[1] < last and after >= 0 else span[1],
                )
                quote = reading.quote((int(span[0]), int(span[1])), [0])
                quotes[quote.excerpt] = (names[0], new.rows[row], *quote)
        rows += quotes.values()
    return quote_table("new_term_examples", rows)
