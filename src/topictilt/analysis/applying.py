"""Apply a model that was fitted before to other data, which may lack any column but the text."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from topictilt import progress
from topictilt.analysis import changes, privacy, summary
from topictilt.analysis.baseline import Baseline, counts_of
from topictilt.analysis.documents import documents_table
from topictilt.analysis.given_data import mark_fitted, rescore
from topictilt.analysis.held_out import held_out_summary
from topictilt.analysis.methods.evidence import describe_evidence
from topictilt.analysis.passages import passages_and_mentions
from topictilt.analysis.pipeline import designs_of, explore, study_of
from topictilt.analysis.scoring import Coverage
from topictilt.analysis.state import AnalysisState, split_tables
from topictilt.covariates.design import Design, Designs
from topictilt.data.corpus import Corpus
from topictilt.data.plan import read_corpus_like
from topictilt.errors import TopicTiltError
from topictilt.read import Source
from topictilt.tables import TABLES
from topictilt.threads import serial_blas

_LEAST_FILLED = 0.5  # To study an emptier column would leave most of the texts out.


def apply(
    state: AnalysisState, source: Source, memory: str | None, vectors: Any = None
) -> AnalysisState:
    """Keep the topics and the predictor; measure `source`, and how it differs from the fit."""
    options, preprocessor, topics = state.options, state.preprocessor, state.model.topics_
    # A guessed column still makes the clusters, and is still not among the options.
    group = options.named_group or state.summary["group"]
    texts = read_corpus_like(
        source, replace(options, memory=memory), preprocessor, state.designs.columns, group, vectors
    )
    Coverage.of(counts_of(texts)).warn_of_drift(preprocessor.known_share)
    baseline = state.baseline or Baseline.from_tables(
        state.general_tables, state.summary, state.predictor.columns
    )
    corpus, designs, column_notes = _studied(texts, state.designs, baseline.checksum)
    facts: dict[str, Any] = {**state.summary, **summary.describe_data(corpus)}
    is_same_data = facts["checksum"] == state.summary["checksum"]
    is_training_data = facts["checksum"] == baseline.checksum
    with serial_blas():
        studied, designs = _with_own_levels(corpus, designs)
        study = study_of(studied, designs, topics)
        with progress.stage("Measuring effects"):
            tables, notes = explore(study, corpus)
        scores, assigned, seen, score_note = rescore(
            state.predictor, corpus, state.general_tables["scores"], is_training_data
        )
        documents = documents_table(corpus, topics, assigned, study.shares, np.inf)
        assert isinstance(documents, pl.DataFrame)
        whole = replace(corpus, metadata=texts.metadata)
        # A predictor cannot know ratings that it never saw, or that the data lacks.
        is_new = state.predictor.seen is not None and not seen.any()
        is_new |= not set(corpus.options.by) >= set(options.by)
        passages, mentions = passages_and_mentions(
            whole, whole, study, documents, state.predictor, is_new, np.inf, is_new
        )
        # A sample of the fit's own data has another checksum.
        if is_training_data or (texts.positions is not None and seen[texts.rows].all()):
            found = changes.unchanged()
        else:
            # Short texts often match the fit's by chance, and leaving those out would be biased.
            known = state.predictor.seen
            earlier = seen & bool(known and seen.any() and known.is_within(corpus))
            found = changes.compare(baseline, texts, topics, documents, earlier)
    if found.is_unfit is not None and "fits_no_theme" not in documents:
        documents.insert_column(documents.width - 1, pl.Series("fits_no_theme", found.is_unfit))
    # The same texts can come without their groups, or under other names.
    state = privacy.with_only_groups(state, corpus.group_names if is_same_data else ())
    lasting = ("fit", "groups") if is_same_data else ("fit",)
    kept = {name for name, spec in TABLES.items() if spec.describes in lasting}
    tables |= {"mentions": mentions.table(), **found.tables, **summary.data_tables(studied)}
    tables |= {name: table for name, table in state.general_tables.items() if name in kept}
    described = state.general_tables["topics"].drop("share")
    tables["topics"] = tables["topics"].update(described, on="topic")
    fitted = state.general_tables["topic_effects"]
    if is_same_data and "robustness" in fitted and fitted.height == tables["topic_effects"].height:
        tables["topic_effects"] = tables["topic_effects"].with_columns(fitted["robustness"])
    tables["scores"], facts["held_out"] = scores, held_out_summary(scores, options.by)
    facts |= {"applied": True, "source": summary.name_of(source), "seconds": None}
    facts |= {"sampled": corpus.positions is not None, "compared": found.compared}
    facts["absent"] = [name for name in options.covariates if name not in corpus.columns]
    facts["notes"] = [score_note, *column_notes, *found.notes, *summary.data_notes(corpus), *notes]
    state = replace(
        state,
        summary=facts,
        baseline=baseline,
        new_shares=found.shares,
        large_groups=privacy.large_groups(corpus),
        passages=passages,
        mentions=mentions,
        documents=mark_fitted(documents, state.predictor, seen),
        **split_tables(tables),
    )
    state = state if is_same_data else privacy.with_only_levels(state, texts)
    return replace(state, evidence_methods=describe_evidence(state, studied, designs))


def _studied(texts: Corpus, fitted: Designs, checksum: str) -> tuple[Corpus, Designs, list[str]]:
    """The data with the columns whose effects it can show, their designs, and notes."""
    options, notes = texts.options, list[str]()
    if whole := _with(texts, list(options.covariates), options.interaction):
        is_filled = whole[0].n_documents >= _LEAST_FILLED * texts.n_documents
        if is_filled or summary.describe_data(whole[0])["checksum"] == checksum:
            return whole[0], fitted, notes
    filled = {name: np.isfinite(values).mean() for name, values in texts.values.items()}
    names = [name for name in options.covariates if filled[name] >= _LEAST_FILLED]
    for name in options.covariates:
        if name not in names:
            lack = f"Most rows have no '{name}'" if filled[name] else f"The data has no '{name}'"
            notes.append(f"{lack}, so its effects are left out.")
    nothing = Design((), (), (), np.empty(0, bool))
    found = _narrowed(texts, [], ()), Designs({}, nothing, nothing, None)
    kept: list[str] = []
    # Controls come last, as they are of no use alone.
    for name in sorted(names, key=lambda name: name in options.control):
        if not kept and name in options.control:
            break
        if wider := _with(texts, [*kept, name], ()):
            found, kept = wider, [*kept, name]
        else:
            notes.append(
                f"Column '{name}' varies too little in this data, or only with another column, so "
                "its effects are left out."
            )
    if options.interaction and kept:
        notes.append("Interactions are left out.")
    return found[0], replace(found[1], prior=None), notes


def _with_own_levels(corpus: Corpus, designs: Designs) -> tuple[Corpus, Designs]:
    """Without the levels that the data lacks, which have no effects. The predictor keeps them."""
    columns, values = dict(corpus.metadata.columns), dict(corpus.metadata.values)
    for name, column in corpus.columns.items():
        if column.levels:
            columns[name], values[name] = column.narrowed(values[name], corpus.in_use)
    if all(columns[name].levels == column.levels for name, column in corpus.columns.items()):
        return corpus, designs
    studied = replace(corpus, metadata=replace(corpus.metadata, columns=columns, values=values))
    return studied, replace(designs_of(studied), prior=None)


def _with(
    texts: Corpus, names: list[str], interaction: tuple[str, ...]
) -> tuple[Corpus, Designs] | None:
    """None if one of these columns is constant, or determined by the rest."""
    try:
        corpus = _narrowed(texts, names, interaction)
        return corpus, designs_of(corpus)
    except TopicTiltError:
        return None


def _narrowed(texts: Corpus, names: list[str], interaction: tuple[str, ...]) -> Corpus:
    """With only these columns, and in use the rows that have them."""
    options, metadata = copy(texts.options), texts.metadata  # `replace` refuses to name no column.
    for role in "by", "control", "prevalence":
        vars(options)[role] = tuple(name for name in vars(options)[role] if name in names)
    vars(options)["interaction"] = interaction
    metadata = replace(
        metadata,
        columns={name: one for name, one in metadata.columns.items() if name in names},
        values={name: values for name, values in metadata.values.items() if name in names},
    )
    corpus = Corpus.of(
        options, texts.preprocessor, metadata, texts.counts, texts.all_texts, texts.positions
    )
    return replace(corpus, metadata=replace(metadata, values=texts.metadata.values))
