"""What users wait for: whole fits, start-up, prediction, and where the time goes."""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline

import topictilt as tt
from benchmarks.common import (
    THREADS,
    count_words,
    press_names,
    print_table,
    read_task,
    reference_task,
    run_sections,
    split,
    timed,
)
from benchmarks.core import gibbs
from benchmarks.prediction import fit_baseline, read, vectoriser
from topictilt import progress

COMMAND = [sys.executable, "-m", "topictilt"]


class Stopwatch(progress.Listener):
    """Adds up the time of each outermost stage."""

    def __init__(self):
        self.seconds, self.depth = Counter(), 0

    @contextmanager
    def stage(self, title, total):
        start, self.depth = time.perf_counter(), self.depth + 1
        yield lambda: None
        self.depth -= 1
        if not self.depth:
            self.seconds[title] += time.perf_counter() - start


def fit(data, **options):
    """An analysis with all its files written, its time, and the time of each stage."""
    watch = Stopwatch()
    with tempfile.TemporaryDirectory() as out, progress.listening(watch):
        analysis, seconds = timed(lambda: tt.fit(data, "text", out=out, threads=THREADS, **options))
    return analysis, seconds, watch.seconds


def warm_up(corpora):
    fit(read_task(corpora, "yelp_small").head(600), by="stars")


def run(command, repeats=1, **environment):
    """A process's best time, and its peak memory in GB."""

    def once():
        hidden = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(command, env=os.environ | environment, **hidden)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed")
        return usage.ru_maxrss * 1024 / 1e9

    peak, seconds = timed(once, repeats)
    return seconds, peak


def peers(corpora):
    """The whole default fit, beside the three tools that would do its job."""
    train, test = split(read(corpora, "press_all"))
    stop = press_names(corpora)
    warm_up(corpora)
    analysis, seconds, stages = fit(train.select("text", "y"), by="y", topics=28, stop_words=stop)
    baseline, regression = timed(lambda: fit_baseline(train, "press_all", stop))
    times = {
        "CountVectorizer": timed(lambda: count_words(train["text"], stop, 50))[1],
        "tomotopy": gibbs(reference_task(corpora, "press_all"))[1],
        "tuned ridge": regression,
    }
    row = {
        **times,
        "topictilt": seconds,
        "times faster": sum(times.values()) / seconds,
        "ridge's R2": r2_score(test["y"], baseline(test["text"])),
        "our R2": r2_score(test["y"], analysis.predict(test)["predicted_y"]),
    }
    print_table("Training folds of all press releases, 28 topics: seconds", [row])
    print_table("Our stages", [{"stage": name, "seconds": s} for name, s in stages.items()])


def start(corpora):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        read_task(corpora, "yelp_small").head(600).write_csv(folder / "reviews.csv")
        small = [*COMMAND, "fit", folder / "reviews.csv", "--text=text", "--by=stars"]
        small += ["--out", folder / "out"]
        fresh = {
            "NUMBA_CACHE_DIR": str(folder / "kernels"),
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        seconds = {
            "import sklearn.decomposition": run(
                [sys.executable, "-c", "import sklearn.decomposition"], 3
            ),
            "--help": run([*COMMAND, "--help"], 3),
            "fit on 600 reviews, the first run ever": run(small, **fresh),
            "fit on 600 reviews": run(small, 3, **fresh),
            "fit on 600 reviews, 37 topics": run([*small, "--topics=37"], **fresh),
        }
    unit = seconds["import sklearn.decomposition"][0]
    rows = [{"process": job, "seconds": s, "imports": s / unit} for job, (s, _) in seconds.items()]
    print_table("Whole processes", rows)


def press(corpora):
    """The command on the whole file, where the senator is found as the group."""
    rows = []
    with tempfile.TemporaryDirectory() as out:
        command = [*COMMAND, "fit", corpora / "press.parquet", "--text=text", "--out", out]
        for options in (
            "--by=party_code --topics=28",
            "--by=party_code",
            "--by=party_code --by=date --by=in_subsample --topics=28",
        ):
            seconds, peak = run([*command, *options.split()])
            size = Path(out, "report.html").stat().st_size / 1e6
            rows.append(
                {"options": options, "seconds": seconds, "peak GB": peak, "report MB": size}
            )
    print_table("topictilt fit press.parquet", rows)


def predict(corpora):
    rows = []
    for name in "yelp_small", "press_subsample":
        train = read(corpora, name)
        texts, analysis = train["text"].to_list(), fit(train.select("text", "y"), by="y")[0]
        peer = make_pipeline(vectoriser(name), Ridge()).fit(texts, train["y"])
        for batch, repeats in (texts, 2), (texts[:1], 50):
            ours, theirs = (timed(partial(m.predict, batch), repeats)[1] for m in (analysis, peer))
            rows.append(
                {"task": name, "texts": len(batch), "ms": 1000 * ours, "peer's ms": 1000 * theirs}
            )
    print_table("predict from raw text, and a tf-idf pipeline of words and pairs", rows)


def grid(corpora):
    """Short and long texts, at three sizes and three numbers of topics."""
    warm_up(corpora)
    short = read_task(corpora, "yelp_large").select("text", y="stars")
    long = pl.read_parquet(corpora / "press.parquet").select("text", y="party_code")
    for name, frame in ("reviews", short), ("press", long):
        for size in 300, 10_000, 100_000:
            rows = []
            sample = frame.sample(min(size, frame.height), seed=0)
            for topics in 5, 30, 200:
                _, seconds, stages = fit(sample, by="y", topics=topics)
                job = {"texts": name, "documents": sample.height, "topics": topics}
                rows.append({**job, "seconds": seconds, "slowest stages": slowest(stages)})
            print_table("tt.fit, with all files written", rows)


def wide(corpora):
    """Many topics, levels or columns, on 10,000 reviews. The added columns are random."""
    warm_up(corpora)
    reviews = read_task(corpora, "yelp_large").select("text", "stars").sample(10_000, seed=0)
    random, size = np.random.default_rng(0), reviews.height
    numbers = {f"x{i}": random.normal(size=size) for i in range(9)}
    data = reviews.with_columns(
        shop=pl.Series([f"shop {code}" for code in random.integers(50, size=size)]), **numbers
    )
    kinds = {
        f"c{i}": random.choice(list("abcd"[:n]), size) for i, n in enumerate([2] * 5 + [4] * 2)
    }
    kinds |= {f"r{i}": random.integers(1, 6, size) for i in range(2)}
    data, rows = data.with_columns(**{name: pl.Series(x) for name, x in kinds.items()}), []
    for job, by, topics in (
        ("200 topics", ["stars"], 200),
        ("50 levels", ["shop"], 30),
        ("ten numbers", ["stars", *numbers], 30),
        ("ten columns of few values", ["stars", *kinds], 20),
    ):
        _, seconds, stages = fit(data.select("text", *by), by=by, topics=topics)
        rows.append({"job": job, "seconds": seconds, "slowest stages": slowest(stages)})
    print_table("tt.fit on 10,000 reviews, with all files written", rows)


def slowest(stages):
    return ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in stages.most_common(3))


SECTIONS = {section.__name__: section for section in (peers, start, press, predict, grid, wide)}

if __name__ == "__main__":
    run_sections(__doc__, SECTIONS)
