"""The experiments of the IRTM paper (Rabinovich and Blei 2014) and of the DiscLDA paper.

K is chosen by the error on the last training fold of a model fitted to the others. That model is
then fitted to all the training folds, and scored once on the held-out ones.
"""

import tempfile
from functools import cache
from pathlib import Path

import altair as alt
import numpy as np
import polars as pl
from scipy.sparse import load_npz
from sklearn.base import clone
from sklearn.svm import LinearSVC

import topictilt as tt
from benchmarks.common import (
    FIRST_HELD_OUT_FOLD,
    THREADS,
    arguments,
    press_names,
    print_table,
    read_task,
    reference_task,
    timed,
)
from benchmarks.labelled import class_task
from topictilt.blocks.documents import Documents
from topictilt.evaluate.cross_validation import cross_predict
from topictilt.inference.fitting.problem import Covariates
from topictilt.inference.fitting.sparse_online import SparseOnlineFit
from topictilt.inference.regression.lasso import fit_lasso
from topictilt.stats.folds import assign_folds
from topictilt.stats.linear import Line

TASKS = ("amazon", "press_subsample", "press_top", "press_all", "yelp_small", "yelp_large")
TOPIC_COUNTS = (1, 4, 8, 16, 32, 48)
RIVALS_TOPIC_COUNTS = (32, 48)  # They predict from shares alone, and 4 to 16 never did best.
PENALTIES = (0.1, 1.0, 3.0, 10.0)
SEEDS = range(5)
TOPIC_MODELS = {
    "IRTM": tt.IRTM(n_jobs=THREADS),
    "LDA + regression": tt.TextRegression("topics", n_jobs=THREADS),
    "sLDA": tt.SLDA(label_weight=None, n_jobs=THREADS),
    "sLDA, label weighted": tt.SLDA(max_iter=30, n_jobs=THREADS),
    "DMR": tt.DMR(max_iter=15, n_jobs=THREADS),
}
# The papers' figures, in the order of TASKS.
PUBLISHED = {
    "IRTM": (0.996, 0.703, 0.420, 0.826, 0.741, 0.704),
    "MNIR": (1.03, 0.802, 0.597, 0.894, 0.765, 0.721),
    "LDA + regression": (1.27, 0.952, 0.735, 0.961, 0.866, 0.767),
    "sLDA": (1.13, 0.917, 0.711, None, 0.805, None),
    "DMR": (1.25, 0.978, 0.915, 0.970, 0.853, 0.850),
    "words": (1.03, 0.703, 0.384, 0.711, 0.753, 0.696),
    "topics": (1.27, 0.952, 0.718, 0.961, 0.866, 0.767),
    "irtm": (0.996, 0.703, 0.420, 0.826, 0.741, 0.704),
    "words + irtm": (0.976, 0.647, 0.337, 0.703, 0.718, 0.642),
    "words + topics": (1.03, 0.705, 0.383, 0.711, 0.739, 0.661),
    "topics + irtm": (0.986, 0.709, 0.417, 0.825, 0.727, 0.679),
}
# Table 3: the percentage of each term's uses in the immigration topic that are Democrats'.
PERCENT_DEMOCRATIC = {
    **{"workers": 72, "minimum wage": 87, "undocumented": 80, "immigrants": 75, "security": 62},
    **{"american workers": 87, "rights": 71, "wages": 92, "families": 78, "health care": 69},
    **{"voting rights act": 80, "border security": 23, "reform": 46, "immigration reform": 37},
    **{"illegal immigrants": 23, "amnesty": 30, "immigration": 49, "borders": 44, "visa": 37},
}
FEATURE_SETS = tuple(PUBLISHED)[5:]
load = cache(reference_task)


def error(predicted, observed):
    return float(np.abs(predicted - observed).mean())


def changed(model, **settings):
    return clone(model).set_params(**settings)


def evaluation_error(model, task):
    held = task.train_folds == FIRST_HELD_OUT_FOLD - 1
    fitted = clone(model).fit(task.x_train[~held], task.y_train[~held])
    return error(fitted.predict(task.x_train[held]), task.y_train[held])


