"""Copies, near-copies and families of texts."""

import numpy as np
import pytest

import topictilt as tt
from topictilt.corpus.copies import find_repeats
from topictilt.corpus.preprocess import fit_preprocessor
from topictilt.corpus.tokens import tokenize
from topictilt.kernels.copies import SKETCH_SIZE

WORDS = np.array(
    ["".join(letters) for letters in np.random.default_rng(0).choice(list("bdfgklmnp"), (2000, 7))]
)
N = 200


def prose(seed, n_words):
    return " ".join(np.random.default_rng(seed).choice(WORDS, n_words))


def repeats(texts):
    return find_repeats(tokenize(texts).sketches)


def share_joined(codes):
    """How many of the last N texts have the code of the text N before."""
    return np.mean(codes[-N:] == codes[-2 * N : -N])


@pytest.mark.parametrize("n_words", [6, 7, 10, 40])
def test_a_retweet_is_a_copy(n_words):
    texts = [prose(seed, n_words) for seed in range(N)]
    copies = repeats(texts + [f"RT @user{n}: {text}" for n, text in enumerate(texts)]).copies
    assert share_joined(copies) > 0.93
    assert len(set(copies[:N])) == N


def test_a_text_retweeted_by_most_is_one_text():
    texts = [prose(0, 6)] + [f"RT @user{n}: {prose(0, 6)}" for n in range(N)]
    assert not repeats(texts).copies.any()


@pytest.mark.parametrize(("n_words", "n_added"), [(10, 7), (200, 30)])
def test_a_signature_makes_no_new_text(n_words, n_added):
    texts = [prose(seed, n_words) for seed in range(N)]
    signed = [f"{text}\n-- {prose(N + n, n_added)}" for n, text in enumerate(texts)]
    assert share_joined(repeats(texts + signed).copies) > 0.93


def test_a_form_with_another_name_is_a_copy():
    def form(seed, name):
        return f"{prose(seed, 25)} {name} {prose(seed + N, 25)}"

    pairs = [form(seed, name) for name in ("Ann Lee", "Omar Diaz") for seed in range(N)]
    assert share_joined(repeats(pairs).copies) > 0.93
    campaign = [f"{form(0, f'Ann{n}')}" for n in range(N)]
    assert np.bincount(repeats(campaign).copies).max() > 0.93 * N


@pytest.mark.parametrize("text", ["Très bien", "Élise n'a pas reçu le colis de la semaine"])
def test_case_and_punctuation_do_not_matter(text):
    assert not repeats([text, text.upper(), text.replace(" ", ", ") + "!"]).copies.any()


def test_short_answers_and_a_quoted_phrase_stay_apart():
    texts = ["very good", "very good food", "it was very good food", "so it was very good food"]
    texts += ["we found the staff very kind", "we found the staff very rude"]
    texts += [prose(0, 8), f"{prose(0, 8)} {prose(1, 25)}"]
    assert repeats(texts).copies.tolist() == list(range(len(texts)))


@pytest.mark.parametrize(("n_words", "n_footer"), [(8, 12), (20, 40), (20, 400), (300, 25)])
def test_a_footer_joins_no_texts(n_words, n_footer):
    footer = prose(N, n_footer)
    found = repeats([f"{prose(seed, n_words)} {footer}" for seed in range(N)])
    assert len(set(found.copies)) > 0.95 * N
    assert len(set(found.families)) > 0.95 * N
    assert not found.is_surplus.any()


def test_texts_that_drift_do_not_chain():
    words = prose(0, 2000).split()
    found = repeats([" ".join(words[start : start + 100]) for start in range(0, 1900, 5)])
    assert np.bincount(found.copies).max() < 40


def test_texts_with_a_half_in_common_are_a_family():
    texts = [f"{prose(n % N, 50)} {prose(N + n, 50)}" for n in range(2 * N)]
    found = repeats(texts)
    assert share_joined(found.families) > 0.95
    assert share_joined(found.copies) < 0.1


def test_a_patchwork_is_surplus_and_a_copy_is_not():
    texts = [prose(seed, 100) for seed in range(2 * N)]
    patched = [f"{texts[n][:400]} {texts[N + n][400:]}" for n in range(N)]
    is_surplus = repeats(texts + patched + [f"{text} bye" for text in texts]).is_surplus
    assert is_surplus[2 * N : 3 * N].mean() > 0.5
    assert is_surplus.sum() - is_surplus[2 * N : 3 * N].sum() < 0.02 * N


def test_among_many_patchworks_those_that_leave_no_marks_are_surplus_too():
    texts = [prose(seed, 100) for seed in range(1000)]
    pairs = zip(texts, texts[1:] + texts[:1], strict=True)
    patched = [f"{one[:400]} {other[400:]}" for one, other in pairs]
    patched[::10] = [f"{texts[n][:32]} {texts[n + 1][:32]}" for n in range(100)]
    is_surplus = repeats(
        texts + patched + [prose(seed, 8) for seed in range(1000, 2000)]
    ).is_surplus
    assert is_surplus[1100:1900].all() and not is_surplus[np.r_[:1000, 2000:3000]].any()


def test_a_text_that_would_join_full_families_is_surplus():
    halves = np.random.default_rng(0).integers(0, 2 * N, (10 * N, 2))
    halves[:N] = np.arange(2 * N).reshape(N, 2)
    found = repeats([f"{prose(one, 50)} {prose(other, 50)}" for one, other in halves])
    assert not found.is_surplus[:N].any()
    assert found.is_surplus[N:].mean() > 0.7
    assert np.bincount(found.families[~found.is_surplus]).max() < N / 2


def test_no_texts():
    assert not len(find_repeats(np.empty((0, SKETCH_SIZE), np.uint32)).copies)


def test_retweets_do_not_bring_a_rare_word_over_the_floor():
    common = [f"{word} parcel" for word in ("late", "lost", "torn")]
    secret = "my neighbour Zebediah took the parcel from my porch"
    preprocessor, _ = fit_preprocessor(common + [f"RT @user{n}: {secret}" for n in range(5)])
    assert "zebediah" not in preprocessor.terms


def test_retweets_do_not_make_coin_tosses_predictable():
    random = np.random.default_rng(0)
    rows = np.r_[:500, np.repeat(np.arange(60), 8)]
    texts = [f"RT @user{n}: " * (n >= 500) + prose(row, 10) for n, row in enumerate(rows)]
    frame = {"text": texts, "toss": random.choice(["heads", "tails"], 500)[rows]}
    summary = tt.fit(frame, "text", "toss", topics=2).summary
    assert summary["duplicates"] >= 470
    assert summary["held_out"]["accuracy"] < 0.62
