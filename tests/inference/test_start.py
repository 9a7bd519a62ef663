"""The spectral start, the background, and columns that are subjects."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import normalized_mutual_info_score as agreement

import topictilt as tt
from topictilt.blocks.documents import Block, Documents
from topictilt.inference.coherence import top_terms
from topictilt.inference.fitting import spectral, subjects

COMMON, TONE = np.arange(80, 90), np.arange(90, 100)


def reviews(size=600, length=40, tone=0.15):
    """Four subjects of 20 terms, ten terms that all use, and five for each of two tones."""
    random = np.random.default_rng(0)
    subject, is_glad = random.integers(4, size=size), random.integers(2, size=size)
    chances = np.hstack(
        [
            np.repeat(np.eye(4)[subject], 20, axis=1) * 0.5 / 20,
            np.full((size, 10), (0.5 - tone) / 10),
            np.repeat(np.eye(2)[is_glad], 5, axis=1) * tone / 5,
        ]
    )
    return sparse.csr_array(random.multinomial(length, chances)), subject, is_glad


@pytest.mark.parametrize("n_terms", [40, 300])
def test_coordinates_are_along_the_singular_axes_of_the_residuals(n_terms):
    corpus = tt.simulate(200, n_terms)
    rows, ones = corpus.counts.astype(np.float32), np.ones(200)
    y = corpus.y[:, None] - corpus.y.mean()
    _, sizes, axes = np.linalg.svd(rows.toarray() - y @ np.linalg.lstsq(y, rows.toarray())[0])
    found = spectral.coordinates(rows, 4, ones, corpus.y[:, None])
    np.testing.assert_allclose(np.abs(found), np.abs(rows @ axes[:4].T), atol=0.001 * sizes[0])


@pytest.mark.parametrize(("top", "size"), [(1, 6), (100, 6), (10, 140)])
def test_coordinates_hold_the_leading_axes_of_flat_steep_and_wide_spectra(top, size):
    random = np.random.default_rng(0)
    left, right = (np.linalg.qr(random.normal(size=(n, 300)))[0] for n in (400, 500))
    sizes = np.r_[top, 1 / np.arange(2, 301) ** 0.5]
    rows = (left * sizes @ right.T).astype(np.float32)
    found = spectral.coordinates(rows, size, np.ones(400))
    np.testing.assert_allclose(np.linalg.norm(found, axis=0)[: size // 2], sizes[: size // 2], 0.01)
    same = spectral.coordinates(sparse.csr_array(rows), size, np.ones(400), n_jobs=2)
    np.testing.assert_allclose(np.abs(same[:, :3]), np.abs(found[:, :3]), atol=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_varimax_undoes_a_rotation(seed):
    random = np.random.default_rng(seed)
    axes = np.eye(3)[random.integers(3, size=90)]
    found = spectral.varimax(axes @ np.linalg.qr(random.normal(size=(3, 3)))[0], np.ones(90))
    np.testing.assert_allclose(found[:, (axes.T @ found).argmax(axis=1)], axes, atol=0.02)


@pytest.mark.parametrize("length", [6, 40])
def test_seeds_threads_blocks_and_order_change_no_topic(length):
    counts, _, y = reviews(length=length)
    first = tt.IRTM(5, random_state=1, n_jobs=1).fit(counts, y)
    blocks = Documents(tuple(Block(counts[::-1]).cut([0, 7, 250, 600])), 100)
    second = tt.IRTM(5, random_state=2, n_jobs=2).fit(blocks, y[::-1])
    np.testing.assert_allclose(first.components_, second.components_, atol=1e-3)


def test_a_large_corpus_starts_from_a_sample_of_all_its_parts(monkeypatch):
    counts, subject, _ = reviews()
    monkeypatch.setattr(spectral, "_SAMPLE_SIZES", (60, 60))
    order = np.argsort(subject)
    shares = tt.LDA(4).fit_transform(Documents.from_matrix(counts[order]))
    assert agreement(subject[order], shares.argmax(axis=1)) > 0.99


def test_common_words_go_to_the_background():
    counts, _, y = reviews()
    model = tt.IRTM(4).fit(counts, y)
    assert np.isin(top_terms(model.topics_.words), COMMON).all()
    assert top_terms(model.components_).max() < 80
    assert model.background_[80:].sum() > 0.95
    np.testing.assert_allclose(model.components_.sum(axis=1), np.ones(4))
    assert model.distortion_[TONE[5:]].min() > 1 + model.distortion_[TONE[:5]].max()
    assert tt.LDA(1).fit(counts).background_ is None


def test_a_tone_makes_no_topics():
    """Without the column, two of these topics would be the tones."""
    counts, _, is_glad = reviews(tone=0.25)
    for model, has_tones in (tt.LDA(6), True), (tt.IRTMClassifier(6), False):
        words = model.fit(counts, is_glad).components_
        leaning = np.abs(words[:, TONE[:5]].sum(axis=1) - words[:, TONE[5:]].sum(axis=1))
        assert (leaning.max() > 0.15) == has_tones


def test_a_column_that_is_the_subject_keeps_its_topics():
    counts, subject, is_glad = reviews()
    model = tt.IRTMClassifier(4, topic_tilt=True).fit(counts, subject, covariates=is_glad[:, None])
    assert model.topics_.is_subject.tolist() == [True] * 4 + [False]
    assert sorted(map(tuple, top_terms(model.components_) // 20)) == [(k,) * 10 for k in range(4)]
    assert model.score(counts, subject) > 0.99


def test_a_number_is_never_a_subject():
    counts, subject, _ = reviews()
    counts, y = counts[subject < 2], subject[subject < 2]
    assert tt.IRTMClassifier(2).fit(counts, y).topics_.is_subject.all()
    assert tt.IRTM(2).fit(counts, y).score(counts, y) > 0.9


@pytest.mark.parametrize("n_levels", [2, 30])
def test_random_labels_are_no_subject(n_levels):
    counts, random = reviews(60)[0], np.random.default_rng(1)
    design, ones = np.eye(n_levels)[random.integers(n_levels, size=60)], np.ones(60)
    rows, candidates = spectral.tf_idf(counts, ones), subjects.categories(design)
    assert not subjects.find_shares(rows, 10, design, candidates, ones)[1].any()


def test_k_means_hears_the_axes_past_the_kth():
    """The first two axes leave many documents in doubt, and the next two do not."""
    random = np.random.default_rng(0)
    subject = random.integers(2, size=600)
    places = np.hstack([np.eye(2)[subject] + random.normal(0, 0.8, (600, 2)), np.eye(2)[subject]])
    rotated = spectral.rotated_shares(places[:, :2], np.ones(600))
    assert agreement(subject, rotated.argmax(axis=1)) < 0.5
    settled = spectral.shares_along(places, 2, np.ones(600), places[:, :0])
    assert agreement(subject, settled.argmax(axis=1)) > 0.7


@pytest.mark.parametrize(
    "counts",
    [
        np.eye(3, 200) * 2,
        np.ones((40, 200)),
        np.zeros((40, 200)),
        np.eye(40, 200) * (np.arange(40) < 2)[:, None],
        np.ones((40, 1)),
    ],
    ids=["few", "identical", "empty", "mostly empty", "one term"],
)
def test_degenerate_counts_give_a_fit(counts):
    documents, y = Documents.from_matrix(counts), np.arange(len(counts)) % 3
    for model in tt.LDA(8), tt.IRTMClassifier(8):
        shares = model.fit(documents, y).transform(documents)
        np.testing.assert_allclose(shares.sum(axis=1), 1)
        np.testing.assert_allclose(model.components_.sum(axis=1), np.ones(8))
