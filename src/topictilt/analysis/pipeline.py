"""From a corpus to its results: the steps of a fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from topictilt import progress
from topictilt.analysis import privacy, summary
from topictilt.analysis.baseline import Baseline
from topictilt.analysis.documents import Assigned, assign_held_out, documents_table
from topictilt.analysis.held_out import Assessment, assess, held_out_summary
from topictilt.analysis.methods.evidence import describe_evidence
from topictilt.analysis.methods.fitting import describe_fitting
from topictilt.analysis.passages import passage_notes, passages_and_mentions
from topictilt.analysis.predictor import as_target
from topictilt.analysis.regression_table import effect_columns
from topictilt.analysis.robustness import with_robustness
from topictilt.analysis.state import AnalysisState, split_tables
from topictilt.blocks.documents import VECTORS
from topictilt.catalog import MODELS
from topictilt.corpus.keywords import find_keywords
from topictilt.covariates.design import Designs
from topictilt.data.corpus import Corpus
from topictilt.data.metadata import Metadata
from topictilt.data.plan import RowPlan
from topictilt.errors import TopicTiltError
from topictilt.evaluate.choose_topics import (
    GIVEN,
    Choice,
    choose_topics,
    describe_choice,
    leave_room,
)
from topictilt.evaluate.stability import resamples, stability
from topictilt.explore.overview import Refit, explore_all
from topictilt.explore.quotes.vocabulary import REMOVED, own_stop_words
from topictilt.explore.study import HeldOut, Study
from topictilt.explore.without_wording import share_tables
from topictilt.inference.fitting.spectral import sample_rows
from topictilt.inference.guide import FEWEST_VECTORS
from topictilt.inference.topics import Topics
from topictilt.models.building import build_model, fit_model
from topictilt.models.tables import model_tables
from topictilt.options import AUTO, Options, as_pairs
from topictilt.tables import Tables
from topictilt.threads import count_threads, meanwhile


def fit(plan: RowPlan, options: Options) -> AnalysisState:
    """Fit the topics and the predictor, and measure what they show."""
    whole, sample, preprocessor = plan.whole, plan.sample, plan.whole.preprocessor
    options = replace(options, encoder=preprocessor.encoder.name if preprocessor.encoder else None)
    keywords = find_keywords(options.keyword_topics, preprocessor)
    options = replace(options, keywords=as_pairs(keywords.known))
    designs = designs_of(plan.for_topics)
    if sample is not plan.for_topics:
        designs_of(sample)  # Refuses a sample in which a column is constant, or determined.
    has_topics = MODELS[options.model].has_topics
    choice = count_topics(sample, designs) if has_topics else Choice(1, None)
    model = _build(options, sample.metadata, choice.n_topics)
    if keywords.columns:
        model.set_params(keywords=keywords.columns)
    # A limit on memory leaves room for one step at a time.
    n_jobs = whole.options.threads if sample is whole and options.memory is None else 1
    is_overlapped = count_threads(n_jobs) > 1 and bool(options.by)
    if is_overlapped:
        _ = plan.for_predictor.folds  # Its refusal would otherwise come after all the tables.
    with meanwhile(partial(assess, plan.for_predictor, sample, clone(model)), n_jobs) as assessed:
        with progress.stage("Fitting topics"):
            notes = keywords.notes + _fit_topics(model, designs, plan.for_topics)

        @cache
        def predicted() -> tuple[Assessment, Assigned]:
            with progress.stage("Fitting the predictor"):
                assessment = assessed()
            return assessment, assign_held_out(plan, assessment.predictor, assessment.predictions)

        if not is_overlapped:
            predicted()  # The predictor needs the most memory, and goes before the tables take any.
        study = study_of(sample, designs, model.topics_)
        # Rough refits cannot find DiscLDA's class topics.
        refit = with_robustness if "n_components" in model.get_params() else None
        with progress.stage(
            "Fitting the predictor and effects" if is_overlapped else "Measuring effects"
        ):
            found, effect_notes = explore(
                study, sample, lambda: _held_out_in_sample(plan, predicted()[1]), n_jobs, refit
            )
        assessment, assigned = predicted()
    tables = {
        **found,
        **({} if choice.search is None else {"topic_search": choice.search}),
        **summary.data_tables(whole),
        **assessment.tables,
        **model_tables(model, preprocessor.terms, designs.first.name, designs.first.levels),
        "convergence": _convergence(model),
        "signature_terms": preprocessor.signature_terms,
        "own_stop_words": own_stop_words(preprocessor),
    }
    labels = [*keywords.known, *tables["topics"]["label"][len(keywords.known) :]]
    tables["topics"] = tables["topics"].with_columns(label=pl.Series(labels))
    tables["positions"] = tables["positions"].filter(pl.col("covariate").is_in(assessment.placed))
    if options.stability:
        scores = _stability(model, designs, plan.for_topics, options.stability)
        tables["topics"] = tables["topics"].with_columns(stability=scores)
    facts = summary.describe_fit(plan, options, model)
    facts["removed_terms"] = {name: tables[name].height for name in REMOVED}
    facts |= describe_choice(choice, facts["topics"])
    facts["held_out"] = held_out_summary(tables["scores"], options.by)
    notes += _vector_notes(sample, model.topics_)
    facts["notes"] += [*notes, *assessment.notes, *effect_notes, *passage_notes(sample)]
    shares = study.shares if sample is whole else None
    room, predictor = plan.budget.room, assessment.predictor
    documents = documents_table(whole, study.topics, assigned, shares, room)
    passages, mentions = passages_and_mentions(
        whole, sample, study, documents, predictor, True, room
    )
    tables["mentions"] = mentions.table()
    state = AnalysisState(
        # The model file is for sending on, so it names nothing of this machine.
        replace(options, stop_words=None, memory=None, scheduler=None, scratch=None),
        preprocessor,
        designs,
        model,
        assessment.predictor,
        facts,
        baseline=Baseline.of(plan, study, assessment.predictions, facts["checksum"]),
        large_groups=privacy.large_groups(whole),
        documents=documents,
        passages=passages,
        mentions=mentions,
        **split_tables(tables),
    )
    fitting, evidence = describe_fitting(state, plan), describe_evidence(state, sample, designs)
    state = replace(state, fit_methods=fitting, evidence_methods=evidence)
    return state if options.named_group else privacy.with_only_groups(state, ())


def designs_of(corpus: Corpus) -> Designs:
    return Designs.of(corpus.columns, corpus.values, corpus.options)


def check_model(options: Options, metadata: Metadata) -> None:
    """Refuse an unsuitable model before the long work."""
    model = _build(options, metadata, n_topics=1)
    if options.keywords and "keywords" not in model.get_params():
        raise TopicTiltError(
            f"{MODELS[options.model].title} has no topics that keywords can name. Leave out "
            "--keywords, or choose another --model."
        )


def count_topics(sample: Corpus, designs: Designs) -> Choice:
    """The number of topics asked for, or else the one that a search finds, with its table."""
    options = sample.options
    given = options.model_settings.get("n_components", options.topics)
    if given != AUTO:
        return Choice(int(given), GIVEN)
    units, owners = sample.topic_units
    design = designs.wording.matrix(sample.values)[owners]
    groups, copies = sample.named_groups, sample.copies
    if (cut := sample.cut) is not None:
        # Single passages are held out, with their copies: a few whole texts give too noisy a curve.
        places = np.arange(len(cut.owners)) - cut.firsts[owners]
        groups, copies = None, copies[owners].astype(np.int64) * (places.max() + 1) + places
    has_vectors = VECTORS in units.take(np.arange(1)).columns
    with progress.stage("Choosing the number of topics"):
        choice = choose_topics(units, design, groups, copies, has_vectors)
    return leave_room(choice, units, len(options.keywords))


def _build(options: Options, metadata: Metadata, n_topics: int) -> Any:
    is_categorical = bool(metadata.columns[options.by[0]].levels) if options.by else None
    return build_model(
        options.model,
        is_categorical,
        n_topics,
        options.seed,
        options.threads,
        options.model_settings,
    )


def _fit_topics(model: Any, designs: Designs, corpus: Corpus) -> list[str]:
    """Fit the model to whichever columns it can use. Returns notes on the others."""
    values, wording = corpus.values, designs.wording
    design, first = wording.matrix(values), designs.first
    y, n_own = None, 0
    if wording.by:
        y = as_target(first, values[first.name] if first.levels else design[:, 0])
        n_own = len(wording.by[0].names)
    further = design[:, n_own : wording.n_by], design[:, wording.n_by :]
    units, owners = corpus.topic_units
    y, covariates, controls, prior = _spread(owners, y, *further, designs.prior_matrix(values))
    asked_for_prevalence = len(designs.shares.by) > len(wording.by)
    groups, copies = _spread(owners, corpus.named_groups, corpus.copies)
    return fit_model(
        model, units, y, covariates, controls, prior, asked_for_prevalence, groups, copies
    )


def _stability(model: Any, designs: Designs, corpus: Corpus, n_refits: int) -> np.ndarray:
    def refit(other: Any, kept: np.ndarray) -> None:
        mask = np.zeros_like(corpus.in_use)
        mask[corpus.rows[kept]] = True
        _fit_topics(other, designs, corpus.narrowed(mask))

    y = corpus.values[designs.first.name]
    return stability(model, refit, list(resamples(y, corpus.groups, corpus.copies, n_refits)))


def _vector_notes(sample: Corpus, topics: Topics) -> list[str]:
    encoder = sample.preprocessor.encoder
    if encoder is None or topics.guide is not None or len(topics.words) == 1:
        return []
    cause = "this model's way of fitting cannot use them"
    if encoder.name is None and sample.cut is not None:
        cause = "they are of whole texts, and the topics are of passages. See --passages none"
    else:
        units, needed = sample.topic_units[0], FEWEST_VECTORS * len(topics.words)
        vectors = units.take(sample_rows(units)).columns.get(VECTORS)
        if vectors is not None and len(np.unique(vectors, axis=0)) < needed:
            cause = "too few of them differ"
    return [f"The vectors help the predictor but do not guide the topics, because {cause}."]


def _spread(owners: np.ndarray | slice, *arrays: np.ndarray | None) -> Any:
    """Give each passage its document's values."""
    return [None if values is None else values[owners] for values in arrays]


