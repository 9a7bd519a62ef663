"""How the effects were estimated and tested, on the data of a fit or on other data."""

from collections.abc import Iterator
from typing import NamedTuple

from topictilt.analysis.state import AnalysisState
from topictilt.covariates.design import Designs
from topictilt.data.corpus import Corpus
from topictilt.explore.changes import N_FAMILIES
from topictilt.explore.methods.wording import named
from topictilt.explore.support import DISCOVERY
from topictilt.read.table import plural
from topictilt.stats.folds import NEW, UNCHECKED
from topictilt.version import __version__

Sentences = Iterator[str]


class _Measured(NamedTuple):
    state: AnalysisState
    corpus: Corpus  # the documents that the effects rest on
    designs: Designs  # of the columns that it has

    @property
    def has_topics(self) -> bool:
        return self.state.summary["topics"] > 1

    def has(self, table: str, column: str) -> bool:
        found = self.state.general_tables.get(table)
        return found is not None and column in found and found[column].is_not_null().any()


def describe_evidence(state: AnalysisState, corpus: Corpus, designs: Designs) -> str:
    measured = _Measured(state, corpus, designs)
    parts = _data, *(_EFFECTS if corpus.options.covariates else ()), _changes
    return " ".join(sentence for part in parts for sentence in part(measured))


def _data(measured: _Measured) -> Sentences:
    summary, size = measured.state.summary, measured.corpus.n_documents
    if not summary.get("applied"):
        if size < summary["documents"]:
            yield f"Effects were estimated on a sample of {plural(size, 'document')}."
        return
    yield (
        f"We then applied the model, without refitting it, to "
        f"{'a sample of ' * summary['sampled']}{plural(size, 'document')} in topictilt "
        f"{__version__}{', and estimated the effects on those' * bool(measured.designs.columns)}."
    )
    plans = set(measured.state.general_tables["scores"]["folds"])
    if NEW in plans:
        yield "The predictor was also scored on those of them that it had not learnt from."
    if UNCHECKED in plans:
        yield "The predictor was also scored on them, though it may have learnt from some."


def _word_effects(measured: _Measured) -> Sentences:
    options, design = measured.corpus.options, measured.designs.wording
    if not options.by:
        return
    columns = named([*options.by, *options.control])
    pairs = "".join(f", and on the interaction “{pair.name}”" for pair in design.interactions)
    exposure = "the tokens of its topics" if measured.has_topics else "the document's length"
    yield (
        f"A term's effect is its log rate ratio in a Poisson regression on {columns}{pairs}, with "
        f"{exposure} as the exposure."
    )
    yield (
        "Words were listed by probability times tilt (Rabinovich and Blei 2014), whatever the "
        "evidence."
        if options.ranking == "paper"
        else "A side's word lists hold only terms whose effect is supported."
    )


def _topic_effects(measured: _Measured) -> Sentences:
    options, design = measured.corpus.options, measured.designs.shares
    if measured.has_topics:
        pairs = "".join(f", and on the interaction “{pair.name}”" for pair in design.interactions)
        yield (
            "Effects on topics come from least-squares regressions of the documents' topic shares "
            f"on {named(options.covariates)}{pairs}, and take the topics as given."
        )
    columns = measured.designs.columns
    if lines := [name for name in options.by if columns[name].kind != "category"]:
        yield f"The effects of {named(lines)} are linear."
    if options.control:
        yield f"We controlled for {named(options.control)}, and report no effect for controls."


def _weights(measured: _Measured) -> Sentences:
    if measured.corpus.weights is not None:
        yield (
            f"Effects were weighted by “{measured.state.options.weight}”, but the model was fitted "
            "without weights."
        )


def _tests(measured: _Measured) -> Sentences:
    state, corpus, _ = measured
    group, units = state.summary["group"], "distinct text"
    if corpus.groups is not None:
        guessed = "" if state.options.named_group else ", which the program took for authors"
        units = f"“{group}” ({plural(corpus.n_groups, 'group')}{guessed})"
    approximated = ", approximated for terms" * bool(corpus.options.by)
    yield (
        f"Intervals are 95%, from the CR2 cluster-robust variance{approximated} (Bell and "
        f"McCaffrey 2002; Pustejovsky and Tipton 2018), clustered by {units}. Copies and "
        "near-copies of a text shared a cluster, except answers of up to three terms."
    )
    yield (
        "An effect's p-value is the larger (Berger 1982) of the robust test's and that of a "
        "permutation test by exact moments (Pitman 1937; Freedman and Lane 1983)"
        + (
            ", which used topic shares inferred from the words alone."
            if measured.has_topics
            else "."
        )
        + " Where the second did not confirm an effect, its interval was extended past zero."
    )


def _discoveries(measured: _Measured) -> Sentences:
    weighted = (
        ", and for terms half of the allowance was shared out by use (Genovese, Roeder and "
        "Wasserman 2006)"
    )
    yield (
        f"An effect counts as supported at a false-discovery q-value of at most {DISCOVERY} within "
        f"its table and comparison (Benjamini and Hochberg 1995)"
        f"{weighted * bool(measured.corpus.options.by)}."
    )
    if measured.corpus.groups is not None:
        yield (
            "One that is supported only with distinct texts as the units is marked as holding in "
            "these texts, and not across groups."
        )


def _robustness(measured: _Measured) -> Sentences:
    if measured.has("topic_effects", "robustness"):
        yield (
            "An effect on a topic is a finding only if it returned in most of five rough refits, "
            "each to about nine tenths of the data and with at most one topic more or fewer."
        )


def _divergence(measured: _Measured) -> Sentences:
    if measured.has("divergence", "separation"):
        column = measured.state.general_tables["divergence"]["segment_column"][0]
        yield (
            f"The sides' distance in wording within each segment of “{column}” is the terms' mean "
            "squared slope, from products of independent folds, and is akin to partisanship "
            "(Gentzkow, Shapiro and Taddy 2019)."
        )


def _complaints(measured: _Measured) -> Sentences:
    if measured.has("mentions", "cost"):
        yield (
            "A complaint is a text or passage whose held-out predicted rating is more than an "
            "eighth of the scale below the mean. A topic's cost is the fall in the rating with a "
            "complaint on it, by least squares. Topics are ranked by that cost times the share of "
            "all texts that complain of them."
        )


def _changes(measured: _Measured) -> Sentences:
    if measured.state.summary.get("compared"):
        yield (
            "The new texts were compared with what the model keeps of its own. The q-values of "
            f"changes were multiplied by {N_FAMILIES} (Bonferroni), for the kinds of change."
        )


_EFFECTS = (
    *(_word_effects, _topic_effects, _weights),
    *(_tests, _discoveries, _robustness, _divergence, _complaints),
)
