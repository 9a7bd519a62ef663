"""The data that the page embeds, cut to a size that does not depend on the corpus."""

import json
from contextlib import suppress
from dataclasses import asdict

import polars as pl
import polars.selectors as cs

from topictilt.explore.comparisons import regressors
from topictilt.report.figures import FIGURES
from topictilt.report.lookup import packed, reading, vocabulary
from topictilt.report.results import SUPPORTED, MissingTable, Results, tone
from topictilt.report.style import CONFIG
from topictilt.report.word_rows import RATIOS, TEXTS_ONLY

Datasets = dict[str, pl.DataFrame]

_DATA_BYTES = 3_700_000
_TOPIC_BYTES = {
    "words": 700_000,
    "examples": 550_000,
    "words_along": 350_000,
    "trend": 150_000,
    "curves": 150_000,
    "topic_divergence": 60_000,
    "levels": 300_000,
    "segments": 100_000,
}
# How word search divides whatever room is left.
_SEARCH_SHARES = {"terms": 0.5, "term_topics": 0.13, "followers": 0.12, "term_examples": 0.25}
_RANKED_ROWS, _MOST_RANKED, _FEWEST_RANKED = 1_500, 200, 24
_RANKED_ROW_BYTES = 70
_RELATED_TOPICS, _TOPICS_A_TERM, _FOLLOWERS = 3, 3, 5
# Sentences state these tables' numbers too, so they must not be rounded twice.
_STATED = "topics themes changes topic_shares topic_graph topic_effects importance"
_NUMBER_BYTES = 6
_EXCERPT = ("row", "value", "excerpt", "highlights")


def figure_rows(results: Results) -> Datasets:
    """Every figure's rows in full, named after the function that makes them."""
    plans = {}
    for make in dict.fromkeys([*(figure.rows for figure in FIGURES.values()), examples, related]):
        with suppress(MissingTable):
            plans[make.__name__] = make(results)
    frames = zip(plans, pl.collect_all(plans.values()), strict=True)
    return {name: frame for name, frame in frames if len(frame)}


def examples(results: Results) -> pl.LazyFrame:
    columns = ("topic", "contrast", "side", *_EXCERPT, "among")
    neutral = results.table("excerpts").filter(side="neutral")
    sided = results.by_contrast("excerpts").filter(pl.col("side") != "neutral").select(columns)
    return pl.concat(
        [neutral.with_columns(contrast=pl.lit(None, pl.UInt32)).select(columns), sided]
    )


def related(results: Results) -> pl.LazyFrame:
    rank = pl.col("correlation").rank("ordinal", descending=True).over("topic")
    rows = results.table("topic_correlations").filter(pl.col("topic") != pl.col("other"))
    return rows.filter(rank <= _RELATED_TOPICS, pl.col("correlation") > 0.02)


def build_payload(results: Results, datasets: Datasets) -> str:
    """JSON that is safe inside a script element."""
    kept = {name: _fit(name, rows, datasets) for name, rows in datasets.items()}
    figures = {}
    for name, figure in FIGURES.items():
        if (rows := datasets.get(source := figure.rows.__name__)) is not None:
            keys = set(rows[figure.scope]) if figure.scope else {0}
            specs = {key: figure.spec(figure.subjects(results)[key]) for key in sorted(keys)}
            where = {"scope": figure.scope, "byTopic": figure.by_topic}
            figures[name] = {"rows": source, "specs": specs, **where}
    if results.has("topics"):
        kept["topics"] = results.tables["topics"].select("topic", "label", "share", "top_words")
    if results.has("new_term_examples"):
        kept["new_term_examples"] = results.tables["new_term_examples"]
    known = vocabulary(results)
    columns = [column.covariate for column in results.columns]
    described = json.dumps(
        {
            "config": CONFIG,
            "figures": figures,
            "columns": columns,
            "comparisons": [
                asdict(one)
                | {"colors": one.colors, "column": columns.index(one.covariate)}
                | {"conditions": one.conditions(regressors(results.summary))}
                for one in results.comparisons
            ],
            "shortened": [name for name in datasets if len(kept[name]) < len(datasets[name])],
            "reading": reading(results, known),
        },
        ensure_ascii=False,
        separators=(",", ":"),
    )
    kept["vocabulary"] = packed(known)
    encoded = {
        name: _encode(rows, 7 if name in _STATED.split() else 4) for name, rows in kept.items()
    }
    room = _DATA_BYTES - sum(len(text.encode()) for text in (described, *encoded.values()))
    encoded |= {name: _encode(rows) for name, rows in _search(results, kept, room).items()}
    data = ",".join(f'"{name}":{text}' for name, text in encoded.items())
    return f'{described[:-1]},"data":{{{data}}}}}'.replace("<", "\\u003c")


