"""`replicate`: run a fit's record again, and say what differs."""

import json
import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from topictilt.analysis import model_file
from topictilt.analysis.replication import RECORD, differences, naming_of, versions
from topictilt.api.fitting import Repeat, as_source, run_fit
from topictilt.api.result import Analysis
from topictilt.errors import TopicTiltError, worded
from topictilt.options import PLACES, FilePath, from_keywords
from topictilt.read.table import plural, reading
from topictilt.tables import SUMMARY

# What the record cannot hold.
_GIVEN_AGAIN = ("stop_words", "encoder", "tokenizer", "vectors", "by", "vocabulary")


def replicate(
    record: FilePath | Analysis | Mapping[str, Any],
    data: Any = None,
    *,
    out: FilePath | None = None,
    check: bool = True,
    **given: Any,
) -> Analysis:
    """Run a fit again from its record, with the same options, memory and changes to the topics.

    Parameters
    ----------
    record : path, Analysis or dict
        A folder of results, its summary.json or model.tilt, an analysis, or its `summary`.
    data : path or frame, optional
        The data. By default, the file of the recorded name in the working folder.
    out : path, optional
        A folder to write to. Its tables are then compared with those that summary.json lists.
    check : bool, default True
        Refuse inputs whose checksums are not the recorded ones.
    **given
        What `fit` was given and the record cannot hold: `stop_words`, `encoder`, `tokenizer`,
        `vectors`, or the `by` and `vocabulary` of bare data. Also `threads`, `scheduler` and
        `scratch`.

    Returns
    -------
    Analysis
        The new fit. A warning names any input, version or table that differs.

    Examples
    --------
    >>> again = tt.replicate("results", "reviews.csv")  # doctest: +SKIP
    """
    analysis, found, _ = run_replication(record, data, out, check, given, keep_documents=True)
    for sentence in found:
        warnings.warn(worded(sentence), stacklevel=2)
    return analysis


def run_replication(
    record: Any,
    data: Any,
    out: FilePath | None,
    check: bool,
    given: dict[str, Any],
    keep_documents: bool = False,
) -> tuple[Analysis, list[str], int]:
    """The analysis, a sentence for each thing that differs, and how many tables are identical."""
    summary = _summary_of(record)
    if out is not None and isinstance(record, str | os.PathLike):
        place, folder = (Path(each).expanduser().resolve() for each in (record, out))
        if folder == (place if place.is_dir() else place.parent):
            raise TopicTiltError("That would replace the recorded results. Choose another --out.")
    recorded = summary[RECORD]
    given = {name: value for name, value in given.items() if value is not None}
    if stray := given.keys() - {*_GIVEN_AGAIN, *PLACES}:
        raise TopicTiltError(f"The record sets the options, so leave out `{min(stray)}`.")
    for name, reason in recorded["not_recorded"].items():
        if (data if name == "data" else given.get(name)) is None:
            raise TopicTiltError(f"{reason} Give `{name}` again.")
    data = recorded["data"] if data is None else data
    found = [
        f"The record has {name} {recorded['versions'].get(name, '(none)')}, and this is {now}."
        for name, now in versions().items()
        if recorded["versions"].get(name, now) != now
    ]

    def compare(checksums: dict[str, str], n_rows: int) -> None:
        if not (changed := differences(recorded["checksums"], checksums)):
            return
        sentence = f"The input is not the recorded one. It differs in {', '.join(changed)}."
        if n_rows != recorded["rows"]:
            sentence += f" It has {plural(n_rows, 'row')}, and had {recorded['rows']:,}."
        if check:
            raise TopicTiltError(f"{sentence} To fit it anyway, add --no-check.")
        found.append(sentence)

    keywords = {
        name: value[0] if isinstance(value, list) and len(value) == 1 else value
        for name, value in recorded["options"].items()
    }
    vocabulary = given.pop("vocabulary", None)
    source, keywords = as_source(data, vocabulary, keywords | given)
    repeat = Repeat(compare, naming_of(recorded))
    analysis = run_fit(source, *from_keywords(keywords), out, keep_documents, repeat)
    if summary.get("applied"):
        found.append("The record is of a fit that was then applied to data. This is that fit.")
    if summary.get("applied") or out is None or not (old := _table_checksums(summary)):
        return analysis, found, 0
    new = _table_checksums(_summary_of(out))
    if changed := [name for name in old if old[name] != new.get(name)]:
        found.append(f"These tables differ from the recorded ones: {', '.join(changed)}.")
    return analysis, found, len(old) - len(changed)


def _summary_of(record: Any) -> Mapping[str, Any]:
    summary = record.summary if isinstance(record, Analysis) else record
    if not isinstance(summary, Mapping):
        path = Path(record).expanduser()
        path = path / SUMMARY if path.is_dir() else path
        if path.suffix.lower() == ".json":
            with reading(f"The record {path}"):
                content = path.read_bytes()
            with suppress(ValueError):
                summary = json.loads(content)
        else:
            summary = model_file.load_state(path).summary
    match summary:
        case {
            "replication": {
                "data": str() | None,
                "rows": int(),
                "options": dict(),
                "checksums": dict(),
                "not_recorded": dict(),
                "versions": dict(),
            }
        }:
            return summary
    raise TopicTiltError(
        "There is no record of a fit here. Give the folder, summary.json or model.tilt that "
        "topictilt 0.2 or later wrote."
    )


def _table_checksums(summary: Mapping[str, Any]) -> dict[str, str]:
    files = summary.get("written", {}).get("files", {})
    return {name: checksum for name, checksum in files.items() if name.endswith(".csv")}