@cache
def curve(corpora, name, title):
    """The evaluation error at each K."""
    counts = TOPIC_COUNTS if title == "IRTM" else RIVALS_TOPIC_COUNTS
    model, task = TOPIC_MODELS[title], load(corpora, name)
    return {k: evaluation_error(changed(model, n_components=k), task) for k in counts}


@cache
def final(corpora, name, title):
    """The model at its best K, fitted to all the training folds."""
    task, model = load(corpora, name), tt.MNIR(n_jobs=THREADS)
    if title != "MNIR":
        errors = curve(corpora, name, title)
        model = changed(TOPIC_MODELS[title], n_components=min(errors, key=errors.get))
    return model.fit(task.x_train, task.y_train)


def print_errors(heading, predictions, corpora):
    """`predictions` maps a row's title to the held-out predictions for each task."""
    errors, explained = [], []
    for title, by_task in predictions.items():
        errors.append({"": title})
        explained.append({"": title})
        published = PUBLISHED.get(title, [None] * len(TASKS))
        for name, predicted, theirs in zip(TASKS, by_task, published, strict=True):
            y = load(corpora, name).y_test
            errors[-1][name] = f"{error(predicted, y):.3f}" + (f" ({theirs})" if theirs else "")
            explained[-1][name] = f"{1 - np.mean((predicted - y) ** 2) / y.var():.3f}"
    print_table(f"{heading}: mean absolute error (published)", errors)
    print_table(f"{heading}: R2", explained)


def table1(corpora):
    predictions = {
        title: [final(corpora, name, title).predict(load(corpora, name).x_test) for name in TASKS]
        for title in ("MNIR", *TOPIC_MODELS)
    }
    print_errors("Table 1", predictions, corpora)
    rows = [
        {"": title, **{name: final(corpora, name, title).n_components for name in TASKS}}
        for title in TOPIC_MODELS
    ]
    print_table("The chosen K", rows)


def table2(corpora):
    """What `TextRegression` does, with each costly feature computed once for all the sets."""
    predictions = {title: [] for title in FEATURE_SETS}
    for name in TASKS:
        task, irtm = load(corpora, name), final(corpora, name, "IRTM")
        lda, y = final(corpora, name, "LDA + regression").lda_, task.y_train
        train, test = (Documents.from_matrix(x, THREADS) for x in (task.x_train, task.x_test))
        folds = assign_folds(len(y))
        features = {
            "words": (np.zeros((len(y), 0)), np.zeros((len(task.y_test), 0))),
            "topics": (lda.transform(train), lda.transform(test)),
            "irtm": (cross_predict(irtm, train, y, folds), irtm.predict(test)),
        }
        for title in FEATURE_SETS:
            parts = [features[part] for part in title.split(" + ")]
            seen, unseen = map(np.column_stack, zip(*parts, strict=True))
            if "words" in title:
                predictions[title].append(fit_lasso(train, seen, y, folds).predict(test, unseen))
            else:
                predictions[title].append(Line.fit(seen, y)(unseen))
    print_errors("Table 2", predictions, corpora)


def predictors(corpora):
    predictions = {kind: [] for kind in ("reduction", "map", "adjusted")}
    for name in TASKS:
        model = final(corpora, name, "IRTM")
        for kind in predictions:  # The last is the default, so the model is left as it was.
            model.set_params(predictor=kind)
            predictions[kind].append(model.predict(load(corpora, name).x_test))
    print_errors("The three predictors", predictions, corpora)


