"""The table of passages, each with its topic and prediction, and the mentions that it adds up to.

As in the table of documents, no passage is scored by a model that saw its text's label.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from topictilt.analysis.documents import RowFiles, fold_predictors, gathered, unused_name
from topictilt.analysis.predictor import NewDocuments, Predictor
from topictilt.blocks.documents import Documents
from topictilt.corpus.passages import WHOLE, Passages
from topictilt.corpus.preprocess import Preprocessor
from topictilt.covariates.columns import DAYS_A_YEAR, Column
from topictilt.data.corpus import Corpus
from topictilt.data.counts import CountedBatch
from topictilt.data.scan import detached
from topictilt.errors import TopicTiltError
from topictilt.explore.mentions import Mentions, clear_topics, complaint_limit, find_rating
from topictilt.explore.study import Study
from topictilt.inference.keywords import keyword_weights
from topictilt.inference.topics import Topics

_N_FOLDS = 4  # Each costs a fit of the predictor, which needs three folds of its own.
_FEWEST_RATED = 20  # documents
_SEVERAL_SENTENCES = 250  # characters

Rows = pl.DataFrame | RowFiles


def passages_and_mentions(
    whole: Corpus,
    sample: Corpus,
    study: Study,
    documents: Rows,
    predictor: Predictor,
    is_held_out: bool,
    room: float,
    is_new: bool = False,
) -> tuple[Rows | None, Mentions]:
    """`is_held_out` says whether the predictions in `documents` are, and `is_new` that `predictor`
    has seen none of these texts' labels.

    Texts that are not cut are their own passages, in a table only if they are in memory anyway.
    """
    rating = find_rating(predictor.columns, list(predictor.columns))
    column = rating or next(iter(predictor.columns.values()), None)
    passages: Rows | None
    if whole.preprocessor.passage_unit != WHOLE and whole.cut is not None:
        passages = _cut_passages(
            whole, sample, study.topics, predictor, column, rating, room, is_new
        )
        rows = _scan(passages)
    else:
        rows = _whole_passages(whole, _scan(documents), study.n_topics, column)
        if rating is not None and not is_held_out:
            rows = rows.with_columns(_held_out_again(whole, predictor, rating))
        rows = rows.with_columns(_complaints(rating))
        passages = _with_texts(whole, rows, rating)
    is_complaint = pl.col("complaint").fill_null(False) if rating else pl.lit(False)
    unused = pl.Series(whole.locate(np.flatnonzero(~whole.in_use))).implode()
    marks = rows.filter(pl.col("topic").is_not_null(), ~pl.col("row").is_in(unused))
    dates = _dates(sample)
    return passages, Mentions(
        marks.select("row", pl.col("topic").cast(pl.Int16), complaint=is_complaint).collect(),
        study.n_topics,
        study.positions,
        study.clusters,
        study.weights,
        sample.values[rating.name] if rating and rating.name in sample.options.by else None,
        None if dates is None else _years(dates.gather(sample.rows)),
        rating is not None,
    )


def passage_topics(topics: Topics, cut: Passages, n_jobs: int | None) -> list[pl.Expr]:
    """Each passage's `topic` and its `share`, or nulls where no topic is clearly ahead."""
    documents = Documents.from_matrix(cut.terms, n_jobs).with_vectors(cut.vectors)
    shares = topics.infer_shares(documents)
    lengths, claims = cut.terms.sum(axis=1), shares.copy()
    if topics.keywords:  # A keyword counts twice, and so breaks the ties of a short passage.
        has_keyword = keyword_weights(cut.terms, topics.keywords) > 0
        claims[:, : len(topics.keywords)] += has_keyword / (lengths + topics.prior.sum())[:, None]
    leading = clear_topics(claims, lengths, topics.prior)
    is_clear = pl.Series(leading >= 0)
    return [
        pl.when(is_clear).then(pl.Series(leading + 1)).alias("topic"),
        pl.when(is_clear).then(pl.Series(shares[np.arange(len(shares)), leading])).alias("share"),
    ]


