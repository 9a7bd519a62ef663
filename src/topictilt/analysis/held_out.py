"""Fit the default predictor, and score it beside the plain model, the baseline and a guess."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from topictilt import progress
from topictilt.analysis.predictor import Predictor, as_target, build_predictor
from topictilt.analysis.seen import SeenTexts
from topictilt.data.corpus import Corpus
from topictilt.evaluate.cross_validation import cross_predict
from topictilt.evaluate.scores import calibration, follows, guess, score, score_table, tested_score
from topictilt.models.base.em import SLACKS
from topictilt.models.stack import StackedPredictor
from topictilt.models.stack.base import StackInputs
from topictilt.models.stack.predictor import HeldOutPredictions
from topictilt.stats.folds import DEFAULT, LATER, RANDOM, UNSEEN, are_few
from topictilt.tables import Tables, schema_of

# Each fold of the plain model costs a fit, and this many documents give a steady score.
_ENOUGH_FOR_PLAIN_MODEL = 1_000
_EARLIER_SHARE = 0.8
FEWEST_SCORED = 20

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Assessment:
    predictor: Predictor
    predictions: dict[str, np.ndarray]  # held out, for each `by` column
    tables: Tables
    placed: list[str]  # the columns whose predictions say enough to give groups a position
    notes: list[str]


def assess(training: Corpus, sample: Corpus, model: Any) -> Assessment:
    """Every prediction that is scored comes from models that never saw its label.

    The predictor learns from `training`. Its topics, and the plain model, make do with `sample`.
    It is calibrated on unseen groups only if they are named and many: a few would leave it
    nothing to trust, and a guess must not change it.
    """
    options, values, groups = training.options, training.values, training.groups
    if not options.by:
        nothing = Predictor(build_predictor(training, ()), {})
        return Assessment(nothing, {}, {"scores": pl.DataFrame(schema=schema_of("scores"))}, [], [])
    first, named = options.by[0], training.named_groups is not None
    predictor = build_predictor(training, options.by)
    evidence = predictor.prepare(training, sample)
    by_group = groups is not None and named and not are_few(groups)
    folds = training.folds if by_group else training.plan_folds(None)
    own = predictor.fit_evidence(evidence, values, folds, not by_group)
    plans = {UNSEEN: own if by_group else {}, RANDOM: own}
    if by_group:
        other, folds = predictor.for_labels(first), training.plan_folds(None)
        plans[RANDOM] = other.fit_evidence(evidence, values, folds, True)
    elif groups is not None:
        plans[UNSEEN] = on_unseen_groups(predictor, evidence, training)
    rows: Rows = []
    for plan, found in plans.items():
        for name, predicted in found.items():
            rows += score_rows(name, plan, values[name], _clusters(training, plan), *predicted)
    rows += _later_rows(predictor, evidence, training)
    del evidence

    with progress.hushed():
        rows.append(_plain_row(model, sample, UNSEEN if first in plans[UNSEEN] else RANDOM))

    shown = own | plans[UNSEEN] if named else own
    predictions = {name: found.default for name, found in shown.items()}
    units = _clusters(training, UNSEEN)
    placed = [name for name in plans[UNSEEN] if follows(values[name], predictions[name], units)]
    curves = [calibration(name, values[name], predictions[name]) for name in options.by]
    return Assessment(
        Predictor(
            predictor, {name: training.columns[name] for name in options.by}, SeenTexts.of(training)
        ),
        predictions,
        {"scores": score_table(rows), "calibration": pl.concat(curves)},
        placed,
        _notes(training, list(plans[UNSEEN]), placed),
    )


def on_unseen_groups(
    predictor: StackedPredictor, evidence: StackInputs, corpus: Corpus
) -> dict[str, HeldOutPredictions]:
    """Predictions for the columns that still vary when any one fold of groups is held out."""
    assert corpus.groups is not None
    folds, values = corpus.folds, corpus.values
    names = [
        name
        for name in predictor.n_classes
        if all(np.ptp(values[name][folds != fold]) for fold in np.unique(folds))
    ]
    if not are_few(corpus.groups):
        return predictor.for_labels(*names).fit_evidence(evidence, values, folds)
    return {
        name: predictor.refit_by_fold(evidence, name, values[name], folds, corpus.families)
        for name in names
    }


def score_rows(
    name: str,
    plan: str,
    observed: np.ndarray,
    clusters: np.ndarray,
    default: np.ndarray,
    baseline: np.ndarray | None = None,
) -> Rows:
    """The rows of the table of scores for one column and one way of holding rows out."""
    found = {DEFAULT: tested_score(observed, default, clusters)}
    if baseline is not None:
        found["linear baseline"] = tested_score(observed, baseline, clusters)
    found["guess"] = score(observed, guess(observed, default.shape[1] if default.ndim == 2 else 0))
    return [{"covariate": name, "method": key, "folds": plan, **row} for key, row in found.items()]


def held_out_summary(scores: pl.DataFrame, by: tuple[str, ...]) -> dict[str, Any] | None:
    """The default predictor's scores for the first column, with other methods' nested in them."""
    if not by:
        return None
    covariate = by[0]
    own = scores.filter(pl.col("covariate") == covariate)
    by_method = {
        (row["method"], row["folds"]): {k: v for k, v in row.items() if v is not None}
        for row in own.drop("covariate").iter_rows(named=True)
    }
    plan = own["folds"][0]
    others = {
        method.replace(" ", "_"): values
        for (method, folds), values in by_method.items()
        if folds == plan and method != DEFAULT
    }
    if ("linear baseline", RANDOM) in by_method:  # Folds of a few groups have none of their own.
        others.setdefault("linear_baseline", by_method["linear baseline", RANDOM])
    for key, folds in {"random_folds": RANDOM, "later_rows": LATER}.items():
        if plan in (RANDOM, UNSEEN) and plan != folds and (DEFAULT, folds) in by_method:
            others[key] = by_method[DEFAULT, folds]
    return {"covariate": covariate, **by_method[DEFAULT, plan], **others}


def _clusters(corpus: Corpus, plan: str) -> np.ndarray:
    """Random folds speak for these texts alone, so groups are not their units."""
    return corpus.copies if plan == RANDOM or corpus.groups is None else corpus.groups


def _plain_row(model: Any, sample: Corpus, plan: str) -> dict[str, Any]:
    first, plain = sample.options.by[0], clone(model)
    if plain.get_params().get("topic_tilt"):
        # Further passes move its score by about 0.001, and would take a tenth of the whole fit.
        plain.set_params(topic_tilt=False, tol=plain.tol * SLACKS[0])
    groups = sample.groups if plan == UNSEEN else None
    predicted = cross_predict(
        plain,
        sample.documents,
        as_target(sample.columns[first], sample.values[first]),
        sample.plan_folds(groups),
        _ENOUGH_FOR_PLAIN_MODEL,
        groups=None if groups is None or are_few(groups) else groups,
        duplicates=sample.copies,
    )
    scores = tested_score(sample.values[first], predicted, _clusters(sample, plan))
    return {"covariate": first, "method": "plain model", "folds": plan, **scores}


def _later_rows(predictor: StackedPredictor, evidence: StackInputs, corpus: Corpus) -> Rows:
    """Scores for the latest fifth of the rows, by a predictor that learnt from the earlier ones."""
    names = [name for name in corpus.options.by if corpus.columns[name].kind != "date"]
    dates = [corpus.values[name] for name, one in corpus.columns.items() if one.kind == "date"]
    if (segments := corpus.segments) is not None and segments.dtype.is_temporal():
        dates.append(segments.to_physical().cast(pl.Float64).to_numpy())
    if not names or not dates or len(known := np.unique(dates[0][~np.isnan(dates[0])])) < 2:
        return []
    last = min(np.nanquantile(dates[0], _EARLIER_SHARE), known[-2])
    train, families = dates[0] <= last, corpus.families
    test = (dates[0] > last) & ~np.isin(families, families[train])
    if min(len(np.unique(families[rows])) for rows in (train, test)) < FEWEST_SCORED:
        return []
    rows, clusters = [], _clusters(corpus, LATER)[test]
    for name in names:
        values = corpus.values[name]
        predicted = predictor.refit(evidence, name, values, train, test, families)
        rows += score_rows(name, LATER, values[test], clusters, predicted)
    return rows


def _notes(corpus: Corpus, scored: list[str], placed: list[str]) -> list[str]:
    if corpus.groups is None:
        return []
    group, notes = corpus.metadata.group_column, []
    if corpus.named_groups is not None and are_few(corpus.groups):
        notes.append(
            f"'{group}' has too few groups to calibrate the predictor on unseen ones. It was "
            "calibrated on unseen documents, and may be too sure of itself on new groups."
        )
    for name in corpus.options.by:
        if name not in scored:
            notes.append(
                f"Without one of the groups '{name}' has a single value, so it cannot be scored on "
                "unseen groups. Its score may only show that the groups can be told apart."
            )
        elif corpus.named_groups is not None and name not in placed:
            notes.append(
                f"Groups get no positions on '{name}': for a group that the predictor has not "
                "seen, its predictions do not clearly follow the recorded values."
            )
    return notes