def figure3(corpora):
    task, irtm = load(corpora, "press_all"), changed(TOPIC_MODELS["IRTM"], n_components=28)
    by_penalty = {each: evaluation_error(changed(irtm, penalty=each), task) for each in PENALTIES}
    panels = [
        ("press_subsample", "K", curve(corpora, "press_subsample", "IRTM")),
        ("press_all", "K", curve(corpora, "press_all", "IRTM")),
        ("press_all", "lambda", by_penalty),
    ]
    charts = []
    for name, axis, errors in panels:
        mnir = evaluation_error(tt.MNIR(n_jobs=THREADS), load(corpora, name))
        rows = [{axis: x, "IRTM": value, "MNIR": mnir} for x, value in errors.items()]
        print_table(f"Figure 3: {name}", rows)
        lines = pl.DataFrame(rows).unpivot(index=axis, variable_name="model", value_name="error")
        charts.append(
            alt.Chart(lines, title=name, width=200, height=170)
            .mark_line(point=True)
            .encode(x=axis, y=alt.Y("error").scale(zero=False), color="model")
        )
    path = Path(tempfile.gettempdir()) / "figure3.svg"
    alt.hconcat(*charts).save(path)
    print(f"Figure 3 is in {path}")


def stepwise(task, frozen, rows, rate, steps):
    """The paper's online algorithm from given topics, and the time of that many minibatches."""
    rows = np.random.default_rng(0).permutation(rows)[: steps * 512]
    model = changed(TOPIC_MODELS["IRTM"], n_components=28, method="online", sparsity=0.1)
    model.set_params(total_samples=len(task.y_train))
    y = task.y_train[rows]
    model.online_fit_ = SparseOnlineFit.start(frozen, Covariates(y[:, None]), 0.1, rate)
    return timed(lambda: model.partial_fit(task.x_train[rows], y))


def online(corpora):
    """As in the paper, the step size and then the number of steps are tuned, here on fold 7."""
    task, rows = load(corpora, "press_all"), []

    def add(title, model, seconds):
        mae = error(model.predict(task.x_test), task.y_test)
        rows.append({"inference": title, "error": mae, "seconds": seconds})

    def fit(**settings):
        model = changed(TOPIC_MODELS["IRTM"], n_components=28, **settings)
        return timed(lambda: model.fit(task.x_train, task.y_train), repeats=2)

    lda, lda_seconds = timed(lambda: tt.LDA(28, n_jobs=THREADS).fit(task.x_train), repeats=2)
    add("batch", *(batch := fit()))
    add("online", *fit(method="online"))
    model, seconds = fit(init="lda")
    add(f"batch, after LDA's {lda_seconds:.2f} s", model, seconds - lda_seconds)

    is_tuning, everything = task.train_folds == 7, np.arange(len(task.y_train))

    def tuning_error(rate, steps):
        model = stepwise(task, lda.topics_, everything[~is_tuning], rate, steps)[0]
        return error(model.predict(task.x_train[is_tuning]), task.y_train[is_tuning])

    rate = min((0.02, 0.05, 0.1, 0.2, 0.5), key=lambda rate: tuning_error(rate, 50))
    errors = {steps: tuning_error(rate, steps) for steps in (5, 10, 25, 50, 100)}
    enough = min(steps for steps in errors if errors[steps] < min(errors.values()) + 0.01)
    for steps in sorted({enough, min(errors, key=errors.get)}):
        title = f"the paper's online, after LDA: rate {rate}, {steps} steps"
        add(title, *stepwise(task, lda.topics_, everything, rate, steps))
    # LDA's topics hold both parties' words at their mean rates, which leaves a tilt little room.
    title = "the same, with the batch fit's topics frozen"
    add(title, *stepwise(task, batch[0].topics_, everything, rate, 100))
    print_table("Batch against online, all press releases, K = 28", rows)


