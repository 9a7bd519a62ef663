"""Choosing the two vocabularies: the terms to display and the predictor's features."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import compress

import numpy as np
import polars as pl
from scipy import sparse

from topictilt.corpus.copies import (
    FEWEST_TEXTS,
    find_new_sentences,
    find_originals,
    in_short_answers,
    only_originals,
)
from topictilt.corpus.counts import RowStack
from topictilt.corpus.language import readable_phrase
from topictilt.corpus.lexicon import Lexicon, encode_entries
from topictilt.corpus.ngrams import EncodedChunk, Ngrams, count_documents, extend
from topictilt.corpus.phrases import commonest_forms, find_phrases
from topictilt.corpus.preprocessor import TextSettings
from topictilt.corpus.segmentation import close_gaps
from topictilt.corpus.signatures import Membership, find_signatures
from topictilt.corpus.subwords import Subwords
from topictilt.corpus.tokens import Tokens
from topictilt.errors import TopicTiltError
from topictilt.threads import thread_map

# Samples of so many tokens bound the time and memory of each search.
# Whatever is common enough to keep shows in them.
_PHRASE_SAMPLE = 4_000_000
_FEATURE_SAMPLE = 8_000_000
_COVERAGE_SAMPLE = 1_000_000
_LEAST_PHRASE_COUNT = 5  # Two rare words that meet three or four times look tied by chance.
_LEAST_COVERAGE = 0.7  # Short texts on many subjects would otherwise be left with no terms.
# With capitals on fewer of the tokens, lower case does not show that a word is no name.
_FEW_CAPITALS = 0.02
_LONGEST_FEATURE = 3
# Twice these, for words and for subwords, still fit the kernels' columns.
_MOST_WORDS = 300_000
_MOST_RUNS = 700_000


class VocabularyBuilder:
    """The training texts as word ids, from which blocked words are erased as they are found.

    Every word or sequence that it returns or blocks is in at least FEWEST_TEXTS distinct texts.
    """

    def __init__(
        self,
        chunks: Sequence[Tokens],
        word_ids: Sequence[np.ndarray],
        lexicon: Lexicon,
        n_jobs: int | None,
    ) -> None:
        self.lexicon = lexicon
        self.blocked = self.ngrams([])
        self._chunks, self._word_ids, self.n_jobs = chunks, word_ids, n_jobs
        sizes = [len(chunk.ids) for chunk in chunks]
        self._n_tokens = sum(sizes)
        # One large array goes back to the system when it is freed, which many small ones do not.
        rooms = np.split(np.empty(self._n_tokens, np.int32), np.cumsum(sizes)[:-1])

        def encode(chunk: int) -> EncodedChunk:
            words = word_ids[chunk].take(chunks[chunk].ids, out=rooms[chunk], mode="clip")
            return EncodedChunk(words, chunks[chunk].bounds)

        self._encoded = list(thread_map(encode, range(len(chunks)), n_jobs))
        self._originals = find_originals(chunks, n_jobs)
        self._sentences = find_new_sentences(chunks, self._originals, n_jobs)
        self.n_distinct = sum(int(is_original.sum()) for is_original in self._originals)

    def ngrams(self, parts: Iterable[np.ndarray]) -> Ngrams:
        return Ngrams.join(parts, len(self.lexicon.words))

    def shared(self, spellings: dict[str, int]) -> dict[str, int]:
        """Those of `spellings` whose words enough texts use."""
        is_shared = self._is_shared[self.lexicon.look_up(list(spellings))]
        return dict(compress(spellings.items(), is_shared.tolist()))

    def block(self, ngrams: Ngrams) -> None:
        """Erase `ngrams`, but for the rare ones: to store them would give them away."""
        if not len(ngrams):
            return
        ngrams = self._in_enough_texts(ngrams, self._distinct())
        self.blocked = self.ngrams([self.blocked.sequences, ngrams.sequences])
        list(thread_map(lambda encoded: ngrams.erase(encoded.words), self._encoded, self.n_jobs))
        vars(self).pop("_word_texts", None)

    def phrases(self, least: int) -> Ngrams:
        """Candidates for display, among them those that `least` documents hold."""
        share = min(1, _PHRASE_SAMPLE / self._n_tokens)
        sample = _thin(self._without_copies(), share)
        least = max(_LEAST_PHRASE_COUNT, round(least * share))
        return self._in_enough_texts(find_phrases(sample, self.lexicon, least, self.n_jobs), sample)

    def block_signatures(self, phrases: Ngrams, groups: Membership) -> pl.DataFrame:
        """Block the words and phrases that belong to few groups, and list them."""
        words = np.flatnonzero(self.lexicon.is_word & self._is_shared)
        candidates = self.ngrams([words, phrases.sequences])

        def count(ngrams: Ngrams, chunks: Iterable[EncodedChunk]) -> sparse.csr_array:
            rows = RowStack(groups.matrix.shape[1], len(ngrams))
            for part in thread_map(partial(ngrams.count, overlap=True), chunks, self.n_jobs):
                rows.append(part)
            return groups.count_documents(rows.matrix())

        signatures = find_signatures(
            count(candidates, self._encoded),
            groups.labels,
            is_common=self._common_words()[candidates.sequences].all(axis=1),
            recount=lambda columns: count(candidates[columns], self._without_copies()),
        )
        found = candidates[signatures.columns]
        table = signatures.table(self.names(found))
        self.block(found)
        return table

    def terms(self, phrases: Ngrams, least: int, settings: TextSettings) -> tuple[Ngrams, int]:
        """The displayed vocabulary, commonest first, and how many documents a term needed."""

        def count(phrases: Ngrams) -> tuple[Ngrams, np.ndarray]:
            ngrams = self.ngrams([phrases.sequences, np.flatnonzero(self.lexicon.is_content)])
            chunks = self._without_copies(keep_short=True)
            return ngrams, count_documents(ngrams, chunks, self.n_jobs, overlap=False)

        # A phrase that is too rare gives its occurrences back to its words.
        if len(phrases):
            phrases = phrases[count(phrases)[1][: len(phrases)] >= max(least, FEWEST_TEXTS)]
        keywords = self._keywords(settings)
        if len(keywords):
            is_new = keywords.lengths > 1
            is_new[keywords.columns_in(phrases) >= 0] = False
            phrases = self.ngrams([phrases.sequences, keywords.sequences[is_new]])
        candidates, documents = count(phrases)
        if settings.min_documents is None:
            least = self._lower_to_cover(least, candidates, documents)
        documents *= self._is_shared[candidates.sequences[:, 0]]
        wanted = keywords.columns_in(candidates)
        chosen = choose_terms(documents, least, settings.max_terms, wanted[wanted >= 0])
        return candidates[chosen], least

    def word_features(self, with_runs: bool) -> tuple[Ngrams, float]:
        """Words and their runs, and the share of a new text's words that will be among them."""
        # A text's own use of a word does not make the word known to it.
        is_known = (self._word_texts > FEWEST_TEXTS) & self.lexicon.is_word
        n_known = n_words = 0
        for chunk, words in zip(self._chunks, self._word_ids, strict=True):
            n_known += chunk.totals[is_known[words]].sum()
            n_words += chunk.totals[chunk.is_word].sum()

        singles = _commonest(self._word_texts)
        runs = []
        if with_runs:
            sample = _thin(self._distinct(), _FEATURE_SAMPLE / self._n_tokens)
            runs.append(self._find_runs(singles, sample))
        return self.ngrams([singles.sequences, *runs]), float(n_known / max(n_words, 1))

    def subword_features(self, subwords: Subwords) -> Ngrams:
        def encode(chunk: int) -> EncodedChunk:
            return subwords.encode(self._chunks[chunk], self._word_ids[chunk], self._encoded[chunk])

        chunks = thread_map(encode, range(len(self._chunks)), self.n_jobs)
        sample = _thin(only_originals(chunks, self._originals), _FEATURE_SAMPLE / self._n_tokens)
        singles = _commonest(self._count_singles(sample, len(subwords.parts)))
        if not subwords.by_character:
            return singles
        sample = _thin(sample, _FEATURE_SAMPLE / sum(len(encoded.words) for encoded in sample))
        return Ngrams.join([singles.sequences, self._find_runs(singles, sample)], singles.n_words)

    def names(self, ngrams: Ngrams) -> list[str]:
        """How `ngrams` read. A phrase takes the form that it has most often in the texts."""
        names = ngrams.names(self.lexicon.words)
        columns = np.flatnonzero(ngrams.lengths > 1)
        if len(columns):
            forms = commonest_forms(ngrams[columns], self._chunks, self._distinct())
            for column, spellings in zip(columns.tolist(), forms, strict=True):
                if spellings:
                    names[column] = readable_phrase(spellings, self.lexicon.language)
        return close_gaps(names)

    def _keywords(self, settings: TextSettings) -> Ngrams:
        """Those that enough texts use, but for any that is only stop words."""
        sequences = encode_entries(settings.keywords, self.lexicon, settings.tokenizer)
        sequences = np.unique(sequences[self.lexicon.is_content[sequences].any(axis=1)], axis=0)
        keywords = self.ngrams([sequences])
        return self._in_enough_texts(keywords, self._distinct()) if len(keywords) else keywords

    def _lower_to_cover(self, least: int, candidates: Ngrams, documents: np.ndarray) -> int:
        """The highest threshold up to `least` that leaves the average text most of its terms."""
        shares = np.zeros(least + 1)
        for encoded in _thin(self._without_copies(), _COVERAGE_SAMPLE / self._n_tokens):
            counts = candidates.count(encoded, overlap=False)
            sizes = np.diff(counts.indptr)
            levels = np.minimum(documents[counts.indices], least)
            shares += np.bincount(levels, 1 / np.repeat(sizes, sizes), least + 1)
        return least - int(np.argmax(np.cumsum(shares[::-1]) >= _LEAST_COVERAGE * shares.sum()))

    def _common_words(self) -> np.ndarray:
        """The words that are clearly no names: mostly in lower case, where capitals are in use."""
        totals, capitals = np.zeros((2, len(self.lexicon.words)))
        for chunk, words in zip(self._chunks, self._word_ids, strict=True):
            np.add.at(totals, words, chunk.totals.astype(float))
            np.add.at(capitals, words, chunk.capitals.astype(float))
        is_common = np.array([word.islower() for word in self.lexicon.words])
        is_common &= (capitals < totals / 2) & (capitals.sum() > _FEW_CAPITALS * totals.sum())
        is_common[0] = True
        return is_common

    @property
    def _is_shared(self) -> np.ndarray:
        return self._word_texts >= FEWEST_TEXTS

    def _in_enough_texts(self, ngrams: Ngrams, chunks: Iterable[EncodedChunk]) -> Ngrams:
        return ngrams[count_documents(ngrams, chunks, self.n_jobs, overlap=True) >= FEWEST_TEXTS]

    @cached_property
    def _word_texts(self) -> np.ndarray:
        return self._count_singles(self._distinct(), len(self.lexicon.words))

    def _distinct(self) -> Iterator[EncodedChunk]:
        return only_originals(self._encoded, self._originals)

    def _without_copies(self, keep_short: bool = False) -> Iterator[EncodedChunk]:
        for encoded, (is_new, sizes) in zip(self._encoded, self._sentences, strict=True):
            kept = np.repeat(is_new, sizes)
            if keep_short:
                kept |= in_short_answers(encoded.bounds)
            yield EncodedChunk(encoded.words * kept, encoded.bounds)

    def _count_singles(self, chunks: Iterable[EncodedChunk], n_words: int) -> np.ndarray:
        every = Ngrams.join([np.arange(n_words)], n_words)
        return count_documents(every, chunks, self.n_jobs, overlap=True)

    def _find_runs(self, singles: Ngrams, sample: Sequence[EncodedChunk]) -> np.ndarray:
        """The commonest pairs and triples of `singles` that enough texts share."""
        runs, counts = [], []
        ngrams = singles
        for _ in range(1, _LONGEST_FEATURE):
            ngrams, documents = extend(ngrams, sample, FEWEST_TEXTS, self.n_jobs, by_document=True)
            runs.append(ngrams.sequences)
            counts.append(documents)
        order = np.argsort(-np.concatenate(counts), kind="stable")
        return Ngrams.join(runs, singles.n_words).sequences[order[:_MOST_RUNS]]


