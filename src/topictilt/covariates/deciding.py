"""Decide what kind of column a series is, and tell the user what was made of its values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from topictilt.covariates.columns import KIND_CLASSES, CategoryColumn, Column, ScaleColumn, Values
from topictilt.covariates.dates import DATE_LIKE
from topictilt.covariates.labels import (
    as_labels,
    find_levels,
    label_keys,
    level_codes,
    level_name,
    tally,
    without_codes,
)
from topictilt.covariates.missing import far_off, named_missing
from topictilt.covariates.reading import (
    FEW_LEVELS,
    NO_VALUE,
    read_continuous,
    read_scale,
    single_values,
)
from topictilt.errors import TopicTiltError
from topictilt.limits import MAX_LEVELS
from topictilt.read.names import listed
from topictilt.read.notes import with_examples
from topictilt.read.table import plural

KINDS = ("number", "date", "category", "number-point", "number-comma", "date-dmy", "date-mdy")
# Whole numbers with no more distinct values than this may be the codes of classes.
_MOST_CLASS_CODES = 100


def read_column(
    series: pl.Series,
    kind: str | None = None,
    reference: str | None = None,
    notes: list[str] | None = None,
    *,
    order: Sequence[str] = (),
    missing: Sequence[str] = (),
    keep_outliers: bool = False,
    has_text: np.ndarray | None = None,
    like: Column | None = None,
) -> tuple[Column, Values]:
    """Read a column as `kind` (one of `KINDS`), `like` an earlier one, or as its values suggest.

    A `reference` level makes it a category, and an `order` a scale. Only rows in the mask
    `has_text` count against it. What the user should know is added to `notes`.
    """
    name, series, notes = series.name, single_values(series), [] if notes is None else notes
    in_use = np.ones(len(series), bool) if has_text is None else has_text
    if missing and (is_named := named_missing(series, missing)).any():
        sentence = f"In column '{name}', --missing left out {plural(int(is_named.sum()), 'row')}."
        notes.append(with_examples(sentence, _listed_with_counts(series.filter(is_named))))
        series, in_use = _blanked(series, is_named), in_use & ~is_named.to_numpy()
    if like is None:
        column, values = _decide(series, kind, reference, order, notes)
    else:
        column, values = like, like.parse(series)
    is_lost = np.isnan(values) & in_use
    if is_lost.any() or not len(series):
        notes.append(_describe_unusable(series, column.kind, is_lost, 0 if like else in_use.sum()))
    if not (column.levels or keep_outliers or order):
        fitted = (like.low, like.mean, like.high) if like else ()
        is_far = far_off(values, column.kind == "date", fitted)
        if is_far.any():
            sentence = (
                f"In column '{name}', values far outside the others were taken as missing, in "
                f"{plural(int(is_far.sum()), 'row')}. If they are real, use --keep-outliers."
            )
            notes.append(with_examples(sentence, _listed_with_counts(series.filter(is_far))))
            values = np.where(is_far, np.nan, values)
    return like or _with_span(column, values, kind is None, notes), values


def read_segment(
    series: pl.Series,
    kind: str | None,
    missing: Sequence[str] = (),
    order: Sequence[str] = (),
    is_new: bool = False,
) -> pl.Series:
    """Numbers, dates or labels, read as by `read_column`. They may be mostly blank or rare.

    Labels in an `order` give an Enum. In new data, one that the order lacks is in no segment.
    """
    series = single_values(series)
    series = _blanked(series, named_missing(series, missing)) if missing else series
    if order:
        points = read_scale(series.clear() if is_new else series, order)
        scale = ScaleColumn(series.name, labels=(*points,), points=(*points.values(),))
        steps = pl.Series(series.name, scale.parse(series))
        return steps.replace_strict(scale.ticks, default=None).cast(pl.Enum(scale.ticks.values()))
    found, parsed = read_continuous(series, *_split_kind(series.name, kind))
    if found == "category":
        labels = as_labels(series)
        levels = tuple(map(level_name, find_levels(labels)))
        return CategoryColumn(series.name, levels).restore(level_codes(labels, levels).to_numpy())
    values = KIND_CLASSES[found].floats(parsed.values)
    low, high = np.nanmin(values, initial=0.0), np.nanmax(values, initial=0.0)
    return KIND_CLASSES[found](series.name, low=low, high=high).restore(values)


def _decide(
    series: pl.Series,
    kind: str | None,
    reference: str | None,
    order: Sequence[str],
    notes: list[str],
) -> tuple[Column, Values]:
    name = series.name
    if reference is not None and kind not in (None, "category"):
        raise TopicTiltError(f"Column '{name}' must be a category to have a reference level.")
    asked, spelling = _split_kind(name, kind if reference is None else "category")
    if order and asked:
        raise TopicTiltError(f"--order makes '{name}' a scale. Give it no --kind or --reference.")
    if not asked and (points := read_scale(series, order)):
        scale = ScaleColumn(name, labels=(*points,), points=(*points.values(),))
        if not order:
            notes.append(
                f"Column '{name}' was read as a scale of ordered labels. Give another order with "
                f'--order, or use --kind "{name}=category" for none.'
            )
        return scale, scale.parse(series)
    found, parsed = read_continuous(series, asked, spelling)
    notes += parsed.notes
    if found != "category":
        column = KIND_CLASSES[found](name, spelling=parsed.spelling)
        return column, column.floats(parsed.values)
    labels = as_labels(series)
    levels = _read_levels(labels, kind is None, notes)
    if reference is not None:
        code = level_codes(as_labels(pl.Series([str(reference)])), levels)[0]
        if code is None:
            raise TopicTiltError(
                f"Column '{name}' has no level '{reference}' to use as the reference. "
                f"Its levels are {listed(levels, FEW_LEVELS)}."
            )
        reference = levels[int(code)]
    return CategoryColumn(name, levels, reference), Column.floats(level_codes(labels, levels))


def _read_levels(labels: pl.Series, is_guess: bool, notes: list[str]) -> tuple[str, ...]:
    name, keys = labels.name, label_keys(labels.drop_nulls().unique()).unique()
    are_too_many = len(keys) > min(MAX_LEVELS, max(FEW_LEVELS, labels.count() // 2))
    if is_guess and 2 * keys.str.contains(DATE_LIKE).sum() > len(keys):
        problem = with_examples(
            f"Column '{name}' seems to hold dates, but in a spelling that cannot be read, so they "
            "count as labels. Spell dates as 2013-04-23.",
            f"'{labels.drop_nulls()[0][:60]}'",
        )
        if are_too_many:
            raise TopicTiltError(problem)
        notes.append(problem)
    if is_guess and (example := _several_choices(keys)):
        raise TopicTiltError(
            f"Column '{name}' holds several choices in one cell, such as '{example}'. Give each "
            f'choice a column of yes and no, or use --kind "{name}=category" to compare the '
            "combinations."
        )
    if are_too_many:
        raise TopicTiltError(
            f"Column '{name}' has {len(keys):,} different labels in {len(labels):,} rows, such as "
            f"'{labels.drop_nulls()[0][:60]}'. A category needs repeated labels, {MAX_LEVELS:,} "
            "at most. Merge rare ones, or use --group for a column of authors or products."
        )
    spellings = find_levels(labels)
    levels = pl.Series(list(map(level_name, spellings)), dtype=pl.String)
    merged = [
        f"{listed(variants, FEW_LEVELS)} as '{level}'"
        for level, variants in zip(levels, spellings, strict=True)
        if len(variants) > 1
    ]
    if merged:
        sentence = f"In column '{name}', spellings were merged into one level."
        notes.append(with_examples(sentence, "; ".join(merged[:5])))
    if blanks := levels.filter(label_keys(levels).str.contains(NO_VALUE)).to_list():
        sentence = f"Column '{name}' has a level that may mean no value. If so, use --missing."
        notes.append(with_examples(sentence, listed(blanks)))
    words = without_codes(levels)
    return tuple(words if is_guess and label_keys(words).is_unique().all() else levels)


def _several_choices(keys: pl.Series) -> str | None:
    """A cell such as "family;work", if a few choices occur both alone and in many combinations."""
    choices = keys.str.extract_all(r"[^;,| ][^;,|]*")
    several = keys.filter(choices.list.len() > 1).sort()
    every = choices.explode().drop_nulls().str.strip_chars().unique()
    n_alone = every.is_in(keys.implode()).sum()
    is_varied = len(several) > 2 and len(keys) > len(every) and n_alone > 1
    return several[0] if is_varied else None


def _with_span(column: Column, values: Values, is_guess: bool, notes: list[str]) -> Column:
    name, usable = column.name, values[~np.isnan(values)]
    if not len(usable):
        raise TopicTiltError(f"Column '{name}' has no usable value. Choose another column.")
    low, high = float(usable.min()), float(usable.max())
    column = replace(column, low=low, high=high, mean=float(usable.mean()))
    if low == high:
        raise TopicTiltError(
            f"Column '{name}' has the same value, '{column.display(low)}', in every usable row, "
            "so there is nothing to compare. Choose a column that varies."
        )
    is_whole = column.kind == "number" and is_guess and not (usable % 1).any()
    if is_whole and 2 < len(np.unique(usable)) <= _MOST_CLASS_CODES:
        notes.append(
            f"Column '{name}' was read as a number. If its values stand for classes, "
            f'use --kind "{name}=category".'
        )
    return column


def _split_kind(name: str, kind: str | None) -> tuple[str, str]:
    """The kind that was asked for and its spelling, each of which may be empty."""
    if kind is not None and kind not in KINDS:
        raise TopicTiltError(
            f"Column '{name}' cannot be a '{kind}'. Choose from {listed(KINDS, FEW_LEVELS)}."
        )
    asked, _, spelling = (kind or "").partition("-")
    return asked, spelling


def _describe_unusable(series: pl.Series, kind: str, is_lost: np.ndarray, n_rows: int) -> str:
    """Describe the rows without a value, and refuse a column if they are most of `n_rows`."""
    if not len(series):
        raise TopicTiltError(f"Column '{series.name}' has no rows.")
    unusable = as_labels(series.filter(is_lost))
    examples = ["blank"] if unusable.has_nulls() else []
    examples += [f"'{text[:40]}'" for text in unusable.drop_nulls().unique(maintain_order=True)[:4]]
    problem = with_examples(
        f"Column '{series.name}' has no usable {kind if kind in ('number', 'date') else 'label'} "
        f"in {len(unusable):,} of {n_rows or len(series):,} rows.",
        ", ".join(examples),
    )
    if not 0 < n_rows < 2 * len(unusable):
        return problem
    as_labels_instead = f' For labels, use --kind "{series.name}=category".'
    raise TopicTiltError(
        f"{problem} Correct or remove those rows, or choose another column."
        + (as_labels_instead if unusable.count() else "")
    )


def _blanked(series: pl.Series, mask: pl.Series) -> pl.Series:
    return series.clone().scatter(mask.arg_true(), None)


def _listed_with_counts(cells: pl.Series) -> str:
    return ", ".join(f"'{cell[:40]}' in {plural(n, 'row')}" for cell, n in tally(cells)[:5].rows())