def _encode(rows: pl.DataFrame, digits: int = 4) -> str:
    """Rows as an object of columns. Positions along an axis keep all their digits."""
    rounded = cs.float() - cs.by_name(
        "value", "log_likelihood", "predicted", "observed", require_all=False
    )
    rows = rows.with_columns(rounded.round_sig_figs(digits).cast(pl.Float32))
    return rows.select(pl.all().implode()).write_json()[1:-1]


def _fit(name: str, rows: pl.DataFrame, datasets: Datasets) -> pl.DataFrame:
    """Keep the leading rows of long rankings, and as many whole figures as there is room for."""
    scope = [key for key in ("contrast", "column") if key in rows.columns]
    if "order" in rows.columns:
        figure = [*map(pl.col, ["topic"] * (name in _TOPIC_BYTES) + scope)] or [pl.lit(0)]
        if "among" not in rows.columns:
            rows = rows.with_columns(among=pl.len().over(figure))
        room = _TOPIC_BYTES[name] // _RANKED_ROW_BYTES if name in _TOPIC_BYTES else _RANKED_ROWS
        beyond = rows["order"].sort()[room:]
        most = max(beyond[0] - 1, _FEWEST_RANKED) if len(beyond) else _MOST_RANKED
        rows = rows.filter(pl.col("order") <= min(most, _MOST_RANKED))
    if name not in _TOPIC_BYTES:
        return rows
    keys = ["topic", *scope]
    units = rows.select(keys).unique(maintain_order=True)
    turn = pl.col(scope[0])
    if scope == ["contrast"] and (effects := datasets.get("topic_effects")) is not None:
        # Among many levels, a topic's wording matters in those that discuss it.
        units = units.join(effects, on=keys, how="left", maintain_order="left")
        turn = pl.col("estimate").rank("ordinal", descending=True).over("topic")
    wanted = units.sort(turn, "topic", nulls_last=True, maintain_order=True).select(keys)
    return _within(rows, wanted, _TOPIC_BYTES[name])


def _within(rows: pl.DataFrame, wanted: pl.DataFrame, room: float) -> pl.DataFrame:
    """The rows of as many of the `wanted` keys, from the first, as fit in `room` bytes."""
    texts = [name for name, kind in rows.schema.items() if kind == pl.String]
    size = pl.sum_horizontal(pl.col(texts).str.len_bytes(), _NUMBER_BYTES * rows.width)
    if "highlights" in rows.columns:
        size += 10 * pl.col("highlights").list.len()
    keys = wanted.columns
    sizes = rows.lazy().with_columns(size=size).group_by(keys).agg(pl.col("size").sum())
    fitting = (
        wanted.lazy()
        .join(sizes, on=keys, nulls_equal=True, maintain_order="left")
        .filter(pl.col("size").cum_sum() <= room)
    )
    kept = rows.lazy().join(fitting, on=keys, how="semi", nulls_equal=True, maintain_order="left")
    return kept.collect()


def _search(results: Results, shown: Datasets, room: int) -> Datasets:
    """What word search knows: first the terms that figures show, then the commonest."""
    if not results.has("word_effects"):
        return {}
    effects = results.by_contrast("word_effects").select(
        "term", "contrast", RATIOS, "documents", tone(SUPPORTED), TEXTS_ONLY
    )
    found = {"terms": effects.collect()}
    for name, size, most in [
        ("term_topics", "share", _TOPICS_A_TERM),
        ("followers", "count", _FOLLOWERS),
    ]:
        if results.has(name):
            rows = results.tables[name].sort(size, descending=True, maintain_order=True)
            found[name] = rows.filter(pl.int_range(pl.len()).over("term") < most)
    if results.has("term_examples"):
        found["term_examples"] = results.tables["term_examples"].select("term", *_EXCERPT)
    common = found["terms"].sort("documents", descending=True, maintain_order=True)
    sources = [shown[name] for name in ("general_words", "words", "word_map") if name in shown]
    wanted = pl.concat(rows.select("term") for rows in [*sources, common])
    wanted = wanted.unique(maintain_order=True)
    whole = sum(_SEARCH_SHARES[name] for name in found)
    return {
        name: _within(rows, wanted, room * _SEARCH_SHARES[name] / whole)
        for name, rows in found.items()
    }
