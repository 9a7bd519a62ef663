"""Picks the results that the overview states in sentences. The template words them."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from topictilt.report.payload import Datasets
from topictilt.report.results import SUPPORTED, Comparison, Results

Row = dict[str, Any]
_WORDS, _TOPICS = 5, 2


@dataclass(frozen=True)
class Findings:
    """What the evidence supports about one comparison. Dicts are keyed by side."""

    sides: Comparison
    n_tilted: int
    has_intervals: bool
    words: dict[str, list[str]]
    discussed: dict[str, list[Row]]
    associated: dict[str, list[Row]]
    divided: Row | None
    divided_words: dict[str, list[str]]
    scores: dict[str, Row]

    @property
    def is_empty(self) -> bool:
        return not (self.n_tilted or any(self.words.values()) or any(self.discussed.values()))


def list_findings(results: Results, datasets: Datasets) -> list[Findings]:
    counts = {}
    if results.has("word_effects"):
        tested = pl.col("q_value").is_not_null().any().alias("tested")
        found = (
            results.by_contrast("word_effects").group_by("contrast").agg(SUPPORTED.sum(), tested)
        )
        counts = {contrast: facts for contrast, *facts in found.collect().iter_rows()}
    names = ("words", "word_map", "topic_effects", "importance", "separation", "scores")
    rows = {name: _by_scope(datasets.get(name)) for name in names}
    columns = [column.covariate for column in results.columns]
    return [
        _findings(sides, index, columns.index(sides.covariate), rows, *counts.get(index, (0, True)))
        for index, sides in enumerate(results.comparisons)
    ]


def _by_scope(rows: pl.DataFrame | None) -> dict[int, list[Row]]:
    """The rows that lean to a side, the weightiest first, for each comparison or column."""
    if rows is None:
        return {}
    if "tone" in rows.columns:
        rows = rows.filter(pl.col("tone").is_in(["low", "high"]))
    if "order" in rows.columns:
        rows = rows.sort("order")
    if "line" in rows.columns:
        rows = rows.filter(pl.col("line") < _WORDS).select("contrast", "topic", "term", "tone")
    scope = "contrast" if "contrast" in rows.columns else "column"
    return rows.rows_by_key(scope, named=True)


def _sides(rows: list[Row], most: int) -> dict[str, list[Row]]:
    return {side: [row for row in rows if row["tone"] == side][:most] for side in ("low", "high")}


def _terms(rows: list[Row]) -> dict[str, list[str]]:
    return {side: [row["term"] for row in own] for side, own in _sides(rows, _WORDS).items()}


def _findings(
    sides: Comparison,
    contrast: int,
    column: int,
    rows: dict[str, dict[int, list[Row]]],
    n_tilted: int,
    has_intervals: bool,
) -> Findings:
    listed = rows["words"].get(contrast, [])

    def terms_of(topic: Row | None) -> dict[str, list[str]]:
        return _terms([row for row in listed if topic and row["topic"] == topic["topic"]])

    with_words = {row["topic"] for row in listed}
    separated = rows["separation"].get(column, [])
    divided = next((row for row in separated if row["topic"] in with_words), None)
    discussed = rows["topic_effects"].get(contrast, [])
    # Associations have no q-values, so one in twenty passes by chance. Ask for other evidence too.
    associated = rows["importance"].get(column, []) if n_tilted or discussed else []
    associated = [row | {"terms": terms_of(row)[row["tone"]][:3]} for row in associated]
    # The stricter test of each method comes last, and so is the one kept.
    scores = sorted(rows["scores"].get(column, []), key=lambda row: -row["place"])
    return Findings(
        sides,
        n_tilted,
        has_intervals,
        _terms(rows["word_map"].get(contrast) or listed),
        _sides(discussed, _TOPICS),
        _sides(associated, _TOPICS),
        divided,
        terms_of(divided),
        {row["method"]: row for row in scores},
    )
