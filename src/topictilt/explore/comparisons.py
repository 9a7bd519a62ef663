"""The comparisons that a reader chooses between, under the user's own names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import polars as pl

from topictilt.tables import Tables

# Orange and blue stay apart under every common colour blindness, and are dark enough for text.
_ORANGE, _BLUE = "#b8480a", "#0b66a8"
_RED_PARTY = {"r", "rep", "republican", "republicans", "gop"}
_ANSWERS = {"true", "false", "yes", "no", "y", "n"}
CHANCE = "percentage points"


@dataclass(frozen=True)
class Comparison:
    """Two ends of a column, under the user's names. `span` is their distance in its units."""

    covariate: str
    level: str | None = None
    kind: str = "category"
    low: str = ""
    high: str = ""
    span: float = 1.0
    ticks: tuple[tuple[float, str], ...] = ()  # a scale's points and their labels
    units: str = "units"  # of a difference in the column
    is_rating: bool = False
    gap: str = ""  # for an interaction, the two gaps that it compares

    @property
    def title(self) -> str:
        sides = f"{self.high} against {'the rest' if self.low == f'not {self.high}' else self.low}"
        if self.kind == "interaction":
            return f"Interaction {self.covariate}: {self.gap or sides}"
        return sides if self.high.startswith(self.covariate) else f"{self.covariate}: {sides}"

    @property
    def is_continuous(self) -> bool:
        return self.kind in ("number", "scale", "date") and not self.is_binary

    @property
    def is_binary(self) -> bool:
        """A number that is only ever 0 or 1, such as a treatment."""
        return self.units == CHANCE

    def conditions(self, others: Sequence[str]) -> str:
        """What a difference between the ends takes for granted, as the end of its sentence."""
        parts = ["on a straight-line trend"] * (self.kind == "date")
        if others := [name for name in others if name != self.covariate]:
            parts.append(f"with {', '.join(others)} held fixed")
        return "".join(f", {part}" for part in parts)

    def amount(self, value: float) -> str:
        """A difference in the column, with its unit."""
        if self.is_binary:
            return f"{100 * value:.1f} {self.units}"
        formats = (100, ",.0f"), (0.095, ".2f"), (0.00095, ".3f")
        digits = next((pattern for least, pattern in formats if abs(value) >= least), ".1g")
        return f"{value:{digits}} {self.units}"

    @property
    def colors(self) -> tuple[str, str]:
        """The low and high sides' colours. Readers would misread Republicans in blue."""
        is_red = self.high.casefold() in _RED_PARTY
        return (_BLUE, _ORANGE) if is_red else (_ORANGE, _BLUE)


def regressors(summary: Mapping[str, Any]) -> list[str]:
    """The columns that topic effects were regressed on."""
    settings = summary.get("settings") or {}
    names = [*summary.get("by", ()), *settings.get("control", ()), *settings.get("prevalence", ())]
    return [name for name in dict.fromkeys(names) if name not in (summary.get("absent") or ())]


def list_comparisons(tables: Tables, rating: str | None = None) -> list[Comparison]:
    """A comparison for each row of `contrasts`. `rating` names the column that is one."""
    rows = tables.get("contrasts", pl.DataFrame()).to_dicts()
    found = [_comparison(row, tables, rating) for row in rows]
    plain = [row for row in rows if row["kind"] != "interaction"]
    return [_with_gap(one, plain) if one.kind == "interaction" else one for one in found]


def _comparison(row: Mapping[str, Any], tables: Tables, rating: str | None) -> Comparison:
    name, kind = row["covariate"], row["kind"]
    units = "years" if kind == "date" else "units"
    if row.get("unit") == "star":
        units = "stars"
    elif kind == "scale" or name == rating:
        units = "points"
    elif kind == "number" and len(trends := tables.get("topic_trends", pl.DataFrame())):
        units = CHANCE if set(trends.filter(covariate=name)["value"]) == {0, 1} else units
    low, high = _side_names(row)
    span = row["high"] - row["low"]
    return Comparison(name, row["level"], kind, low, high, span, (), units, name == rating)


def _side_names(row: Mapping[str, Any]) -> tuple[str, str]:
    """A level such as "1" or "yes" means nothing without its column."""
    name, low, high = row["covariate"], row["low_label"], row["high_label"]
    if row["kind"] == "date":  # A word of 2005 leans to the earlier end, and is no word of 2004.
        return f"earlier texts ({low})", f"later texts ({high})"
    is_bare = not any(map(str.isalpha, high)) or high.casefold() in _ANSWERS
    if row["kind"] != "category" or not is_bare:
        return low, high
    return f"not {name} {high}" if low == f"not {high}" else f"{name} {low}", f"{name} {high}"


def _with_gap(one: Comparison, rows: list[dict[str, Any]]) -> Comparison:
    """An interaction's labels join the first column's high side to each side of the second."""
    for first, second in permutations(rows, 2):
        if one.covariate != f"{first['covariate']}:{second['covariate']}":
            continue
        labels = [f"{first['high_label']}, {second[end]}" for end in ("low_label", "high_label")]
        if labels == [one.low, one.high]:
            (low, high), (there, here) = _side_names(first), _side_names(second)
            gap = f"the gap from {low} to {high}, for {here} against {there}"
            return replace(one, low=f"{high}, {there}", high=f"{high}, {here}", gap=gap)
    return one


def without_mirrors(comparisons: list[Comparison]) -> list[Comparison]:
    """Two levels give the same comparison twice. Keep the later, as in "yes against no"."""
    pairs = {(one.covariate, frozenset((one.low, one.high))): one for one in comparisons}
    return list(pairs.values())
