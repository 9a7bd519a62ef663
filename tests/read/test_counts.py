import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from topictilt.errors import TopicTiltError
from topictilt.read import CountMatrix, align_counts, input_files, read_batches, read_table

COUNTS = np.array([[1, 0, 2], [0, 0, 0], [0, 3, 0]])
TERMS = ("null", "cold soup", "waiter")


def test_a_folder_of_counts_keeps_a_blank_row_of_metadata_in_line(tmp_path):
    sparse.save_npz(tmp_path / "counts.npz", sparse.csc_matrix(COUNTS))
    (tmp_path / "vocab.txt").write_bytes("\r\n".join([*TERMS, ""]).encode())
    (tmp_path / "metadata.csv").write_text("stars,who\n1,a\n,\n5,c\n\n")
    for source in (tmp_path, tmp_path / "counts.npz"):
        table = read_table(source, ["stars"])
        assert table.frame["stars"].to_list() == ["1", None, "5"]
        assert table.vocabulary == TERMS
        np.testing.assert_array_equal(table.counts.toarray(), COUNTS)
    assert len(input_files(tmp_path)) == 3
    batches = list(read_batches(tmp_path, ["stars"], 1))
    assert [(t.frame["stars"][0], t.counts.sum()) for t in batches] == [
        ("1", 3),
        (None, 0),
        ("5", 3),
    ]


@pytest.mark.parametrize(
    "source",
    [
        CountMatrix(sparse.coo_array(COUNTS), TERMS),
        CountMatrix(COUNTS, {"waiter": 2, "null": 0, "cold soup": 1}),
        CountMatrix(pl.DataFrame(COUNTS, list(TERMS), orient="row")),
        CountMatrix(pd.DataFrame(COUNTS, columns=TERMS)),
    ],
)
def test_counts_from_python(source):
    table = read_table(source)
    assert (table.vocabulary, table.frame.height) == (TERMS, 3)
    np.testing.assert_array_equal(table.counts.toarray(), COUNTS)


def test_reordered_and_new_columns_are_aligned_by_name():
    counts = read_table(CountMatrix(COUNTS, TERMS)).counts
    aligned = align_counts(counts, TERMS, ["waiter", "absent", "null"])
    np.testing.assert_array_equal(aligned.toarray(), [[2, 0, 1], [0, 0, 0], [0, 0, 0]])
    with pytest.raises(TopicTiltError, match="3 columns, but the model has 2"):
        align_counts(counts, None, ["a", "b"])


@pytest.mark.parametrize("entry", [-1, np.nan, np.inf, 1e30])
def test_impossible_counts(entry):
    counts = COUNTS.astype(float)
    counts[2, 1] = entry
    with pytest.raises(TopicTiltError, match="row 2, column 1"):
        read_table(CountMatrix(sparse.csr_array(counts), TERMS))


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
def test_indices_out_of_range(layout):
    counts = layout(COUNTS)
    counts.indices[0] = 10**6
    with pytest.raises(TopicTiltError, match="not valid"):
        read_table(CountMatrix(counts, TERMS))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (CountMatrix(COUNTS, TERMS[:2]), "vocabulary has 2"),
        (CountMatrix(COUNTS, ["a", "b", "a"]), "repeats 'a'"),
        (CountMatrix(COUNTS, TERMS, {"stars": [1, 2]}), "metadata has 2"),
        (CountMatrix(pl.DataFrame({"id": ["a"], "soup": [1]})), "counts alone"),
        (sparse.csr_array(COUNTS), "CountMatrix"),
    ],
)
def test_parts_that_do_not_fit(source, message):
    with pytest.raises(TopicTiltError, match=message):
        read_table(source)
