"""That the page's words and numbers suit the column, read without a browser."""

import json
import re

import numpy as np
import polars as pl
import pytest

import topictilt as tt
from topictilt.errors import naming_flags
from topictilt.explore.comparisons import list_comparisons
from topictilt.explore.findings import find
from topictilt.report import chart, notebook_html, render_report
from topictilt.report.labels import place_labels


def prose(html):
    return re.sub(r"(?s)<(script|style).*?</\1>", "", html)


def held(html):
    return json.loads(re.search(r'id="payload">(.*?)</script>', html, re.DOTALL)[1])


@pytest.fixture(scope="module")
def trial(reviews):
    """A treatment that makes people speak of food, in numbered waves."""
    is_food = reviews["text"].str.contains("soup|bread|pasta|salad|sauce").to_numpy()
    random = np.random.default_rng(0)
    treated = (random.random(len(reviews)) < 0.2 + 0.6 * is_food).astype(int)
    data = reviews.select(
        "text", "stars", treated=treated, wave=random.integers(1, 4, len(reviews))
    )
    options = {"kind": {"wave": "category"}, "interaction": "stars:wave", "topics": 3, "threads": 1}
    return tt.fit(data, text="text", by=["treated", "wave", "stars"], **options)


def test_a_treatment_is_no_rating(trial):
    found = [one for one in trial.summary["findings"] if one["kind"] == "association"]
    found = [one["text"] for one in found if one["covariate"] == "treated"]
    assert found
    assert all(re.search(r"chance of treated 1 is [\d.]+ percentage points", t) for t in found)
    figure = trial.chart("importance", covariate="treated").to_json()
    assert "percentage points above average" in figure and "drag" not in figure


def test_numbered_levels_keep_their_column_and_an_interaction_names_both_gaps(trial):
    by_title = {one.title: one for one in list_comparisons(trial.tables)}
    assert by_title["wave 1 against the rest"].low == "not wave 1"
    gap = "the gap from 1 star to 5 stars, for wave 2 against not wave 2"
    assert f"Interaction stars:wave: {gap}" in by_title


def test_every_by_column_shows_its_disagreements(fitted):
    tables, summary = fitted
    first = tables["disagreements"].head(1)
    many = [first.with_columns(covariate=pl.lit(name)) for name in ["stars"] * 30 + ["city"]]
    page = prose(render_report(tables | {"disagreements": pl.concat(many)}, summary))
    assert 'class="covariate">city' in page and "Shows 11 of 31" in page


def test_flags_are_named_only_to_users_of_the_command(fitted):
    tables, summary = fitted[0], fitted[1] | {"converged": False}
    assert not re.findall(r" --[a-z]+", prose(render_report(tables, summary)))
    with naming_flags():
        assert "--stability 5" in render_report(tables, summary)


def test_a_share_is_not_rounded_twice(fitted):
    tables, summary = fitted
    tables = tables | {
        "topics": tables["topics"].with_columns(share=0.072499),
        "scores": tables["scores"].with_columns(accuracy=0.5625),
    }
    data = held(render_report(tables, summary))["data"]
    assert data["topics"]["share"][0] < 0.0725
    assert f"{data['scores']['accuracy'][0]:.2%}" == f"{0.5625:.1%}".replace("%", "0%")


def test_rows_left_out_of_the_file_are_counted(fitted):
    tables, summary = fitted
    copies = pl.DataFrame({"copy": [f" {n}" for n in range(10)]})

    def tenfold(name, column):
        rows = tables[name].join(copies, how="cross")
        return rows.with_columns(pl.col(column) + pl.col("copy")).drop("copy")

    more = {
        "topic_trends": tenfold("topic_trends", "label"),
        "positions": tenfold("positions", "group"),
    }
    data = held(render_report(tables | more, summary))["data"]
    for name in "levels", "positions":
        assert max(data[name]["order"]) == 200 and max(data[name]["among"]) == 400
    assert "Shows 200 of 400" in chart("positions", tables | more, summary).to_json()
    assert "Shows 3 of 4 comparisons" in notebook_html(tables, summary)


