"""Each of these constants must do better than its absence."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss

import topictilt as tt
from topictilt.evaluate.completion import halve
from topictilt.inference.disclda import fitting
from topictilt.inference.fitting import online, slda
from topictilt.models.base import em


@pytest.fixture(scope="module")
def corpus():
    return tt.simulate(1000, 400, 4, length=30)


def with_and_without(monkeypatch, module, name, off, measure):
    tuned = measure()
    monkeypatch.setattr(module, name, off)
    return tuned, measure()


@pytest.mark.parametrize(
    ("model", "module", "name", "off"),
    [
        (tt.IRTM(12, tol=0.001), em, "_PATIENCE", np.inf),
        (tt.SLDA(8, label_weight=100), slda, "_DAMPING", 1.0),
    ],
)
def test_it_saves_passes(corpus, monkeypatch, model, module, name, off):
    def passes():
        return clone(model).fit(corpus.counts, corpus.y).n_iter_

    tuned, plain = with_and_without(monkeypatch, module, name, off, passes)
    assert tuned < 0.8 * plain


def test_a_small_corpus_gets_several_epochs(corpus, monkeypatch):
    def score():
        return tt.LDA(4, method="online").fit(corpus.counts).score(corpus.counts) / 30_000

    tuned, plain = with_and_without(monkeypatch, online, "_FEWEST_STEPS", 1, score)
    assert tuned > plain + 0.02


def test_rare_terms_get_no_tilt_for_each_topic(corpus):
    terms = tt.IRTM(4, topic_tilt=True, max_iter=1).fit(corpus.counts, corpus.y).topics_
    used = corpus.counts.sum(axis=0)
    assert used.min() < 10 <= used[terms.specific_terms].min()


def test_short_texts_stop_before_they_are_learnt_by_heart(monkeypatch):
    corpus = tt.simulate(3000, 1000, 6, length=6)

    def held_out():
        model = tt.IRTM(6, topic_tilt=True).fit(corpus.counts[:600], corpus.y[:600])
        seen, hidden = halve(corpus.counts[600:] * 1.0, np.random.default_rng(0))
        return (hidden * np.log(model.transform(seen) @ model.topics_.words)).sum() / hidden.sum()

    tuned, plain = with_and_without(monkeypatch, em, "SLACKS", (1, 1), held_out)
    assert tuned > plain + 0.02


def test_the_lasso_goes_on_past_an_early_rise_in_error():
    """Stopping at the first rise would leave this model without any word."""
    corpus = tt.simulate(1080, 400, 4, length=30, random_state=1)
    model = tt.TextRegression("words").fit(corpus.counts[:80], corpus.y[:80])
    assert model.score(corpus.counts[80:], corpus.y[80:]) > 0.2


def test_disclda_learns_its_transformation_from_shortened_evidence(monkeypatch):
    corpus = tt.simulate(900, 2000, 4, length=60, eta=0.5)
    y = corpus.y > 0

    def loss():
        model = tt.DiscLDA(2, 4, True).fit(corpus.counts[:300], y[:300])
        return log_loss(y[300:], model.predict_proba(corpus.counts[300:]))

    tuned, plain = with_and_without(monkeypatch, fitting, "_EFFECTIVE_LENGTH", 1e4, loss)
    assert tuned < plain - 0.01
