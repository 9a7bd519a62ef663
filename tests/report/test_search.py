"""Quotes, reading further and word search, as a reader meets them."""

import re

import numpy as np
import polars as pl
import pytest

import topictilt as tt
from topictilt.corpus.language import readable
from topictilt.corpus.tokens import cut
from topictilt.report import render_report

expect = pytest.importorskip("playwright.sync_api").expect

PHRASES = [
    *("I loved it", "we love it", "they love it", "rather so", "it wasn't there", "by e-mail"),
    *("a long-term one", "with ice cream", "some cream", "at the Zorb", "an owner's"),
]


@pytest.fixture(scope="module")
def frame(reviews):
    random = np.random.default_rng(0)
    shops = np.arange(len(reviews)) % 40
    extra = [
        f"{text} {'. '.join(random.choice(PHRASES, 2, replace=False))}.{' Quillby.' * (shop == 0)}"
        for text, shop in zip(reviews["text"], shops.tolist(), strict=True)
    ]
    extra[1] += " Xylophones."
    return reviews.with_columns(text=pl.Series(extra), shop=pl.Series(shops).cast(pl.String) + "s")


@pytest.fixture(scope="module")
def analysis(frame):
    options = {"group": "shop", "stem": True, "stop_words": ["Zorb"]}
    return tt.fit(frame, text="text", by="stars", topics=3, **options)


@pytest.fixture(scope="module")
def page(stay, analysis):
    page = stay(analysis.report())
    page.click("[data-view=words]")
    return page


def search(page, query):
    """What the page says of a query, and the heading of its card."""
    page.fill("#search", query)
    headings = page.locator("#word-detail h3").all_inner_texts()
    return page.inner_text("#matches .verdict"), "".join(headings)


def sides_of(page):
    return page.locator("#topic-detail .excerpts .columns > div")


def read_all(pager):
    """Each passage's marked words, to the last page."""
    marks = "all => all.map(q => [...q.querySelectorAll('mark')].map(m => m.textContent))"
    return pager.evaluate(
        f"""pager => {{
          const found = [], next = pager.querySelectorAll('button')[1];
          for (;; next.click()) {{
            found.push(...({marks})([...pager.querySelectorAll('blockquote')]));
            if (!next || next.ariaDisabled === 'true') return found;
          }}
        }}"""
    )


def test_a_query_is_read_as_the_texts_were(page):
    for query, term in {
        "RUDE": "rude",
        "wasn’t": "wasn't",
        "“ice cream”": "ice cream",
        '"rude",': "rude",
        " ice   cream ": "ice cream",
        "long-term": "long term",
        "E‑mail": "e-mail",
        "owner’s": "owner",
    }.items():
        assert search(page, query)[1].startswith(f"{term} in "), query
    said, heading = search(page, "loved")
    assert "is counted as “love”" in said and heading.startswith("love in ")


def test_the_pages_tokens_are_those_of_the_fit(visit, fitted):
    text = (
        "U.S. and u.s, e-mail well-to-do up-to-date long-term 3.5 1,000 10:30 AT&T don’t Bob's "
        "x_y 5-star a.b.cd end.Next naïve Straße ＡＢ covid-19 F-16 co-op's (so) -- it"
    )
    html = render_report(*fitted).replace("const keyOf =", "const keyOf = window.keyOf =")
    expected = " ".join(readable(token, "en").casefold() for token in cut(text, None))
    assert visit(html).evaluate("text => keyOf(text)", text) == expected.replace("--", "- -")


def test_a_miss_says_why_and_shows_no_other_terms_card(page):
    for query, reason in {
        "rat": "too rare to be a term",
        "the": "stop word of the language",
        "zorb": "own list of stop words",
        "quillby": "left out as a signature",
        "2020": "is a number",
        "?!": "holds no word",
        "rude soup": "is not one term, so it has no count or tilt of its own. rude is a term. soup",
    }.items():
        said, heading = search(page, query)
        assert reason in said and not heading, query
    assert "signature" not in search(page, "rat")[0]
    expect(page.locator("#matches .offered")).to_have_text("Other terms: rather")


def test_a_script_without_spaces_finds_that_term_or_none(visit, fitted):
    names = pl.col("term").replace(
        {"rude": "性价比高", "soup": "早餐", "bland": "很差", "bread": "鱼"}
    )
    tables = {n: t.with_columns(names) if "term" in t.columns else t for n, t in fitted[0].items()}
    page = visit(render_report(tables, fitted[1]), "view=words")
    assert search(page, "性价比") == ("“性价比” is not a term itself, but is in longer ones.", "")
    expect(page.locator("#matches .offered")).to_have_text("Other terms: 性价比高")
    assert search(page, "“性价比 高”。")[1].startswith("性价比高 in ")
    assert search(page, "鳄鱼")[0].startswith("“鳄鱼” is too rare")
    assert "早餐 is a term. 很差 is a term." in search(page, "早餐很差")[0]


def test_counts_include_uses_inside_phrases(page, frame, analysis):
    for word in "cream", "ice":
        n_users = frame["text"].str.contains(rf"\b{word}\b").sum()
        assert search(page, word)[1] == f"{word} in {n_users} documents"
    assert "only inside longer terms" in search(page, "ice")[0]
    search(page, "cream")
    alone = analysis.tables["word_effects"].filter(term="cream")["documents"].item()
    expect(page.locator("#word-detail")).to_contain_text(f"rest on the {alone} documents")


