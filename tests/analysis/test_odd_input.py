"""Data and calls that are easy to get wrong: stock answers, two groups, no rows, forks."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

import topictilt as tt
from topictilt.read import forks

needs_fork = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="needs fork"
)


@pytest.fixture(scope="module")
def few(reviews):
    return reviews[:200]


@pytest.fixture(scope="module")
def analysis(few):
    return tt.fit(few, "text", ["stars", "city", "date"], topics=4).merge([1, 2]).hide(3)


def with_answers(frame, text, n):
    answers = pl.DataFrame({"text": text, "stars": np.arange(n) % 5 + 1})
    return pl.concat([frame["text", "stars"], answers], how="vertical_relaxed")


def test_an_answer_of_one_word_is_text(few):
    data = with_answers(with_answers(few, "None at all", 1), "None today", 1)
    fitted = tt.fit(with_answers(data, "None", 5), "text", "stars", topics=3)
    assert fitted.summary["excluded"] == 0
    assert fitted.word_effects(term="none")["documents"].item() == 7


@pytest.mark.parametrize(
    "answer", ["No comment", "The soup and the bread with salad and pasta were fine today"]
)
def test_a_stock_answer_does_not_silence_the_other_texts(few, answer):
    fitted = tt.fit(with_answers(few, answer, 500), "text", "stars", topics=3)
    assert fitted.word_effects(term="friendly")["lower"].item() > 0
    assert fitted.word_effects(term="rude")["upper"].item() < 0


def test_topics_without_a_word_are_unused(few):
    unused = tt.fit(few[:8], "text", "stars", topics=300).topics()["unused"]
    assert 200 < unused.sum() < 300


@pytest.mark.parametrize(
    ("by", "metric", "least"), [("stars", "r2", 0.3), ("verdict", "accuracy", 0.7)]
)
def test_two_groups_predict_each_other(reviews, by, metric, least):
    data = reviews.with_columns(site=pl.int_range(pl.len()) % 2)
    fitted = tt.fit(data, "text", by, topics=3, group="site")
    assert fitted.summary["held_out"][metric] > least
    # The first site's predictions owe nothing to its own labels.
    shuffled = pl.when(site=0).then(pl.col(by).shuffle(0).over("site")).otherwise(by)
    other = tt.fit(data.with_columns(shuffled.alias(by)), "text", by, topics=3, group="site")
    ours, theirs = (a.documents()[f"predicted_{by}"][::2] for a in (fitted, other))
    assert ours.equals(theirs)


@pytest.mark.parametrize("weight", [0, -1, "heavy", None])
def test_a_constant_that_is_no_weight_is_refused(few, weight):
    with pytest.raises(tt.TopicTiltError, match="no positive number"):
        tt.fit(few.with_columns(w=pl.lit(weight)), "text", "stars", weight="w")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": pl.Series([1, 2])}, "column's name"),
        ({"group": ["a", "b"]}, "column's name"),
        ({"tokenizer": "spaces"}, "takes a function"),
        ({"phrases": "no"}, "True or False"),
        ({"max_terms": "all"}, "whole number"),
        ({"min_documents": 0.01}, "whole number"),
    ],
)
def test_an_option_of_the_wrong_type_is_refused(few, options, message):
    with pytest.raises(tt.TopicTiltError, match=message):
        tt.fit(few, **{"text": "text", "by": "stars", **options})


def test_values_can_follow_texts_as_in_scikit_learn(few):
    fitted = tt.fit(few["text"].to_list(), few["stars"], topics=3, threads=-1)
    assert fitted.summary["by"] == ["stars"]


def test_a_name_like_a_pattern_is_no_pattern(few):
    with pytest.raises(tt.TopicTiltError, match="Did you mean"):
        tt.fit(few.rename({"stars": "^s.*$"}), "text", "^s.*$")


def test_no_rows_give_no_predictions(analysis, few, tmp_path):
    columns = analysis.predict("soup").schema
    assert analysis.predict([]).schema == analysis.predict(few[:0]).schema == columns
    assert analysis.explain([]).is_empty()
    (tmp_path / "header.csv").write_text("text\n")
    assert analysis.predict_file(tmp_path / "header.csv", tmp_path / "out.csv") == 0
    assert pl.read_csv(tmp_path / "out.csv").columns == ["text", *columns]


def test_a_slash_or_a_star_does_not_make_a_text_a_path(analysis, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [analysis.predict(text).height for text in ("n/a", "5*", "soup/bread")] == [1, 1, 1]
    (tmp_path / "data").mkdir()
    with pytest.raises(tt.TopicTiltError, match="No file or folder"):
        analysis.predict("data/reveiws")


def test_a_known_phrase_is_evidence():
    counts = np.random.default_rng(0).poisson(2, (40, 3))
    vocabulary = ["death.tax", "estate.tax", "civil.rights"]
    fitted = tt.fit(counts, by=counts[:, 0] - counts[:, 1], vocabulary=vocabulary, topics=1)
    found = fitted.predict(["the death tax", "a tax"])
    assert found["known_terms", "no_evidence"].rows() == [(2, False), (0, True)]


def test_a_level_can_be_asked_for_by_its_number(few):
    fitted = tt.fit(few, "text", "stars", topics=2, kind={"stars": "category"})
    assert fitted.topic_effects(level=5)["level"].to_list() == ["5", "5"]
    with pytest.raises(tt.TopicTiltError, match="holds Float"):
        fitted.topic_effects(estimate="large")


def test_outputs_among_the_inputs_are_not_read_as_data(few, tmp_path):
    few.write_csv(tmp_path / "reviews.csv")
    first = tt.fit(tmp_path, "text", "stars", topics=2, out=tmp_path)
    first.write(tmp_path / "report", model=False)
    assert tt.fit(tmp_path, "text", "stars", topics=2, out=tmp_path).summary["rows"] == 200


def test_an_impossible_folder_is_refused_before_the_data_is_read(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(tt.TopicTiltError, match="where a folder is needed"):
        tt.fit("absent.csv", "text", "stars", out=tmp_path / "file" / "out")


def load_and_predict(path, texts):
    return tt.load(path).predict(texts)


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forks_and_threads_give_the_serial_answer(analysis, few, tmp_path):
    texts = [*few["text"], None]
    forms = [texts, pl.Series(texts), pl.DataFrame({"text": texts}), pd.DataFrame({"text": texts})]
    serial = analysis.predict(texts)
    analysis.save(tmp_path / "model.tilt")
    with multiprocessing.get_context("fork").Pool(2) as pool:
        answers = pool.map_async(analysis.predict, forms).get(60)
        answers.append(pool.apply_async(load_and_predict, (tmp_path / "model.tilt", texts)).get(60))
    with ThreadPoolExecutor(2) as threads:
        answers += threads.map(analysis.predict, forms)
    assert all(answer.equals(serial) for answer in answers)


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("names", [["text", "city"], ["tokens"], ["tokens", "title"]])
def test_a_forked_process_joins_columns_and_takes_tokens(few, names):
    title = pl.when(city="Lyon").then(pl.col("verdict").str.split(" "))
    data = few.with_columns(tokens=pl.col("text").str.split(" "), title=title)
    fitted = tt.fit(data, names, "stars", topics=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fitted.predict, (data,)).get(60).equals(fitted.predict(data))


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_refuses_a_file_and_does_not_hang(analysis, few, tmp_path, monkeypatch):
    few.write_csv(tmp_path / "new.csv")
    analysis.predict(tmp_path / "new.csv")
    monkeypatch.setattr(forks, "_PATIENCE", 0.2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        answer = pool.apply_async(analysis.predict, (tmp_path / "new.csv",))
        with pytest.raises(tt.TopicTiltError, match="spawn"):
            answer.get(60)
