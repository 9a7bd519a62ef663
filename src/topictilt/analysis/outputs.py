"""The folder that a fit writes."""

import glob
import os
import warnings
from collections.abc import Iterable
from pathlib import Path

import polars as pl
import polars.selectors as cs

from topictilt import progress, store
from topictilt.analysis import model_file
from topictilt.analysis.ownership import Earlier, fit_id, recorded_summary
from topictilt.analysis.state import AnalysisState
from topictilt.corpus.passages import WHOLE
from topictilt.errors import TopicTiltError
from topictilt.explore.naming import Naming
from topictilt.read import Source, input_files
from topictilt.store.atomic import PathLike
from topictilt.tables import CSV_TABLES, FILES, MODEL, REPORT, SUMMARY, TABLES, WORKBOOK
from topictilt.threads import thread_map

_MOST_IN_WORKBOOK = 200_000  # passages. More are slow to write, and to filter.


def check_destination(
    folder: PathLike,
    *sources: Source,
    analysis: AnalysisState | None = None,
    with_model: bool = True,
) -> AnalysisState | None:
    """Refuse, before the long work, a folder that cannot be written or would lose something.

    `analysis` is what will be written, or None for a fit that is yet to run. Returns the model
    that the folder holds.
    """
    path = Path(folder).expanduser()
    nearest = next(place for place in (path, *path.absolute().parents) if os.access(place, os.F_OK))
    if not nearest.is_dir():
        raise TopicTiltError(
            f"{nearest} is a file, where a folder is needed. Choose another --out."
        )
    if not os.access(nearest, os.W_OK):
        raise TopicTiltError(f"You may not write to {nearest}. Choose another --out.")
    check_not_input([path / name for name in FILES], *sources)
    earlier, held = Earlier(path), _saved_analysis(path / MODEL)
    is_same_fit = bool(held and analysis and fit_id(held) == fit_id(analysis))
    if held and not is_same_fit and not with_model:
        raise TopicTiltError(
            f"{path} holds the {MODEL} of another fit, which these results would not match. "
            "Choose another --out."
        )
    taken = earlier.taken()
    if os.path.lexists(path / MODEL) and not (is_same_fit or (held and earlier.is_of(held))):
        taken.insert(0, MODEL)
    if taken:
        raise TopicTiltError(
            f"{path} holds {', '.join(taken)}, which topictilt did not write there or which "
            f"changed since. The outputs need {'that name' if len(taken) == 1 else 'those names'}. "
            "Move or rename what you want to keep and delete the rest, or choose another --out."
        )
    if held and not is_same_fit and (changes := _lost(held.naming, Naming())):
        raise TopicTiltError(
            f"A new fit would discard your changes to the topics in {path / MODEL} ({changes}). "
            "Choose another --out, or move that file away, or delete it to give them up."
        )
    return held


def check_not_input(outputs: Iterable[PathLike], *sources: Source) -> None:
    existing = [path for each in outputs if (path := Path(each).expanduser()).exists()]
    inputs = (file for source in sources if existing for file in input_files(source))
    for file in inputs:
        if any(file.samefile(path) for path in existing):
            raise TopicTiltError(
                f"The output would overwrite the input {file}. Choose another --out."
            )


def write_folder(analysis: AnalysisState, folder: PathLike, quotes: bool, with_model: bool) -> None:
    """Write everything, or on any failure nothing. Stale outputs of an earlier run go."""
    held = check_destination(folder, analysis=analysis, with_model=with_model)
    shown = analysis.tables(quotes)
    tables = {n: t.lazy() for n, t in shown.items() if t.height or TABLES[n].csv == "always"}
    if (documents := analysis.scan_documents()) is not None:
        tables["documents"] = documents
    # Texts that are not cut would only be copied whole.
    tables.pop("passages", None)
    workbook, topics = None, shown["topics"]
    is_cut = analysis.preprocessor.passage_unit != WHOLE
    if is_cut and (passages := analysis.scan_passages(quotes)) is not None:
        tables["passages"] = passages
        if passages.select(pl.len()).collect().item() <= _MOST_IN_WORKBOOK:
            workbook = for_reading(passages, topics)
        else:
            progress.note(f"There are too many passages for {WORKBOOK}. All are in passages.csv.")
    names = [name for name in CSV_TABLES if name in tables]
    retired = map(glob.escape, Earlier(Path(folder).expanduser()).retired())
    owned = [*(name for name in FILES if with_model or name != MODEL), *retired]
    with progress.stage("Writing the results"), store.staged(folder, owned, SUMMARY) as draft:

        def write(name: str) -> None:
            if name == MODEL:
                model_file.save(analysis, draft / name)
            elif name == REPORT:
                (draft / name).write_text(render_report(analysis, quotes), encoding="utf-8")
            elif name == WORKBOOK and workbook is not None:
                sheets = {"passages": workbook, "mentions": for_reading(tables["mentions"], topics)}
                store.write_workbook({k: v.collect() for k, v in sheets.items()}, draft / name)
            else:
                store.write_table(tables[name], draft / f"{name}.csv")

        files = [MODEL] * with_model + [WORKBOOK] * (workbook is not None) + [REPORT, *names]
        # Each writer holds copies of the tables, for which a streamed fit has no room.
        n_jobs = 1 if analysis.summary["streaming"] else analysis.options.threads
        list(thread_map(write, files, n_jobs))
        summary = recorded_summary(analysis.with_findings(), draft)
        (draft / SUMMARY).write_text(summary, encoding="utf-8")
    if held and with_model and (changes := _lost(held.naming, analysis.naming)):
        message = f"{Path(folder, MODEL)} no longer has these changes to its topics: {changes}."
        warnings.warn(message, stacklevel=3)


def for_reading(table: pl.LazyFrame, topics: pl.DataFrame) -> pl.LazyFrame:
    """With each topic's label and any text first, and rounded numbers."""
    theme = pl.col("topic").replace_strict(topics["topic"], topics["label"], default=None)
    names = table.collect_schema().names()
    first = [name for name in ("text", "complaint") if name in names]
    ours = cs.float() & cs.matches("^(share|lower|upper|(predicted_|complaint_|cost|loss).*)$")
    return table.with_columns(ours.round(3)).select(theme.alias("theme"), *first, pl.exclude(first))


def render_report(analysis: AnalysisState, quotes: bool) -> str:
    from topictilt import report  # Its libraries are slow to load.

    merges = [list(ids) for ids in analysis.naming.merges]
    summary = analysis.summary_with_methods | {"merges": merges}
    return report.render_report(analysis.tables(quotes), summary, quotes)


def _saved_analysis(path: Path) -> AnalysisState | None:
    try:
        return model_file.load_state(path) if path.is_file() else None
    except TopicTiltError:
        return None


def _lost(old: Naming, new: Naming) -> str:
    """The labels, merges and hidden topics that `old` has and `new` lacks, in words."""
    labelled = dict(new.labels)
    lost = [
        *(f"{ids[0]} named '{label}'" for ids, label in old.labels if ids not in labelled),
        *(f"{'+'.join(map(str, ids))} merged" for ids in old.merges if ids not in new.merges),
        *(f"{topic} hidden" for topic in old.hidden if topic not in new.hidden),
    ]
    return ", ".join(lost)
