"""The settings of preprocessing, and what it keeps in order to count new text the same way."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast, get_args

import numpy as np
import polars as pl
from scipy import sparse

from topictilt.corpus.cleaning import clean, tidy_spaces
from topictilt.corpus.copies import FEWEST_TEXTS, are_first
from topictilt.corpus.counts import Counts, Weighting, limit_weights, stack_counts, weigh
from topictilt.corpus.encoder import Encoder, unit_rows
from topictilt.corpus.language import check_language
from topictilt.corpus.ngrams import MAX_COLUMNS, EncodedChunk, Ngrams, count_matrix
from topictilt.corpus.passages import WHOLE, Passages, cut_texts
from topictilt.corpus.segmentation import SEPARATOR, require_segmenter, segment
from topictilt.corpus.subwords import Subwords
from topictilt.corpus.tokens import (
    CHUNK_DOCUMENTS,
    Text,
    Texts,
    Tokenizer,
    Tokens,
    cut,
    cut_into_chunks,
    scan,
    spread_sample,
    tokenize,
)
from topictilt.errors import TopicTiltError
from topictilt.limits import MAX_TERMS
from topictilt.threads import thread_map

_FOLLOWER_SAMPLE = 5_000  # texts, which have to be tokenised again
# The next term may come after this many stop words: "cold by the time".
_LONGEST_GAP = 2


@dataclass(frozen=True)
class TextSettings:
    """How texts become counts.

    language: a code such as "en" or "en+es", "none" for no stop list, or None to detect it
    stop_words: words and phrases to remove, besides the language's list
    stem: count the forms of a word together
    phrases: join words that keep together
    rich_features: give the predictor pairs, triples and parts of words, and not only words
    weighting: what a term that a document uses n times weighs: n, log2(1 + n) or 1
    min_documents: how many documents a displayed term needs; None suits the corpus. It needs
        three distinct texts in any case.
    max_terms: the most terms to display
    tokenizer: a function from a text to its tokens, in place of the built-in one
    keywords: words and phrases that become terms if three distinct texts use them
    """

    language: str | None = None
    stop_words: Collection[str] = ()
    stem: bool = False
    phrases: bool = True
    rich_features: bool = True
    weighting: Weighting = "counts"
    min_documents: int | None = None
    max_terms: int = 30_000
    tokenizer: Tokenizer | None = None
    keywords: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.language is not None:
            object.__setattr__(self, "language", check_language(self.language))
        if isinstance(self.stop_words, str):
            raise TopicTiltError("Give the stop words as a list, even when there is only one.")
        if self.weighting not in get_args(Weighting):
            raise TopicTiltError(
                f"Unknown weighting {self.weighting!r}. Use {', '.join(get_args(Weighting))}."
            )
        if self.min_documents is not None and self.min_documents < 1:
            raise TopicTiltError("min_documents must be at least 1.")
        if not 1 <= self.max_terms <= MAX_TERMS:
            raise TopicTiltError(f"max_terms must be between 1 and {MAX_TERMS:,}.")

    @property
    def notes(self) -> list[str]:
        if (self.min_documents or FEWEST_TEXTS) >= FEWEST_TEXTS:
            return []
        return [
            f"min_documents is {self.min_documents}, but a term still needs {FEWEST_TEXTS} "
            "different texts, so that the results give no single text away."
        ]


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """Made by `fit_preprocessor`. It holds vocabularies, and no document.

    The features are `word_ngrams` followed by `subword_ngrams`.
    """

    terms: np.ndarray  # the displayed vocabulary, commonest first
    subwords: Subwords
    blocked: Ngrams  # the user's stop words and the signature terms
    term_ngrams: Ngrams
    word_ngrams: Ngrams
    subword_ngrams: Ngrams
    weighting: str
    weight_limit: float
    known_share: float  # what new text from the same source has in n_known / n_tokens
    signature_terms: pl.DataFrame
    notes: tuple[str, ...]
    needs_tokenizer: bool = False
    needs_segmenter: bool = False
    passage_unit: str = WHOLE  # what texts are cut into, for the topics
    encoder: Encoder | None = None
    least_documents: int | None = None  # that a term needed, among the texts that chose the terms

    def __post_init__(self) -> None:
        sizes = {ngrams.n_words for ngrams in (self.blocked, self.term_ngrams, self.word_ngrams)}
        if (
            sizes != {len(self.subwords.lexicon.words)}
            or self.subword_ngrams.n_words != len(self.subwords.parts)
            or len(self.terms) != len(self.term_ngrams)
            or self.n_features > MAX_COLUMNS
        ):
            raise TopicTiltError("The vocabulary is damaged. Fit the model again.")

    @property
    def tokenizer(self) -> Tokenizer | None:
        """Kept out of the fields, because a model file holds no code."""
        return vars(self).get("_tokenizer")

    @property
    def language(self) -> str:
        return self.subwords.lexicon.language

    @property
    def n_features(self) -> int:
        return len(self.word_ngrams) + len(self.subword_ngrams)

    @cached_property
    def word_features(self) -> np.ndarray:
        """A mask of the features that are single words."""
        is_word = self.subwords.lexicon.is_word[self.word_ngrams.sequences[:, 0]]
        return np.pad(is_word & (self.word_ngrams.lengths == 1), (0, len(self.subword_ngrams)))

    @cached_property
    def _is_known(self) -> np.ndarray:
        return (self.word_ngrams.word_columns >= 0) & self.subwords.lexicon.is_word

    def feature_names(self, indices: Sequence[int] | np.ndarray) -> list[str]:
        """Words are joined by spaces and characters by nothing. A prefix ends in "*"."""
        columns = np.asarray(indices, np.int64)
        is_part = columns >= len(self.word_ngrams)
        names = np.empty(len(columns), object)
        names[~is_part] = self.word_ngrams[columns[~is_part]].names(self.subwords.lexicon.words)
        parts = self.subword_ngrams[columns[is_part] - len(self.word_ngrams)].names(
            self.subwords.parts
        )
        names[is_part] = [name.replace(" ", "") for name in parts]
        return [name.replace("\n", "¶") for name in names]

    def with_tokenizer(self, tokenizer: Tokenizer | None) -> "Preprocessor":
        """A copy that cuts texts with `tokenizer`, which a loaded model has to be given again."""
        copy = replace(self)
        object.__setattr__(copy, "_tokenizer", tokenizer)
        return copy

    def transform(self, texts: Texts, n_jobs: int | None = None) -> Counts:
        """Count texts, or lists of tokens. A row does not depend on the other rows."""
        counts = self.with_passages(self.transform_whole(texts, n_jobs), texts, n_jobs)
        return self.encoded(counts, texts, n_jobs)

    def with_encoder(self, encoder: Encoder | None) -> "Preprocessor":
        return replace(self, encoder=encoder).with_tokenizer(self.tokenizer)

    def encoded(self, counts: Counts, texts: Texts, n_jobs: int | None = None) -> Counts:
        """With any encoder's vectors. A cut text's is its passages' mean, weighted by length."""
        if self.encoder is None or self.encoder.name is None:
            return counts
        if (cut := counts.passages) is None:
            return counts.with_vectors(self.encoder.encode(texts, n_jobs))
        vectors = self.encoder.encode(cut.table["text"], n_jobs)
        lengths = (cut.table["end"].to_numpy() - cut.table["start"].to_numpy()).astype(np.float32)
        places = cut.owners, np.arange(len(vectors))
        sums = sparse.csr_array((lengths, places), (len(texts), len(vectors))) @ vectors
        return counts.with_vectors(unit_rows(sums), vectors)

    def with_passages(self, counts: Counts, texts: Texts, n_jobs: int | None = None) -> Counts:
        """The texts' counts, and those of their passages. Lists of tokens stay whole."""
        if self.passage_unit == WHOLE or not all(isinstance(t, str | None) for t in texts):
            return counts
        table = cut_texts(cast("Iterable[str | None]", texts), self.passage_unit, self.language)
        terms = self.transform_whole(table["text"], n_jobs).terms
        return replace(counts, passages=Passages(table, terms))

    def transform_whole(self, texts: Texts, n_jobs: int | None = None) -> Counts:
        """Like `transform`, with no passages or vectors."""
        parts = thread_map(self._transform_chunk, _chunks(texts), n_jobs)
        if len(texts) == 1:
            [counts] = parts
        else:
            counts = stack_counts(parts, len(texts), len(self.terms), self.n_features)
        limit_weights(counts.terms, self.weight_limit)
        return counts

    def transform_counts(
        self, counts: sparse.sparray | np.ndarray, vocabulary: Sequence[str] | None = None
    ) -> Counts:
        raise TopicTiltError("This model was fitted on texts. Give it texts, not counts.")

    def count(self, tokens: Tokens, spelling_words: np.ndarray) -> Counts:
        """Count one chunk, given each spelling's word id. No document's weight is limited yet."""
        words = self._encode(tokens, spelling_words)
        terms = self.term_ngrams.count(words, overlap=False)
        weigh(terms, self.weighting)
        cells = self.word_ngrams.cells(words, overlap=True)
        if len(self.subword_ngrams):
            parts = self.subwords.encode(tokens, spelling_words, words)
            shift = np.uint32(len(self.word_ngrams))
            cells = np.append(cells, self.subword_ngrams.cells(parts, overlap=True) + shift)
        return Counts(
            terms,
            count_matrix(cells, terms.shape[0], self.n_features),
            tokens.count_words(),
            words.count(self._is_known),
            tokens.fingerprints(),
            tokens.sketches,
        )

    def locate(self, text: Text) -> tuple[str, list[tuple[int, int, int]]]:
        """The text fit for quoting, and the (start, end, term) of each displayed term in it."""
        self._check([text])
        lexicon = self.subwords.lexicon
        if text is None or (isinstance(text, str) and self.tokenizer is None):
            marked = segment(
                tidy_spaces(clean(text or "", lexicon.is_compound).replace(SEPARATOR, " "))
            )
            tokens = scan([marked], spans=True, dotless_i=lexicon.dotless_i)
            shown, spans = marked.replace(SEPARATOR, ""), tokens.spans
            if len(shown) < len(marked):
                marks = np.flatnonzero(np.array([*marked]) == SEPARATOR)
                spans = spans - np.searchsorted(marks, spans)
        else:
            given = SEPARATOR.join(cut(text, self.tokenizer))
            tokens = scan([given], is_cut=True, spans=True, dotless_i=lexicon.dotless_i)
            shown, spans = given.replace(SEPARATOR, " "), tokens.spans
        terms, firsts = self.term_ngrams.find(self._words(tokens), overlap=False)
        starts, ends = spans[firsts, 0], spans[firsts + self.term_ngrams.lengths[terms] - 1, 1]
        return shown, list(zip(starts.tolist(), ends.tolist(), terms.tolist(), strict=True))

    def followers(self, texts: Texts, top: int = 5, n_jobs: int | None = None) -> pl.DataFrame:
        """Each term's `top` commonest next terms within a clause: term, next, count.

        The count is of distinct texts in a sample, and a pair that too few of them use is left out.
        """
        sample = spread_sample(texts, _FOLLOWER_SAMPLE) or [None]
        prints, found = zip(
            *thread_map(self._find_neighbours, _chunks(sample), n_jobs), strict=True
        )
        uses = [
            pairs[is_original[rows]]
            for is_original, (rows, pairs) in zip(are_first(prints), found, strict=True)
        ]
        pairs, counts = np.unique(np.concatenate(uses), return_counts=True)
        pairs, counts = pairs[counts >= FEWEST_TEXTS], counts[counts >= FEWEST_TEXTS]
        first, second = np.divmod(pairs, len(self.terms))
        order = np.lexsort((-counts, first))
        order = order[np.arange(len(order)) - np.searchsorted(first, first) < top]
        names = pl.Series(self.terms, dtype=pl.String)
        return pl.DataFrame(
            {
                "term": names.gather(first[order]),
                "next": names.gather(second[order]),
                "count": counts[order],
            }
        )

    def _find_neighbours(self, texts: list[Text]) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """The texts' letter prints, and each distinct (row, pair of neighbouring terms)."""
        tokens = self._tokenize(texts)
        words = self._words(tokens)
        terms, starts = self.term_ngrams.find(words, overlap=False)
        ends = starts + self.term_ngrams.lengths[terms]
        clause = np.cumsum(~self.subwords.lexicon.is_word[words])[starts]
        is_next = (clause[1:] == clause[:-1]) & (starts[1:] - ends[:-1] <= _LONGEST_GAP)
        rows = np.searchsorted(tokens.bounds, starts[1:], side="right") - 1
        size = len(self.terms)
        uses = np.unique(((rows * size + terms[:-1]) * size + terms[1:])[is_next])
        return tokens.letter_prints(), np.divmod(uses, size**2)

    def _transform_chunk(self, texts: list[Text]) -> Counts:
        tokens = self._tokenize(texts)
        return self.count(tokens, self.subwords.lexicon.look_up(tokens.spellings()))

    def _tokenize(self, texts: list[Text]) -> Tokens:
        self._check(texts)
        lexicon = self.subwords.lexicon
        return tokenize(texts, self.tokenizer, lexicon.dotless_i, lexicon.is_compound)

    def _words(self, tokens: Tokens) -> np.ndarray:
        return self._encode(tokens, self.subwords.lexicon.look_up(tokens.spellings())).words

    def _encode(self, tokens: Tokens, spelling_words: np.ndarray) -> EncodedChunk:
        words = spelling_words.take(tokens.ids)
        self.blocked.erase(words)
        return EncodedChunk(words, tokens.bounds)

    def _check(self, texts: Sequence[Text]) -> None:
        if self.tokenizer is not None or not any(isinstance(text, str) for text in texts):
            return
        if self.needs_tokenizer:
            raise TopicTiltError(
                "This model was fitted with a custom tokenizer, which a model file cannot hold. "
                "Give it the tokenizer again, or give each text as a list of tokens."
            )
        if self.needs_segmenter:
            require_segmenter()


def _chunks(texts: Texts) -> Iterable[list[Text]]:
    """A few texts come as a list, which `thread_map` handles without waking a thread."""
    chunks = cut_into_chunks(texts)
    return list(chunks) if len(texts) <= CHUNK_DOCUMENTS else chunks
