"""The rows behind the figures of topics, groups and scores. `word_rows` explains the columns."""

import polars as pl

from topictilt.catalog import MODELS
from topictilt.covariates.columns import DAYS_A_YEAR
from topictilt.explore.findings.kinds import RETURNS
from topictilt.explore.support import DISCOVERY
from topictilt.report.labels import place_labels
from topictilt.report.results import SUPPORTED, MissingTable, Results, tone
from topictilt.report.word_rows import TEXTS_ONLY
from topictilt.stats.folds import LATER, NEW, RANDOM, UNCHECKED, UNSEEN

_ESTIMATE = pl.col("estimate")
_INTERVAL = ("label", "estimate", "lower", "upper")
_MOST_GROUPS = 200
_LABELLED_TOPICS = 60
# Dates arrive as days since 1970.
_IS_DATE = pl.col("kind") == "date"
_MILLISECONDS_A_DAY = 86_400_000
ALONG = pl.col("value") * pl.when(_IS_DATE).then(_MILLISECONDS_A_DAY).otherwise(1)
# A change in a 0/1 column is one of chance, in percentage points.
_IN_UNITS = pl.col("estimate", "lower", "upper") * pl.when("is_binary").then(100).otherwise(1)
_METHODS = {
    "default predictor": "Default predictor",
    "plain model": "Topic model alone",
    "linear baseline": "Linear text model",
    "guess": "Guessing",
}


def _largest_first(size: pl.Expr, *keys: str) -> pl.Expr:
    rank = size.fill_null(0).rank("ordinal", descending=True)
    return (rank.over(keys) if keys else rank).alias("order")


def require_several_topics(results: Results) -> None:
    """With only one, its share is always the whole and there is nothing to compare."""
    if not results.has("topics") or len(results.tables["topics"]) < 2:
        raise MissingTable("topics")


def _is_discovery(results: Results, name: str, q_value: str = "q_value") -> pl.Expr:
    """Among many topics, some intervals exclude zero by chance. Older model files have no more."""
    if results.has(name) and q_value in results.tables[name].columns:
        return pl.col(q_value) <= DISCOVERY
    return pl.col("lower") * pl.col("upper") > 0


def _among_topics(results: Results, rows: pl.LazyFrame) -> pl.LazyFrame:
    require_several_topics(results)
    return results.with_topic_names(rows)


def _with_fragility(results: Results, rows: pl.LazyFrame) -> pl.LazyFrame:
    """Add `fragile`: whether the topic's effect failed to return in the refits."""
    if not results.has("topic_effects") or "robustness" not in results.tables["topic_effects"]:
        return rows.with_columns(fragile=False)
    keys = [key for key in ("topic", "covariate", "level") if key in rows.collect_schema()]
    fragile = (pl.col("robustness") <= RETURNS).any().alias("fragile")
    marks = results.table("topic_effects").group_by(keys).agg(fragile)
    return rows.join(marks, keys, "left", nulls_equal=True, maintain_order="left")


def topic_shares(results: Results) -> pl.LazyFrame:
    rows = _among_topics(results, results.table("topics").select("topic"))
    return rows.with_columns(_largest_first(pl.col("share")), place=-pl.col("share"))


def topic_effects(results: Results) -> pl.LazyFrame:
    return (
        _among_topics(results, _with_fragility(results, results.by_contrast("topic_effects")))
        .with_columns(pl.col("estimate", "lower", "upper") * pl.col("span") * 100)
        .select(
            "contrast",
            "topic",
            *_INTERVAL,
            "q_value",
            "fragile",
            tone(SUPPORTED),
            TEXTS_ONLY,
            place=_ESTIMATE,
        )
        .with_columns(_largest_first(_ESTIMATE.abs(), "contrast"))
    )


def changes(results: Results) -> pl.LazyFrame:
    is_clear = pl.col("q_value") <= DISCOVERY
    return (
        _among_topics(results, results.table("changes"))
        .with_columns(pl.col("estimate", "lower", "upper") * 100)
        .select("topic", *_INTERVAL, "before", "after", "q_value", tone(is_clear), place=-_ESTIMATE)
        .with_columns(_largest_first(_ESTIMATE.abs()))
    )


def importance(results: Results) -> pl.LazyFrame:
    """Topics by their pull on a number's average, which is their share times their association."""
    pull, is_clear = _ESTIMATE * pl.col("share"), _is_discovery(results, "importance")
    return (
        _among_topics(results, _with_fragility(results, results.by_column("importance")))
        .rename({"association": "estimate"})
        .drop_nulls("estimate")
        .with_columns(_IN_UNITS)
        .select("column", "topic", "share", *_INTERVAL, "fragile", tone(is_clear), place=pull)
        .with_columns(_largest_first(pull.abs(), "column"))
    )


def priorities(results: Results) -> pl.LazyFrame:
    """A map of chance differences would only mislead, so some topic must stand out."""
    stands_out = (pl.col("tone") != "unclear").any().over("column")
    is_lowest = pl.col("place") == pl.col("place").min().over("column")
    is_highest = pl.col("place") == pl.col("place").max().over("column")
    found = importance(results).filter(stands_out).sort(~is_lowest, ~is_highest, "order").collect()
    x, plots = pl.col("share"), found.partition_by("column")
    placed = [place_labels(plot, "label", x, _ESTIMATE, _LABELLED_TOPICS, True) for plot in plots]
    return pl.concat(placed or [found]).lazy()


