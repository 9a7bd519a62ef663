"""Which rows each step of a fit works on. In memory, every step has them all."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from topictilt.analysis.findings import documents_table
from topictilt.analysis.held_out import Assessment
from topictilt.analysis.row_files import RowFiles
from topictilt.analysis.sample import Rows, Sample
from topictilt.explore.study import Study


@dataclass(frozen=True)
class Scope:
    sample: Sample  # in memory with its texts: for the number of topics, effects and examples
    whole: Rows  # every input row
    for_topics: Rows
    for_predictor: Rows

    def sample_predictions(self, assessment: Assessment) -> dict[str, np.ndarray]:
        """The held-out predictions of the sample's rows."""
        return assessment.predictions

    def documents_table(self, study: Study, assessment: Assessment) -> pl.DataFrame | RowFiles:
        return documents_table(self.sample, study, assessment.predictor, assessment.predictions)

    def facts(self) -> dict[str, Any] | None:
        """How the data was streamed, for the summary."""
        return None

    def notes(self) -> list[str]:
        return []
