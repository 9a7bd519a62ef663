"""The ranked themes to fix: their rows, and their spec."""

from typing import Any

import polars as pl

from topictilt.explore.comparisons import Comparison
from topictilt.explore.support import DISCOVERY
from topictilt.report.results import MissingTable, Results, tone
from topictilt.report.style import INK, MUTED, Spec, details, layered, listed, number, toned


def themes(results: Results) -> pl.LazyFrame:
    """The `mentions` table, which is ranked already, with each row's counts and trend in words."""
    column = next((n for n, one in enumerate(results.columns) if one.is_rating), None)
    rows = results.with_topic_names(results.table("mentions").drop("share")).collect()
    if column is None or len(rows) < 2 or rows["loss"].is_null().all():
        raise MissingTable("mentions")
    rating, rank = results.columns[column], pl.int_range(1, pl.len() + 1)
    losses = ["" if loss is None else rating.amount(loss) for loss in rows["loss"]]
    return rows.lazy().select(
        *("topic", "label", "documents", "complaints", "cost", "q_value"),
        tone((pl.col("q_value") <= DISCOVERY) & (pl.col("loss_lower") > 0), pl.lit(-1)),
        column=pl.lit(column, pl.UInt32),
        estimate="loss",
        lower="loss_lower",
        upper="loss_upper",
        growth=100 * pl.col("growth"),
        loss=pl.Series(losses),
        note=pl.Series([_note(row, rating) for row in rows.to_dicts()]),
        place=rank,
        order=rank,
    )


def _note(row: dict[str, Any], rating: Comparison) -> str:
    if row["complaints"] is None:
        return "Merged. Counting it needs the texts."
    parts = [f"{row['complaints']:,} of {row['documents']:,} complain"]
    parts.append("too few to cost" if row["cost"] is None else _fall(row["cost"], rating))
    if row["growth_q_value"] is not None and row["growth_q_value"] <= DISCOVERY:
        parts.append("↑ rising" if row["growth"] > 0 else "↓ falling")
    return " · ".join(parts)


def _fall(cost: float, rating: Comparison) -> str:
    return f"{rating.amount(abs(cost))} {'lower' if cost >= 0 else 'higher'}"


def themes_spec(rating: Comparison) -> Spec:
    shown = details(
        "label",
        "Topic",
        documents=("Texts", ",.0f"),
        complaints=("Complaints", ",.0f"),
        cost=(f"Cost of each, {rating.units}", ".2f"),
        estimate=(f"Loss, {rating.units}", ".3f"),
        lower=("95% from", ".3f"),
        upper=("95% to", ".3f"),
        q_value=("q", ""),
        growth=("Growth, percentage points a year", "+.1f"),
    )
    x = number("estimate", f"{rating.units} lost from the mean rating", {"grid": False})
    y, upper = listed("label"), {**x, "field": "upper"}
    text = {"type": "text", "align": "left", "aria": False}
    layers = [
        {
            "mark": {"type": "bar", "height": 13, "opacity": 0.85, "aria": False},
            "encoding": {"x": x, "y": y, "color": toned(rating, "#aab1ba")},
        },
        {
            "mark": {"type": "rule", "color": INK, "aria": False},
            "encoding": {"x": {**x, "field": "lower"}, "x2": {"field": "upper"}, "y": y},
        },
        {
            "mark": {**text, "dx": 6, "color": INK, "fontWeight": "bold"},
            "encoding": {"x": upper, "y": y, "text": {"field": "loss"}},
        },
        {
            "mark": {**text, "x": 0, "dy": 16, "color": MUTED, "fontSize": 11.5},
            "encoding": {"y": y, "text": {"field": "note"}},
        },
        {
            "mark": {"type": "rule", "strokeWidth": 36, "opacity": 0, "cursor": "pointer"},
            "encoding": {"y": y, "tooltip": shown},
        },
    ]
    room = {"left": 5, "top": 5, "right": 24, "bottom": 5}
    return layered(layers, shown, height={"step": 42}, padding=room)
