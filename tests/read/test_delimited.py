import csv
import gzip
import io
import pickle

import polars as pl
import pytest

from topictilt.errors import TopicTiltError
from topictilt.read import estimate_bytes, list_pieces, read_batches, read_table

NAMES = ["text", "stars"]
ROWS = [
    ("cold soup, sadly", "1"),
    ('they said "hi"; twice\nand left', "3"),
    ("None", "4"),
    (None, "2"),
    ("NA", "007"),
]


def as_csv(rows=ROWS, header=NAMES, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return text.getvalue()


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def rows_of(path, names=NAMES):
    """The rows, which must be the same whole and in batches."""
    whole = read_table(path, names).frame.select(names).rows()
    batches = [row for t in read_batches(path, names, 30) for row in t.frame.select(names).rows()]
    assert batches == whole
    return whole


FORMS = {
    "plain": as_csv(),
    "semicolons": as_csv(delimiter=";"),
    "tabs": as_csv(delimiter="\t"),
    "bars": as_csv(delimiter="|"),
    "windows": as_csv(lineterminator="\r\n"),
    "all quoted": as_csv(quoting=csv.QUOTE_ALL),
    "old mac": as_csv().replace("\n", "\r").replace("twice\r", "twice\n"),
    "no last line end": as_csv().rstrip(),
    "byte-order mark": as_csv().encode("utf-8-sig"),
    "utf-16": as_csv(delimiter="\t").encode("utf-16"),
    "utf-16 without a mark": as_csv().encode("utf-16-le"),
    "title": "Reviews, by text and stars\n\n" + as_csv(),
    "padded title": "Reviews,\n,\n" + as_csv(),
    "title that is a name": "Text\n" + as_csv(),
    "separator hint": "sep=;\n" + as_csv(delimiter=";"),
    "names retyped": as_csv(header=[" Text", "STARS "]),
    "empty rows": as_csv([ROWS[0], (None, None), *ROWS[1:], (" ", None)]) + "\n\n",
    "empty columns": as_csv([(None, *row, None) for row in ROWS], ["", *NAMES, ""]),
    "spare separators": as_csv([(*row, None, None) for row in ROWS]),
    "code fence": f"```csv\n{as_csv()}```\n",
    "total": as_csv() + "Total,17\n",
    "header again": as_csv([*ROWS[:2], NAMES, *ROWS[2:]]),
    "backslashes": as_csv(doublequote=False, escapechar="\\"),
    "wrapped header": as_csv([(*r, "x") for r in ROWS], [*NAMES, "a, b,\nc, or d?"], delimiter=";"),
    "single quotes": as_csv(quotechar="'"),
    "all in single quotes": as_csv(quotechar="'", quoting=csv.QUOTE_ALL),
    "qualtrics": as_csv([("Your view?", "Rate us"), ('{"ImportId":"a"}', "{}"), *ROWS]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_same_rows(saved, form):
    assert rows_of(saved(FORMS[form])) == ROWS


@pytest.mark.parametrize("name", ["a.txt", "a.dat", "a.CSV", "a", "a [1].csv"])
def test_the_name_need_not_give_the_separator(saved, name):
    assert rows_of(saved(as_csv(delimiter=";"), name)) == ROWS


def test_gzip(saved):
    path = saved(gzip.compress(as_csv(ROWS * 500, delimiter="\t").encode()), "a.tsv.gz")
    assert read_table(path, NAMES).frame.rows() == ROWS * 500
    assert estimate_bytes(path) == len(as_csv(ROWS * 500, delimiter="\t"))


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Le café était très mauvais, mais l’accueil chaleureux"),
        ("cp1252", "Die Brötchen waren süß und der Käse köstlich"),
        ("mac-roman", "The café didn’t open, and the crème brûlée wasn’t “special”"),
        ("cp1251", "Суп был холодный, а официант очень вежливый"),
        ("gbk", "房间很干净，但是价格太贵，早餐也不好吃"),
        ("cp932", "配送が遅いですが、商品はとても良かったです"),
    ],
)
def test_legacy_encodings_are_read_and_named(saved, encoding, text):
    rows = [(text, "2")] * 30
    table = read_table(saved(as_csv(rows).encode(encoding)), NAMES)
    assert table.frame["text"][-1] == text
    assert "was read as" in table.notes[0]


def test_an_encoding_can_be_named(saved, monkeypatch):
    monkeypatch.setattr("topictilt.read.text._DETECTED_BYTES", 100)
    path = saved(as_csv([("plain", "1")] * 50 + [("Суп", "2")]).encode("cp1251"))
    with pytest.raises(TopicTiltError, match=r"mixes character encodings .* encoding="):
        read_table(path, NAMES)
    assert read_table(path, NAMES, encoding="cp1251").frame["text"][-1] == "Суп"
    with pytest.raises(TopicTiltError, match="such as utf-8"):
        read_table(path, NAMES, encoding="russian")


@pytest.mark.parametrize("first", ["plain,1\n", 'a 12" pizza,1\n'])
def test_accents_past_the_detected_bytes_are_never_misread(saved, monkeypatch, first):
    monkeypatch.setattr("topictilt.read.text._DETECTED_BYTES", 100)
    path = saved(f"text,stars\n{first * 50}café,2\n".encode("cp1252"))
    for read in read_table, read_batches:
        with pytest.raises(TopicTiltError, match=r'the wrong one .* encoding="cp1252"'):
            list(read(path, NAMES))


def test_notes_account_for_every_skipped_row(saved):
    content = "Export\n" + as_csv([ROWS[0], (None, None), ROWS[2]], delimiter=";") + "Total;5\n"
    assert read_table(saved(content), NAMES).notes == (
        "Skipped 1 row above the header of data.csv.",
        "data.csv was read as separated by semicolons.",
        "Skipped 1 empty row in data.csv.",
        "Skipped 1 footer row in data.csv. For example: 'Total'.",
    )


@pytest.mark.parametrize("last", [("Average", "3"), ("no rating given", None), ("Total mess", "1")])
def test_a_last_answer_is_not_taken_for_a_footer(saved, last):
    assert rows_of(saved(as_csv([*ROWS, last])))[-1] == last


def test_one_column_keeps_commas_and_empty_documents(saved):
    path = saved('text\ncold, thin soup\n\n"two\nlines"\n\n')
    assert rows_of(path, ["text"]) == [("cold, thin soup",), (None,), ("two\nlines",)]


def test_spaces_after_separators(saved):
    assert rows_of(saved('stars, text\n1, "cold, thin"\n')) == [("cold, thin", "1")]


@pytest.mark.parametrize("separator", [",", "\t"])
def test_stray_quotation_marks_stay_in_their_rows(saved, separator):
    texts = ['a 12" pizza', '"Best" in town', "fine", 'a 9" one', '"never closed', "last"]
    lines = [f"{text}{separator}1\n" for text in texts]
    path = saved(f"text{separator}stars\n" + "".join(lines))
    assert [text for text, _ in rows_of(path)] == texts


def test_two_stray_marks_in_unquoted_tsv_swallow_no_rows(saved):
    path = saved('text\tstars\n"so good\t5\nfine\t3\nonly 6"\t1\n')
    assert read_table(path, NAMES).frame["stars"].to_list() == ["5", "3", "1"]


def test_a_carriage_return_inside_a_text_starts_no_row(saved):
    assert len(rows_of(saved("text,stars\n" + "one\rtwo,1\n" * 20))) == 20


def test_a_cell_of_two_million_characters_is_read_whole(saved):
    rows = [("short", "1")] * 50 + [("long, " * 350_000, "2")] + [('a 5" one', "3")] * 50
    content = as_csv(rows).replace('"a 5"" one"', 'a 5" one')
    assert rows_of(saved(content)) == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("review,stars\na,1\n", "no column 'text'. Its columns are: 'review', 'stars'"),
        ("Title\nbody\tscore\na, b, c, d, e\t1\n", "Its columns are: 'body', 'score'"),
        ("texts,stars\n", "Did you mean 'texts'"),
        ("text,stars,text\na,1,b\n", "2 columns named 'text'"),
        ("text,stars\nfine,1\ncold, thin,2\n", "Line 3 of data.csv has 3 cells"),
        ('text,stars\nfine,1\n"cut sho', "Line 3 .* never closed"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a text file"),
    ],
    ids=range(8),
)
def test_messages_name_the_cause(saved, content, message):
    with pytest.raises(TopicTiltError, match=message):
        read_table(saved(content), NAMES)


def test_a_truncated_gzip_is_refused(saved):
    with pytest.raises(TopicTiltError, match="could not be read"):
        read_table(saved(gzip.compress(as_csv().encode())[:-20], "a.csv.gz"), NAMES)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_an_oversized_document_is_refused(saved, monkeypatch, name):
    for module in ("text", "table"):
        monkeypatch.setattr(f"topictilt.read.{module}.MAX_DOCUMENT_BYTES", 1_000_000)
    content = as_csv([("a" * 3_000_000, "1")]).encode()
    with pytest.raises(TopicTiltError, match="over the limit"):
        read_table(saved(gzip.compress(content) if name.endswith("gz") else content, name), NAMES)


def test_pieces_of_a_plain_file_are_small_descriptions(saved):
    path = saved(as_csv(ROWS * 4_000))
    pieces = [pickle.dumps(piece) for piece in list_pieces(path, NAMES, 50_000)]
    assert len(pieces) > 2
    assert max(map(len, pieces)) < 2_000
    assert pl.concat(pickle.loads(piece).read().frame for piece in pieces).rows() == ROWS * 4_000