def test_a_long_list_of_words_is_drawn_whole(fitted):
    tables, summary = fitted
    words = tables["words"].head(1).join(pl.DataFrame({"n": range(20)}), how="cross")
    words = words.with_columns(pl.format("word {}", "n").alias("term")).drop("n")
    assert "word 19" in chart("topic_words", tables | {"words": words}, summary, 1).to_json()


def test_the_first_dot_has_its_label_at_any_width():
    dots = pl.DataFrame({"x": [0.5, 0, 1], "y": [-1.0, 0, 1], "label": "a rather long label " * 2})
    assert place_labels(dots, "label", pl.col("x"), pl.col("y"), 3, True)["needs"][0] == 240


def test_the_wording_is_shown_in_the_best_ranked_topic(fitted):
    tables, summary = fitted
    effects = tables["topic_word_effects"].filter(pl.col("support").is_not_null())
    one_each = effects.unique(["topic", "covariate"], keep="first", maintain_order=True)
    for best in 1, 3:
        ranks = tables["importance"].with_columns(rank=1 + (pl.col("topic") != best))
        given = tables | {"importance": ranks, "topic_word_effects": one_each}
        found = find({name: rows for name, rows in given.items() if name != "words"}, summary)
        assert [one.topic for one in found if one.kind == "wording"] == [best]


def test_a_merged_words_percentages_count_every_part(reviews):
    """With every topic merged, a word's uses divide as they do in the texts."""
    analysis = tt.fit(reviews, text="text", by="verdict", topics=6, phrases=False, threads=1)
    words = analysis.merge(range(1, 7)).words(level="liked")
    assert len(words) >= 10
    for term, percent in words["term", "percent_high"].rows():
        uses = reviews["text"].str.count_matches(rf"\b{term}\b")
        plain = 100 * uses.filter(reviews["verdict"] == "liked").sum() / uses.sum()
        assert percent == pytest.approx(plain, abs=2)


def test_a_date_has_earlier_and_later_sides_on_a_line(reviews):
    is_food = pl.col("text").str.contains("soup|bread|pasta|salad|sauce")
    data = reviews.with_columns(pl.col("date") + pl.duration(days=is_food * 600))
    analysis = tt.fit(data, "text", "date", control="city", topics=3)
    shares = [one["text"] for one in analysis.summary["findings"] if one["kind"] == "topic share"]
    assert shares
    for text in shares:
        assert "earlier texts (2020)" in text and "later texts (202" in text
        assert text.endswith(", on a straight-line trend, with city held fixed.")
    assert "The effects of “date” are linear." in analysis.summary["methods"]


def test_a_share_that_holds_across_groups_in_its_table_is_not_denied(fitted):
    tables, summary = fitted
    effects = tables["topic_effects"].with_columns(
        q_value=0.04, support=pl.lit("across groups"), robustness=1.0
    )
    found = find(tables | {"topic_effects": effects}, summary)
    texts = [one.text for one in found if one.kind == "topic share"]
    assert texts and all("passes its own test" in text for text in texts)


def test_refits_are_mentioned_only_where_they_were_made(fitted):
    tables, summary = fitted
    for robustness in 1.0, None:
        effects = tables["topic_effects"].with_columns(robustness=pl.lit(robustness, pl.Float64))
        page = prose(render_report(tables | {"topic_effects": effects}, summary))
        assert ("fitted again" in page) == bool(robustness)


def test_a_disagreement_marks_where_its_text_goes_on(reviews):
    data = reviews.with_columns(pl.col("text").repeat_by(4).list.join(" "))
    found = tt.fit(data, "text", "stars", topics=3).table("disagreements")
    assert len(found) and found["excerpt"].str.contains("^…|…$").all()


def test_the_methods_give_the_documents_that_a_term_needed(reviews):
    methods = tt.fit(reviews, "text", "stars", topics=2, min_documents=7).summary["methods"]
    assert "at least 7 documents and 3 distinct texts" in methods


def test_labels_keep_off_the_line_where_extreme_dots_pile_up():
    dots = pl.DataFrame({"x": [0.0, 0.5, 1], "y": [6.0, 1, 6], "label": "word"})
    placed = place_labels(dots, "label", pl.col("x"), pl.col("y"), 3, edge=6)
    assert (placed["lift"] != 0).to_list() == [True, False, True]
