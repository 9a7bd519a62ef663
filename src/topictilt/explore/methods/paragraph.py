"""The paragraph as it is shown, with what was decided after the fit, and its references."""

from collections.abc import Iterator, Mapping
from typing import Any

from topictilt.catalog import MODELS
from topictilt.explore.methods.references import REFERENCES
from topictilt.explore.methods.wording import in_words, named
from topictilt.explore.naming import Naming
from topictilt.read.table import plural

# The rule of `explore.findings`, which applies to the tables whenever they are shown.
_FINDINGS = (
    "The findings that are stated share an error rate of 5%, divided equally "
    "among the kinds of claim and then among the comparisons (Bonferroni), with a table's least "
    "q-value as the test of no effect (Simes 1986)."
)
_OF_THESE_TEXTS = "A claim on these texts alone needed, instead, predictions that beat a guess."


def methods(fit: str, evidence: str, summary: Mapping[str, Any], naming: Naming) -> dict[str, Any]:
    """The summary's `methods` and `references`."""
    parts = fit or _unrecorded(summary), evidence, *_edits(naming), _FINDINGS
    text = " ".join(filter(None, [*parts, summary.get("group") and _OF_THESE_TEXTS]))
    cited = sorted(full for short, full in REFERENCES.items() if short in text)
    return {"methods": text, "references": cited}


def _unrecorded(summary: Mapping[str, Any]) -> str:
    """All that is known of a fit whose model file has no account of it."""
    entry = MODELS[summary["model"]]
    assert entry.citation is not None
    size = f" with {plural(summary['topics'], 'topic')}" if entry.has_topics else ""
    data = "" if summary.get("applied") else f" to {plural(summary['documents'], 'document')}"
    return (
        f"We fitted {entry.citation.model} ({entry.citation.short}){size}{data}, given "
        f"{named(summary['by'])}, in topictilt {summary['version']}. The vocabulary had "
        f"{plural(summary['terms'], 'term')}. That release recorded its settings but not its "
        "methods, which its own documentation gives."
    )


def _edits(naming: Naming) -> Iterator[str]:
    for merge in naming.merges:
        yield f"After the fit we merged topics {in_words(map(str, merge))}."
    if naming.hidden:
        topics = "topics" if len(naming.hidden) > 1 else "topic"
        yield f"We left {topics} {in_words(map(str, naming.hidden))} out of the results."
