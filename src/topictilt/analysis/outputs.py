"""The folder that a fit writes."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from topictilt import progress, store
from topictilt.errors import TopicTiltError
from topictilt.read import Source, input_files
from topictilt.tables import CSV_TABLES, FILES, MODEL, REPORT, SUMMARY
from topictilt.threads import thread_map

if TYPE_CHECKING:
    from topictilt.analysis.result import Analysis

PathLike = str | os.PathLike[str]

# These are written even when they have no rows.
_ALWAYS = {"topics", "words", "documents", "word_effects", "topic_word_effects", "topic_effects"}


def check_destination(folder: PathLike, *sources: Source) -> None:
    """Refuse, before the long work, a folder that cannot be written or would lose an input."""
    path = Path(folder).expanduser()
    nearest = next(place for place in (path, *path.absolute().parents) if os.access(place, os.F_OK))
    if not nearest.is_dir():
        raise TopicTiltError(
            f"{nearest} is a file, where a folder is needed. Choose another --out."
        )
    if not os.access(nearest, os.W_OK):
        raise TopicTiltError(f"You may not write to {nearest}. Choose another --out.")
    check_not_input([path / name for name in FILES], *sources)


def check_not_input(outputs: list[Path], *sources: Source) -> None:
    existing = [path for path in outputs if path.exists()]
    inputs = (file for source in sources if existing for file in input_files(source))
    for file in inputs:
        if any(file.samefile(path) for path in existing):
            raise TopicTiltError(
                f"The output would overwrite the input {file}. Choose another --out."
            )


def write_folder(analysis: "Analysis", folder: PathLike, quotes: bool, with_model: bool) -> None:
    """Write everything, or on any failure nothing. Stale outputs of an earlier run go."""
    shown = analysis.shown_tables(quotes)
    tables = {n: t.lazy() for n, t in shown.items() if n in _ALWAYS or not t.is_empty()}
    if analysis.row_files is not None:
        tables["documents"] = analysis.scan_documents()
    names = [name for name in CSV_TABLES if name in tables]
    owned = [name for name in FILES if with_model or name != MODEL]
    with progress.stage("Writing the results"), store.staged(folder, owned) as draft:

        def write(name: str) -> None:
            if name == MODEL:
                analysis.save(draft / name)
            elif name == REPORT:
                (draft / name).write_text(analysis.report(quotes=quotes), encoding="utf-8")
            elif name == SUMMARY:
                text = json.dumps(analysis.summary, indent=2, ensure_ascii=False)
                (draft / name).write_text(text + "\n", encoding="utf-8")
            else:
                store.write_table(tables[name], draft / f"{name}.csv")

        files = [MODEL] * with_model + [REPORT, SUMMARY, *names]
        list(thread_map(write, files, analysis.options.threads))
