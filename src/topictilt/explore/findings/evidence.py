"""What a finding is, and the rows of the tables that may support one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import polars as pl

from topictilt.explore.comparisons import Comparison, list_comparisons, without_mirrors
from topictilt.explore.support import ACROSS_GROUPS, DISCOVERY, THESE_TEXTS
from topictilt.stats.folds import DEFAULT
from topictilt.tables import Tables

Row = dict[str, Any]


class Mark(NamedTuple):
    """Words of a sentence that a page may colour or link."""

    kind: Literal["low", "high", "term", "topic"]
    text: str
    topic: int | None = None

    def __str__(self) -> str:
        return self.text


Parts = list[str | Mark]


@dataclass(frozen=True)
class Finding:
    """One claim. Without a `level` it is about the whole column."""

    kind: str
    covariate: str | None
    level: str | None
    topic: int | None
    support: str
    title: str  # which like claims share
    parts: Sequence[str | Mark]
    numbers: Row = field(default_factory=dict)

    @property
    def text(self) -> str:
        return "".join(map(str, self.parts))

    def as_dict(self) -> Row:
        names = "kind", "covariate", "level", "topic", "support", "numbers", "title", "text"
        return {name: getattr(self, name) for name in names}


def with_support(table: pl.DataFrame, summary: Mapping[str, Any]) -> pl.DataFrame:
    """The tables of older model files have q-values alone."""
    if "q_value" not in table.columns or "support" in table.columns:
        return table
    claim = pl.lit(ACROSS_GROUPS if summary.get("group") else THESE_TEXTS)
    return table.with_columns(support=pl.when(pl.col("q_value") <= DISCOVERY).then(claim))


@dataclass(frozen=True)
class Evidence:
    """An analysis's tables as they are shown. Any may be missing."""

    tables: Tables
    summary: Mapping[str, Any]

    def rows(self, name: str, **equal: Any) -> list[Row]:
        table = self.tables.get(name, pl.DataFrame())
        if table.height and equal:
            table = table.filter(pl.col(key).eq_missing(value) for key, value in equal.items())
        return table.to_dicts()

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return without_mirrors(list_comparisons(self.tables, self.summary.get("rating")))

    def column(self, name: str) -> Comparison:
        """A column's first comparison, which knows its units."""
        return next((one for one in self.comparisons if one.covariate == name), Comparison(name))

    @cached_property
    def topics(self) -> dict[int, Row]:
        return {row["topic"]: row for row in self.rows("topics")}

    def topic(self, topic: int) -> Mark:
        return Mark("topic", f"“{self.topics[topic]['label']}”", topic)

    @property
    def strongest(self) -> str:
        """What a q-value or an interval speaks for."""
        return ACROSS_GROUPS if self.summary.get("group") else THESE_TEXTS

    def reach(self, support: str, in_table: str | None = None) -> str:
        """A sentence on how far a claim holds, if there are groups. Its table may say more."""
        if not (group := self.summary.get("group")):
            return ""
        if support == ACROSS_GROUPS:
            return f" This holds across the groups in {group}."
        if in_table == ACROSS_GROUPS:
            return (
                f" This is true of these texts. Across the groups in {group} it passes its own "
                "test, but not the stricter one that allows for every kind of finding."
            )
        return (
            f" This is true of these texts. It is not shown to hold across the groups in {group}."
        )

    def supported(self, name: str, rate: float) -> Iterator[tuple[Comparison, str, pl.DataFrame]]:
        """Each comparison that passes at its part of `rate`, its strongest claim, and the rows.

        With groups no q-value tests the weaker claim, so a score must show that the texts differ.
        """
        table = with_support(self.tables.get(name, pl.DataFrame()), self.summary)
        if table.is_empty() or not self.comparisons:
            return
        table = table.filter(pl.col("support").is_not_null())
        found = table.partition_by("covariate", "level", as_dict=True)
        rate /= len(self.comparisons)
        for one in self.comparisons:
            if (rows := found.get((one.covariate, one.level))) is None:
                continue
            if (rows["q_value"] <= rate).any():
                yield one, self.strongest, rows.filter(support=self.strongest)
            elif self.strongest == ACROSS_GROUPS and self._is_predicted(one.covariate, rate):
                yield one, THESE_TEXTS, rows

    def _is_predicted(self, name: str, rate: float) -> bool:
        return any(passes(row, rate) for row in self.rows("scores", covariate=name, method=DEFAULT))


def passes(score: Row, rate: float) -> bool:
    return score.get("p_value") is not None and score["p_value"] <= rate
