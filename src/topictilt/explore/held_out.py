"""What held-out predictions say about single documents and about groups."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from topictilt.corpus.columns import Column
from topictilt.corpus.design import Contrast
from topictilt.explore.clusters import t_quantile
from topictilt.explore.covariates import features_of
from topictilt.explore.examples import quote_heaviest, term_tilts
from topictilt.explore.excerpts import Library, Reading
from topictilt.explore.study import Study

# For each column: D numbers in the units of `Study.values`, or D x levels probabilities.
# NaN marks a document with no prediction.
HeldOut = Mapping[str, np.ndarray]

_DISAGREEMENTS = 20
_MOST_LEVELS = 12
_POSITIONS = {
    **dict.fromkeys(("group", "covariate", "level"), pl.String),
    "documents": pl.Int64,
    **dict.fromkeys(("observed", "position", "lower", "upper"), pl.Float64),
}
_DISAGREEING = {
    "row": pl.Int64,
    **dict.fromkeys(("covariate", "observed", "predicted", "excerpt"), pl.String),
}


def positions(study: Study, held_out: HeldOut) -> pl.DataFrame:
    """Each group's mean held-out prediction, with a 95% interval over its distinct texts.

    The scale is a number's own, or a level's probability. Dates, and categories that are too many
    to be a scale, get no positions.
    """
    frames = [pl.DataFrame(schema=_POSITIONS)]
    for contrast in study.design.contrasts if study.groups is not None else ():
        name, level = contrast.covariate, contrast.level
        column = study.columns.get(name)
        if name not in held_out or not column or column.kind == "date":
            continue
        observed, predicted = study.values[name], held_out[name]
        if level is not None:
            code = column.levels.index(level)
            observed, predicted = observed == code, predicted[:, code]
        if len(column.levels) <= _MOST_LEVELS:
            frames.append(_place_groups(study, contrast, observed, predicted))
    return pl.concat(frames)


def _place_groups(
    study: Study, contrast: Contrast, observed: np.ndarray, scale: np.ndarray
) -> pl.DataFrame:
    weight = pl.col("weight")
    documents = pl.DataFrame(
        {
            "group": study.groups,
            "text": study.text_codes,
            "weight": study.unit_weights.astype(float),
            "observed": observed.astype(float),
            "position": scale.astype(float),
        }
    ).filter(pl.col("position").is_not_nan(), weight > 0)
    means = (pl.col("observed", "position") * weight).sum() / weight.sum()
    texts = documents.group_by("group", "text", maintain_order=True).agg(
        means, weight.sum(), documents=pl.len()
    )
    part, position = weight / weight.sum(), pl.col("position")
    influence = part * (position - (part * position).sum())
    placed = texts.group_by("group", maintain_order=True).agg(
        means,
        pl.col("documents").sum(),
        variance=(influence**2 / (1 - part)).sum(),
        degrees=1 / (part**2).sum() - 1,
    )
    degrees = placed["degrees"].to_numpy()
    quantile = np.where(degrees > 1e-9, t_quantile(degrees), np.nan)
    margin = pl.Series(quantile * np.sqrt(placed["variance"].to_numpy()), nan_to_null=True)
    lower, upper = position - margin, position + margin
    if contrast.level is not None:
        lower, upper = lower.clip(0, 1), upper.clip(0, 1)
    names = pl.Series(study.group_names, dtype=pl.String).gather(placed["group"])
    keys = {"covariate": pl.lit(contrast.covariate), "level": pl.lit(contrast.level)}
    placed = placed.with_columns(group=names, **keys, lower=lower, upper=upper)
    placed = placed.select(*_POSITIONS).cast(pl.Schema(_POSITIONS)).filter(pl.col("group") != "")
    return placed.sort("position", maintain_order=True)


def disagreements(library: Library, held_out: HeldOut) -> pl.DataFrame:
    """The documents whose words most contradict their label, each with the passage that does."""
    study, rows = library.study, []
    for name, predictions in held_out.items():
        column, observed = study.columns[name], study.values[name]
        predicted, candidates = _worst(observed, predictions)
        is_own = features_of(study, {name})
        encoding = next(term for term in study.design.by if term.column.name == name)
        chosen: list[Reading] = []
        for row in candidates.tolist():
            shown = column.display(observed[row]), column.display(_rounded(column, predicted[row]))
            reading = library.read(row)
            if shown[0] == shown[1] or any(map(reading.resembles, chosen)):
                continue
            toward = np.zeros(len(is_own))
            ends = encoding.features(np.array([observed[row], predicted[row]]))
            toward[is_own] = ends[1] - ends[0]
            quote = quote_heaviest(library, row, term_tilts(study, toward)[reading.terms])
            rows.append((study.positions[row], name, *shown, quote.excerpt))
            chosen.append(reading)
            if len(chosen) == _DISAGREEMENTS:
                break
    return pl.DataFrame(rows, _DISAGREEING, orient="row")


def _rounded(column: Column, value: float) -> float:
    """A predicted number, without digits far finer than its column's range."""
    if column.kind != "number":
        return value
    return round(float(value), -int(np.floor(np.log10((column.high - column.low) / 2))) + 1)


def _worst(observed: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each document's predicted value, and the rows with the largest errors, largest first."""
    if predictions.ndim == 1:
        predicted, errors = predictions, np.abs(predictions - observed)
    else:
        predicted = predictions.argmax(axis=1).astype(float)
        errors = (
            predictions.max(axis=1) - predictions[np.arange(len(observed)), observed.astype(int)]
        )
    wrong = np.flatnonzero(errors > 0)
    return predicted, wrong[np.argsort(-errors[wrong], kind="stable")[: 3 * _DISAGREEMENTS]]
