"""The tables that only some models have: DiscLDA's and sLDA's topics, and MNIR's loadings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl


def model_tables(
    model: Any, terms: np.ndarray, covariate: str, levels: Sequence[str] | None
) -> dict[str, pl.DataFrame]:
    """Whichever the model has, by name. `levels` names the class codes, if y has classes."""
    if hasattr(model, "classes_") and levels:
        names: list[str | None] = [levels[int(code)] for code in model.classes_]
    else:
        names = [None]
    tables = {}
    if hasattr(model, "topic_classes_"):
        owners = [names[index] if index >= 0 else None for index in model.topic_classes_]
        tables["model_topics"] = _model_topics(
            topic=range(1, len(owners) + 1),
            role=["shared" if owner is None else "class" for owner in owners],
            level=owners,
            coefficient=None,
        )
    if hasattr(model, "topic_coefficients_"):
        rows = zip(names, np.atleast_2d(model.topic_coefficients_), strict=True)
        tables["model_topics"] = pl.concat(
            _model_topics(topic=range(1, len(row) + 1), role=None, level=level, coefficient=row)
            for level, row in rows
        )
    if hasattr(model, "loadings_"):
        # Two classes have one feature, which is that of the second.
        features = zip(names[int(len(names) == 2) :], np.atleast_2d(model.loadings_), strict=False)
        schema = {"term": str, "covariate": str, "level": str, "loading": float}
        tables["loadings"] = pl.concat(
            pl.DataFrame(dict(zip(schema, (terms, covariate, level, row), strict=True)), schema)
            .filter(pl.col("loading") != 0)
            .sort("loading", descending=True, maintain_order=True)
            for level, row in features
        )
    return tables


def _model_topics(**columns: Any) -> pl.DataFrame:
    return pl.DataFrame(columns, {"topic": int, "role": str, "level": str, "coefficient": float})
