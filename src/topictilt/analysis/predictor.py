"""An analysis's default predictor, with results as tables, in the units of the `by` columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from topictilt.analysis.seen import SeenTexts
from topictilt.blocks.documents import Documents
from topictilt.corpus.preprocess import Counts, Preprocessor
from topictilt.covariates.columns import Column, ScaleColumn
from topictilt.data.corpus import Corpus
from topictilt.models.stack import StackedPredictor
from topictilt.models.stack.predictor import SentenceVectors
from topictilt.read.forks import require_queries

COVERAGES = (80, 95)


class NewDocuments(NamedTuple):
    """New documents, as the predictor's sources read them."""

    features: Documents
    documents: Documents

    @classmethod
    def of(cls, counts: Counts, n_jobs: int | None = None) -> "NewDocuments":
        features, terms = (
            Documents.from_matrix(x, n_jobs) for x in (counts.features, counts.terms)
        )
        return cls(features, terms.with_vectors(counts.vectors))


@dataclass(frozen=True)
class Predictor:
    model: StackedPredictor
    columns: dict[str, Column]
    seen: SeenTexts | None = None  # Model files of format 1 lack it.

    def predict(self, counts: Counts, n_jobs: int | None) -> list[pl.Series]:
        """For each column, its prediction with intervals, or with each level's probability."""
        if not self.columns:
            return []
        evidence, series = self.model.read(NewDocuments.of(counts, n_jobs)), []
        for name, column in self.columns.items():
            if column.levels:
                series += as_columns(column, self.model.predict_label(evidence, name))
                continue
            expected, intervals = self.model.stacks_[name].predict_with_intervals(
                evidence, [percent / 100 for percent in COVERAGES]
            )
            series += as_columns(column, expected)
            # For a few rows, slices of one series are quicker than a series for each.
            ends, size = column.restore(np.hstack(intervals).T.ravel()), len(expected)
            for place, (percent, side) in enumerate(product(COVERAGES, ("lower", "upper"))):
                series.append(ends.slice(place * size, size).alias(f"{side}_{percent}_{name}"))
        return series

    def explain(
        self, counts: Counts, preprocessor: Preprocessor, name: str, top: int | None
    ) -> pl.DataFrame:
        """Each text's score as a sum of parts: row, kind, term, contribution, score."""
        require_queries()
        if not len(counts.n_tokens):
            return self.explain(preprocessor.transform([None]), preprocessor, name, top).clear()
        features, others = self.model.explain(NewDocuments.of(counts), name)
        cells, rows = features.tocoo(), np.arange(features.shape[0])
        words = _parts(cells.row, "term", preprocessor.feature_names(cells.col), cells.data)
        words = words.sort("row", pl.col("contribution").abs(), descending=[False, True])
        is_listed = pl.int_range(pl.len()).over("row") < (words.height if top is None else top)
        rest = words.filter(~is_listed).group_by("row").agg(pl.col("contribution").sum())
        parts = [
            words.filter(is_listed),
            _parts(rest["row"], "other terms", None, rest["contribution"]),
            *(_parts(rows, kind, None, values) for kind, values in others.items()),
        ]
        total = pl.col("contribution").sum().over("row")
        return pl.concat(parts).sort("row", maintain_order=True).with_columns(score=total)


def build_predictor(corpus: Corpus, names: Sequence[str]) -> StackedPredictor:
    n_classes = {name: len(corpus.columns[name].levels) for name in names}
    options = corpus.options
    model = StackedPredictor(n_classes, random_state=options.seed, n_jobs=options.threads)
    if corpus.preprocessor.encoder is not None:
        model.sources = (*model.sources, SentenceVectors())
    return model


def as_target(column: Column, values: np.ndarray) -> np.ndarray:
    return values.astype(np.int64) if column.levels else values


def as_columns(column: Column, predicted: np.ndarray) -> list[pl.Series]:
    """`predicted_COLUMN`, followed by a scale's nearest label or each level's probability."""
    name = f"predicted_{column.name}"
    if isinstance(column, ScaleColumn):
        label = column.nearest_labels(predicted).alias(f"label_{column.name}")
        return [column.restore(predicted).alias(name), label]
    if predicted.ndim == 1:
        return [column.restore(predicted).alias(name)]
    chances = zip(column.levels, predicted.T, strict=True)
    return [
        column.restore(predicted.argmax(axis=1)).alias(name),
        *(pl.Series(f"probability_{column.name}_{level}", p) for level, p in chances),
    ]


def _parts(rows: Any, kind: str, terms: Sequence[str] | None, values: Any) -> pl.DataFrame:
    schema: Mapping[str, Any] = {"row": int, "kind": str, "term": str, "contribution": float}
    return pl.DataFrame(dict(zip(schema, (rows, kind, terms, values), strict=True)), schema)
