"""Assembles the report, and the short summary that a notebook shows."""

from functools import cache
from importlib.resources import files
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from topictilt.errors import worded
from topictilt.explore.comparisons import list_comparisons, without_mirrors
from topictilt.report.bundle import vega_bundle
from topictilt.report.findings import list_changes, list_findings
from topictilt.report.payload import Datasets, build_payload, figure_rows
from topictilt.report.results import Results
from topictilt.tables import VERBATIM, Tables

_MOST_COMPARISONS = 24
_NOTEBOOK_COMPARISONS = 3
_STYLES = ("page.css", "parts.css", "reading.css", "print.css")
_SCRIPTS = (
    "data.js",
    "dom.js",
    "figures.js",
    "topics.js",
    "terms.js",
    "reading.js",
    "search.js",
    "app.js",
)


def render_report(tables: Tables, summary: dict[str, Any], quotes: bool = True) -> str:
    """The report, as one offline HTML file. Without `quotes` it holds no document's text."""
    if not quotes:
        tables = {name: table for name, table in tables.items() if name not in VERBATIM}
    results, datasets, facts = _prepare(tables, summary, _MOST_COMPARISONS)
    return _render(
        "page.html",
        **facts,
        styles=_assets(_STYLES),
        script=_assets(_SCRIPTS),
        vega=Markup(vega_bundle()),
        payload=Markup(build_payload(results, datasets)),
    )


def notebook_html(tables: Tables, summary: dict[str, Any]) -> str:
    """The findings and topics without any script, so that every notebook viewer shows them."""
    _, datasets, facts = _prepare(tables, summary, _NOTEBOOK_COMPARISONS)
    listed = {}
    if (words := datasets.get("words")) is not None:
        leading = words.filter(pl.col("line") < 5, contrast=0).select("topic", "side", "term")
        listed = leading.rows_by_key(["topic", "side"], named=True)
    return _render("notebook.html", **facts, listed=listed)


def _prepare(
    tables: Tables, summary: dict[str, Any], most: int
) -> tuple[Results, Datasets, dict[str, Any]]:
    comparisons = without_mirrors(list_comparisons(tables, summary.get("rating")))
    # Every column's first comparison goes in before any column's second.
    turns = [
        sum(earlier.covariate == one.covariate for earlier in comparisons[:index])
        for index, one in enumerate(comparisons)
    ]
    chosen = sorted(sorted(range(len(turns)), key=turns.__getitem__)[:most])
    results = Results(tables, summary, [comparisons[index] for index in chosen])
    datasets = figure_rows(results)

    def rows(name: str, most: int | None = None, each: str | None = None) -> list[dict[str, Any]]:
        """A table's first rows, or the first for `each` value of a column."""
        if not results.has(name):
            return []
        if each and most:
            return tables[name].filter(pl.int_range(pl.len()).over(each) < most).to_dicts()
        return tables[name][:most].to_dicts()

    facts = {
        "summary": summary,
        "rows": rows,
        "has": results.has,
        "refitted": results.has("topic_effects")
        and tables["topic_effects"]
        .get_column("robustness", default=pl.Series())
        .is_not_null()
        .any(),
        "length": lambda name: len(tables[name]),
        "findings": list_findings(results),
        "changes": list_changes(results),
        "units": {one.covariate: one.units for one in comparisons},
        "n_comparisons": len(comparisons),
    }
    return results, datasets, facts


def _render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    loader = PackageLoader(__package__, "templates")
    environment = Environment(loader=loader, autoescape=True, lstrip_blocks=True)
    environment.filters["shown"] = lambda value, pattern: (
        "" if value is None else f"{value:{pattern}}"
    )
    environment.filters["worded"] = worded
    return environment


def _assets(names: tuple[str, ...]) -> Markup:
    folder = files(__package__) / "assets"
    return Markup("\n".join((folder / name).read_text(encoding="utf-8") for name in names))
