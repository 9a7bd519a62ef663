"""What each topic is: its label, words and diagnostics, and how topics relate."""

import numpy as np
import polars as pl

from topictilt.corpus.stop_words import negations
from topictilt.explore.labels import label_topics
from topictilt.explore.study import Study, Subsample
from topictilt.inference.coherence import coherence, top_terms
from topictilt.inference.frex import exclusivity, frex_terms, ownership
from topictilt.inference.levels import Scaling
from topictilt.kernels.effects import divide_by_probability
from topictilt.kernels.lanes import pad
from topictilt.kernels.products import product
from topictilt.kernels.sparse import sparse_rows

_UNUSED = 0.05  # of an even share. So is a topic with less than one word.
_TOPICS_PER_TERM = 3
_LEAST_TERM_SHARE = 0.05


def topic_table(sample: Subsample) -> pl.DataFrame:
    """The `topics` table. `stability` is left empty."""
    study = sample.study
    words, shares, n_topics = study.topics.words, study.topics.shares, study.n_topics
    units = sample if study.cut is None else Subsample.draw(study.of_passages)
    language = "en" if study.preprocessor is None else study.preprocessor.language
    # A negation counts in the model, but says nothing in a list of words without its sentence.
    denials = {form for word in negations(language) for form in (word, word.replace("'", ""))}
    top = top_terms(study.topics.own_words * ~study.term_names.is_in(list(denials)).to_numpy())
    term_counts = sample.counts.sum(axis=0) * (study.n_documents / len(sample.rows))
    return pl.DataFrame(
        {
            "topic": np.arange(1, n_topics + 1),
            "label": label_topics(*topic_uses(units), study.terms, language),
            "share": np.average(study.shares, axis=0, weights=study.weights),
            "top_words": [", ".join(row) for row in study.terms[top]],
            "frex_words": [", ".join(row) for row in study.terms[frex_terms(words, term_counts)]],
            "coherence": coherence(sample.counts, top),
            "exclusivity": exclusivity(words, top),
            "unused": shares < min(max(_UNUSED / n_topics, 1 / term_counts.sum()), shares.max()),
            "stability": pl.Series([None] * n_topics, dtype=pl.Float64),
        }
    )


def topic_uses(sample: Subsample) -> tuple[np.ndarray, np.ndarray]:
    """How often each topic's documents use each term, and how partial those uses are: K x terms.

    Uses include the tilt, which can hold a subject's words, and leave out the background.
    Partiality is the largest distance, in standard deviations of a feature, between a term's uses
    in the topic and all the topic's words.
    """
    study, assignments = sample.study, sample.study.assignments
    pull, words = pad(assignments.pull[sample.rows]), assignments.mixture.words
    ratios = sample.counts.astype(np.float32)
    divide_by_probability(sparse_rows(sample.counts), words, pull, ratios.data)
    pull, words = pull[:, : study.n_topics], words[:, : study.n_topics]

    def total(values: np.ndarray) -> np.ndarray:
        weights = (values * study.unit_weights[sample.rows]).astype(np.float32)
        return (words * product(ratios, pull * weights[:, None], transposed=True)).T.astype(float)

    # A topic that no document of the sample uses is described by the model's words.
    uses = total(np.ones(len(pull))) + 1e-6 * study.topics.words + 1e-30
    scaling, partiality = Scaling.of(study.matrix), np.zeros_like(uses)
    # The indicators of many levels are not standardised, and have no sides.
    for feature in scaling.apply(study.matrix[sample.rows]).T[scaling.offset == scaling.mean]:
        sums = total(feature)
        distances = np.abs(sums / uses - (sums.sum(axis=1) / uses.sum(axis=1))[:, None])
        partiality = np.maximum(partiality, distances - uses**-0.5)  # less its standard error
    sizes = uses.sum(axis=1, keepdims=True)
    return study.topics.without_background(uses / sizes) * sizes + 1e-300, partiality


def term_topics(study: Study) -> pl.DataFrame:
    """The few topics that account for most of each term's uses."""
    owned = ownership(study.topics.words * study.topics.shares[:, None]).T
    topics = top_terms(owned, _TOPICS_PER_TERM)
    shares = np.take_along_axis(owned, topics, axis=1)
    terms, places = np.nonzero((shares >= _LEAST_TERM_SHARE) | (shares == shares[:, :1]))
    return pl.DataFrame(
        {
            "term": pl.Series(study.terms, dtype=pl.String).gather(terms),
            "topic": topics[terms, places] + 1,
            "share": shares[terms, places],
        }
    )


def share_covariances(study: Study) -> pl.DataFrame:
    """topic, other, covariance: how shares vary together over documents. Merges add these."""
    matrix = np.cov(study.shares, rowvar=False, aweights=study.weights, ddof=0)
    topic, other = np.indices((study.n_topics, study.n_topics)).reshape(2, -1) + 1
    return pl.DataFrame({"topic": topic, "other": other, "covariance": matrix.ravel()})


def topic_correlations(covariances: pl.DataFrame) -> pl.DataFrame:
    """The correlation of every two topics' shares, in both orders. Null if one never varies."""
    is_own = pl.col("topic") == pl.col("other")
    variance = pl.when(is_own & (pl.col("covariance") > 1e-20)).then("covariance").max()
    spread = (variance.over("topic") * variance.over("other")).sqrt()
    correlation = (pl.col("covariance") / spread).clip(-1, 1)
    return covariances.select("topic", "other", correlation=correlation).filter(~is_own)