def passage_notes(sample: Corpus) -> list[str]:
    """Say that texts were cut unasked, or that cutting them would help."""
    options, texts = sample.options, sample.texts
    if options.passages != "auto" or texts is None or texts.dtype != pl.String:
        return []
    if sample.cut is not None:
        return [
            "The texts are few and long, so the topics were found in their paragraphs. Turn this "
            "off with --passages none."
        ]
    is_long = np.median(texts.str.len_bytes().to_numpy()) > _SEVERAL_SENTENCES
    if is_long and find_rating(sample.columns, options.by):
        return [
            "A text of several sentences often has several themes. To count each, and to see "
            "which complaints cost most, try --passages sentence."
        ]
    return []


def _scan(rows: Rows) -> pl.LazyFrame:
    return rows.scan() if isinstance(rows, RowFiles) else rows.lazy()


def _complaints(rating: Column | None) -> list[pl.Expr]:
    if rating is None:
        return []
    return [(pl.col(f"predicted_{rating.name}") < complaint_limit(rating)).alias("complaint")]


def _dates(corpus: Corpus) -> pl.Series | None:
    """Every row's value in the first column of dates."""
    for name, column in corpus.columns.items():
        if column.kind == "date":
            return column.restore(corpus.metadata.values[name]).alias(name)
    segments = corpus.metadata.segments
    if segments is None or segments.dtype not in (pl.Date, pl.Datetime):
        return None
    return segments.alias(corpus.options.segment or "")


def _years(dates: pl.Series) -> np.ndarray:
    return dates.cast(pl.Date).cast(pl.Float64).to_numpy() / DAYS_A_YEAR


def _context(corpus: Corpus, rating: Column | None) -> pl.DataFrame:
    """What a reader wants beside a passage, for every row: its text's rating and date."""
    columns = [] if (dates := _dates(corpus)) is None else [dates]
    if rating is not None:
        columns.insert(
            0, pl.Series(rating.name, corpus.metadata.values[rating.name]).fill_nan(None)
        )
    return pl.DataFrame(columns)


def _with_columns(
    table: pl.DataFrame, ids: pl.Series | None, context: pl.DataFrame
) -> pl.DataFrame:
    """The user's columns give way to ours. The id comes second, and the others after the text."""
    taken = ["theme", "complaint"]
    if ids is not None:
        table.insert_column(1, ids.alias(unused_name(ids.name, [*table.columns, *taken])))
    for column in context:
        table = table.with_columns(column.alias(unused_name(column.name, [*table.columns, *taken])))
    return table


def _whole_passages(
    whole: Corpus, documents: pl.LazyFrame, n_topics: int, column: Column | None
) -> pl.LazyFrame:
    shares = pl.concat_list(f"topic_{topic}" for topic in range(1, n_topics + 1))
    has_terms = pl.Series(whole.counts.tally.has_terms)
    return documents.select(
        "row",
        pl.when(has_terms).then(shares.list.arg_max().cast(pl.Int64) + 1).alias("topic"),
        pl.when(has_terms).then(shares.list.max()).alias("share"),
        *([f"predicted_{column.name}"] if column else []),
    )


def _with_texts(whole: Corpus, rows: pl.LazyFrame, rating: Column | None) -> pl.DataFrame | None:
    if (texts := whole.all_texts) is None or texts.dtype != pl.String:
        return None
    ends = texts.str.len_chars().cast(pl.Int64)
    table = rows.collect().select(
        "row", pl.lit(0, pl.Int64).alias("start"), ends.alias("end"), pl.exclude("row"), text=texts
    )
    ids = whole.counts.batches[0].load()[1]
    return _with_columns(table, ids, _context(whole, rating)).filter(pl.col("end") > 0)


def _folds(corpus: Corpus, column: Column, n_folds: int | None = None) -> np.ndarray | None:
    """The documents' folds, or None if too little would be left to learn from."""
    try:
        folds = corpus.folds % n_folds if n_folds else corpus.folds
    except TopicTiltError:  # They are all copies, or all of one group.
        return None
    labels, distinct = corpus.values[column.name], np.unique(folds)
    can_learn = len(folds) >= _FEWEST_RATED and len(distinct) > 2
    return folds if can_learn and all(np.ptp(labels[folds != f]) for f in distinct) else None


