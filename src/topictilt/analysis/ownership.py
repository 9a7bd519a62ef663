"""Which files of an output folder are ours. Its summary.json holds a record of them."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from topictilt.analysis import release_0_1
from topictilt.analysis.state import AnalysisState
from topictilt.tables import FILES, MODEL, SUMMARY

_RECORD = "written"


def recorded_summary(analysis: AnalysisState, folder: Path) -> str:
    """The text of summary.json, with a record of the fit and of the files now in `folder`.

    The model file has no checksum, since naming its topics changes it.
    """
    files = {path.name: _checksum(path) for path in sorted(folder.iterdir()) if path.name != MODEL}
    record = {"fit": fit_id(analysis), "summary": _digest(analysis.summary), "files": files}
    return json.dumps(analysis.summary | {_RECORD: record}, indent=2, ensure_ascii=False) + "\n"


def fit_id(analysis: AnalysisState) -> str:
    """Tells fits apart. Naming topics, `apply`, saving and loading leave it as it is."""
    trace = [float(value) for value in analysis.model.history_.log_likelihoods]
    return _digest([analysis.summary["settings"], analysis.summary["terms"], trace])


class Earlier:
    """What an earlier run says that it wrote to a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._summary = _read_summary(folder / SUMMARY)
        self._record = self._summary.pop(_RECORD, None)

    def taken(self) -> list[str]:
        """The names of outputs, but for the model's, that something else has."""
        present = (name for name in FILES if name != MODEL and os.path.lexists(self._folder / name))
        return [name for name in present if not self._wrote(name)]

    def retired(self) -> list[str]:
        """Its files under names that only another release writes."""
        names = self._record["files"].keys() - FILES if self._record else ()
        return [p.name for p in self._folder.glob("*") if p.name in names and self._wrote(p.name)]

    def is_of(self, analysis: AnalysisState) -> bool:
        if self._record:
            return bool(self._record["fit"] == fit_id(analysis))
        facts = ("settings", "held_out", "terms")
        return all(_digest(self._summary.get(f)) == _digest(analysis.summary[f]) for f in facts)

    def _wrote(self, name: str) -> bool:
        path = self._folder / name
        if not self._summary or not path.is_file() or not os.access(path, os.R_OK):
            return False
        if name == SUMMARY:
            return not self._record or self._record["summary"] == _digest(self._summary)
        if self._record:
            return bool(self._record["files"].get(name) == _checksum(path))
        return release_0_1.wrote(path)


def _read_summary(path: Path) -> dict[str, Any]:
    """Empty, unless the file is a summary of ours."""
    try:
        summary: Any = json.loads(path.read_bytes()) if path.is_file() else {}
    except (OSError, ValueError):
        return {}
    match summary:
        case {"written": {"fit": str(), "summary": str(), "files": dict()}}:
            return dict(summary)
        case {"version": release_0_1.VERSION, "checksum": _, "settings": _} if (
            _RECORD not in summary
        ):
            return dict(summary)
    return {}


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