def separation(results: Results) -> pl.LazyFrame:
    names = {"estimate": "separation", "lower": "separation_lower", "upper": "separation_upper"}
    is_clear = _is_discovery(results, "importance", "separation_q_value")
    return (
        _among_topics(results, results.by_column("importance"))
        .with_columns(**names)
        .with_columns(tone((pl.col("lower") > 0) & is_clear))
        .select("column", "topic", *_INTERVAL, "explained", "tone", place="rank", order="rank")
        .drop_nulls("estimate")
    )


def segments(results: Results) -> pl.LazyFrame:
    keys = "topic", "column"
    return (
        results.by_column("segment_importance")
        .filter(pl.col("kind").is_in(["number", "scale"]))
        .with_columns(label=pl.col("segment").cast(pl.String), estimate="association")
        .drop_nulls("estimate")
        .with_columns(_IN_UNITS)
        .select(*keys, *_INTERVAL, "documents", tone(_is_discovery(results, "segment_importance")))
        .with_columns(
            _largest_first(pl.col("documents"), *keys), place=pl.int_range(pl.len()).over(keys)
        )
    )


def coefficients(results: Results) -> pl.LazyFrame:
    rows = results.table("model_topics").drop_nulls("coefficient")
    rows = results.by_contrast(rows.with_columns(covariate=pl.lit(results.summary["by"][0])))
    return (
        results.with_topic_names(rows)
        .select("contrast", "topic", "label", estimate="coefficient", place="coefficient")
        .with_columns(tone(_ESTIMATE != 0), _largest_first(_ESTIMATE.abs(), "contrast"))
    )


def positions(results: Results) -> pl.LazyFrame:
    """The largest groups, on a scale that rises toward the comparison's high side."""
    observed = pl.col("observed")
    middle = (observed.min().over("contrast") + observed.max().over("contrast")) / 2
    from_ends = (
        _ESTIMATE.rank("ordinal").over("contrast") - (pl.len().over("contrast") + 1) / 2
    ).abs()
    return (
        results.by_contrast("positions")
        .with_columns(among=pl.len().over("contrast"))
        .filter(_largest_first(pl.col("documents"), "contrast") <= _MOST_GROUPS)
        .rename({"group": "label", "position": "estimate"})
        .select("contrast", *_INTERVAL, "observed", "documents", "among", place=_ESTIMATE)
        .with_columns(
            tone(observed.is_not_null(), observed - middle), _largest_first(from_ends, "contrast")
        )
    )


def _shares(results: Results, continuous: bool) -> pl.LazyFrame:
    is_curve = pl.col("kind").is_in(["number", "scale", "date"]) & (
        pl.col("value").n_unique().over("column") > 2
    )
    require_several_topics(results)
    trends = results.by_column("topic_trends")
    return trends.filter(is_curve == continuous).rename({"share": "estimate"})


def trend(results: Results) -> pl.LazyFrame:
    return _shares(results, True).select("topic", "column", *_INTERVAL, ALONG)


def levels(results: Results) -> pl.LazyFrame:
    rows = _shares(results, False).select("topic", "column", *_INTERVAL, place=-_ESTIMATE)
    return rows.with_columns(_largest_first(_ESTIMATE, "topic", "column"))


def scores(results: Results) -> pl.LazyFrame:
    folds = pl.col("folds")
    plans = {
        NEW: "on this data's new rows",
        UNCHECKED: "on this data, seen or not",
        UNSEEN: "on unseen groups",
        RANDOM: "on familiar groups" if results.summary.get("group") else "on random rows",
        LATER: "on the latest rows",
    }
    # A lone plan needs no name.
    is_named = (folds.n_unique().over("column") > 1) | (folds == UNSEEN)
    is_old = ~folds.is_in([NEW, UNCHECKED]) & bool(results.summary.get("applied"))
    suffix = pl.when(is_named).then(", " + folds.replace(plans)).otherwise(pl.lit(""))
    suffix += pl.when(is_old).then(pl.lit(" (original fit)")).otherwise(pl.lit(""))
    # The topic model's folds each cost a fit, so it may be scored on some of them.
    is_part = pl.col("documents") < pl.col("documents").max().over("column", "folds")
    turn = folds.replace_strict(list(plans), range(len(plans)), default=len(plans))
    model = MODELS.get(results.summary.get("model", ""))
    names = _METHODS | ({"plain model": f"{model.title} alone"} if model else {})
    method = pl.col("method")
    name = method.replace(names)
    name = pl.when(is_part).then(name.str.replace(" alone", " (a sample)")).otherwise(name)
    rank = method.replace_strict(list(_METHODS), range(len(_METHODS)), default=len(_METHODS))
    return (
        results.by_column("scores")
        .with_columns(label=name + suffix, place=rank + 10 * turn)
        .with_columns(pl.when(_IS_DATE).then(pl.col("mae") / DAYS_A_YEAR).otherwise("mae"))
        .with_columns(pl.col("accuracy", "r2").map_elements(_as_stated, pl.Float64))
        .drop("covariate", "kind", "low", "high", "is_binary")
    )


def _as_stated(share: float) -> float:
    """A ratio of counts can be a tie, which Python's sentences and a browser round differently."""
    return round(100 * share, 1) / 100


def calibration(results: Results) -> pl.LazyFrame:
    bin_number = pl.int_range(1, pl.len() + 1).over("column")
    means = pl.col("predicted", "observed")
    years = pl.when(_IS_DATE).then(means / DAYS_A_YEAR + 1970).otherwise(means)
    return results.by_column("calibration").select("column", years, "documents", bin=bin_number)


def convergence(results: Results) -> pl.LazyFrame:
    return results.table("convergence").select("step", "log_likelihood")


def topic_search(results: Results) -> pl.LazyFrame:
    return results.table("topic_search")
