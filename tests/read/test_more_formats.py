"""SPSS, Stata and R tables, Word and PDF files, and zip archives."""

import gzip
import struct
import tempfile
import zipfile
from datetime import date, datetime
from pathlib import Path

import docx
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from polars.testing import assert_frame_equal

import topictilt as tt
from topictilt.cli import main
from topictilt.errors import TopicTiltError
from topictilt.read import read_batches, read_table

SAVED = Path(__file__).parent / "saved"


def pdf(path, *lines):
    shown = " T* ".join(f"({line}) Tj" for line in lines)
    content = f"BT /F1 12 Tf 14 TL 50 700 Td {shown} ET"
    font = "<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources{font}>>",
        f"<</Length {len(content)}>>stream\n{content}\nendstream",
    ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    path.write_text(f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF", newline="")


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("suffix", ["zsav", "dta"])
def test_labels_and_declared_missing_values(tmp_path, suffix):
    is_stata, path = suffix == "dta", tmp_path / f"a.{suffix}"
    refused = "a" if is_stata else 99
    frame = pd.DataFrame(
        {
            "why": ["très froid", "", "kind"],
            "agree": [5, 3, refused],
            "age": [30, refused, 41],
            "day": [date(2013, 1, 7)] * 3,
        }
    )
    about = {
        "column_labels": {"why": "Tell us why"},
        "variable_value_labels": {"agree": {5: "Strongly agree"}, "age": {refused: "Refused"}},
    }
    missing = {"agree": [refused], "age": [refused]}
    if is_stata:
        pyreadstat.write_dta(frame, path, missing_user_values=missing, **about)
    else:
        pyreadstat.write_sav(frame, path, missing_ranges=missing, compress=True, **about)
    assert read_table(path, ["Tell us why"]).frame.to_dict(as_series=False) == {
        "Tell us why": ["très froid", None, "kind"],
        "agree": ["5 - Strongly agree", "3", None],
        "age": [30, None, 41],
        "day": [date(2013, 1, 7)] * 3,
    }


def test_a_portable_spss_file(tmp_path):
    pyreadstat.write_por(pd.DataFrame({"text": ["cold"], "y": [2.5]}), tmp_path / "a.por")
    assert read_table(tmp_path / "a.por", ["text", "y"]).frame.rows() == [("cold", 2.5)]


@pytest.mark.parametrize("name", ["survey.rds", "survey.RData"])
def test_tables_that_r_wrote(name):
    table = read_table(SAVED / name, ["Tell us why"])
    assert table.frame.to_dict(as_series=False) == {
        "Tell us why": ["soupe très froide", None, "kind waiter"],
        "agree": ["5 - Strongly agree", "3", None],
        "income": [1200.5, None, None],
        "size": ["low", None, "high"],
        "party": ["R", "D", None],
        "day": [date(2013, 1, 7), None, date(1960, 5, 1)],
        "time": [datetime(2013, 1, 7, 10, 30), None, None],
        "id": [1, 2, 3],
        "again": [True, None, False],
    }
    assert table.frame["size", "party"].dtypes == [pl.Enum(["low", "middle", "high"]), pl.String]
    assert len(table.notes) == (name == "survey.RData")


def test_only_an_ordered_categorical_keeps_its_order():
    values, levels = ["low", None, "high"], ["low", "middle", "high"]
    columns = {str(is_so): pd.Categorical(values, levels, is_so) for is_so in (True, False)}
    frame = read_table(pd.DataFrame(columns)).frame
    assert frame.dtypes == [pl.Enum(levels), pl.String]
    assert frame.rows() == [(value, value) for value in values]


@pytest.fixture(scope="module")
def reviews(make_reviews):
    return make_reviews(100).select("text", pl.col("stars").cast(pl.Int64))


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_a_labelled_file_gives_the_effects_of_numbers_in_csv(reviews, tmp_path, suffix):
    reviews.write_csv(tmp_path / "a.csv")
    labels = {"stars": dict(enumerate(["Awful", "Poor", "Fair", "Good", "Superb"], 1))}
    write = getattr(pyreadstat, f"write_{suffix}")
    write(reviews.to_pandas(), tmp_path / f"a.{suffix}", variable_value_labels=labels)
    fits = [tt.fit(tmp_path / f"a.{end}", "text", "stars", topics=2) for end in ("csv", suffix)]
    assert_frame_equal(*(fit.word_effects() for fit in fits))


def test_a_folder_of_word_pdf_and_text_files(tmp_path):
    document = docx.Document()
    document.add_paragraph("Très ").add_run("froid")
    document.add_table(1, 1).cell(0, 0).text = "in a table"
    document.save(tmp_path / "1999_low.docx")
    pdf(tmp_path / "2004_high.PDF", "a kind man-", "ager")
    pdf(tmp_path / "2005_high.pdf")
    (tmp_path / "2010_low.txt").write_text("stale")
    table = read_table(tmp_path, ["text", "year", "name_2"])
    assert table.frame["text", "year", "name_2"].rows() == [
        ("Très froid\n\nin a table", "1999", "low"),
        ("a kind manager", "2004", "high"),
        ("", "2005", "high"),
        ("stale", "2010", "low"),
    ]
    assert table.notes == ("Found no text, as in a scan, in 1 file. For example: '2005_high.pdf'.",)
    with pytest.raises(TopicTiltError, match=r"no column 'party'\. Put a table in it"):
        read_table(tmp_path, ["text", "party"])


@pytest.mark.parametrize(
    "members",
    [
        {"a.csv": "text,folder\ncold,bad\nkind,good\n", "__MACOSX/._a.csv": "\0", "a.png": ""},
        {"texts/bad/1.txt": "cold", "texts/good/2.txt": "kind"},
        {"../bad/1.txt": "cold", "/good/2.txt": "kind"},
    ],
)
def test_a_zip_is_read_and_leaves_nothing(tmp_path, monkeypatch, members):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    path, names = zipped(tmp_path / "a.zip", members), ["text", "folder"]
    batches = [table.frame[names] for table in read_batches(path, names, 1)]
    assert pl.concat(batches).rows() == [("cold", "bad"), ("kind", "good")]
    with pytest.raises(TopicTiltError, match="no column 'stars'"):
        read_table(path, ["text", "stars"])
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"a.csv": "text\n" + "a" * 2_000_000}, "unpacks to over the limit"),
        ({"a.txt": "cold", "../a.txt": "kind"}, "two files of one name"),
        ({"inner.zip": "PK"}, "holds no texts"),
    ],
    ids=["bomb", "collision", "nested"],
)
def test_a_zip_is_refused(tmp_path, monkeypatch, members, message):
    monkeypatch.setattr("topictilt.read.archives._HARMLESS_BYTES", 1_000_000)
    with pytest.raises(TopicTiltError, match=message):
        read_table(zipped(tmp_path / "a.zip", members), ["text"])