def study_of(corpus: Corpus, designs: Designs, topics: Topics) -> Study:
    return Study(
        corpus.documents,
        corpus.preprocessor.terms,
        topics,
        designs.columns,
        corpus.values,
        designs.wording,
        prevalence_design=designs.shares,
        fitted_prevalence=designs.prior_matrix(corpus.values),
        groups=corpus.groups,
        group_names=corpus.group_names,
        group_column=corpus.metadata.group_column,
        weights=corpus.weights,
        duplicates=corpus.copies,
        rows=corpus.locate(corpus.rows),
        texts=corpus.texts,
        preprocessor=corpus.preprocessor,
        cut=corpus.cut,
    )


def explore(
    study: Study,
    corpus: Corpus,
    held_out: Callable[[], HeldOut] = dict,
    n_jobs: int | None = 1,
    refit: Refit | None = None,
) -> tuple[Tables, list[str]]:
    """The study's tables, and notes. The last three arguments are those of `explore_all`."""
    options = corpus.options
    listing: dict[str, Any] = {"n_words": options.words, "ranking": options.ranking}
    if options.by:
        tables, notes = explore_all(
            study, held_out, corpus.segments, options.seed, n_jobs=n_jobs, refit=refit, **listing
        )
    else:
        tables, notes = share_tables(study, options.words), []
        if refit:
            tables["topic_effects"] = refit(study, tables["topic_effects"])
    return tables | {"effect_columns": effect_columns(study)}, notes


def _held_out_in_sample(plan: RowPlan, assigned: Assigned) -> HeldOut:
    """The held-out predictions of the sample's documents, and NaN for those that have none."""
    sources = assigned.sources[plan.sample.locate(plan.sample.rows)]
    predictions = {name: values[sources] for name, values in assigned.held_out.items()}
    for values in predictions.values():
        values[sources < 0] = np.nan
    return predictions


def _convergence(model: Any) -> pl.DataFrame:
    history = model.history_
    passes = {"log_likelihood": history.log_likelihoods, "change": history.changes}
    return pl.DataFrame(passes, dict.fromkeys(passes, pl.Float64)).with_row_index("step", 1)
