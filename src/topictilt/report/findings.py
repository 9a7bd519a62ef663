"""Sorts the findings under the comparisons of the overview. `explore.findings` decides them."""

from dataclasses import dataclass

import polars as pl

from topictilt.explore.comparisons import Comparison
from topictilt.explore.findings import find
from topictilt.explore.findings.changes import KINDS, find_changes
from topictilt.explore.findings.evidence import Evidence, Finding
from topictilt.explore.support import ACROSS_GROUPS
from topictilt.report.results import Results

# Each with the table that asks it, and the kinds of finding that answer it.
_QUESTIONS = {
    "what is discussed": ("topic_effects", "topic share", "association"),
    "how it is worded": ("word_effects", "words", "wording"),
    "whether the wording moves apart": ("divergence_trends", "divergence"),
}


@dataclass(frozen=True)
class Findings:
    """What the overview says of one comparison."""

    sides: Comparison
    to_fix: list[Finding]
    by_title: dict[str, list[Finding]]
    open_questions: list[str]  # those that were asked of the data, and have no finding
    has_intervals: bool
    divided: int | None  # the topic whose wording is shown


def list_changes(results: Results) -> dict[str, list[Finding]]:
    """How the data differs from the fit's, by title."""
    by_title: dict[str, list[Finding]] = {}
    for claim in find_changes(Evidence(results.tables, results.summary)):
        by_title.setdefault(claim.title, []).append(claim)
    return by_title


def list_findings(results: Results) -> list[Findings]:
    claims, untested = find(results.tables, results.summary), []
    claims = [claim for claim in claims if claim.kind not in KINDS]
    if results.has("word_effects"):
        rows = results.by_contrast("word_effects").group_by("contrast")
        found = rows.agg(pl.col("q_value").is_null().all()).filter("q_value").collect()
        untested = found["contrast"].to_list()
    listed = []
    for index, sides in enumerate(results.comparisons):
        by_title: dict[str, list[Finding]] = {}
        own = [
            claim
            for claim in claims
            if claim.covariate in (None, sides.covariate) and claim.level in (None, sides.level)
        ]
        own.sort(key=lambda claim: claim.support != ACROSS_GROUPS)
        to_fix = [claim for claim in own if claim.kind == "first to fix"]
        for claim in (claim for claim in own if claim not in to_fix):
            by_title.setdefault(claim.title, []).append(claim)
        divided = next((claim.topic for claim in own if claim.kind == "wording"), None)
        unanswered = [
            question
            for question, (table, *kinds) in _QUESTIONS.items()
            if results.has(table)
            and sides.covariate in results.tables[table]["covariate"]
            and not any(claim.kind in kinds for claim in own)
        ]
        listed.append(Findings(sides, to_fix, by_title, unanswered, index not in untested, divided))
    return listed
