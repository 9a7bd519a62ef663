"""What a fit did to the texts, and how it found its topics and its predictor."""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from topictilt.analysis.state import AnalysisState
from topictilt.catalog import MODELS
from topictilt.corpus.copies import FEWEST_TEXTS
from topictilt.corpus.passages import WHOLE
from topictilt.corpus.preprocess import CountPreprocessor, TextSettings
from topictilt.corpus.stop_words import stop_words
from topictilt.data.plan import RowPlan
from topictilt.explore.methods.wording import in_words, named
from topictilt.inference.topics import Topics
from topictilt.models.stack.predictor import SentenceVectors, TopicShares, WordFeatures
from topictilt.read.table import plural
from topictilt.stats.folds import LATER, RANDOM, UNSEEN

Sentences = Iterator[str]

_WEIGHTINGS = {
    "counts": "Terms were weighted by their counts",
    "log": "A term that a document used n times weighed log2(1 + n)",
    "presence": "A term counted once in a document, however often it was used",
}
_SOURCES = {
    WordFeatures: "the texts' words",
    TopicShares: "the shares of topics fitted without the labels",
    SentenceVectors: "the sentence vectors",
}


class _FitAccount(NamedTuple):
    state: AnalysisState
    plan: RowPlan

    @property
    def topics(self) -> Topics:
        return self.state.model.topics_

    def setting(self, name: str) -> object:
        return self.state.model.get_params().get(name)


def describe_fitting(state: AnalysisState, plan: RowPlan) -> str:
    """Sentences that stay true when the model is applied to other data."""
    fit = _FitAccount(state, plan)
    return " ".join(sentence for part in _PARTS for sentence in part(fit))


def _data(fit: _FitAccount) -> Sentences:
    summary = fit.state.summary
    lost = summary["excluded"]
    yield (
        f"We analysed {plural(summary['documents'], 'document')} with topictilt "
        f"{summary['version']} (random seed {fit.state.options.seed})"
        + (f", after leaving out {plural(lost, 'row')} that could not be used." if lost else ".")
    )
    columns = []
    for name, column in fit.state.designs.columns.items():
        kind = "an ordered scale" if column.kind == "scale" else f"a {column.kind}"
        against = f" with the reference level “{column.reference}”" if column.reference else ""
        columns.append(f"“{name}” as {kind}{against}")
    yield f"We read {in_words(columns)}."


def _words(fit: _FitAccount) -> Sentences:
    preprocessor = fit.state.preprocessor
    if isinstance(preprocessor, CountPreprocessor):
        yield "The texts came as counts of terms."
        return
    if preprocessor.needs_tokenizer:
        yield "Texts were split by a tokenizer of our own."
    if preprocessor.needs_segmenter:
        yield "Text without spaces was split by ICU's word breaker."
    stemmed = " and stemmed by Snowball" if fit.state.options.stem else ", and not stemmed"
    yield f"Words were lower-cased{stemmed}."
    if n_phrases := int((preprocessor.term_ngrams.lengths > 1).sum()):
        yield (
            f"Words that keep together were joined into {plural(n_phrases, 'phrase')} by "
            "normalised pointwise mutual information (Bouma 2009)."
        )
    elif fit.state.options.phrases:
        yield "No words kept together enough to be joined into a phrase."


def _removed(fit: _FitAccount) -> Sentences:
    language, counts = fit.state.preprocessor.language, fit.state.summary["removed_terms"]
    removed = [
        "English stop words" if code == "en" else f"stop words from stopwordsiso's list “{code}”"
        for code in language.split("+")
        if stop_words(code)
    ]
    if n_own := counts["own_stop_words"]:
        removed.append(f"{plural(n_own, 'stop word')} of our own")
    if n_signatures := counts["signature_terms"]:
        group = fit.state.summary["group"]
        removed.append(f"{plural(n_signatures, 'term')} peculiar to few groups of “{group}”")
    yield f"We removed {in_words(removed)}." if removed else "No stop word was removed."


def _vocabulary(fit: _FitAccount) -> Sentences:
    options, preprocessor = fit.state.options, fit.state.preprocessor
    limits = [f"{FEWEST_TEXTS} distinct texts"]
    least = (
        options.min_documents
        if isinstance(preprocessor, CountPreprocessor)
        else preprocessor.least_documents
    )
    if least and least > FEWEST_TEXTS:
        is_sampled = fit.plan.sample.n_documents < fit.plan.whole.n_documents
        limits.insert(0, plural(least, "document") + " of the sample" * is_sampled)
    n_most = options.max_terms or TextSettings.max_terms
    is_full = len(preprocessor.terms) == n_most
    most = f", and at most the {n_most:,} commonest were kept" * is_full
    yield (
        f"A term had to be in at least {in_words(limits)}{most}, which left "
        f"{plural(len(preprocessor.terms), 'term')}."
    )
    yield (
        f"{_WEIGHTINGS[preprocessor.weighting]}, with a document's total capped at "
        f"{preprocessor.weight_limit:,.0f}."
    )


def _samples(fit: _FitAccount) -> Sentences:
    plan, n_all = fit.plan, fit.plan.whole.n_documents
    steps = {
        "The vocabulary came from": plan.sample.n_documents,
        "The model was fitted to": plan.for_topics.n_documents,
    }
    for step, size in steps.items():
        if size < n_all:
            yield f"{step} a sample of {plural(size, 'document')}."


