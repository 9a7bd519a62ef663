"""What the word search shows for a term: passages that use it, and the words that follow it."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from topictilt.explore.excerpts import QUOTE_COLUMNS, Library
from topictilt.explore.sample import Sample

_MOST_TERMS = 1_500
_PER_TERM = 2
_LENGTH = 130
_MOST_READ = 400
_FOLLOWER_NONZEROS = 300_000
_SCHEMA = {"term": pl.String, "row": pl.Int64, "value": pl.String, **QUOTE_COLUMNS}


def term_examples(library: Library, sample: Sample, listed: Iterable[str]) -> pl.DataFrame:
    """Short passages for the `listed` terms and then the commonest, up to a fixed number.

    Reading a text is the cost, so texts that serve many terms, or were read already, go first.
    """
    study = library.study
    wanted = _wanted_terms(sample, listed)
    uses = sample.counts[:, wanted].astype(bool).tocsc()
    rarity = 1 / np.maximum(np.diff(uses.indptr), 1)
    merits = uses @ rarity / np.sqrt(np.diff(sample.counts.indptr) + 1)
    is_read = library.has_read(sample.rows)
    merits[is_read] += merits.max()
    covariate = study.design.by[0].column.name
    rows, n_read = [], 0
    for place, term in enumerate(wanted.tolist()):
        users = uses.indices[uses.indptr[place] : uses.indptr[place + 1]]
        if n_read >= _MOST_READ:
            users = users[is_read[users]]
        excerpts: list[str] = []
        for _ in range(min(len(users), _PER_TERM + 1)):
            best = merits[users].argmax()
            user, users = users[best], np.delete(users, best)
            if not is_read[user]:
                if excerpts:
                    break
                n_read, is_read[user], merits[user] = n_read + 1, True, merits[user] + merits.max()
            row = int(sample.rows[user])
            reading = library.read(row)
            found = np.flatnonzero(reading.terms == term)
            if not len(found):
                continue
            # A first use is often in a title.
            middle = int(found[len(found) // 2])
            quote = reading.quote(reading.passage_around(middle, _LENGTH), [middle])
            if quote.excerpt not in excerpts:
                excerpts.append(quote.excerpt)
                value = library.display(covariate, row)
                rows.append((study.terms[term], study.positions[row], value, *quote))
            if len(excerpts) == _PER_TERM:
                break
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def followers(sample: Sample) -> pl.DataFrame:
    """Each term's commonest next terms, counted in a sample of the texts."""
    study = sample.study
    assert study.texts is not None and study.preprocessor is not None
    step = -(-study.documents.nonzeros // _FOLLOWER_NONZEROS)
    n_jobs = getattr(study.documents.backend, "n_jobs", None)
    return study.preprocessor.followers(study.texts.gather_every(max(step, 1)), n_jobs=n_jobs)


def _wanted_terms(sample: Sample, listed: Iterable[str]) -> np.ndarray:
    index = {term: place for place, term in enumerate(sample.study.terms.tolist())}
    commonest = np.argsort(-sample.counts.sum(axis=0), kind="stable")[:_MOST_TERMS].tolist()
    terms = dict.fromkeys([*(index[term] for term in listed), *commonest])
    return np.array(list(terms)[:_MOST_TERMS])
