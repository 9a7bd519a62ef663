"""Which features stand for the user's columns, and fitting a model on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from topictilt.analysis.options import Options
from topictilt.analysis.predictor import as_target
from topictilt.corpus.columns import Column
from topictilt.corpus.design import Design, build_design
from topictilt.inference.documents import Documents
from topictilt.models.catalog import fit_model


@dataclass(frozen=True)
class Layout:
    columns: dict[str, Column]
    wording: Design  # what tilts the words
    shares: Design  # what has a reported effect on the topics' shares
    prior: Design | None  # the same with dates as smooth trends, for the model's prior

    @classmethod
    def of(
        cls, columns: dict[str, Column], values: Mapping[str, np.ndarray], options: Options
    ) -> "Layout":
        reported = [name for name in options.covariates if name not in options.control]
        pairs = options.interaction
        of_wording = [pair for pair in pairs if not _involves(pair, set(reported) - {*options.by})]
        of_shares = partial(build_design, columns, values, reported, options.control, pairs)
        return cls(
            columns,
            build_design(columns, values, options.by, options.control, of_wording),
            of_shares(),
            None if options.has_flat_prior else of_shares(smooth_dates=True),
        )

    def check_estimable(self, values: Mapping[str, np.ndarray], options: Options) -> None:
        """Refuse other data in which a column is constant, or determined by the rest."""
        self.of(self.columns, values, options)

    @property
    def first(self) -> Column:
        return self.wording.by[0].column

    def target(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """The first `by` column as the model takes it: class codes, or its feature."""
        column = values[self.first.name]
        return as_target(self.first, column if self.first.levels else self._own(column))

    def prior_matrix(self, values: Mapping[str, np.ndarray]) -> np.ndarray | None:
        return None if self.prior is None else self.prior.matrix(values)

    def fit(self, model: Any, documents: Documents, values: Mapping[str, np.ndarray]) -> list[str]:
        """Fit the model to whichever columns it can use. Returns notes on the others."""
        design, n_by = self.wording.matrix(values), self.wording.n_by
        further = design[:, len(self.wording.by[0].names) : n_by], design[:, n_by:]
        prevalence = self.prior_matrix(values), len(self.shares.by) > len(self.wording.by)
        return fit_model(model, documents, self.target(values), *further, *prevalence)

    def _own(self, column: np.ndarray) -> np.ndarray:
        return self.wording.by[0].plain(column)[:, 0]


def _involves(interaction: str, names: set[str]) -> bool:
    return any(interaction.startswith(f"{n}:") or interaction.endswith(f":{n}") for n in names)