def immigration(corpora):
    """Figure 1 and Tables 3 and 4: the paper's model and ranking, with phrases, from raw text."""
    releases = read_task(corpora, "press_subsample").select("text", "party_code")
    options = {"plain": True, "ranking": "paper", "stop_words": press_names(corpora)}
    options |= {"topics": 20, "words": 1_000, "threads": THREADS}
    analysis = tt.fit(releases, "text", "party_code", **options)
    (term,) = np.flatnonzero(analysis.preprocessor.terms == "immigration")
    topic = int(analysis.model.components_[:, term].argmax()) + 1
    in_topic = pl.col("topic") == topic, pl.col("side") != "neutral"
    party = pl.col("side").replace({"low": "Republican", "high": "Democratic"})
    words = analysis.words().filter(in_topic).with_columns(party)
    firsts = words.group_by("side", maintain_order=True).agg(pl.col("term").head(10).str.join(", "))
    neutral = analysis.tables["topics"].filter(topic=topic)["top_words"].item()
    rows = [*firsts.to_dicts(), {"side": "neutral", "term": neutral}]
    print_table("Figure 1: the immigration topic's words", rows)
    ours = dict(words.select("term", "percent_high").iter_rows())
    rows = [
        {"term": term, "ours": ours.get(term, ""), "published": published}
        for term, published in PERCENT_DEMOCRATIC.items()
    ]
    print_table("Table 3: percent Democratic in the topic", rows)
    examples = analysis.examples().filter(in_topic)
    columns = party, pl.col("value").alias("party code"), "score", "excerpt"
    print_table("Table 4: its most partisan releases", examples.select(columns).to_dicts())


def mistakes(model, task, with_svm=False):
    """The percentage wrong: by the model's own rule, or by an SVM on its representation."""
    model.set_params(n_jobs=THREADS).fit(task.x_train, task.y_train)
    if not with_svm:
        return 100 * (1 - model.score(task.x_test, task.y_test))
    svm = LinearSVC().fit(model.transform(task.x_train), task.y_train)
    return 100 * (1 - svm.score(model.transform(task.x_test), task.y_test))


def newsgroups(corpora):
    for name, own, shared, seeds in ("newsgroups", 5, 10, [0]), ("religion", 20, 20, SEEDS):
        task, rows = class_task(corpora, name), []
        n_topics, fixed = len(set(task.y_train)) * own + shared, tt.DiscLDA(own, shared)
        runs = [
            ("DiscLDA, fixed T", fixed, False),
            ("DiscLDA, fixed T, Gibbs", changed(fixed, inference="gibbs"), False),
            ("DiscLDA, fixed T + SVM", fixed, True),
            ("LDA + SVM", tt.LDA(n_topics), True),
            ("sLDA", tt.SLDAClassifier(n_topics, label_weight=None), False),
            ("sLDA, label weighted", tt.SLDAClassifier(n_topics), False),
        ]
        if name == "religion":
            learned = changed(fixed, learn_transform=True)
            runs += [
                ("DiscLDA, learned T", learned, False),
                ("DiscLDA, learned T, Gibbs", changed(learned, inference="gibbs"), False),
                ("DiscLDA, generative T", changed(fixed, learn_transform="generative"), False),
            ]
        for title, model, with_svm in runs:
            errors = [mistakes(changed(model, random_state=s), task, with_svm) for s in seeds]
            spread = {"lowest": min(errors), "highest": max(errors)}
            rows.append({"model": title, "error, %": float(np.mean(errors)), **spread})
        print_table(f"{name}: {n_topics} topics, {len(seeds)} seeds", rows)


def mnir(corpora):
    """Taddy's two corpora, in five folds by row number."""
    rows = []
    for name, column in ("we8there", "overall"), ("congress109", "repshare"):
        documents = Documents.from_matrix(load_npz(corpora / name / "counts.npz"), THREADS)
        y = pl.read_csv(corpora / name / "metadata.csv")[column].to_numpy()
        predicted = cross_predict(tt.MNIR(), documents, y, np.arange(len(y)) % 5)
        rows.append({"corpus": name, "R2": float(1 - np.mean((predicted - y) ** 2) / y.var())})
    print_table("MNIR, cross-validated", rows)


SECTIONS = {
    section.__name__: section
    for section in (table1, table2, predictors, figure3, online, immigration, newsgroups, mnir)
}

if __name__ == "__main__":
    given = arguments(__doc__, SECTIONS)
    for chosen in given.only:
        SECTIONS[chosen](given.corpora)
