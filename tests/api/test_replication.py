"""A fit's record, run again."""

import json
import shlex
import zipfile

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import topictilt as tt
from topictilt.analysis.replication import _command
from topictilt.cli import main
from topictilt.data.checksums import cell_sums, column_checksums
from topictilt.options import Options
from topictilt.read import read_batches


def tables(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


@pytest.fixture(scope="module")
def place(reviews, tmp_path_factory):
    folder = tmp_path_factory.mktemp("private-folder")
    reviews.head(200).write_csv(folder / "my reviews.csv")
    (folder / "stop.txt").write_text("soup\nzanzibar")
    options = {"topics": 3, "phrases": False, "missing": "-1", "reference": {"city": "Lyon"}}
    options |= {"prevalence": "city", "stop_words": folder / "stop.txt", "seed": 4}
    tt.fit(folder / "my reviews.csv", "text", "stars", out=folder / "first", **options)
    return folder


def test_the_recorded_command_and_replicate_give_the_same_tables(place, monkeypatch, capsys):
    monkeypatch.chdir(place)
    record = json.loads((place / "first/summary.json").read_text())["replication"]
    main(shlex.split(record["command"])[1:])
    main(["replicate", "first", "--out", "second"])
    first = tables(place / "first")
    assert tables(place / "replication") == tables(place / "second") == first
    assert f"identical to the recorded ones: {len(first)}." in capsys.readouterr().out
    assert eval(record["call"]).topics().equals(tt.load("first/model.tilt").topics())


@pytest.mark.parametrize("record", ["first", "first/summary.json", "first/model.tilt"])
def test_only_the_recorded_folder_is_refused_as_the_output(place, record, monkeypatch):
    monkeypatch.chdir(place)
    with pytest.raises(tt.TopicTiltError, match="replace the recorded results"):
        tt.replicate(record, out="first")
    with pytest.raises(tt.TopicTiltError, match="No file or folder matches 'absent"):
        tt.replicate(record, "absent.csv", out=".")


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("stars", "stars"),
        ("how it's rated", '"how it\'s rated"'),
        ('size="S","M"', r'"size=\"S\",\"M\""'),
        ("cost in $US", "'cost in $US'"),
    ],
)
def test_the_command_has_double_quotes_where_they_are_safe(value, written):
    command = _command("my reviews.csv", {"by": [value]})
    assert command == f'topictilt fit "my reviews.csv" --by {written} --out replication'
    assert shlex.split(command)[4] == value


def test_the_record_has_no_folder_or_stop_word(place):
    text = (place / "first/summary.json").read_text()
    record = json.loads(text)["replication"]
    assert "private-folder" not in text and "zanzibar" not in text
    assert record["versions"]["numpy"] == np.__version__ and int(record["options"]["memory"]) > 1e8
    with zipfile.ZipFile(place / "first/model.tilt") as saved:
        assert not any(b"private-folder" in saved.read(name) for name in saved.namelist())


def test_changes_to_topics_are_replicated_from_a_frame(place, reviews, tmp_path):
    first = tt.load(place / "first/model.tilt").merge([1, 3], "Both").rename(2, "Second")
    first.save(tmp_path / "named.tilt")
    again = tt.replicate(
        tmp_path / "named.tilt", reviews.head(200), stop_words=["zanzibar", "soup"]
    )
    assert again.topics()["label"].to_list() == ["Both", "Second"]
    for name in "topics", "words", "topic_effects", "word_effects", "scores":
        assert again.table(name).equals(first.table(name))


def test_it_says_what_differs(place, reviews, tmp_path):
    summary, data = json.loads((place / "first/summary.json").read_text()), reviews.head(200)
    data[7, "stars"] = data[7, "stars"] % 5 + 1
    with pytest.raises(
        tt.TopicTiltError, match=r"in column 'stars', the stop words\..*check=False"
    ):
        tt.replicate(summary, data, stop_words=["soup"])
    summary["replication"]["versions"]["numpy"] = "0.1"
    with pytest.warns(UserWarning) as caught:
        tt.replicate(summary, data, stop_words=place / "stop.txt", check=False, out=tmp_path)
    said = " ".join(str(each.message) for each in caught)
    assert "numpy 0.1" in said and "column 'stars'." in said and "topic_effects.csv" in said


def test_it_says_what_it_cannot_record(reviews, tmp_path):
    first = tt.fit(reviews.head(100), "text", "stars", topics=2, tokenizer=str.split)
    assert first.summary["replication"]["command"] is None
    with pytest.raises(tt.TopicTiltError, match="was in memory"):
        tt.replicate(first)
    with pytest.raises(tt.TopicTiltError, match="tokenizer is a function"):
        tt.replicate(first, reviews.head(100))
    (tmp_path / "summary.json").write_text("{")
    with pytest.raises(tt.TopicTiltError, match="no record"):
        tt.replicate(tmp_path)


def test_checksums_follow_the_content_and_not_the_file(reviews, tmp_path):
    def checksums(source, text=("text",), size=10**9):
        options = Options(text=text, by=("stars", "date"))
        batches = read_batches(source, [*text, "stars", "date"], size)
        return column_checksums([cell_sums(table, options) for table in batches])

    reviews.drop("city").write_csv(tmp_path / "a.csv")
    whole = checksums(reviews)
    assert checksums(tmp_path / "a.csv", size=20_000) == whole
    assert checksums(reviews.cast({"stars": pl.Float64})) == whole
    assert checksums(reviews.with_columns(pl.col("text").reverse()))["text"] != whole["text"]
    counts = sparse.csr_array(np.eye(600, 2))
    one, other = (tt.CountMatrix(counts, terms, reviews) for terms in (["a", "b"], ["b", "a"]))
    assert checksums(one, ()) != checksums(other, ())
