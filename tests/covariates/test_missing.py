from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from topictilt.covariates.deciding import read_column

RATINGS = [1, 2, 3, 4, 5] * 20
DAYS = [date(2018, 1, 1) + timedelta(7 * week) for week in range(100)]


def read(values, **options):
    column, values = read_column(pl.Series("x", values), notes=(notes := []), **options)
    return column, values, " ".join(notes)


@pytest.mark.parametrize(
    ("real", "far"),
    [
        (RATINGS, [99] * 30),
        (RATINGS, [-99, 98, 99]),
        (RATINGS, [8, 9, -1]),
        (RATINGS, [55]),
        ([1] * 90 + RATINGS[:20], [99]),
        ([0, 1] * 50, [9]),
        (list(range(11)) * 9, [77, 88]),
        (list(range(18, 90)), [999, -99]),
        ([0] * 60 + [1] * 30 + [2, 3, 6], [99] * 4),
        ([2016, 2017, 2018] * 30, [17, 0, 9999, 20177]),
        (list(range(1900, 2020)), [66]),
        (DAYS, [date(1970, 1, 1)] * 15 + [date(9999, 12, 31)]),
        (DAYS, [date(2081, 3, 4)]),
        ([date(year, 5, 1) for year in range(1995, 2025)], [date(1970, 1, 1)]),
    ],
)
def test_far_off_values_are_left_out_and_named(real, far):
    column, values, notes = read(real + far)
    assert_array_equal(np.isnan(values), [False] * len(real) + [True] * len(far))
    assert f"'{far[0]}' in {far.count(far[0])} row" in notes
    assert column == read(real)[0]
    assert not np.isnan(read(real + far, keep_outliers=True)[1]).any()


@pytest.mark.parametrize(
    "real",
    [
        list(range(1, 10)) * 5,
        list(range(101)),
        [-1, 0, 1] * 9,
        [0, 1, 2, 2, 3] * 20 + [4, 5, 9],
        [0, 1, 1, 1, 2] * 6 + [5, 12, -8],
        [*range(60, 76), 88, 99],
        [5, 6, 8, 9, 12, 15, 20, 35, 60, 120] * 5 + [999],
        [0] * 80 + [1] * 15 + [2, 3, 99],
        [*DAYS[:2] * 50, date(2016, 5, 5)],
        [date(year, 1, 1) for year in range(1970, 2000)],
        [2016, 2017, 2018] * 30 + [2008],
    ],
)
def test_real_values_stay(real):
    assert not np.isnan(read(real)[1]).any()


@pytest.mark.parametrize("size", [40, 400])
def test_a_long_tailed_amount_loses_nothing(size):
    rng = np.random.default_rng(0)
    for _ in range(20):
        for amounts in rng.lognormal(3, 2, size), rng.pareto(1, size), rng.zipf(2, size):
            assert not np.isnan(read(amounts.round())[1]).any()


def test_codes_in_new_data_are_left_out_however_many():
    column = read(RATINGS)[0]
    _, values, notes = read([99, 99, 4, 6], like=column)
    assert_array_equal(values, [np.nan, np.nan, 4, 6])
    assert "'99' in 2 rows" in notes
    later = [day.replace(year=2040) for day in DAYS]
    assert not np.isnan(read(later, like=read(DAYS)[0])[1]).any()


def test_missing_names_further_values():
    parties = ["left", "right", "NA", "NA", "NA"]
    assert "use --missing" in read(parties)[2]
    column, _, notes = read(parties, missing=["na"])
    assert column.levels == ("left", "right")
    assert "--missing left out 3 rows" in notes
    assert_array_equal(read([0.0, 1.0, 10.0, 0.5], missing=["0"])[1], [np.nan, 1, 10, 0.5])
    for name in "3", "Other (say)":
        assert read(["1 - a", "2 - b", "3 - Other (say)"], missing=[name])[0].levels == ("a", "b")


@pytest.mark.parametrize("name", ["Don’t know", "–", "€0", "(none)", "?", "<1"])
def test_a_missing_value_may_hold_any_punctuation(name):
    column, values, _ = read(["a", "b", name] * 5, missing=[name])
    assert column.levels == ("a", "b")
    assert_array_equal(np.isnan(values), [False, False, True] * 5)