@pytest.mark.parametrize("name", ["a.sav", "a.rds", "a.docx", "a.pdf", "a.zip"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\3\4 cut short")
    with pytest.raises(TopicTiltError, match=f"{name} could not be read"):
        read_table(tmp_path / name, ["text"])


def test_a_parser_that_outgrows_its_memory_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr("topictilt.read.isolation.PARSER_BYTES", 200_000_000)
    (tmp_path / "a.rds").write_bytes(gzip.compress(bytes(10_000_000)) * 40)
    with pytest.raises(TopicTiltError, match="unpacks to over the limit"):
        read_table(tmp_path / "a.rds", ["text"])


def test_a_table_that_declares_too_many_cells_is_refused(tmp_path):
    pyreadstat.write_dta(pd.DataFrame({"text": ["cold"]}), path := tmp_path / "a.dta")
    one, many = (b"<N>" + struct.pack("<q", n_rows) for n_rows in (1, 2 * 10**9))
    path.write_bytes(path.read_bytes().replace(one, many))
    with pytest.raises(TopicTiltError, match="limit of 100,000,000 cells"):
        read_table(path, ["text"])


@pytest.mark.parametrize(("name", "kind"), [("a.sav", "SPSS"), ("a.rda", "R"), ("a.pdf", "PDF")])
def test_without_the_extra_the_message_says_how_to_install_it(tmp_path, monkeypatch, name, kind):
    monkeypatch.setattr("topictilt.read.isolation.find_spec", lambda module: None)
    (tmp_path / name).write_bytes(b"")
    with pytest.raises(TopicTiltError, match=rf'{kind} file.*pip install "\.\[files\]"'):
        read_table(tmp_path, ["text"])


def test_encoding_and_header_reach_every_command(reviews, tmp_path):
    data, model = tmp_path / "a.csv", tmp_path / "fit" / "model.tilt"
    accented = reviews.with_columns(pl.col("text") + " čaj")
    data.write_bytes(accented.write_csv(include_header=False).encode("cp852"))
    saved = ["--no-header", "--encoding", "cp852"]
    columns = ["--text", "column_1", "--by", "column_2", "--topics", "2"]
    for command in (
        ["fit", data, *columns, "--out", model.parent],
        ["predict", model, data, "--out", tmp_path / "out.csv"],
        ["report", model, data, "--out", tmp_path / "again"],
    ):
        main([*map(str, command), *saved])
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    for read in pd.read_csv, pl.read_csv, lambda path: read_table(path).frame:
        assert list(read(tmp_path / "out.csv")["column_1"]) == accented["text"].to_list()
    assert tt.load(model).predict(data, encoding="cp852").height == reviews.height


def test_columns_from_file_names_come_in_the_order_asked(tmp_path):
    for name in "a_b_c_d_e_2009.txt", "f_g_h_i_j_2010.txt":
        (tmp_path / name).write_text("The soup was cold.")
    names = ["name_3", "year", "name_1", "name_5", "name_2", "name_4"]
    assert read_table(tmp_path, ["text", *names]).frame.columns == ["file", *names, "text"]
