"""What the page needs in order to read a query as the texts were read, and to explain a miss."""

from typing import Any

import polars as pl

from topictilt.corpus.language import affix_patterns
from topictilt.corpus.passages import WHOLE
from topictilt.corpus.stop_words import stop_words
from topictilt.explore.quotes.vocabulary import REMOVED
from topictilt.report.results import Results
from topictilt.tables import schema_of

_MOST_BYTES = 850_000
_BYTES_AROUND = 6  # a word's quotation marks, its count and the commas


def vocabulary(results: Results) -> pl.DataFrame:
    """Every word that the page may name, with its kind. If room runs out, the rarest terms go."""

    def of_kind(kind: str, terms: Any) -> pl.DataFrame:
        return pl.DataFrame({"term": terms}, {"term": pl.String}).with_columns(kind=pl.lit(kind))

    tables = results.tables
    parts = [pl.DataFrame(schema=schema_of("vocabulary"))]
    parts += [of_kind(REMOVED[name], tables[name]["term"]) for name in REMOVED if results.has(name)]
    parts.append(of_kind("stop word", sorted(stop_words(_language(results)))))
    if results.has("new_terms") and results.has("vocabulary"):
        new = tables["new_terms"].join(tables["vocabulary"], "term", "anti", maintain_order="left")
        parts.append(new.select("term", "documents", kind=pl.lit("new")))
    if results.has("vocabulary"):
        parts.append(tables["vocabulary"].sort("documents", descending=True, maintain_order=True))
    elif results.has("word_effects"):  # A model file of format 1 has no counts with phrases.
        parts.append(of_kind("term", tables["word_effects"]["term"].unique(maintain_order=True)))
    known = pl.concat(parts, how="diagonal").unique(["term", "kind"], maintain_order=True)
    size = pl.sum_horizontal(pl.col("term", "word").str.len_bytes(), _BYTES_AROUND)
    return known.filter(size.cum_sum() <= _MOST_BYTES)


def packed(known: pl.DataFrame) -> pl.DataFrame:
    """One row for each kind, terms first. A list that would hold only nulls is empty."""
    lists = known.group_by("kind", maintain_order=True).agg(pl.all().drop_nulls())
    return lists.sort(pl.col("kind") != "term", maintain_order=True)


def reading(results: Results, known: pl.DataFrame) -> dict[str, Any]:
    """How the texts were read, and what the `known` words leave out."""
    summary, language = results.summary, _language(results)
    kinds = dict(known["kind"].value_counts().rows())
    removed = summary.get("removed_terms")
    sample = (summary.get("streaming") or {}).get("documents", {}).get("sample")
    if summary.get("applied") or sample == summary.get("documents"):
        sample = summary["documents"] if summary.get("sampled") else None
    return {
        "languages": language.split("+"),
        "elisions": affix_patterns(language),
        "stemmed": summary.get("settings", {}).get("stem", False),
        "unnamed": not removed or any(n > kinds.get(REMOVED[k], 0) for k, n in removed.items()),
        "lacking": max(summary.get("terms", 0) - kinds.get("term", 0), 0),
        "isCut": summary.get("passages", WHOLE) != WHOLE,
        "sample": sample,
        "applied": bool(summary.get("applied")),
        "column": results.columns[0].covariate if results.columns else None,
    }


def _language(results: Results) -> str:
    return results.summary.get("language") or "none"