def test_a_word_has_many_passages_or_says_why_it_has_none(visit, page, analysis):
    search(page, "love")
    marks = read_all(page.locator("#word-detail .pager"))
    assert len(marks) > 20 and {word for each in marks for word in each} == {"love", "loved"}
    expect(page.locator("#word-detail [role=status]")).to_contain_text(f" of {len(marks)}")
    others = ~pl.col("excerpt").str.contains("rather")
    fewer = {name: analysis.tables[name].filter(others) for name in ("excerpts", "term_examples")}
    page = visit(render_report({**analysis.tables, **fewer}, analysis.summary), "view=words")
    search(page, "rather")
    expect(page.locator("#word-detail")).to_contain_text("and none uses this term")


def test_without_quotes_search_names_nothing_private(visit, analysis):
    html = analysis.report(quotes=False)
    assert not re.search("zorb|xylophone", html, re.IGNORECASE)
    page = visit(html, "view=words")
    assert "own stop words, not all of which are named" in search(page, "zorb")[0]
    search(page, "rude")
    expect(page.locator("#word-detail")).to_contain_text("This report quotes nothing")


def test_a_side_reads_on_with_its_listed_words_marked_and_counted(visit, analysis, frame):
    low = sides_of(visit(analysis.report(), "view=topics&topic=1")).first
    listed = set(analysis.words(1, side="low")["term"])
    marks = read_all(low.locator(".pager"))
    assert len(marks) > 20 and all(each and set(map(str.lower, each)) <= listed for each in marks)
    leading = analysis.documents().select("^topic_\\d$").to_numpy().argmax(axis=1)
    among = ((leading == 0) & (frame["stars"].to_numpy() <= 2)).sum()
    expect(low).to_contain_text(f"of {among} documents on this side. documents.csv")


def test_a_merge_marks_only_the_words_that_it_lists(visit, analysis):
    tables = dict(analysis.merge([1, 2]).tables)
    tables["words"] = tables["words"].filter(pl.int_range(pl.len()).over("topic", "side") < 1)
    low = sides_of(visit(render_report(tables, analysis.summary), "view=topics&topic=1")).first
    marked = {word.lower() for each in read_all(low.locator(".pager")) for word in each}
    assert marked == set(tables["words"].filter(topic=1, side="low")["term"])


def test_a_side_without_listed_words_has_no_marks(visit, fitted):
    tables = fitted[0]
    assert tables["words"].filter(pl.col("side") != "neutral", covariate="city").is_empty()
    quotes = tables["examples"].filter(covariate="city")
    assert quotes.height and quotes["highlights"].list.len().sum() == 0
    side = sides_of(visit(render_report(*fitted), "view=topics&contrast=1")).first
    expect(side).to_contain_text("No word is listed for this side")
    assert side.locator("blockquote").count() == 3 and side.locator("mark").count() == 0


def test_a_quote_is_the_passage_that_has_both_the_topic_and_its_words(reviews):
    filler = "And so it was with all of them. " * 12
    aside = "The music, the patio and the decor were bland, stale, bland and stale. "
    subject = "The soup and the bread were bland, with pasta and salad. "
    rest = "The sauce, the steak, the soup, the bread, the salad and the pasta. " * 2
    text = pl.DataFrame({"text": [aside + filler + subject + filler + rest], "stars": 1})
    others = reviews.filter((pl.col("stars") > 2) | ~pl.col("text").str.contains("soup.*bland"))
    frame = pl.concat([text, others.select("text", "stars")], how="vertical_relaxed")
    tables = tt.fit(frame, text="text", by="stars", topics=3, phrases=False).tables
    excerpt = tables["excerpts"].filter(row=0, side="low")["excerpt"].item()
    assert subject.strip() in excerpt and "patio" not in excerpt


def test_a_huge_vocabulary_is_cut_and_search_says_so(visit, fitted):
    tables, summary = fitted
    rare = pl.DataFrame({"term": [f"rareword{n:032}" for n in range(100_000)]})
    rare = rare.with_columns(kind=pl.lit("term"), documents=pl.lit(3, pl.Int64))
    vocabulary = pl.concat([tables["vocabulary"], rare], how="diagonal")
    html = render_report(tables | {"vocabulary": vocabulary}, summary | {"terms": len(vocabulary)})
    assert len(html.encode()) < 5_000_000
    page = visit(html, "view=words")
    assert "rarest terms, which only word_effects.csv has" in search(page, rare["term"][-1])[0]
    assert search(page, "rude")[1].startswith("rude in ")


def test_a_fit_without_tilt_still_knows_its_terms(visit, reviews):
    page = visit(tt.fit(reviews, text="text", prevalence="city", topics=3).report(), "view=words")
    assert search(page, "soup")[1].startswith("soup in ")


def test_a_new_word_of_new_data_is_found(visit, analysis, make_reviews):
    is_infested = pl.int_range(pl.len()) < 30
    ending = pl.when(is_infested).then(pl.lit(" A cockroach!")).otherwise(pl.lit(""))
    batch = make_reviews(300, 1).select(pl.col("text") + ending)
    page = visit(analysis.apply(batch).report(), "view=words")
    verdict, heading = search(page, "cockroach")
    assert "not a term of the saved model" in verdict and "in 30 documents" in heading
    assert page.locator("#word-detail mark").first.inner_text() == "cockroach"
    assert "too rare in the fit's texts" in search(page, "xylophones")[0]
