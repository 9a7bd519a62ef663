"""The page's figures as Altair charts, and as files."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from topictilt.errors import TopicTiltError
from topictilt.explore.comparisons import list_comparisons, without_mirrors
from topictilt.report.figures import FIGURES
from topictilt.report.results import MissingTable, Results
from topictilt.report.style import CONFIG, Spec
from topictilt.tables import Tables

if TYPE_CHECKING:
    import altair

_FORMATS = (".svg", ".pdf", ".png")
_PNG_SCALE = 3


def chart(
    name: str,
    tables: Tables,
    summary: dict[str, Any],
    topic: int | None = None,
    covariate: str | None = None,
    level: str | None = None,
) -> "altair.TopLevelMixin":
    """The figure called `name`, by default for the first comparison that has one."""
    import altair

    if name not in FIGURES:
        raise TopicTiltError(f"There is no chart '{name}'. Choose from {', '.join(FIGURES)}.")
    if name == "divergence" and topic is not None:
        name = "topic_divergence"
    figure, results = FIGURES[name], _narrowed(tables, summary, covariate, level)
    rows = _rows(name, results, topic, covariate)
    subject = figure.subjects(results)[rows[figure.scope][0] if figure.scope else 0]
    spec = figure.spec(subject)
    if name == "words_along":
        last = rows["stop"].max()
        spec["params"][0]["bind"] = {"input": "range", "min": 0, "max": last, "step": 1}
        spec["layer"].append(_STOP_NAME)
    spec |= {
        "data": {"values": json.loads(rows.write_json())},
        "title": _title(spec, rows, results, topic if figure.by_topic else None),
        "config": CONFIG,
    }
    kind = altair.ConcatChart if "concat" in spec else altair.LayerChart
    return kind.from_dict(spec)


def save_chart(chart: "altair.TopLevelMixin", path: str | os.PathLike[str]) -> None:
    """Write a chart to a file, with no browser or network.

    Parameters
    ----------
    chart : altair.TopLevelMixin
        What `Analysis.chart` returns, or any Altair chart.
    path : path
        A .svg, .pdf or .png file.

    Examples
    --------
    >>> tt.save_chart(analysis.chart("topic_shares"), "shares.svg")
    """
    suffix = Path(path).suffix.lower()
    if suffix not in _FORMATS:
        raise TopicTiltError(f"Cannot write '{path}'. End the name in {', '.join(_FORMATS)}.")
    try:
        scale = _PNG_SCALE if suffix == ".png" else 1
        chart.save(Path(path).expanduser(), suffix[1:], scale_factor=scale)  # type: ignore[arg-type]
    except OSError as error:
        raise TopicTiltError(f"Cannot write '{path}': {error.strerror}.") from None


# The page names the stop beside its own slider.
_STOP_NAME = {
    "transform": [{"filter": "datum.stop == stop && datum.place == 1"}],
    "mark": {"type": "text", "x": 0, "y": -10, "align": "left", "fontWeight": "bold"},
    "encoding": {"text": {"field": "label"}},
}


def _narrowed(
    tables: Tables, summary: dict[str, Any], covariate: str | None, level: str | None
) -> Results:
    every = list_comparisons(tables, summary.get("rating"))
    chosen = [one for one in every if covariate in (None, one.covariate)]
    if level is None:
        return Results(tables, summary, without_mirrors(chosen))
    if not (matching := [one for one in chosen if one.level == str(level)]):
        known = ", ".join(one.level for one in chosen if one.level) or "none"
        raise TopicTiltError(f"No comparison has the level '{level}'. The levels are: {known}.")
    return Results(tables, summary, matching)


def _rows(name: str, results: Results, topic: int | None, covariate: str | None) -> pl.DataFrame:
    figure = FIGURES[name]
    if figure.by_topic and topic not in (known := results.tables["topics"]["topic"].to_list()):
        raise TopicTiltError(
            f"The chart '{name}' needs topic= one of {', '.join(map(str, known))}."
        )
    names = [column.covariate for column in results.columns]
    if covariate not in (None, *names):
        whole = Results(results.tables, results.summary, list_comparisons(results.tables))
        known_names = ", ".join(column.covariate for column in whole.columns)
        raise TopicTiltError(f"There is no column '{covariate}'. Choose from {known_names}.")
    with suppress(MissingTable):
        rows = figure.rows(results).collect()
        if figure.by_topic:
            rows = rows.filter(topic=topic)
        if figure.scope == "column" and covariate is not None:
            rows = rows.filter(column=names.index(covariate))
        if figure.scope:
            rows = rows.filter(pl.col(figure.scope) == pl.col(figure.scope).min())
        if len(rows):
            return rows
    raise TopicTiltError(
        f"This analysis has nothing to draw in '{name}'. Try another chart, topic or covariate."
    )


def _title(spec: Spec, rows: pl.DataFrame, results: Results, topic: int | None) -> Spec:
    parts = [spec["usermeta"]["subtitle"]]
    if topic is not None:
        parts.insert(0, f"Topic {results.named_topics().filter(topic=topic).collect()['label'][0]}")
    if "among" in rows.columns and len(rows) < (among := rows["among"][0]):
        parts.append(f"Shows {len(rows):,} of {among:,}")
    subtitle = " · ".join(filter(None, parts))
    return {"text": spec["usermeta"]["title"], "subtitle": subtitle, "fontSize": 15}
