"""A model applied to new data says what changed, and nothing when nothing did."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import topictilt as tt
from topictilt.cli import main
from topictilt.explore.changes.means import Moments, difference
from topictilt.explore.findings.changes import KINDS

SIGHTINGS = "We saw a cockroach by the {}.", "A big cockroach on the {}!", "Big cockroach, my {}."


@pytest.fixture(scope="module")
def model(reviews, tmp_path_factory):
    path = tmp_path_factory.mktemp("changes") / "model.tilt"
    tt.fit(reviews, text="text", by="stars", control="date", topics=3, threads=1).save(path)
    return path


@pytest.fixture
def batch(make_reviews):
    return make_reviews(300, seed=1)


def changes(analysis):
    return [one for one in analysis.summary["findings"] if one["kind"] in KINDS]


def with_sentences(batch, sentences):
    texts = batch["text"].to_list()
    added = [f"{text} {sentence}" for text, sentence in zip(texts, sentences, strict=False)]
    return batch.with_columns(text=pl.Series(added + texts[len(added) :]))


def infested(batch):
    places = ["soup", "booth", "window", "patio", "bread"]
    return with_sentences(batch, [s.format(place) for s in SIGHTINGS for place in places] * 2)


def test_a_new_complaint_leads_the_report_of_unrated_texts(model, batch, tmp_path, capsys):
    infested(batch).select("text").write_csv(data := tmp_path / "new.csv")
    main(["report", str(model), str(data), "--out", str(out := tmp_path / "out")])
    first = json.loads((out / "summary.json").read_text("utf-8"))["findings"][0]
    assert first["text"].startswith("“cockroach” is in 30 texts (10.0%")
    assert capsys.readouterr().out.startswith("What changed\n- “cockroach”")
    page = (out / "report.html").read_text("utf-8")
    assert "We saw a <mark>cockroach</mark> by the soup." in page
    quoted = re.findall(r"” · row (\d+)</cite>", page)
    assert len(set(quoted)) == len(quoted) > 1
    assert "big cockroach" in pl.read_csv(out / "new_terms.csv")["term"]
    assert pl.read_csv(out / "mentions.csv")["complaints"].sum() > 0
    main(["report", str(model), str(data), "--out", str(out), "--no-quotes"])
    assert not [file for file in out.iterdir() if b"by the soup" in file.read_bytes()]


def test_a_word_that_the_fit_lacks_needs_few_texts(model, batch):
    found = tt.load(model).apply(with_sentences(batch, ["Mice!"] * 11)).table("new_terms")
    assert found["term", "documents", "new"].rows() == [("mice", 11, True)]


def test_the_forms_of_a_new_word_are_tested_together(model, batch):
    found = tt.load(model).apply(with_sentences(batch, ["Rat!"] * 7 + ["Rats!"] * 6))
    assert found.table("new_terms")["term"].to_list() == ["rat", "rats"]


def test_calm_batches_give_no_alarm(model, make_reviews):
    fitted = tt.load(model)
    applied = [fitted.apply(make_reviews(300, seed).select("text")) for seed in range(1, 21)]
    assert sum(bool(changes(one)) for one in applied) <= 1


def test_copies_count_once_and_rare_words_stay_private(model, batch):
    spam = batch[0].with_columns(text=pl.col("text") + " Zanzibar scorpions!")
    two = with_sentences(batch, ["", "Quetzal!", "Quetzal?"])
    assert tt.load(model).apply(pl.concat([two, *[spam] * 40])).table("new_terms").is_empty()


def test_a_word_of_one_group_is_no_trend(reviews, batch):
    def signed(frame):
        return frame.with_columns(writer=(pl.int_range(pl.len()) // 20).cast(pl.String))

    fitted = tt.fit(signed(reviews), text="text", by="stars", group="writer", topics=3, threads=1)
    habit = with_sentences(batch, ["Cheerio!"] * 20)
    assert fitted.apply(signed(habit)).table("new_terms").is_empty()
    assert fitted.apply(habit).table("new_terms")["term"][0] == "cheerio"


def test_ratings_are_observed_where_given_and_predicted_elsewhere(model, batch):
    low = batch.filter(pl.col("stars") < 4)
    half = low.with_columns(stars=pl.when(pl.int_range(pl.len()) % 2 == 0).then("stars"))
    found = {one["numbers"].get("measure"): one for one in changes(tt.load(model).apply(half))}
    assert found["observed"]["numbers"]["after"] == pytest.approx(half["stars"].mean())
    assert found["predicted"]["numbers"]["upper"] < 0


def test_a_theme_grows_and_a_merge_adds_up(model, batch):
    rooms = batch.filter(pl.col("text").str.contains("patio|music|decor"))
    applied = tt.load(model).apply(pl.concat([rooms, batch[:100]]).unique(maintain_order=True))
    table = applied.table("changes")
    grown = table.sort("estimate").row(-1, named=True)
    assert "patio" in applied.topics(grown["topic"])["top_words"][0]
    assert grown["lower"] > 0.1
    others = [topic for topic in (1, 2, 3) if topic != grown["topic"]]
    merged = applied.merge(others).table("changes", topic=others[0]).row(0, named=True)
    assert (merged["lower"], merged["upper"]) == pytest.approx((-grown["upper"], -grown["lower"]))
    assert applied.hide(others[0]).table("changes")["topic"].to_list() == [grown["topic"]]


def test_texts_on_another_subject_fit_no_theme(model, batch):
    strays = [f"Parking in lot {n} costs {n * 7} dollars, said the waiter." for n in range(45)]
    texts = pl.DataFrame({"text": [*strays, *batch["text"][45:]]})
    applied = tt.load(model).apply(texts)
    assert "no theme" in [one["kind"] for one in changes(applied)]
    marked = applied.documents()["fits_no_theme"]
    assert marked[:45].all() and marked[45:].mean() < 0.08


@pytest.mark.parametrize("constant", ["date", "stars"])
def test_a_small_batch_with_a_constant_column_is_reported(model, batch, constant, tmp_path):
    applied = tt.load(model).apply(batch[:30].with_columns(pl.col(constant).first()))
    assert any(f"'{constant}' varies too little" in note for note in applied.summary["notes"])
    assert applied.table("word_effects").is_empty() == (constant == "stars")
    assert applied.table("changes").height == 3
    applied.write(tmp_path)


def test_the_training_data_has_not_changed(model, reviews, batch):
    fitted = tt.load(model)
    again = fitted.apply(batch).apply(reviews)
    assert again.summary["compared"] is None
    assert [one["text"] for one in again.summary["findings"]] == [
        one["text"] for one in fitted.summary["findings"]
    ]


def test_a_file_that_also_holds_the_fit_is_compared_by_its_new_rows(model, reviews, batch):
    applied = tt.load(model).apply(pl.concat([reviews, infested(batch)]))
    assert 250 < applied.summary["compared"]["documents"] <= 300
    assert applied.table("new_terms")["term"][0] == "cockroach"


def test_a_model_of_format_1_finds_new_words(batch):
    files = sorted((Path(__file__).parents[1] / "saved/format_1").glob("**/*.tilt"))
    old = next(
        one for one in map(tt.load, files) if isinstance(one, tt.Analysis) and one.options.text
    )
    applied = old.apply(infested(batch)[:60].select(pl.col("text").alias(old.options.text[0])))
    assert "cockroach" in applied.table("new_terms")["term"]
    assert any("release 0.1" in note for note in applied.summary["notes"])


def test_the_difference_is_welchs():
    random = np.random.default_rng(0)
    old, new = random.normal(0, 1, 80), random.normal(0.5, 2, 30)
    found = difference(*(Moments.of(x[:, None], np.arange(len(x)), None) for x in (old, new)))
    assert found["p_value"][0] == pytest.approx(stats.ttest_ind(new, old, equal_var=False).pvalue)