def _passages(fit: _FitAccount) -> Sentences:
    if (unit := fit.state.preprocessor.passage_unit) != WHOLE and fit.plan.sample.cut is not None:
        yield (
            f"Texts were cut into {unit}s for the model, and those were pooled within each "
            "document for the tests."
        )


def _model(fit: _FitAccount) -> Sentences:
    state, topics = fit.state, fit.topics
    options, wording, citation = state.options, state.designs.wording, None
    if options.by:
        citation = MODELS[options.model].citation
    if citation is None:
        yield "We fitted latent Dirichlet allocation (Blei, Ng and Jordan 2003)."
    else:
        source = citation.short
        if options.model == "slda" and state.designs.first.levels:
            source += "; Wang, Blei and Fei-Fei 2009"
        given = options.by[:1]
        if state.model._can_use("covariates"):
            given = (*options.by, *(pair.name for pair in wording.interactions), *options.control)
        yield f"We fitted {citation.model} ({source}), given {named(given)}."
    if len(topics.tilt) and len(topics.words) > 1:
        yield (
            "A word's tilt had a part that all topics share and, for commoner words, a part for "
            "each topic."
            if topics.specific_tilt.size
            else "Each word had one tilt for all topics."
        )
    if len(topics.prevalence.coefficients) and len(topics.words) > 1:
        yield (
            f"The prior on topic shares depended on {named(options.covariates)}, by "
            "Dirichlet-multinomial regression (Mimno and McCallum 2008)."
        )
    elif len(topics.words) > 1 and options.model == "irtm":
        yield "No column changed the prior on topic shares."


def _number_of_topics(fit: _FitAccount) -> Sentences:
    if sentence := fit.state.summary["topics_method"]:
        yield sentence


def _start(fit: _FitAccount) -> Sentences:
    topics = fit.topics
    if len(topics.words) == 1 or fit.setting("n_components") is None:  # DiscLDA has its own.
        return
    if fit.setting("sparsity") is not None:
        yield "The topics were LDA's (Blei, Ng and Jordan 2003), held fixed under the tilt."
    elif fit.setting("init") == "lda" and fit.setting("method") == "batch":
        yield "The topics started from those of LDA (Blei, Ng and Jordan 2003), with no tilt."
    elif topics.guide is None:
        yield (
            "The topics started from varimax on singular vectors (Rohe and Zeng 2023), refined by "
            "spherical k-means (Dhillon and Modha 2001)."
        )
    if topics.is_subject.any():
        names = (
            name for name, _ in compress(fit.state.designs.wording.features, topics.is_subject)
        )
        yield (
            f"The levels of {named(dict.fromkeys(names))} differed in subject, so the topics were "
            "fitted before their tilt."
        )


def _vectors(fit: _FitAccount) -> Sentences:
    if (encoder := fit.state.preprocessor.encoder) is None:
        return
    revision = f" (revision {encoder.revision})" if encoder.revision else ""
    origin = f"came from the encoder {encoder.name}{revision}" if encoder.name else "were our own"
    yield f"Sentence vectors {origin}."
    if fit.topics.guide is not None:
        yield (
            "Their clusters, by spherical k-means (Dhillon and Modha 2001), started the topics and "
            "set each text's prior."
        )


def _keywords(fit: _FitAccount) -> Sentences:
    if names := list(fit.state.options.keyword_topics):
        yield (
            f"We gave keywords for {named(names)}. Such a topic started from the texts nearest to "
            "its keywords, and was held near the words that occur with them, as with anchor words "
            "(Arora et al. 2013)."
        )


def _estimation(fit: _FitAccount) -> Sentences:
    state = fit.state
    if fit.setting("method") == "online":
        yield "The model was fitted online, in minibatches."
    elif not state.summary["converged"]:
        yield "The fit stopped before it had converged."
    if given := state.options.pairs("set"):
        yield f"We set {in_words(f'{name} = {value}' for name, value in given.items())}."
    if fit.topics.has_background:
        yield "Top words leave out a background of the words that are common in most topics."
    if n_refits := state.options.stability:
        yield (
            f"Each topic's stability is its mean cosine with its match in "
            f"{plural(n_refits, 'refit')}, each to about nine tenths of the data."
        )


def _predictor(fit: _FitAccount) -> Sentences:
    state, training = fit.state, fit.plan.for_predictor
    if not state.options.by:
        return
    sources = in_words(_SOURCES[type(source)] for source in state.predictor.model.sources_)
    yield (
        f"Predictions of {named(state.options.by)} came not from that model, but from stacked "
        f"linear models (Wolpert 1992) on {sources}."
    )
    if training.n_documents < fit.plan.whole.n_documents:
        yield f"The predictor used {training.n_documents:,} of the documents."
    plans = set(state.general_tables["scores"]["folds"])
    folds = f"{len(np.unique(training.folds))} folds"
    ways = {
        UNSEEN: f"on {folds} that hold out whole groups of “{state.summary['group']}”",
        RANDOM: f"on {folds if training.groups is None else 'folds'} of random documents",
        LATER: "on the latest documents after learning from the earlier ones",
    }
    scored = in_words(way for plan, way in ways.items() if plan in plans)
    yield f"The predictor was scored out of sample {scored}."
    yield "Copies of a text were held out together."


_PARTS = (
    *(_data, _words, _removed, _vocabulary, _samples, _passages),
    *(_model, _number_of_topics, _start, _vectors, _keywords, _estimation, _predictor),
)
