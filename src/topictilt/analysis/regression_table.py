"""The topic effects as a journal's regression table, and the columns from which to redo them."""

import math
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from topictilt.analysis.documents import unused_name
from topictilt.errors import TopicTiltError
from topictilt.explore.study import Study
from topictilt.store.latex import captioned, tabular
from topictilt.tables import Tables

_TOPICS_A_PAGE, _COLUMNS_A_PAGE = 20, 4
_STARS = (0.05, 0.01, 0.001)


def effect_columns(study: Study) -> pl.DataFrame:
    """What the shares were regressed on, as it was read: levels by name, and dates in years."""
    table = pl.DataFrame(
        {
            "row": study.positions.astype(np.int64),
            "cluster": study.clusters.astype(np.int64),
            "weight": np.ones(study.n_documents) if study.weights is None else study.weights,
        }
    )
    for name, column in study.columns.items():
        values = study.values[name]
        read = column.restore(values) if column.levels else pl.Series(column.features(values)[:, 0])
        taken = {*table.columns, *study.columns.keys() - {name}}
        table = table.with_columns(read.alias(unused_name(name, taken)))
    return table


def regression_table(tables: Tables, summary: dict[str, Any]) -> str:
    """LaTeX, with a row for each topic and a column for each contrast, a page at a time."""
    effects, labels = tables["topic_effects"], dict(tables["topics"]["topic", "label"].rows())
    if effects.is_empty() or "std_error" not in effects:
        raise TopicTiltError(
            "This analysis has no topic effects with standard errors. Fit with --by or "
            "--prevalence, or apply an older model file to its data."
        )
    # Two levels give the same comparison twice.
    mirrors = [
        (name, levels[0])
        for name, column in summary["columns"].items()
        if len(levels := column.get("levels", ())) == 2 and not column["reference"]
    ]
    by_key = effects.partition_by("covariate", "level", as_dict=True)
    contrasts = [rows for key, rows in by_key.items() if key not in mirrors]
    pages: list[str] = []
    for some, topics in product(
        _parts(contrasts, _COLUMNS_A_PAGE), _parts(list(labels), _TOPICS_A_PAGE)
    ):
        stub = [text for topic in topics for text in (f"{topic}. {labels[topic]}", "")]
        columns = [[*stub, "Documents"], *(_cells(rows, topics) for rows in some)]
        rows = list(zip(*columns, strict=True))
        if summary["groups"]:
            rows.append(("Groups", *[f"{summary['groups']:,}"] * len(some)))
        headings = zip(("Topic", "", ""), *(_heading(rows, summary) for rows in some), strict=True)
        table = tabular([*filter(any, headings)], rows, ["left", *["center"] * len(some)])
        table = table.replace("\n Documents ", "\n\\midrule\n Documents ")
        caption = "Effects on the topics' shares" + " (continued)" * bool(pages)
        pages.append(captioned(table, caption, _note(summary)))
    return "\n".join(["% Needs \\usepackage{booktabs}", *pages])


def _parts(items: list[Any], size: int) -> list[list[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _cells(rows: pl.DataFrame, topics: list[int]) -> list[str]:
    """One contrast's column, with decimals enough for two digits of a usual standard error."""
    usual: Any = rows["std_error"].median()
    decimals = min(max(3, 1 - math.floor(math.log10(usual or 1))), 12)
    by_topic, cells = {row["topic"]: row for row in rows.iter_rows(named=True)}, []
    for row in (by_topic.get(topic, {}) for topic in topics):
        estimate, error, p_value = map(row.get, ("estimate", "std_error", "p_value"))
        stars = "" if p_value is None else "*" * sum(p_value < limit for limit in _STARS)
        cells.append("" if estimate is None else f"{estimate:z.{decimals}f}{stars}")
        cells.append("" if error is None else f"({error:.{decimals}f})")
    return [*cells, f"{rows[0, 'documents']:,}"]


def _heading(rows: pl.DataFrame, summary: dict[str, Any]) -> tuple[str, str, str]:
    """In three lines, to keep the column narrow."""
    name, level = rows[0, "covariate"], rows[0, "level"]
    column = summary["columns"].get(name, {})
    dates = {key for key, each in summary["columns"].items() if each["kind"] == "date"}
    unit = "per year" if dates & {name, *name.split(":")} else ""
    if level is None:
        return name, unit, ""
    others = [other for other in column.get("levels", ()) if other != level]
    rest = "the rest" if len(others) > 1 else next(iter(others), None)
    against = column.get("reference") or rest
    return name, level, f"vs. {against}" if against else unit


def _note(summary: dict[str, Any]) -> str:
    settings = summary["settings"]
    sentences = [
        "Each row is a least-squares regression of a topic's share of a document on all columns.",
        settings["control"] and f"Controls: {', '.join(settings['control'])}.",
        settings["weight"] and f"Weighted by {settings['weight']}.",
        "In parentheses are robust (CR2) standard errors, clustered by "
        f"{summary['group'] if summary['groups'] else 'copies of a text'}.",
        ", ".join(f"{'*' * n} p < {limit}" for n, limit in enumerate(_STARS, 1)),
        "(with small-sample corrections, and none for multiple tests).",
    ]
    return " ".join(filter(None, sentences))
