"""The tables of `explore_all`, on corpora with known structure, and naming their topics."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from topictilt import store
from topictilt.blocks.documents import Documents
from topictilt.corpus.preprocess import TextSettings, fit_preprocessor
from topictilt.covariates.deciding import read_column
from topictilt.covariates.design import build_design
from topictilt.errors import TopicTiltError
from topictilt.explore.importance.association import adjusted, associate
from topictilt.explore.merging import RULES
from topictilt.explore.naming import Naming
from topictilt.explore.overview import explore_all
from topictilt.explore.quotes.examples import example_tables
from topictilt.explore.quotes.excerpts import Library
from topictilt.explore.study import Study
from topictilt.models.irtm import IRTM
from topictilt.models.lda import LDA
from topictilt.tables import TABLES, VERBATIM, schema_of

PRAISE = {"delicious", "fresh", "friendly", "helpful", "cozy", "charming"}
COMPLAINT = {"bland", "stale", "rude", "careless", "cramped", "dirty"}


def make_study(frame, by=("stars",), n_topics=3, tilted=True, interactions=(), **fields):
    settings = TextSettings(phrases=False, weighting="counts")
    preprocessor, counts = fit_preprocessor(frame["text"], settings)
    read = {name: read_column(frame[name]) for name in by}
    columns, values = ({name: pair[side] for name, pair in read.items()} for side in range(2))
    design = build_design(columns, values, by, interactions=interactions)
    matrix = design.matrix(values)
    if tilted:
        model = IRTM(n_topics, topic_tilt=True).fit(counts.terms, matrix[:, 0], matrix[:, 1:])
    else:
        model = LDA(n_topics).fit(counts.terms)
    parts = Documents.from_matrix(counts.terms), preprocessor.terms, model.topics_
    given = {"duplicates": counts.fingerprints, "texts": frame["text"], **fields}
    return Study(*parts, columns, values, design, preprocessor=preprocessor, **given)


def marked(example):
    return [example["excerpt"][start:end].lower() for start, end in example["highlights"]]


@pytest.fixture(scope="module")
def study(reviews):
    return make_study(reviews, ("stars", "city", "date"), interactions=["stars:date"])


@pytest.fixture(scope="module")
def tables(study):
    return explore_all(study)[0]


def test_contrasts_name_each_scale(tables):
    rows = tables["contrasts"]["covariate", "kind", "unit"].rows()
    assert rows[0] == ("stars", "number", "star")
    assert rows[1] == ("city", "category", "Lyon against not Lyon")
    assert rows[-2][1:] == ("date", "year") and rows[-1][:2] == ("stars:date", "interaction")


def test_labels_name_subjects_and_not_opinions(tables):
    words = [word for label in tables["topics"]["label"] for word in label.split(", ")]
    assert len(set(words)) == 9 and not set(words) & (PRAISE | COMPLAINT)
    assert tables["topics"]["share"].sum() == pytest.approx(1)


def test_examples_are_real_passages_from_their_side(tables, reviews):
    examples = tables["examples"].filter(covariate="stars")
    assert examples.height == 3 * 2 * 3
    for example in examples.iter_rows(named=True):
        stars, is_high = reviews["stars"][example["row"]], example["side"] == "high"
        assert example["value"] == str(stars) and (stars >= 4 if is_high else stars <= 2)
        assert example["excerpt"].strip("…") in reviews["text"][example["row"]]
        listed = tables["words"].filter(
            covariate="stars", topic=example["topic"], side=example["side"]
        )
        assert set(marked(example)) <= set(listed["term"])
        assert set(marked(example)) & (PRAISE if is_high else COMPLAINT)
    for example in tables["examples"].filter(covariate="city").iter_rows(named=True):
        assert (reviews["city"][example["row"]] == example["level"]) == (example["side"] == "high")


def test_a_side_that_lists_no_word_is_shown_by_texts_that_lean_its_way(reviews):
    study = make_study(reviews)
    words = explore_all(study, quotes=False)[0]["words"]

    def highest(words):
        found = example_tables(Library(study), words, False)["excerpts"]
        return found.filter(topic=1, side="low")["score"].max()

    # With no listed word anywhere, a tilt may be chance, and must not choose the quotes.
    assert highest(words.filter(pl.col("topic") != 1)) < highest(words.clear())


def test_an_example_scores_by_equation_8(study, tables):
    example = tables["examples"].filter(covariate="stars", side="low").row(0, named=True)
    topics, k = study.topics, example["topic"] - 1
    counts = study.documents.take(np.array([example["row"]])).counts.toarray()[0]
    joint = study.shares[example["row"]][:, None] * topics.words
    in_topic = counts * joint[k] / joint.sum(axis=0)
    tilt = topics.tilt[0].copy()
    tilt[topics.specific_terms] += topics.specific_tilt[0, k]
    expected = in_topic @ (tilt - tilt @ topics.words[k]) / in_topic.sum()
    assert example["score"] == pytest.approx(expected, rel=1e-3)


def test_a_long_text_gives_the_responsible_passage_once(reviews):
    filler = "The soup, the bread and the salad. " + "And so it was with all of them. " * 15
    passage = "The pasta was bland and stale, the sauce stale and bland, the steak bland. " * 3
    copies = [f"{filler}{passage}{filler} The {word}." for word in ("soup", "bread", "salad")]
    others = reviews.filter((pl.col("stars") > 2) | ~pl.col("text").str.contains("bland|stale"))
    frame = pl.concat([pl.DataFrame({"text": copies, "stars": 1}), others], how="diagonal_relaxed")
    low = explore_all(make_study(frame))[0]["examples"].filter(side="low").filter(pl.col("row") < 3)
    assert low.height == 1
    assert len(low["excerpt"][0]) <= 302 and low["excerpt"][0].count("bland") >= 6


def test_words_along_follow_the_covariate(tables, study):
    along = tables["topic_words_along"].filter(covariate="stars")
    assert along.group_by("topic", "term").len()["len"].to_list() == [5] * (along.height // 5)
    own = along.filter(term="rude").filter(pl.col("probability").max().over("topic") > 0.05)
    assert own["label"].to_list() == list("12345") and (np.diff(own["probability"]) < 0).all()


def test_word_search_tables(tables, study):
    for example in tables["term_examples"].iter_rows(named=True):
        assert marked(example) == [example["term"]]
    assert set(tables["term_examples"]["term"]) == set(study.terms)
    owners = tables["term_topics"].filter(pl.col("term").is_in(["soup", "bread"]))
    assert owners["topic"].n_unique() == 1 and (owners["share"] > 0.95).all()
    assert tables["followers"].height > 0


def test_correlations_are_those_of_the_shares(tables, study):
    found = tables["topic_correlations"]
    expected = np.corrcoef(study.shares.T)[found["topic"] - 1, found["other"] - 1]
    assert found.height == 6 and np.allclose(found["correlation"], expected)


def test_disagreements_and_positions_come_from_the_given_predictions(reviews):
    groups = np.arange(reviews.height) % 4
    study = make_study(reviews, ("stars", "verdict"), groups=groups, group_names=tuple("abcd"))
    stars = study.values["stars"].copy()
    wrong = int(np.argmax(stars == 1))
    stars[wrong], stars[-1] = 4.62, np.nan
    liked = 0.1 + 0.8 * study.values["verdict"]
    tables = explore_all(study, lambda: {"stars": stars, "verdict": np.c_[1 - liked, liked]})[0]
    assert tables["disagreements"].drop("excerpt").rows() == [(wrong, "stars", "1", "4.6")]
    own = stars[groups == 1]
    place = tables["positions"].filter(group="b", covariate="stars").row(0, named=True)
    assert place["position"] == pytest.approx(own.mean()) and place["documents"] == 150
    assert place["upper"] - place["position"] == pytest.approx(
        1.976 * own.std(ddof=1) / 150**0.5, rel=1e-3
    )
    place = tables["positions"].filter(group="b", level="liked").row(0, named=True)
    assert place["position"] == pytest.approx(0.1 + 0.8 * place["observed"])


@pytest.mark.parametrize("settings", [{"n_topics": 1}, {"tilted": False}, {"by": ["verdict"]}])
def test_any_model_gets_the_same_tables(reviews, tables, settings):
    found = explore_all(make_study(reviews.head(200), **settings))[0]
    for name, table in found.items():
        assert table.schema == tables[name].schema or name == "effect_shares", name
    assert set(found["examples"]["side"]) == {"low", "neutral", "high"}


def test_three_documents():
    texts = ["cold soup, waiter", "kind waiter, soup", "hot soup, soup, waiter"]
    frame = pl.DataFrame({"text": texts, "stars": [1, 5, 4]})
    tables = explore_all(make_study(frame, n_topics=5))[0]
    assert tables["topics"]["label"].n_unique() == 5
    assert sorted(tables["importance"]["rank"]) == [1, 2, 3, 4, 5]


def test_many_levels_keep_the_tables_bounded(reviews):
    frame = reviews.with_columns(shop=pl.format("shop {}", pl.int_range(pl.len()) % 60))
    tables = explore_all(make_study(frame, ["shop"]))[0]
    assert tables["contrasts"].height == 60 and tables["examples"].height < 400
    assert tables["topic_words_along"]["label"].n_unique() == 12


def test_nothing_is_quoted_without_texts_or_when_refused(study):
    for tables, _ in explore_all(replace(study, texts=None)), explore_all(study, quotes=False):
        assert "topics" in tables and not tables.keys() & set(VERBATIM)


def test_a_merge_adds_shares_and_keeps_the_smallest_id(tables, study):
    columns = {f"topic_{k + 1}": study.shares[:, k] for k in range(3)}
    given = {**tables, "documents": pl.DataFrame(columns).with_row_index("row")}
    merged = Naming().merge([3, 2], "Both").apply(given)
    assert merged["topics"]["topic", "label"].rows()[1:] == [(2, "Both")]
    assert merged["topics"]["share"].sum() == pytest.approx(1)
    assert merged["documents"].columns == ["row", "topic_1", "topic_2"]
    assert np.allclose(merged["documents"]["topic_2"], 1 - study.shares[:, 0])
    assert np.allclose(merged["topic_correlations"]["correlation"], -1)
    for name, table in tables.items():
        assert merged[name].schema == table.schema, name
        assert "topic" not in table.columns or set(merged[name]["topic"]) <= {1, 2, None}, name
    trends = merged["topic_trends"]
    assert trends.filter(topic=2)["lower"].is_null().all()
    assert_frame_equal(trends.filter(topic=1), tables["topic_trends"].filter(topic=1))


def test_a_merge_has_the_intervals_of_the_summed_shares(tables, study):
    merged = Naming().merge([2, 3]).apply(tables)
    # With two topics left, each one's effect is the other's mirror image.
    first, rest = (merged["topic_effects"].filter(topic=topic) for topic in (1, 2))
    assert np.allclose(rest["lower", "upper"], -first["upper", "lower"].to_numpy(), atol=2e-3)

    pooled = replace(study)
    vars(pooled)["token_shares"] = study.token_shares @ np.array([[1, 0], [0, 1], [0, 1]])
    expected = associate(
        pooled, adjusted(study, "stars", study.values["stars"]), np.arange(study.n_documents)
    )
    found = merged["importance"].filter(covariate="stars")
    for name, values in expected.columns().items():
        assert np.allclose(found[name], values, atol=2e-3)


def test_merged_lists_draw_on_every_part(tables):
    def listed(words):
        return set(words.filter(pl.col("topic") > 1, covariate="stars", side="high")["term"])

    merged = Naming().merge([2, 3]).apply(tables)
    assert listed(merged["words"]) & PRAISE == listed(tables["words"]) & PRAISE != set()
    assert merged["examples"].filter(topic=2, covariate="stars").height == 6


def test_hiding_and_undoing(tables):
    naming = Naming().rename(2, "Mine").hide([1])
    shown = naming.apply(tables)
    assert shown["topics"]["topic"].to_list() == [2, 3] and shown["topics"]["label"][0] == "Mine"
    assert sorted(shown["importance"].filter(covariate="stars")["rank"]) == [1, 2]
    assert shown["topic_correlations"].height == 2
    assert naming.merge([2, 3], "Both").split(3) == naming
    assert naming.show([1]).rename(2, None) == Naming()


def test_a_naming_is_saved(tmp_path):
    naming = Naming().merge([4, 2], "Food").merge([4, 7]).hide([1])
    assert naming.merges == ((2, 4, 7),) and naming.labels == (((2, 4, 7), "Food"),)
    store.save(naming, tmp_path / "model.tilt", {"naming": Naming})
    assert store.load(tmp_path / "model.tilt", {"naming": Naming}) == naming


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda naming: naming.rename(9, "x"), "no topic 9. Ids run from 1 to 3"),
        (lambda naming: naming.merge([0, 1]), "no topic 0"),
        (lambda naming: naming.hide(["food"]), "not a topic id"),
        (lambda naming: naming.merge([1, 1]), "two different"),
        (lambda naming: naming.merge([1, 2]).rename(2, "x"), "merged into topic 1"),
        (lambda naming: naming.hide([2]).merge([1, 2]), "hidden"),
        (lambda naming: naming.hide([1, 2, 3]), "every topic"),
        (lambda naming: naming.rename(1, "x").rename(2, "x"), "same label"),
        (lambda naming: naming.rename(1, " "), "label needs"),
        (lambda naming: naming.split(1), "not merged"),
    ],
)
def test_mistakes_in_naming_get_a_plain_message(tables, change, message):
    with pytest.raises(TopicTiltError, match=message):
        change(Naming()).apply(tables)


def test_every_table_is_as_declared(tables):
    for name, table in tables.items():
        assert table.drop("^topic_[0-9]+$").schema == schema_of(name), name
    for name, spec in TABLES.items():
        columns = set(schema_of(name))
        assert ("topic" in columns) == (spec.merge in RULES) or name in ("passages", "changes"), (
            name
        )
        assert columns >= set(spec.keys) and spec.quotes >= ("excerpt" in columns), name
