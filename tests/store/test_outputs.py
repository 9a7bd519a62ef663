import errno
from datetime import date
from pathlib import Path

import openpyxl
import polars as pl
import pytest

from topictilt import store
from topictilt.errors import TopicTiltError

RISKY = ["=1+1", "+SUM(A1)", "-cmd", "@here", "\t=1", "<r>a & b</r>", "http://a.example"]


def sheets(path):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}


def contents(folder):
    files = (path for path in folder.rglob("*") if not path.is_dir() or not any(path.iterdir()))
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_csv_holds_no_formulas_and_leaves_numbers_alone(tmp_path):
    store.write_table(pl.DataFrame({"=a": RISKY, "typed": "-1.5", "n": -2}), tmp_path / "a.csv")
    frame = pl.read_csv(tmp_path / "a.csv")
    assert frame["'=a"].to_list() == [f"'{text}" for text in RISKY[:5]] + RISKY[5:]
    assert frame.row(0)[1:] == (-1.5, -2)


def test_excel_holds_texts_as_they_are(tmp_path):
    store.write_table(pl.DataFrame({"=a": RISKY}), tmp_path / "a.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["=a", *RISKY]
    assert "f" not in {cell.data_type for cell in cells}


def test_excel_types(tmp_path):
    frame = pl.DataFrame(
        {
            "stars": ["5", None],
            "code": ["007", "1"],
            "id": [2**60, 1],
            "share": [float("nan"), float("inf")],
            "day": [date(1790, 1, 8), None],
            "spans": [[[1, 2]], None],
            "used": [True, False],
        }
    )
    store.write_workbook({"a/b": frame, "A?B": frame.clear()}, tmp_path / "a.xlsx")
    assert sheets(tmp_path / "a.xlsx") == {
        "a b": [
            tuple(frame.columns),
            (5, "007", str(2**60), None, "1790-01-08", "[[1, 2]]", True),
            (None, "1", "1", "inf", None, None, False),
        ],
        "A B (2)": [tuple(frame.columns)],
    }


def test_what_exceeds_excels_limits_continues(tmp_path, monkeypatch):
    monkeypatch.setattr("topictilt.store.workbook._SHEET_ROWS", 2)
    long = "abcdefg" * 6_000
    store.write_table(pl.DataFrame({"text": [long, "b", "c"]}), tmp_path / "a.xlsx")
    first, second = sheets(tmp_path / "a.xlsx").values()
    assert first[0] == ("text", "text (2)")
    assert "".join(first[1]) == long
    assert second[1] == ("c", None)


@pytest.mark.parametrize(
    ("suffix", "read"),
    [(".csv", pl.read_csv), (".parquet", pl.read_parquet), (".xlsx", pl.read_excel)],
)
def test_batches_may_differ_in_columns_and_types(tmp_path, suffix, read):
    path = tmp_path / f"a{suffix}"
    with store.TableWriter(path) as writer:
        writer.write(pl.DataFrame({"id": ["1"], "stars": [5], "note": [None]}))
        writer.write(pl.DataFrame({"id": ["2"], "stars": ["bad"], "note": ["x"], "new": [0.5]}))
        assert not path.exists()
    assert read(path).rows() == [(1, "5", None, None), (2, "bad", "x", 0.5)]
    assert list(tmp_path.iterdir()) == [path]


def test_interrupted_batches_leave_the_earlier_file(tmp_path):
    (tmp_path / "a.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), store.TableWriter(tmp_path / "a.csv") as writer:
        writer.write(pl.DataFrame({"id": [1]}))
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a.csv": "earlier"}


def test_unusable_paths(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "file").touch()
    problems = {"a.doc": "End it in", "folder.csv": "not an ordinary", "file/a.csv": "is a file"}
    for name, message in problems.items():
        with pytest.raises(TopicTiltError, match=message):
            store.write_table(pl.DataFrame({"a": [1]}), tmp_path / name)


EARLIER = {"topics.csv": "old", "stale.csv": "old", "notes.txt": "mine"}


@pytest.fixture
def folder(tmp_path):
    for name, text in EARLIER.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def run(folder, failure=None):
    with store.staged(folder, owned=["stale.*"]) as drafts:
        (drafts / "figures").mkdir()
        (drafts / "figures" / "a.svg").write_text("new")
        (drafts / "topics.csv").write_text("new")
        if failure:
            raise failure


def test_a_run_replaces_only_its_own_files(folder):
    run(folder)
    assert contents(folder) == {"topics.csv": "new", "figures/a.svg": "new", "notes.txt": "mine"}


def test_a_failed_run_changes_nothing(folder):
    with pytest.raises(TopicTiltError, match="No space left"):
        run(folder, OSError(errno.ENOSPC, "No space left on device"))
    with pytest.raises(KeyboardInterrupt):
        run(folder / "new" / "out", KeyboardInterrupt())
    assert contents(folder) == EARLIER


@pytest.mark.parametrize("interrupted_move", range(4))
def test_an_interruption_while_files_move_is_undone(folder, monkeypatch, interrupted_move):
    replace, moves = Path.replace, iter(range(99))

    def interrupt(source, target):
        replace(source, target)
        if next(moves) == interrupted_move:
            raise KeyboardInterrupt

    (folder / "figures").mkdir()
    (folder / "figures" / "mine.svg").write_text("mine")
    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(folder)
    assert contents(folder) == EARLIER | {"figures/mine.svg": "mine"}
