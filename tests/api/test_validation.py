"""Topics beside a user's own codes."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import precision_score, recall_score, roc_auc_score

import topictilt as tt
from topictilt.cli import main


@pytest.fixture(scope="module")
def coded(reviews):
    """Every third row is coded. Row 0 has the wrong code, and row 3 has a second one."""
    text, row = pl.col("text"), pl.int_range(pl.len())
    theme = pl.when(text.str.contains("delicious|fresh|bland|stale")).then(pl.lit("Food"))
    theme = theme.when(text.str.contains("friendly|helpful|rude|careless")).then(pl.lit("Staff"))
    frame = reviews.with_columns(code=pl.when(row % 3 == 0).then(theme.otherwise(pl.lit("Room"))))
    frame[0, "code"] = "Room" if frame[0, "code"] == "Food" else "Food"
    frame[3, "code"] = frame[3, "code"].upper() + " ; Price"
    return frame


def test_the_scores_are_scikit_learns(analysis, coded):
    found, is_coded = analysis.validate(coded, "code"), coded["code"].is_not_null()
    shares = analysis.documents().filter(is_coded).select("^topic_.*$").to_numpy()
    assert found.matches.height == 4 * 3
    for row in found.matches.iter_rows(named=True):
        truth = coded["code"].drop_nulls().str.contains(f"(?i){row['code']}").to_numpy()
        has_topic = shares.argmax(axis=1) + 1 == row["topic"]
        assert row["precision"] == pytest.approx(precision_score(truth, has_topic))
        assert row["recall"] == pytest.approx(recall_score(truth, has_topic))
        area = roc_auc_score(truth, shares[:, row["topic"] - 1])
        assert row["auc"] == pytest.approx(area, abs=0.02)
    themes = found.codes.filter(pl.col("code") != "Price")
    assert themes["topic"].n_unique() == 3 and themes["f1"].min() > 0.95
    disputed = found.disagreements.filter(pl.col("code") != "Price")
    assert sorted(disputed["kind"]) == ["code only", "topic only"]
    assert disputed["row", "text"].unique().rows() == [(0, coded[0, "text"])]


def test_random_codes_match_nothing(analysis, reviews):
    codes = np.random.default_rng(0).integers(0, 6, 600)
    assert analysis.validate(reviews.with_columns(code=codes), "code").codes["q_value"].min() > 0.05


def test_cut_texts_have_the_topics_of_their_passages(coded):
    rows = coded.drop_nulls().slice(2)
    text, code = (rows[name] for name in ("text", "code"))
    pairs = rows.with_columns(text=text + " " + text.reverse(), code=code + "|" + code.reverse())
    analysis = tt.fit(pairs, "text", "stars", topics=3, passages="sentence", quotes=False)
    found = analysis.validate(pairs, "code")
    assert found.codes["recall"].min() > 0.9 and "text" not in found.disagreements
    merged = analysis.merge([1, 2]).validate(pairs, "code").matches
    assert dict(merged["topic", "found"].rows()) == dict(
        analysis.mentions()["topic", "documents"].rows()
    )


def test_the_command(analysis, coded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    analysis.save("model.tilt")
    coded.write_csv("coded.csv")
    main(["validate", "model.tilt", "coded.csv", "--codes", "code", "--out", "codes.csv"])
    assert pl.read_csv("codes.csv")["both"].equals(analysis.validate(coded, "code").codes["both"])
    assert 0 in pl.read_csv("codes_disagreements.csv")["row"]
    with pytest.raises(tt.TopicTiltError, match="blank in every row"):
        analysis.validate(coded.with_columns(code=pl.lit(" ")), "code")


def test_the_command_keeps_an_input_in_the_home_folder(
    analysis, coded, tmp_path, monkeypatch, capsys
):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    analysis.save("~/model.tilt")
    coded.write_csv(tmp_path / "coded.csv")
    with pytest.raises(SystemExit):
        main(["validate", "~/model.tilt", "~/coded.csv", "--codes", "code", "--out=~/coded.csv"])
    assert "would overwrite the input" in capsys.readouterr().err
    assert (tmp_path / "coded.csv").read_bytes() == coded.write_csv().encode()
    analysis.save("~/model.csv")
    with pytest.raises(SystemExit):
        main(["predict", "~/model.csv", "~/coded.csv", "--out=~/model.csv"])
    assert "would overwrite the input" in capsys.readouterr().err


@pytest.mark.parametrize("separator", [None, "|"])
@pytest.mark.parametrize("first", [["pay, hours"], ["pay, hours", "staff"]])
def test_each_item_of_a_list_is_one_code(analysis, reviews, first, separator):
    data = reviews.head(40).with_columns(code=pl.Series([first, ["staff"]] * 20))
    found = analysis.validate(data, "code", separator=separator)
    assert set(found.codes["code"]) == {"pay, hours", "staff"}


def test_vectors_are_read_and_refused_as_in_predict(reviews):
    data, vectors = reviews.head(120), np.random.default_rng(0).normal(size=(120, 8))
    analysis = tt.fit(data, "text", "stars", topics=2, vectors=vectors)
    found = analysis.validate(data, "city", vectors=pl.Series(vectors.tolist()))
    assert found.matches.equals(analysis.validate(data, "city", vectors=vectors).matches)
    for wrong in vectors[:, :5], vectors[:, 0], vectors[:50], np.tile(vectors, (2, 1)), None:
        with pytest.raises(tt.TopicTiltError, match="`vectors`"):
            analysis.validate(data, "city", vectors=wrong)
