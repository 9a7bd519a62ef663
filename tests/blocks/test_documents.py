import numpy as np
import pytest
from scipy import sparse

from topictilt.blocks.documents import Documents
from topictilt.stats.folds import assign_folds, count_folds, out_of_fold

MATRIX = sparse.random_array((900, 200), density=0.2, format="csr", dtype=np.float32, rng=0)


def rows(block):
    return block.counts.toarray(), block.columns["position"]


@pytest.fixture
def documents():
    return Documents.from_matrix(MATRIX, 2, block_nonzeros=5000).attach(position=np.arange(900))


def test_blocks_cover_the_matrix(documents):
    assert len(documents.parts) > 4
    np.testing.assert_array_equal(documents.collect(rows)[0], MATRIX.toarray())
    sums = documents.reduce(lambda block: {"terms": block.counts.sum(axis=0), "n": block.size})
    np.testing.assert_allclose(sums["terms"], MATRIX.sum(axis=0), rtol=1e-5)
    assert sums["n"] == 900


@pytest.mark.parametrize("chosen", [[], [5], [0, 3, 450, 899]])
def test_select_keeps_rows_with_their_columns(documents, chosen):
    counts, positions = documents.select(np.isin(np.arange(900), chosen)).collect(rows)
    assert positions.tolist() == chosen
    np.testing.assert_array_equal(counts, MATRIX.toarray()[chosen])


def test_take_keeps_the_order_asked_for(documents):
    counts, positions = rows(documents.take(np.array([899, 2, 450, 2])))
    assert positions.tolist() == [899, 2, 450, 2]
    np.testing.assert_array_equal(counts, MATRIX.toarray()[positions])


def test_groups_and_copies_share_a_fold():
    groups, texts = np.arange(1000) // 20, np.arange(1000)
    texts[[30, 500]] = 999
    folds = assign_folds(1000, groups=groups, duplicates=texts)
    assert all(np.ptp(folds[groups == group]) == 0 for group in range(50))
    assert folds[30] == folds[500] == folds[999]
    assert np.bincount(folds).tolist() == [200] * 5


def test_a_text_that_every_group_uses_leaves_five_folds():
    groups, texts = np.arange(1000) // 20, np.where(np.arange(1000) % 20, np.arange(1000), -1)
    folds = assign_folds(1000, groups=groups, duplicates=texts)
    assert len(set(folds)) == 5 and np.ptp(folds[texts == -1]) == 0
    assert all(np.ptp(folds[(groups == group) & (texts >= 0)]) == 0 for group in range(50))


def test_out_of_fold_never_trains_on_what_it_predicts():
    y, folds = np.arange(6.0), np.array([0, 1, 2, 0, 1, 2])

    def sum_of_training(train, test):
        return np.full(test.sum(), y[train].sum())

    assert out_of_fold(sum_of_training, folds).tolist() == [12, 10, 8, 12, 10, 8]
    assert np.isnan(out_of_fold(sum_of_training, folds, enough=2)).sum() == 4


def test_each_fold_gets_groups_of_both_sides():
    groups = np.arange(1000) // 100
    for seed in range(5):
        folds = assign_folds(1000, seed=seed, groups=groups, labels=groups % 2)
        assert np.bincount(folds, groups % 2).tolist() == [100] * 5


def test_many_classes_get_fewer_folds_since_each_has_models_of_its_own():
    assert count_folds(3_000_000, n_classes=5) > count_folds(3_000_000, n_classes=50) == 5
