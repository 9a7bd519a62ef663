"""The catalogue of figures. The page and the exports both draw from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from topictilt.explore.comparisons import Comparison
from topictilt.report import effect_rows, effect_specs, over_time, themes, word_rows, word_specs
from topictilt.report.results import Results
from topictilt.report.style import Spec
from topictilt.report.topic_graph import graph_spec, topic_graph


@dataclass(frozen=True)
class Figure:
    """A figure is drawn once for each comparison or column in its `scope`, and maybe each topic.

    Its rows carry the keys: a column named as the scope, and `topic`.
    """

    title: str
    rows: Callable[[Results], pl.LazyFrame]
    layout: Callable[[Comparison], Spec]
    scope: Literal["contrast", "column"] | None = None
    by_topic: bool = False
    along: str = ""  # the title for a number or a date, which has no sides

    def spec(self, subject: Comparison) -> Spec:
        """The layout, with the title and subtitle that let it stand alone."""
        spec = self.layout(subject)
        title = self.along if self.along and subject.is_continuous else self.title
        by = {"contrast": subject.title, "column": f"By {subject.covariate}", None: ""}[self.scope]
        spec["usermeta"] |= {"title": title.replace("COLUMN", subject.covariate), "subtitle": by}
        return spec

    def subjects(self, results: Results) -> list[Comparison]:
        scopes = {"contrast": results.comparisons, "column": results.columns}
        return scopes[self.scope] if self.scope else [Comparison("")]


FIGURES = {
    "changes": Figure("Topics, against the fit", effect_rows.changes, effect_specs.changes),
    "themes": Figure(
        "Themes, by what their complaints cost", themes.themes, themes.themes_spec, "column"
    ),
    "topic_words": Figure(
        "How each side words it",
        word_rows.words,
        word_specs.panels,
        "contrast",
        True,
        "The wording at each end of COLUMN",
    ),
    "word_effects": Figure(
        "How large the differences are",
        word_rows.words,
        effect_specs.word_effects,
        "contrast",
        True,
    ),
    "word_split": Figure("Who uses each word", word_rows.words, word_specs.split, "contrast", True),
    "words_along": Figure(
        "Watch the words change", word_rows.words_along, word_specs.along, "column", True
    ),
    "topic_trend": Figure(
        "Share of the text, along COLUMN", effect_rows.trend, effect_specs.trend, "column", True
    ),
    "topic_curves": Figure(
        "Each side's share of the text", over_time.curves, over_time.curves_spec, "column", True
    ),
    "topic_divergence": Figure(
        "How far apart the wording is",
        over_time.topic_divergence,
        over_time.divergence_spec,
        "column",
        True,
    ),
    "divergence": Figure(
        "How far apart the wording is", over_time.divergence, over_time.divergence_spec, "column"
    ),
    "topic_levels": Figure(
        "Share of the text, by COLUMN", effect_rows.levels, effect_specs.levels, "column", True
    ),
    "segments": Figure(
        "Segment by segment", effect_rows.segments, effect_specs.segments, "column", True
    ),
    "general_words": Figure(
        "Words that mark a side, over all topics",
        word_rows.general_words,
        word_specs.side_panels,
        "contrast",
        along="Words that follow COLUMN, over all topics",
    ),
    "word_map": Figure("Map of the words", word_rows.word_map, word_specs.word_map, "contrast"),
    "topic_shares": Figure("Topics by share", effect_rows.topic_shares, effect_specs.topic_shares),
    "topic_correlations": Figure("Topics that occur together", topic_graph, graph_spec),
    "priorities": Figure(
        "Each topic's size, and its link with COLUMN",
        effect_rows.priorities,
        word_specs.priorities,
        "column",
    ),
    "importance": Figure(
        "Topics that come with one side",
        effect_rows.importance,
        effect_specs.importance,
        "column",
        along="Topics that come with lower or higher COLUMN",
    ),
    "topic_effects": Figure(
        "Who talks about what",
        effect_rows.topic_effects,
        effect_specs.topic_effects,
        "contrast",
        along="How the subjects change with COLUMN",
    ),
    "separation": Figure(
        "Where the wording differs most", effect_rows.separation, effect_specs.separation, "column"
    ),
    "positions": Figure(
        "Where each group stands", effect_rows.positions, effect_specs.positions, "contrast"
    ),
    "coefficients": Figure(
        "Topic coefficients", effect_rows.coefficients, effect_specs.coefficients, "contrast"
    ),
    "loadings": Figure("Word loadings", word_rows.loadings, effect_specs.loadings, "contrast"),
    "scores": Figure(
        "How much the text gives away", effect_rows.scores, effect_specs.scores, "column"
    ),
    "calibration": Figure(
        "Calibration", effect_rows.calibration, effect_specs.calibration, "column"
    ),
    "convergence": Figure("Convergence", effect_rows.convergence, effect_specs.convergence),
    "topic_search": Figure(
        "Choice of the number of topics", effect_rows.topic_search, effect_specs.topic_search
    ),
}
CHARTS = tuple(FIGURES)
