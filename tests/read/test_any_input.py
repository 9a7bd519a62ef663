"""Whatever the input, the result is aligned rows or one of our own errors."""

import csv
import gzip
import io
import random
from contextlib import suppress

import polars as pl
import pytest

from topictilt.errors import TopicTiltError
from topictilt.read import read_batches, read_table

NAMES = ["text", "id"]
SCRAPS = [*',;|\t""\'\\\n ', "\r\n", "soup", "None", "é", "价格", "😀", "5"]


def random_text(rng, scraps=SCRAPS):
    return "".join(rng.choices(scraps, k=rng.randint(1, 8)))


@pytest.mark.parametrize("separator", ",;|\t")
def test_what_the_csv_module_writes_is_read_back(tmp_path, separator):
    rng, path = random.Random(separator), tmp_path / "a.csv"
    for _ in range(25):
        rows = [(random_text(rng), str(number), "très") for number in range(rng.randint(1, 20))]
        text = io.StringIO()
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(text, delimiter=separator, quoting=quoting)
        writer.writerows([(*NAMES, "x" + random_text(rng)), *rows])
        path.write_bytes(text.getvalue().encode())
        assert read_table(path, NAMES).frame.rows() == rows
        batches = read_batches(path, NAMES, rng.randint(1, 200))
        assert [row for table in batches for row in table.frame.rows()] == rows


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".json", ".jsonl", ".parquet", ".xlsx"])
def test_damaged_files_never_crash(tmp_path, suffix):
    rng, path = random.Random(suffix), tmp_path / f"a{suffix}"
    frame = pl.DataFrame({"text": [random_text(rng) for _ in range(12)], "id": range(12)})
    writers = {
        ".json": frame.write_json,
        ".jsonl": frame.write_ndjson,
        ".parquet": frame.write_parquet,
        ".xlsx": frame.write_excel,
    }
    writers.get(suffix, frame.write_csv)(buffer := io.BytesIO())
    whole = gzip.compress(buffer.getvalue(), mtime=0) if "gz" in suffix else buffer.getvalue()
    for _ in range(40):
        damaged = bytearray(whole)
        start = rng.randrange(len(whole))
        damaged[start : start + rng.choice([0, 1, 5, len(whole)])] = rng.randbytes(
            rng.randint(0, 3)
        )
        path.write_bytes(damaged)
        with suppress(TopicTiltError):
            assert set(NAMES) <= set(read_table(path, NAMES).frame.columns)


def test_any_python_values_stay_in_their_rows():
    rng = random.Random(0)
    values = [
        None,
        float("nan"),
        1,
        2.5,
        10**30,
        True,
        "a",
        "\ud83d",
        b"b",
        [],
        ["a"],
        [1],
        {"a": 1},
    ]
    for _ in range(200):
        texts = rng.choices(rng.sample(values, 2), k=5)
        frame = read_table({"text": texts, "id": range(5)}, NAMES).frame
        assert frame["id"].to_list() == list(range(5))
        assert frame["text"].is_null().to_list() == [t is None or t != t for t in texts]
