"""Every row's metadata and counts, which rows are in use, and why the others are not."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from topictilt.blocks.documents import Documents
from topictilt.blocks.passages import CutDocuments
from topictilt.corpus.preprocess import Preprocessor
from topictilt.covariates.columns import Column
from topictilt.covariates.groups import group_codes
from topictilt.data.counts import CountStore
from topictilt.data.metadata import Metadata
from topictilt.errors import TopicTiltError
from topictilt.options import Options
from topictilt.stats.folds import assign_folds, count_folds

_EXAMPLE_ROWS = 20  # of each reason for exclusion


@dataclass(frozen=True)
class Corpus:
    """The fields cover every row. The properties cover those in use, which are the documents."""

    options: Options
    preprocessor: Preprocessor
    metadata: Metadata
    counts: CountStore
    reasons: pl.Series  # why a row is excluded, or null
    in_use: np.ndarray  # a mask
    all_texts: pl.Series | None = None  # if they are in memory
    positions: np.ndarray | None = None  # in the input, if these rows are a sample of it

    @classmethod
    def of(
        cls,
        options: Options,
        preprocessor: Preprocessor,
        metadata: Metadata,
        counts: CountStore,
        texts: pl.Series | None = None,
        positions: np.ndarray | None = None,
    ) -> Self:
        """Exclude each row that lacks something, for the first reason that applies."""
        lacks = {
            "an empty text": ~counts.tally.has_words,
            "an empty text once stop words and rare words are gone": ~counts.tally.has_terms,
            **metadata.missing(options),
        }
        first = np.select(list(lacks.values()), range(len(lacks)), len(lacks))
        reasons = pl.Series("excluded", [*lacks, None], pl.String).gather(first)
        in_use = first == len(lacks)
        corpus = cls(options, preprocessor, metadata, counts, reasons, in_use, texts, positions)
        if corpus.n_documents < 2:
            listed = "; ".join(f"{n:,} with {why}" for why, n, _ in corpus.exclusions.iter_rows())
            raise TopicTiltError(
                f"No usable text: {corpus.n_documents} of {len(reasons):,} rows can be used, and "
                f"two are needed. Left out: {listed or 'none'}. Check --text and --by."
            )
        return corpus

    def without_unused_levels(self) -> Self:
        return replace(self, metadata=self.metadata.without_unused_levels(self.in_use))

    def narrowed(self, mask: np.ndarray) -> Self:
        """With only those documents in use that are also in this mask of the rows."""
        return self if mask[self.in_use].all() else replace(self, in_use=self.in_use & mask)

    def locate(self, rows: np.ndarray) -> np.ndarray:
        """These rows' positions in the input."""
        return rows if self.positions is None else self.positions[rows]

    @cached_property
    def exclusions(self) -> pl.DataFrame:
        """Each reason, how many rows it excluded, and the first of them."""
        rows = self.reasons.is_not_null().arg_true().to_numpy()
        excluded = pl.DataFrame({"reason": self.reasons[rows], "row": self.locate(rows)})
        return excluded.group_by("reason", maintain_order=True).agg(
            rows=pl.len().cast(pl.Int64), examples=pl.col("row").head(_EXAMPLE_ROWS).cast(pl.Int64)
        )

    @cached_property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.in_use)

    @property
    def n_documents(self) -> int:
        return len(self.rows)

    @cached_property
    def documents(self) -> Documents:
        """The counts of the displayed terms."""
        return self.counts.terms(self.in_use)

    @cached_property
    def cut(self) -> CutDocuments | None:
        """The documents' passages that have terms, if the texts are cut."""
        return self.counts.passages(self.in_use)

    @property
    def topic_units(self) -> tuple[Documents, np.ndarray | slice]:
        """What topics are fitted to, and the index that gives each unit its document's values."""
        cut = self.cut
        return (self.documents, slice(None)) if cut is None else (cut.passages, cut.owners)

    @property
    def features(self) -> sparse.csr_array | Documents:
        """The counts of the predictor's features. They are large, and so not kept."""
        return self.counts.features(self.in_use)

    @cached_property
    def texts(self) -> pl.Series | None:
        return None if self.all_texts is None else self.all_texts.gather(self.rows)

    @cached_property
    def copies(self) -> np.ndarray:
        """A code that copies and near-copies share."""
        return self.counts.repeats.copies[self.rows]

    @property
    def families(self) -> np.ndarray:
        """A wider code, for texts that have a part in common."""
        return self.counts.repeats.families[self.rows]

    @property
    def columns(self) -> dict[str, Column]:
        return self.metadata.columns

    @cached_property
    def values(self) -> dict[str, np.ndarray]:
        return {name: values[self.rows] for name, values in self.metadata.values.items()}

    @property
    def weights(self) -> np.ndarray | None:
        return None if self.metadata.weights is None else self.metadata.weights[self.rows]

    @property
    def segments(self) -> pl.Series | None:
        return None if self.metadata.segments is None else self.metadata.segments.gather(self.rows)

    @cached_property
    def groups(self) -> np.ndarray | None:
        """Codes from 0 up."""
        labels = self.metadata.groups
        return None if labels is None else group_codes(labels.gather(self.rows))

    @property
    def named_groups(self) -> np.ndarray | None:
        """Only these may shape a fit. Guessed groups widen intervals, and add a score."""
        return None if self.options.named_group is None else self.groups

    @property
    def n_groups(self) -> int:
        return 0 if self.groups is None else int(self.groups.max()) + 1

    @cached_property
    def group_names(self) -> tuple[str, ...]:
        """Empty for a guessed column, whose values may appear in no output."""
        labels = self.metadata.groups
        if labels is None or self.groups is None or self.options.named_group is None:
            return ()
        firsts = self.rows[np.unique(self.groups, return_index=True)[1]]
        return tuple(labels.gather(firsts).cast(pl.String).fill_null(""))

    @cached_property
    def folds(self) -> np.ndarray:
        """The plan for held-out scores. It holds out whole groups, if there are groups."""
        return self.plan_folds(self.groups)

    def plan_folds(self, groups: np.ndarray | None) -> np.ndarray:
        size, labels = self.n_documents, self.values[self.options.covariates[0]]
        n_entries = self.counts.n_feature_entries * size // len(self.in_use)
        n_classes = max((len(self.columns[name].levels) for name in self.options.by), default=0)
        n_folds = count_folds(n_entries, groups is not None, n_classes)
        # Groups keep an author's repeats together already, and families would chain the groups.
        together = self.families if groups is None else self.copies
        folds = assign_folds(size, n_folds, self.options.seed, groups, together, labels)
        if np.ptp(folds) == 0:
            cause = "have the same text, or nearly" if groups is None else "belong to one group"
            raise TopicTiltError(
                f"All {size:,} usable rows {cause}, so nothing can be held out. "
                f"Check --{'text' if groups is None else 'group'}."
            )
        return folds
