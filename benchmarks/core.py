"""LDA and the IRTM: accuracy on the reference matrices, and speed beside topica and tomotopy."""

from dataclasses import replace

import numpy as np
from scipy import sparse

import topictilt as tt
from benchmarks.common import TASKS, THREADS, print_table, reference_task, run_sections, timed
from benchmarks.peers import PRIORS, halves, perplexity, token_lists, with_small_test
from topictilt.blocks.documents import Block, Documents
from topictilt.inference.estep import StoppingRule, expect
from topictilt.inference.prevalence import Prevalence
from topictilt.inference.topics import Topics
from topictilt.kernels.compile import kernel
from topictilt.kernels.lanes import LANES, aligned_zeros, item, load, splat, store

GIBBS_SWEEPS = 100


def fit(task, kind=tt.IRTM, **settings):
    """A model and its best time of three, of which the first may include compiling."""
    model = kind(task.n_topics, **{"n_jobs": THREADS, **settings})
    return timed(lambda: model.fit(task.x_train, task.y_train), repeats=3)


def accuracy(corpora):
    rows = []
    runs = [(name, {}) for name in TASKS if name != "movies"]
    runs += [("press_all", {"method": "online", "sparsity": share}) for share in (None, 0.1)]
    for name, settings in runs:
        task = reference_task(corpora, name)
        model, seconds = fit(task, **settings)
        error = float(np.abs(model.predict(task.x_test) - task.y_test).mean())
        scores = {"MAE": error, "R2": model.score(task.x_test, task.y_test), "seconds": seconds}
        rows.append({"task": name, "K": task.n_topics, "settings": settings or "", **scores})
    print_table("IRTM on held-out documents", rows)


def stm(corpora):
    import topica

    rows = []
    for name in "press_subsample", "amazon", "yelp_small":
        task = reference_task(corpora, name)
        tokens, labels = token_lists(task.x_train), task.y_train.astype(str).tolist()
        peer = topica.STM(task.n_topics, seed=1)
        _, peer_seconds = timed(lambda: peer.fit(tokens, content=labels, num_threads=THREADS))  # noqa: B023
        seconds = fit(task)[1]
        times = {"seconds": seconds, "peer's seconds": peer_seconds}
        rows.append({"task": name, **times, "times faster": peer_seconds / seconds})
    print_table("IRTM.fit and topica's STM with a content covariate", rows)


def gibbs(task):
    """tomotopy's LDA, and the time of its sweeps."""
    import tomotopy

    peer = tomotopy.LDAModel(k=task.n_topics, seed=1, **PRIORS)
    for tokens in token_lists(task.x_train):
        peer.add_doc(tokens)
    return peer, timed(lambda: peer.train(GIBBS_SWEEPS, workers=THREADS))[1]


def lda(corpora):
    task = with_small_test(reference_task(corpora, "press_all"))
    peer, peer_seconds = gibbs(task)
    words = np.zeros((task.n_topics, len(task.terms)))
    columns = [int(name) for name in peer.used_vocabs]
    words[:, columns] = [peer.get_topic_word_dist(k) for k in range(task.n_topics)]
    prior = replace(Prevalence.flat(1, task.n_topics), intercepts=np.log(peer.alpha))
    model, seconds = fit(task, tt.LDA)

    # The same inference scores both sets of topics, each under its own prior.
    seen, hidden, _ = halves(task)
    rows = [
        {
            "model": name,
            "perplexity": perplexity(t.infer_shares(Documents.from_matrix(seen)), t.words, hidden),
            "seconds": time,
            "times faster": peer_seconds / time,
        }
        for name, t, time in (
            ("tomotopy", Topics.untilted(words, peer.alpha, prior), peer_seconds),
            ("topictilt", model.topics_, seconds),
        )
    ]
    print_table(f"LDA on all press releases, and {GIBBS_SWEEPS} Gibbs sweeps", rows)


def continuous(corpora):
    task = reference_task(corpora, "movies")
    y = task.y_train
    variants = {
        "five levels": np.digitize(y, np.quantile(y, [0.2, 0.4, 0.6, 0.8])),
        "all distinct": y + np.random.default_rng(0).normal(0, 0.01, len(y)),
    }
    rows = [
        {"ratings": n, "seconds": fit(replace(task, y_train=v))[1]} for n, v in variants.items()
    ]
    print_table("IRTM.fit on film reviews", rows)


def threads(corpora):
    rows = []
    for name in "press_all", "yelp_large":
        task = reference_task(corpora, name)
        (one, slow), (two, fast), (three, _) = (fit(task, n_jobs=n) for n in (1, 2, 3))
        same = all(np.array_equal(one.components_, m.components_) for m in (two, three))
        rows.append(
            {"task": name, "one": slow, "two": fast, "gain": slow / fast, "identical": same}
        )
    print_table("IRTM.fit, seconds by number of threads", rows)


@kernel
def fetch(pointers, terms, words, sums):
    """Add up each document's rows of 32 topics: the least that a sweep has to do."""
    for d in range(pointers.size - 1):
        first = second = splat(0)
        for i in range(pointers[d], pointers[d + 1]):
            first += load(words, item(terms, i) * 2 * LANES)
            second += load(words, item(terms, i) * 2 * LANES + LANES)
        store(sums, 0, load(sums, 0) + first + second)


def sweeps(corpora):
    task = reference_task(corpora, "press_all")
    mixture = fit(task, tt.LDA)[0].topics_.mixture
    [block] = Block(sparse.csr_array(task.x_train).sorted_indices()).cut([0, len(task.y_train)])

    def nanoseconds(function, *arguments):
        return timed(lambda: function(*arguments), repeats=7)[1] * 1e9 / block.nonzeros

    rows = block.counts.indptr, block.counts.indices
    floor = nanoseconds(fetch, *rows, mixture.words, aligned_zeros(LANES))
    one, five = (nanoseconds(expect, block, mixture, StoppingRule(n)) for n in (1, 5))
    times = {"fetching": floor, "a first sweep": one, "each further one": (five - one) / 4}
    rows = [{"work": name, "ns": time, "fetches": time / floor} for name, time in times.items()]
    print_table("The E-step on one thread, for each nonzero", rows)


SECTIONS = {each.__name__: each for each in (accuracy, stm, lda, sweeps, continuous, threads)}

if __name__ == "__main__":
    run_sections(__doc__, SECTIONS)