def _commonest(documents: np.ndarray) -> Ngrams:
    """The ids that enough texts hold, commonest first."""
    order = np.argsort(-documents[1:], kind="stable")[:_MOST_WORDS] + 1
    return Ngrams.join([order[documents[order] >= FEWEST_TEXTS]], len(documents))


def _thin(chunks: Iterable[EncodedChunk], share: float) -> list[EncodedChunk]:
    """An evenly spread `share` of the documents."""
    if share >= 1:
        return list(chunks)
    thinned, seen = [], 0
    for encoded in chunks:
        sizes = np.diff(encoded.bounds)
        # Steps of the golden ratio fall in with no period that the rows may have.
        is_kept = (seen + np.arange(len(sizes))) * 0.6180339887498949 % 1 < share
        words = encoded.words[np.repeat(is_kept, sizes)]
        thinned.append(EncodedChunk(words, np.append(0, np.cumsum(sizes[is_kept]))))
        seen += len(sizes)
    return thinned


def usual_threshold(n_documents: float) -> int:
    """2 documents of 300, 7 of 10,000 and 39 of 300,000."""
    return max(2, round(n_documents**0.5 / 14))


def choose_terms(
    documents: np.ndarray, least: int, most: int, wanted: np.ndarray | Sequence[int] = ()
) -> np.ndarray:
    """The columns to display, commonest first, given how many documents hold each.

    Those that are `wanted` are chosen before the others, however few documents hold them.
    """
    order = np.argsort(-documents, kind="stable")
    is_wanted = np.isin(order, wanted) & (documents[order] > 0)
    is_common = (documents[order] >= least) & ~is_wanted
    chosen = order[is_wanted | is_common & (np.cumsum(is_common) <= most - is_wanted.sum())]
    if len(chosen) > 0:
        return chosen
    if documents.any():
        raise TopicTiltError(f"No word is in {least} documents. Lower min_documents.")
    raise TopicTiltError(
        f"No usable text: apart from stop words and numbers, no word is in {FEWEST_TEXTS} "
        "different texts, and rarer words are never kept. Check that the text column is the "
        "right one, or add texts."
    )
