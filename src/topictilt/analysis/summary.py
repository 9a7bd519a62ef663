"""The facts of an analysis that summary.json holds."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from topictilt.analysis.sample import Rows
from topictilt.read.table import plural


def describe_sample(sample: Rows) -> dict[str, Any]:
    """The part of the summary that changes when a model is applied to other data."""
    dataset, n_used = sample.dataset, len(sample.rows)
    worded = sample.tally.fingerprints[sample.tally.has_words]
    return {
        "rows": len(sample.reasons),
        "documents": n_used,
        "excluded": len(sample.reasons) - n_used,
        "exclusions": {reason: rows for reason, rows, _ in sample.exclusions().iter_rows()},
        "duplicates": len(worded) - len(np.unique(worded)),
        "group": dataset.group_column,
        "groups": sample.n_groups or None,
        "checksum": f"{int(sample.fingerprints.sum()):016x}",
    }


def describe_columns(sample: Rows) -> dict[str, Any]:
    def describe(column: Any) -> dict[str, Any]:
        if column.levels:
            return {"levels": list(column.levels), "reference": column.reference}
        return {"low": column.display(column.low), "high": column.display(column.high)}

    return {
        name: {"kind": column.kind, **describe(column)}
        for name, column in sample.dataset.columns.items()
    }


def sample_notes(sample: Rows) -> list[str]:
    facts = describe_sample(sample)
    notes = list(sample.dataset.notes)
    for reason, count, rows in sample.exclusions().iter_rows():
        listed = ", ".join(map(str, rows[:5])) + (", …" if count > 5 else "")
        notes.append(f"Left out of the fit, with {reason}: {plural(count, 'row')} ({listed}).")
    if facts["duplicates"]:
        notes.append(
            f"Duplicates: {plural(facts['duplicates'], 'text')} repeated an earlier one. Copies "
            "share a fold, and only short answers count as independent evidence."
        )
    return notes


def name_of(source: Any) -> str | None:
    """A file's name without its folders, which are the user's own business."""
    return Path(source).name if isinstance(source, str | os.PathLike) else None
