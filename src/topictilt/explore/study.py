"""A fitted model beside the rows it was fitted on: what every table is made from."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from topictilt.blocks.documents import Documents
from topictilt.blocks.passages import CutDocuments
from topictilt.corpus.preprocess import Preprocessor
from topictilt.covariates.columns import Column
from topictilt.covariates.design import Design
from topictilt.explore.assignments import Assignments
from topictilt.inference.estep import document_lengths
from topictilt.inference.topics import Topics
from topictilt.kernels.effects import divide_by_probability
from topictilt.kernels.lanes import pad
from topictilt.kernels.sparse import sparse_rows
from topictilt.stats.robust import Estimates, find_clusters, regress

_SHORT_ANSWER = 3  # terms
_SUBSAMPLE_DOCUMENTS, _SUBSAMPLE_NONZEROS = 20_000, 2_500_000

# For each column: D numbers in the units of `Study.values`, or D x levels probabilities.
# NaN marks a document with no prediction.
HeldOut = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Study:
    """D documents, W terms, K topics and P features. Only the rows used in the fit are here."""

    documents: Documents  # D x W, with no empty row
    terms: np.ndarray  # W strings
    topics: Topics
    columns: dict[str, Column]
    values: dict[str, np.ndarray]  # D floats for each column
    design: Design  # by, interactions and controls
    prevalence_design: Design | None = None  # those and the prevalence columns, without splines
    fitted_prevalence: np.ndarray | None = None  # what the model's prior was given
    groups: np.ndarray | None = None  # D indices of `group_names`
    # Groups without names are clusters, and get no rows of their own.
    group_names: tuple[str, ...] | np.ndarray = field(default_factory=tuple)
    group_column: str | None = None
    weights: np.ndarray | None = None  # D survey weights
    duplicates: np.ndarray | None = None  # D fingerprints, equal for identical texts
    rows: np.ndarray | None = None  # D positions in the input
    texts: pl.Series | None = None
    preprocessor: Preprocessor | None = None
    cut: CutDocuments | None = None  # the passages, if the topics are found in those

    def __post_init__(self) -> None:
        optional = self.fitted_prevalence, self.groups, self.weights, self.duplicates, self.rows
        given = [array for array in (*optional, self.texts) if array is not None]
        if any(len(array) != self.n_documents for array in (*given, *self.values.values())):
            raise ValueError("A study needs one value of each kind for each document.")
        if not len(self.terms) == self.documents.n_terms == self.topics.words.shape[1]:
            raise ValueError("A study's terms, documents and topics do not fit together.")

    @property
    def n_documents(self) -> int:
        return self.documents.n_documents

    @property
    def n_topics(self) -> int:
        return len(self.topics.words)

    @property
    def compared(self) -> Design:
        """The design of the reported comparisons: the wording's, or without one the shares'."""
        return self.design if self.design.by else self.prevalence_design or self.design

    @cached_property
    def positions(self) -> np.ndarray:
        """Each document's row in the input."""
        return np.arange(self.n_documents) if self.rows is None else self.rows

    @cached_property
    def matrix(self) -> np.ndarray:
        """D x P features, in the user's units."""
        return self.design.matrix(self.values)

    @property
    def is_tilted(self) -> bool:
        """Whether the model's tilt lines up with the design's features."""
        return len(self.topics.tilt) == len(self.design.features)

    @cached_property
    def shares(self) -> np.ndarray:
        """D x K topic shares, inferred from the words alone."""
        if self.cut is not None:
            return self.cut.mean(self.of_passages.shares)
        return self.topics.infer_shares(self.documents)

    @cached_property
    def of_passages(self) -> "Study":
        """The study with a row for each passage, to infer and quote. Never use it as evidence."""
        if (cut := self.cut) is None:
            return self
        owners, prevalence = cut.owners, self.fitted_prevalence
        return replace(
            self,
            documents=cut.passages,
            values={name: values[owners] for name, values in self.values.items()},
            fitted_prevalence=None if prevalence is None else prevalence[owners],
            groups=self.clusters[owners],
            weights=None,
            duplicates=None if cut.texts is None else cut.texts.rank("dense").to_numpy(),
            rows=self.positions[owners],
            texts=cut.texts,
            cut=None,
        )

    @cached_property
    def token_shares(self) -> np.ndarray:
        """`shares` without the prior's pseudo-counts, which would flatten short documents."""
        prior = self.topics.prior
        lengths = self.documents.collect(document_lengths)[:, None]
        return np.maximum(self.shares * (lengths + prior.sum()) - prior, 0) / lengths

    @cached_property
    def assignments(self) -> Assignments:
        """The words' topics, inferred knowing the covariates. Never use them to predict those."""
        if self.cut is not None:
            return self.of_passages.assignments.pooled(self.cut)
        return Assignments.infer(
            self.documents, self.topics, self.matrix, self.fitted_prevalence, self.is_tilted
        )

    @cached_property
    def text_codes(self) -> np.ndarray:
        """D codes from 0, equal for identical texts."""
        return find_clusters(self.n_documents, None, self.duplicates)

    @cached_property
    def text_clusters(self) -> np.ndarray:
        """D codes from 0 for the texts that are evidence of their own.

        People give a short answer, such as "No comment", independently of each other.
        """
        is_short = self.documents.collect(document_lengths) <= _SHORT_ANSWER
        texts = np.where(is_short, -1 - np.arange(self.n_documents), self.text_codes)
        return find_clusters(self.n_documents, None, texts)

    @cached_property
    def clusters(self) -> np.ndarray:
        """D codes from 0 for the independent units: groups, or else `text_clusters`."""
        return find_clusters(self.n_documents, self.groups, self.text_clusters)

    @cached_property
    def unit_weights(self) -> np.ndarray:
        """D weights with a mean of 1."""
        weights = np.ones(self.n_documents) if self.weights is None else self.weights
        return (weights / weights.mean()).astype(np.float32)

    @property
    def n_jobs(self) -> int | None:
        """Threads for work that is not done block by block."""
        return getattr(self.documents.backend, "n_jobs", None)

    @cached_property
    def term_names(self) -> pl.Series:
        return pl.Series("term", self.terms.tolist(), pl.String)

    @cached_property
    def contrast_names(self) -> pl.DataFrame:
        return name_contrasts(self.design)

    @cached_property
    def contrast_weights(self) -> np.ndarray:
        """P x C."""
        return np.array([contrast.weights for contrast in self.design.contrasts]).T

    @cached_property
    def degrees(self) -> np.ndarray:
        """Each contrast's degrees of freedom. NaN where too few clusters bear on it."""
        # A text that is copied very often must not pass for the whole corpus.
        cells = self.clusters * self.n_documents + self.text_codes
        cells = np.unique(cells, return_inverse=True)[1]
        rows = np.unique(cells * self.n_documents + self.assignments.levels, return_index=True)[1]
        return self.regress(self.design, np.zeros((self.n_documents, 1)), rows).degrees

    @property
    def is_testable(self) -> np.ndarray:
        """For each contrast: whether enough clusters bear on it to give intervals."""
        return np.isfinite(self.degrees)

    def features_of(self, names: Container[str]) -> np.ndarray:
        """A mask of the design's features that stand for these columns."""
        return np.array([name in names for name, _ in self.design.features])

    def regress(
        self, design: Design, outcomes: np.ndarray, rows: np.ndarray | slice = slice(None)
    ) -> Estimates:
        """The design's contrasts for `outcomes` (D x K) in these rows, clustered and weighted."""
        features, contrasts = self.regressors(design)
        weights = None if self.weights is None else self.weights[rows]
        return regress(features[rows], outcomes[rows], contrasts, self.clusters[rows], weights)

    def regressors(self, design: Design) -> tuple[np.ndarray, np.ndarray]:
        """The design's features with an intercept (D x P), and its contrasts (C x P)."""
        matrix = self.matrix if design is self.design else design.matrix(self.values)
        features = matrix[:, design.identified]
        # Centring keeps years and the like well conditioned. Indicators keep their zeros.
        centre = features.mean(axis=0) * (features.min(axis=0) != 0)
        contrasts = [np.r_[0, each.weights[design.identified]] for each in design.contrasts]
        return np.column_stack([np.ones(len(matrix)), features - centre]), np.array(contrasts)


