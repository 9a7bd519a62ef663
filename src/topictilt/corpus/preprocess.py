"""Fit preprocessing to a corpus. The texts are read once; every later pass is over word ids."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from topictilt import progress
from topictilt.corpus.count_matrix import CountPreprocessor, fit_count_preprocessor
from topictilt.corpus.counts import Counts, choose_weight_limit, limit_weights, stack_counts
from topictilt.corpus.language import choose_language
from topictilt.corpus.lexicon import build_lexicon, count_spellings, keep_used, user_stop_words
from topictilt.corpus.ngrams import Ngrams
from topictilt.corpus.preprocessor import Preprocessor, TextSettings
from topictilt.corpus.repair import CompoundTest
from topictilt.corpus.segmentation import needs_segmenting, require_segmenter
from topictilt.corpus.signatures import NO_SIGNATURES, Membership, describe_signatures
from topictilt.corpus.subwords import Subwords
from topictilt.corpus.tokens import Texts, Tokens, cut_into_chunks, spread_sample, tokenize
from topictilt.corpus.vocabulary import VocabularyBuilder, usual_threshold
from topictilt.errors import TopicTiltError
from topictilt.threads import meanwhile, thread_map

__all__ = [
    "CountPreprocessor",
    "Counts",
    "Preprocessor",
    "TextSettings",
    "fit_count_preprocessor",
    "fit_preprocessor",
]

_SCRIPT_SAMPLE = 1_000  # texts, which are enough to tell whether words have spaces between them


def fit_preprocessor(
    texts: Texts,
    settings: TextSettings | None = None,
    groups: pl.Series | np.ndarray | Sequence | None = None,
    n_jobs: int | None = None,
    n_documents: int | None = None,
) -> tuple[Preprocessor, Counts]:
    """Choose the vocabularies, and count `texts` just as `Preprocessor.transform` would.

    texts: strings, or lists of tokens
    groups: each text's author or the like. Terms that belong to few groups are removed.
    n_documents: the size of the whole corpus, when `texts` is a sample of it
    """
    settings = settings or TextSettings()
    if len(texts) == 0:
        raise TopicTiltError("No usable text: there are no documents.")
    members = None if groups is None else Membership.of(groups, len(texts))
    sample = spread_sample(texts, _SCRIPT_SAMPLE)
    is_unsegmented = needs_segmenting(
        [t if isinstance(t, str) else " ".join(map(str, t)) for t in sample if t]
    )
    needs_segmenter = (
        is_unsegmented and settings.tokenizer is None and any(isinstance(t, str) for t in sample)
    )
    if needs_segmenter:
        require_segmenter()

    breaks: list[tuple[str, str]] = []

    def note_break(start: str, end: str) -> bool:
        """No word is known yet, so every broken one is joined for now."""
        breaks.append((start, end))
        return False

    def read(dotless_i: bool, is_compound: CompoundTest = note_break) -> list[Tokens]:
        breaks.clear()
        cut = partial(
            tokenize, tokenizer=settings.tokenizer, dotless_i=dotless_i, is_compound=is_compound
        )
        return list(thread_map(cut, cut_into_chunks(texts), n_jobs))

    with progress.stage("Reading words"):
        chunks = read(dotless_i=False)
    with progress.stage("Choosing terms"):
        spellings, places = count_spellings(chunks)
        language, notes = choose_language(settings.language, spellings)
        # Only now is it known how capitals fold, so Turkish is read twice.
        if dotless_i := language.partition("+")[0] == "tr":
            chunks.clear()
            chunks += read(dotless_i)
            spellings, places = count_spellings(chunks)

        def start(known: dict[str, int], stem: bool) -> VocabularyBuilder:
            lexicon = build_lexicon(known, language, stem, dotless_i)
            words = lexicon.look_up(list(spellings))
            return VocabularyBuilder(chunks, [words[place] for place in places], lexicon, n_jobs)

        # A stem is shown as one of its forms, which must not be a rare one.
        known = start(spellings, stem=False).shared(spellings) if settings.stem else spellings
        known = _without_compounds(known, breaks)
        share = len(texts) / max(len(texts), n_documents or 0)
        draft = _choose(
            start(known, settings.stem), settings, members, is_unsegmented, share, notes
        )
    with progress.stage("Counting terms", len(chunks)) as advance:
        lexicon = draft.subwords.lexicon
        if any(lexicon.is_compound(*halves) for halves in set(breaks)):
            chunks.clear()
            chunks += read(dotless_i, lexicon.is_compound)
            spellings, places = count_spellings(chunks)
        words = lexicon.look_up(list(spellings))

        def take_chunks() -> Iterator[tuple[Tokens, np.ndarray]]:
            # Each chunk is let go once it is counted, which makes room for the matrices.
            for place in places:
                yield chunks.pop(0), words[place]
                advance()

        parts = thread_map(lambda job: draft.count(*job), take_chunks(), n_jobs)
        counts = stack_counts(parts, len(texts), len(draft.terms), draft.n_features)
    limit = choose_weight_limit(counts.terms)
    limit_weights(counts.terms, limit)
    fitted = replace(
        draft,
        weight_limit=limit,
        needs_tokenizer=settings.tokenizer is not None,
        needs_segmenter=needs_segmenter,
    )
    return fitted.with_tokenizer(settings.tokenizer), counts


def _without_compounds(spellings: dict[str, int], breaks: list[tuple[str, str]]) -> dict[str, int]:
    """Drop the spellings that only ever came of joining two words at a line end."""
    compounds = {
        start + end
        for (start, end), uses in Counter(breaks).items()
        if start in spellings and end in spellings and spellings.get(start + end) == uses
    }
    return {s: n for s, n in spellings.items() if s not in compounds} if compounds else spellings


def _choose(
    builder: VocabularyBuilder,
    settings: TextSettings,
    groups: Membership | None,
    is_unsegmented: bool,
    share: float,
    notes: list[str],
) -> Preprocessor:
    """The vocabularies of the builder's texts, which are this `share` of all the documents."""
    builder.block(user_stop_words(settings.stop_words, builder.lexicon, settings.tokenizer))

    notes += settings.notes
    least = settings.min_documents or usual_threshold(builder.n_distinct / share)
    least = min(least, max(2, round(least * share)))
    phrases = builder.phrases(least) if settings.phrases else builder.ngrams([])
    signatures = NO_SIGNATURES.table([])
    if groups is not None:
        signatures = builder.block_signatures(phrases, groups)
        notes += describe_signatures(signatures)

    def choose_features() -> tuple[Ngrams, float, tuple[str, ...], Ngrams]:
        parts: tuple[str, ...] = ("",)
        of_parts = Ngrams.join([], len(parts))
        if settings.rich_features:
            subwords = Subwords.of(builder.lexicon, by_character=is_unsegmented)
            parts, (of_parts,) = keep_used(subwords.parts, builder.subword_features(subwords))
        return *builder.word_features(settings.rich_features), parts, of_parts

    with meanwhile(choose_features, builder.n_jobs) as features:
        terms, least = builder.terms(phrases, least, settings)
        names = builder.names(terms)
        word_ngrams, known_share, parts, subword_ngrams = features()
    words, (blocked, terms, word_ngrams) = keep_used(
        builder.lexicon.words, builder.blocked, terms, word_ngrams
    )
    return Preprocessor(
        terms=np.array(names),
        subwords=Subwords(replace(builder.lexicon, words=words), parts, is_unsegmented),
        blocked=blocked,
        term_ngrams=terms,
        word_ngrams=word_ngrams,
        subword_ngrams=subword_ngrams,
        weighting=settings.weighting,
        weight_limit=np.inf,
        known_share=known_share,
        signature_terms=signatures,
        notes=tuple(notes),
        least_documents=least,
    )
