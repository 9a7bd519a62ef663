"""The rows behind the figures of words, for every topic and comparison at once.

`place` orders a figure's rows. `order` says which to keep when not all of them fit.
"""

import polars as pl

from topictilt.explore.support import DISCOVERY
from topictilt.report.labels import ems, place_labels
from topictilt.report.results import SUPPORTED, Results, tone
from topictilt.report.style import FARTHEST

_LOADINGS_A_SIDE = 15
_WORDS_A_STOP = 14
_MAP_TERMS, _MAP_LABELS = 900, 260
_CLEAR_LEAN = 1.25
# A ratio beyond e^20 means nothing more, and soon overflows.
RATIOS = (pl.col("estimate", "lower", "upper") * pl.col("span")).clip(-20, 20).exp()
EFFECT = ("term", "estimate", "lower", "upper", "q_value", "documents")
# These texts differ, but the difference is not shown to hold across their groups.
TEXTS_ONLY = (SUPPORTED & (pl.col("q_value").fill_null(1) > DISCOVERY)).alias("texts_only")


def _lists(results: Results, name: str, *keys: str) -> pl.LazyFrame:
    side = pl.col("side")
    # An interaction has four cells, so a word's uses do not divide between two sides.
    plain = [n for n, one in enumerate(results.comparisons) if one.kind != "interaction"]
    # Rounded here, so that the two sides' whole numbers add up to 100.
    percent = pl.when(pl.col("contrast").is_in(plain)).then(pl.col("percent_high").round())
    return (
        results.by_contrast(name)
        .with_columns(tone(SUPPORTED))
        .with_columns(RATIOS, line=pl.int_range(pl.len()).over(*keys, "side"))
        .select(
            *keys,
            *EFFECT,
            TEXTS_ONLY,
            "side",
            "line",
            "probability",
            (100 - percent).alias("percent_low"),
            percent,
            ems=ems(pl.col("term")),
            place=pl.col("estimate").rank("ordinal").over(keys),
            # The paper's ranking lists words whatever the evidence.
            tone=pl.when((side == "neutral") | (side == pl.col("tone")))
            .then(side)
            .otherwise(pl.lit("unclear")),
        )
    )


def words(results: Results) -> pl.LazyFrame:
    return _lists(results, "words", "topic", "contrast")


def general_words(results: Results) -> pl.LazyFrame:
    return _lists(results, "general_words", "contrast").filter(pl.col("side") != "neutral")


def words_along(results: Results) -> pl.LazyFrame:
    term, probability = ("topic", "column", "term"), pl.col("probability")
    with_column = pl.format("{} {}", "covariate", "label")

    def at(end: str, value: pl.Expr) -> pl.Expr:
        is_end = (
            pl.when(pl.col("kind") == "category")
            .then((pl.col(end) == pl.col("label")) | (pl.col(end) == with_column))
            .otherwise(pl.col("value") == value.over("column"))
        )
        return pl.when(is_end).then(probability)

    ends = {
        "at_low": at("low", pl.col("value").min()),
        "at_high": at("high", pl.col("value").max()),
    }
    lean = (pl.col("at_high").max().over(term) / pl.col("at_low").max().over(term)).log(_CLEAR_LEAN)
    # With one topic, or in an older model file, only whole terms were tested.
    is_within = results.has("topic_word_effects")
    keys = ["covariate", "term", *["topic"] * is_within]
    effects = results.by_contrast("topic_word_effects" if is_within else "word_effects")
    has_support = effects.filter(SUPPORTED).select(*keys, leans=True)
    return (
        results.by_column("topic_words_along")
        .join(has_support.unique(), keys, "left", maintain_order="left")
        .with_columns(**ends, stop=pl.col("value").rank("dense").over("topic", "column") - 1)
        .with_columns(
            lean=lean.fill_nan(None),
            most=probability.max().over(term),
            place=probability.rank("ordinal", descending=True).over("topic", "column", "stop"),
        )
        .filter(pl.col("place") <= _WORDS_A_STOP)
        .with_columns(tone(pl.col("leans") & (pl.col("lean").abs() > 1), pl.col("lean")))
        .select(*term, "stop", "label", "probability", "most", "place", "tone")
    )


def word_map(results: Results) -> pl.LazyFrame:
    """The terms with the most evidence of a tilt, among the commonest and a spread of others."""
    documents = pl.col("documents")
    strength = pl.col("estimate").abs() * documents.pow(0.3)
    rank = documents.rank("ordinal", descending=True).over("contrast")
    terms = min(_MAP_TERMS, 4 * _MAP_TERMS // max(len(results.comparisons), 1))
    found = (
        results.by_contrast("word_effects")
        .with_columns(among=pl.len().over("contrast"))
        .filter(documents > 0, pl.col("estimate").is_finite())
        .with_columns(
            strength=strength
            * pl.when(TEXTS_ONLY).then(0.1).when(SUPPORTED).then(1).otherwise(0.01)
        )
        .filter(
            (pl.col("strength").rank("ordinal", descending=True).over("contrast") <= terms // 2)
            | (rank <= terms // 4)
            | (rank % (pl.len().over("contrast") // (terms // 4) + 1) == 0)
        )
        .sort("strength", descending=True, maintain_order=True)
        .select(
            "contrast", "term", RATIOS, "q_value", "documents", "among", tone(SUPPORTED), TEXTS_ONLY
        )
        .collect()
    )
    x, y = documents.log(), pl.col("estimate").log(2).clip(-FARTHEST, FARTHEST)
    maps = found.partition_by("contrast")
    tried = _MAP_LABELS * terms // _MAP_TERMS
    return pl.concat(
        [place_labels(one, "term", x, y, tried, edge=FARTHEST) for one in maps] or [found]
    ).lazy()


def loadings(results: Results) -> pl.LazyFrame:
    estimate = pl.col("estimate")
    return (
        results.by_contrast("loadings")
        .select("contrast", "term", estimate="loading", among=pl.len().over("contrast"))
        .with_columns(tone(estimate != 0))
        .filter(
            estimate.abs().rank("ordinal", descending=True).over("contrast", "tone")
            <= _LOADINGS_A_SIDE
        )
        .with_columns(place=estimate)
    )
