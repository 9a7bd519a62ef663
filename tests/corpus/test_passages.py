"""Finding texts that repeat passages of earlier ones."""

import numpy as np
import polars as pl
import pytest

from topictilt.corpus.passages import Originals, Passages


def originals(*batches, candidates=None):
    seen = Originals(sum(map(len, batches)))
    masks = (
        seen.among(Passages.of(pl.Series(texts), 400), candidates or [True] * len(texts))
        for texts in batches
    )
    return [bool(value) for mask in masks for value in mask]


def prose(seed, n_words=100):
    return " ".join(map(str, np.random.default_rng(seed).integers(0, 10**4, n_words)))


def test_a_repeated_half_is_found_wherever_it_stands():
    first, second, third = prose(1), prose(2), prose(3)
    assert originals([first + second], [f"é {third} {first}", third]) == [True, False, True]


def test_a_shared_footer_and_short_texts_are_no_repeats():
    texts = [prose(seed, 300) + prose(0, 25) for seed in range(1, 200)]
    assert all(originals([*texts, "Great food", "Great food", "", None]))


def test_short_texts_are_thinned_as_long_ones_are():
    short = [f"Fine {number}" for number in range(100)]
    kept = originals([prose(seed % 100) for seed in range(500)] + short)
    assert (sum(kept[:500]), sum(kept[500:])) == (100, pytest.approx(20, abs=3))


def test_only_candidates_are_remembered():
    assert originals([prose(1)] * 3, candidates=[False, True, True]) == [False, True, False]


def test_lists_of_tokens_and_long_runs_of_one_letter():
    assert originals([prose(1).split()] * 2) == [True, False]
    assert all(originals([letter * 5_000 for letter in "abcdefghijklmnopqrstuvwxyz"]))