def _held_out_again(corpus: Corpus, predictor: Predictor, rating: Column) -> pl.Series:
    """A saved predictor may have seen these ratings, so a new one learns them fold by fold."""
    predicted = np.full(len(corpus.in_use), np.nan)
    if (folds := _folds(corpus, rating)) is not None:
        model = predictor.model.for_labels(rating.name)
        found = model.fit_predict(corpus, corpus.values, folds, corpus.groups is None)
        predicted[corpus.rows] = found[rating.name].default
    return pl.Series(f"predicted_{rating.name}", predicted, nan_to_null=True)


def _cut_passages(
    whole: Corpus,
    sample: Corpus,
    topics: Topics,
    predictor: Predictor,
    column: Column | None,
    rating: Column | None,
    room: float,
    is_new: bool,
) -> Rows:
    choices, predictors = np.zeros(len(whole.in_use), np.int8), [predictor] * is_new
    if column and not is_new and (folds := _folds(whole, column, _N_FOLDS)) is not None:
        choices[whole.rows] = 1 + folds
        sampled = np.isin(whole.locate(np.arange(len(choices))), sample.locate(sample.rows))
        one = Predictor(predictor.model, {column.name: column})
        predictors = [predictor, *fold_predictors(whole.narrowed(sampled), choices, one)]
    context, batches = _context(whole, rating), whole.counts.batches

    def jobs() -> Iterator[_PassageJob]:
        for start, batch in batches.items():
            rows = slice(start, start + batch.size)
            positions = whole.locate(np.arange(rows.start, rows.stop))
            yield _PassageJob(batch, positions, choices[rows], detached(context[rows]))

    options = whole.options
    scorer = _PassageScorer(
        whole.preprocessor, topics, predictors, column, rating, options.id, options.threads
    )
    return gathered(whole, scorer, jobs(), "Scoring all passages", room)


class _PassageJob(NamedTuple):
    batch: CountedBatch
    positions: np.ndarray
    choices: np.ndarray  # for each row, its predictor
    context: pl.DataFrame


@dataclass(frozen=True)
class _PassageScorer:
    preprocessor: Preprocessor
    topics: Topics
    predictors: Sequence[Predictor]  # none, if the texts are too few
    column: Column | None
    rating: Column | None
    id_column: str | None
    n_jobs: int | None

    def __call__(self, job: _PassageJob) -> pl.DataFrame | Path:
        counts, ids = job.batch.load()
        assert counts.passages is not None
        cut, owners = counts.passages, counts.passages.owners
        table = cut.table.select(
            pl.Series("row", job.positions[owners], pl.Int64),
            "start",
            "end",
            *passage_topics(self.topics, cut, self.n_jobs),
            *([self._predict(self.column, cut, job.choices[owners])] if self.column else []),
        ).with_columns(*_complaints(self.rating), cut.table["text"])
        ids = None if ids is None else ids.gather(owners).alias(self.id_column or "")
        table = _with_columns(table, ids, job.context[owners] if job.context.width else job.context)
        return job.batch.keep(table.filter(pl.col("end") > 0), "passage-rows")

    def _predict(self, column: Column, cut: Passages, choices: np.ndarray) -> pl.Series:
        texts, vectors = cut.table["text"], cut.vectors
        name, predicted = column.name, np.full(len(texts), np.nan)
        for choice in np.unique(choices) if self.predictors else ():
            rows = np.flatnonzero(choices == choice)
            counts = self.preprocessor.transform_whole(texts.gather(rows), self.n_jobs)
            counts = counts.with_vectors(None if vectors is None else vectors[rows])
            found = self.predictors[choice].model.predict(NewDocuments.of(counts, self.n_jobs))[
                name
            ]
            predicted[rows] = found if found.ndim == 1 else found.argmax(axis=1)
        return column.restore(predicted).alias(f"predicted_{name}")
