"""Text preprocessing: speed beside scikit-learn, the weightings, and signature terms."""

import re
from functools import partial

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import r2_score

from benchmarks.common import (
    TASKS,
    THREADS,
    WORD_PATTERN,
    press_names,
    print_table,
    read_task,
    run_sections,
    timed,
)
from topictilt.corpus.preprocess import TextSettings, fit_preprocessor
from topictilt.models.irtm import IRTM

LISTED_WORDS = 10


def counting(corpora):
    texts = read_task(corpora, "press_all")["text"]
    strings = texts.to_list()
    fit_preprocessor(texts[:100])
    _, peer = timed(lambda: CountVectorizer(token_pattern=WORD_PATTERN).fit_transform(strings))
    jobs = {
        "single words": TextSettings(phrases=False, rich_features=False),
        "default: phrases, pairs, triples, prefixes": TextSettings(),
    }
    rows = []
    for name, settings in jobs.items():
        seconds = timed(partial(fit_preprocessor, texts, settings, n_jobs=THREADS))[1]
        rows.append({"job": name, "seconds": seconds, "ratio": peer / seconds})
    print_table(f"All press releases, against CountVectorizer ({peer:.1f} s)", rows)


def new_text(corpora):
    texts = read_task(corpora, "press_subsample")["text"].to_list()
    ours, _ = fit_preprocessor(texts, n_jobs=THREADS)
    peer = TfidfVectorizer(ngram_range=(1, 2), min_df=3, sublinear_tf=True).fit(texts)
    rows = []
    for batch, repeats in (texts, 1), (texts[:1], 50):
        seconds = timed(partial(ours.transform, batch, THREADS), repeats)[1]
        peer_seconds = timed(partial(peer.transform, batch), repeats)[1]
        rows.append({"texts": len(batch), "seconds": seconds, "ratio": peer_seconds / seconds})
    print_table("Counting new text, against tf-idf of words and pairs", rows)


def weighting(corpora):
    variants = {name: {"weighting": name} for name in ("counts", "log", "presence")}
    variants["counts, no phrases"] = {"phrases": False}
    rows = []
    for task in "press_subsample", "amazon", "yelp_small", "movies":
        frame, (file, label, _, n_topics) = read_task(corpora, task), TASKS[task]
        train = frame.filter(pl.col("fold") < 6)
        check = frame.filter(pl.col("fold").is_between(6, 7))
        stop_words = press_names(corpora) if file == "press" else ()
        row = {"task": task}
        for name, options in variants.items():
            settings = TextSettings(stop_words=stop_words, **options)
            preprocessor, counts = fit_preprocessor(train["text"], settings, n_jobs=THREADS)
            model = IRTM(n_topics, random_state=0).fit(counts.terms, train[label].to_numpy())
            predicted = model.predict(preprocessor.transform(check["text"]).terms)
            row[name] = r2_score(check[label], predicted)
        rows.append(row)
    print_table("The IRTM's R² on folds 6-7, fitted on folds 0-5", rows)


def signatures(corpora):
    frame, names = read_task(corpora, "press_all"), set(press_names(corpora))
    rows = []
    for groups in None, frame["senator"]:
        preprocessor, counts = fit_preprocessor(frame["text"], groups=groups, n_jobs=THREADS)
        model = IRTM(28, random_state=0).fit(counts.terms, frame["party_code"].to_numpy())
        ranked = np.argsort(model.components_ * model.distortion_, axis=1)
        listed = preprocessor.terms[np.append(ranked[:, :LISTED_WORDS], ranked[:, -LISTED_WORDS:])]
        named = [not names.isdisjoint(re.split("[ '-]", term)) for term in listed]
        rows.append(
            {
                "groups": "none" if groups is None else "senators",
                "terms": len(preprocessor.terms),
                "signature terms": len(preprocessor.signature_terms),
                "listed terms with a name, %": 100 * float(np.mean(named)),
            }
        )
    print_table("Names and states among each topic's ten most tilted terms a side", rows)


SECTIONS = {section.__name__: section for section in (counting, new_text, weighting, signatures)}

if __name__ == "__main__":
    run_sections(__doc__, SECTIONS)
