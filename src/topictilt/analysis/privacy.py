"""What an analysis leaves out when it is for sending on: small groups, and examples in notes.

The rules go by the names of columns and the form of notes, so they hold for any table or note.
"""

from collections.abc import Collection
from copy import copy
from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl

from topictilt.analysis.state import AnalysisState
from topictilt.covariates.labels import as_labels
from topictilt.data.corpus import Corpus
from topictilt.read.notes import without_examples
from topictilt.read.table import plural

FEWEST_DOCUMENTS = 5
_UNNAMED = "(small group)"

# In any table, these columns name a group. So do the others, where `covariate` is the groups'.
_GROUP_COLUMNS, _VALUE_COLUMNS = ("group", "top_group"), ("level", "label")


def sendable(analysis: AnalysisState) -> AnalysisState:
    """A copy in which no group or segment of few documents has a row, and no note quotes a cell."""
    kept = _with_small_levels_unnamed(with_only_groups(analysis, analysis.large_groups))
    tables = dict(kept.general_tables)
    # A streamed fit's position can rest on fewer documents than the group has.
    sizes = {
        "positions": pl.col("documents"),
        "segment_importance": pl.col("documents")
        .sum()
        .over(pl.struct("^(covariate|level|segment)$")),
    }
    for name in sizes.keys() & tables.keys():
        tables[name] = tables[name].filter(sizes[name] >= FEWEST_DOCUMENTS)
    kept = replace(kept, general_tables=tables)
    notes = list(map(without_examples, kept.summary["notes"]))
    before, after = _with_rows(analysis), _with_rows(kept)
    for what in before:
        if n_lost := len(before[what] - after[what]):
            notes.append(
                f"For privacy, the rows of {plural(n_lost, what)} with fewer than "
                f"{FEWEST_DOCUMENTS} documents were left out."
            )
    # Findings may name what was just left out. They are found again from the tables.
    facts = {key: value for key, value in kept.summary.items() if key != "findings"}
    return replace(kept, summary=facts | {"notes": notes})


def with_only_groups(analysis: AnalysisState, names: Collection[str]) -> AnalysisState:
    """A copy that holds nothing about any other group."""
    allowed = _labels(names).implode()

    def narrowed(table: pl.DataFrame) -> pl.DataFrame:
        masks = [as_labels(g).is_in(allowed).fill_null(True) for g in _groups_in(table, analysis)]
        return table.filter(*masks) if masks else table

    # A group's signature, which the preprocessor's note may quote, is often its name.
    preprocessor = copy(analysis.preprocessor)  # Unlike `replace`, this keeps a custom tokenizer.
    cut = {note: without_examples(note) for note in preprocessor.notes}
    signatures = narrowed(preprocessor.signature_terms)
    vars(preprocessor).update(signature_terms=signatures, notes=tuple(cut.values()))
    return replace(
        analysis,
        general_tables={name: narrowed(table) for name, table in analysis.general_tables.items()},
        preprocessor=preprocessor,
        summary=analysis.summary | {"notes": [cut.get(n, n) for n in analysis.summary["notes"]]},
    )


def with_only_levels(analysis: AnalysisState, corpus: Corpus) -> AnalysisState:
    """Where the groups are a covariate too, a copy that lists only those that `corpus` has."""
    group, columns = analysis.summary["group"], analysis.summary["columns"]
    if not _lists_groups(analysis):
        return analysis
    levels = corpus.columns[group].restore(np.unique(corpus.values[group])).drop_nulls().to_list()
    own = columns[group] | {"levels": levels}
    own["reference"] = own["reference"] if own["reference"] in levels else None
    return replace(analysis, summary=analysis.summary | {"columns": columns | {group: own}})


def large_groups(corpus: Corpus) -> tuple[str, ...]:
    """The named groups with enough documents to be shown in what is sent on."""
    is_large = () if corpus.groups is None else np.bincount(corpus.groups) >= FEWEST_DOCUMENTS
    return tuple(compress(corpus.group_names, is_large))


def _labels(names: Collection[str]) -> pl.Series:
    return as_labels(pl.Series(list(names), dtype=pl.String)).drop_nulls()


def _lists_groups(analysis: AnalysisState) -> bool:
    """Whether the groups are the levels of a column, other than one whose predictions name them."""
    group, columns = analysis.summary["group"], analysis.summary["columns"]
    return "levels" in columns.get(group, ()) and group not in analysis.options.by


def _with_small_levels_unnamed(analysis: AnalysisState) -> AnalysisState:
    """The list of levels keeps its length, which says what a contrast is against."""
    if not _lists_groups(analysis):
        return analysis
    group, columns = analysis.summary["group"], analysis.summary["columns"]
    shown = {*_labels(analysis.large_groups), columns[group]["reference"]}
    levels = [level if level in shown else _UNNAMED for level in columns[group]["levels"]]
    is_list = (pl.col("column") == group) & (pl.col("kind") == "category")
    detail = pl.when(is_list).then(pl.lit(", ".join(dict.fromkeys(levels)))).otherwise("detail")
    table = analysis.general_tables["columns"].with_columns(detail=detail)
    return replace(
        analysis,
        general_tables=analysis.general_tables | {"columns": table},
        summary=analysis.summary
        | {"columns": columns | {group: columns[group] | {"levels": levels}}},
    )


def _groups_in(table: pl.DataFrame, analysis: AnalysisState) -> list[pl.Series]:
    """Each column that names groups, with null in the rows that are about none."""
    found = [pl.col(name) for name in _GROUP_COLUMNS if name in table]
    column = analysis.designs.columns.get(group := analysis.summary["group"])
    # A number or date in the fit has a curve, and not a row for each of its values.
    if group and "covariate" in table and (column is None or column.levels):
        is_about_groups = pl.col("covariate") == group
        found += [pl.when(is_about_groups).then(name) for name in _VALUE_COLUMNS if name in table]
        for pair in analysis.designs.shares.interactions if "level" in table else ():
            if group in (pair.first.column.name, pair.second.column.name):
                involved = pl.col("level").replace(pair.levels_of(group))
                found.append(pl.when(pl.col("covariate") == pair.name).then(involved))
    return [table.select(each).to_series() for each in found]


def _with_rows(analysis: AnalysisState) -> dict[str, set[str]]:
    """The groups and the segments that have a row."""
    tables = analysis.general_tables
    named = (each.unique() for table in tables.values() for each in _groups_in(table, analysis))
    groups = {group for each in named for group in as_labels(each).drop_nulls()}
    segments = tables["segment_importance"]["segment"] if "segment_importance" in tables else ()
    return {"group": groups, "segment": set(segments)}
