"""Figures as Altair charts and as files."""

from xml.etree import ElementTree

import polars as pl
import pytest

from topictilt.errors import TopicTiltError
from topictilt.report import CHARTS, chart, save_chart


@pytest.fixture(scope="module")
def complete(fitted):
    """The fit, with the tables that only other models and options make."""
    tables, summary = fitted
    stars = {"covariate": "stars", "level": pl.Series([None, None], dtype=pl.String)}
    more = {
        "loadings": {"term": ["rude", "fresh"], "loading": [-1.0, 0.5], **stars},
        "model_topics": {"topic": [1, 2], "level": stars["level"], "coefficient": [-1.0, 0.5]},
        "topic_search": {"topics": [2, 3], "log_likelihood": [-3.0, -2.0], "chosen": [False, True]},
    }
    made = {name: pl.DataFrame(columns) for name, columns in more.items()}
    made["general_words"] = tables["words"].filter(topic=1).drop("topic")
    made["importance"] = tables["importance"].with_columns(lower=pl.col("upper") / 2, q_value=0.01)
    made["changes"] = (
        tables["topic_effects"].filter(covariate="stars").with_columns(before=0.3, after=0.4)
    )
    return tables | made, summary


def texts(path):
    return {node.text for node in ElementTree.parse(path).iter() if node.tag.endswith("text")}


@pytest.mark.parametrize("name", CHARTS)
def test_every_chart_is_valid_and_draws_its_title(complete, name, tmp_path):
    figure = chart(name, *complete, topic=1)
    save_chart(figure, tmp_path / "figure.svg")
    assert figure.to_dict()["title"]["text"] in texts(tmp_path / "figure.svg")


def test_a_chart_can_be_edited_and_keeps_users_words_as_text(hostile, markup, tmp_path):
    figure = chart("word_effects", *hostile, topic=2).properties(title=f"Mine {markup}")
    save_chart(figure, tmp_path / "figure.svg")
    assert f"Mine {markup}" in texts(tmp_path / "figure.svg")


def test_a_level_chooses_the_comparison(fitted):
    figure = chart("topic_effects", *fitted, covariate="city", level="Quito").to_dict()
    (rows,) = (rows for rows in figure["datasets"].values() if rows[0])
    effects = fitted[0]["topic_effects"].filter(level="Quito")["estimate"]
    assert [row["estimate"] for row in rows] == pytest.approx(list(100 * effects))


@pytest.mark.parametrize(("suffix", "start"), [("pdf", b"%PDF"), ("PNG", b"\x89PNG")])
def test_the_suffix_chooses_the_format(fitted, tmp_path, suffix, start):
    save_chart(chart("topic_words", *fitted, topic=1), path := tmp_path / f"figure.{suffix}")
    assert path.read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("name", "which", "message"),
    [
        ("pie", {}, "Choose from .*topic_words"),
        ("topic_words", {}, "needs topic= one of 1, 2, 3"),
        ("topic_effects", {"covariate": "town"}, "Choose from stars, city"),
        ("topic_effects", {"level": "Paris"}, "Lyon, Osaka, Quito"),
        ("loadings", {}, "nothing to draw"),
    ],
)
def test_a_wrong_request_names_the_choices(fitted, name, which, message):
    with pytest.raises(TopicTiltError, match=message):
        chart(name, *fitted, **which)


@pytest.mark.parametrize("name", ["figure.gif", "absent/figure.svg"])
def test_a_path_that_cannot_be_written_is_a_plain_error(fitted, tmp_path, name):
    with pytest.raises(TopicTiltError, match="Cannot write"):
        save_chart(chart("scores", *fitted), tmp_path / name)


def test_a_chart_can_be_saved_in_the_home_folder(fitted, tmp_path, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    save_chart(chart("topic_shares", *fitted), "~/shares.svg")
    assert "Topics by share" in texts(tmp_path / "shares.svg")