def name_contrasts(design: Design) -> pl.DataFrame:
    """The covariate and level of each contrast."""
    names = [(contrast.covariate, contrast.level) for contrast in design.contrasts]
    return pl.DataFrame(names, {"covariate": pl.String, "level": pl.String}, orient="row")


@dataclass(frozen=True)
class Subsample:
    """Some of a study's documents in memory, for tables that more would not improve."""

    study: Study
    rows: np.ndarray  # positions in the study

    @classmethod
    def draw(cls, study: Study) -> "Subsample":
        """A random sample, which is the whole of a small corpus."""
        return cls(study, study.documents.sample_rows(_SUBSAMPLE_NONZEROS, 1, _SUBSAMPLE_DOCUMENTS))

    @cached_property
    def counts(self) -> sparse.csr_array:
        return self.study.documents.take(self.rows).counts

    @cached_property
    def shares(self) -> np.ndarray:
        return self.study.shares[self.rows].astype(np.float32)

    @cached_property
    def ratios(self) -> sparse.csr_array:
        """n_dw / p(w | d). Times theta_dk beta_kw, it is the part of n_dw that topic k explains."""
        ratios = self.counts.astype(np.float32)
        words = self.study.topics.mixture.words
        divide_by_probability(sparse_rows(self.counts), words, pad(self.shares), ratios.data)
        return ratios


def distinct_rows(study: Study) -> np.ndarray:
    """The first document with each text, in a random order that never changes."""
    rows = np.sort(np.unique(study.text_codes, return_index=True)[1])
    return np.random.default_rng(0).permutation(rows)
