"""A fitted analysis: its tables, predictions, report and files."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from topictilt import store
from topictilt.analysis import applying, model_file, outputs, privacy, scoring
from topictilt.analysis.documents import RowFiles
from topictilt.analysis.regression_table import regression_table
from topictilt.analysis.replication import with_naming
from topictilt.analysis.state import AnalysisState
from topictilt.analysis.validation import Validation, validate
from topictilt.api.tables import TableMethods
from topictilt.corpus.preprocess import Preprocessor
from topictilt.errors import TopicTiltError, worded
from topictilt.explore.naming import Naming
from topictilt.explore.topic_words import topic_words
from topictilt.options import FilePath, Options
from topictilt.tables import VERBATIM, Tables

if TYPE_CHECKING:
    import altair


class Analysis(TableMethods):
    """What `fit` returns and `load` reads. Every table is a Polars frame.

    A loaded analysis has the tables that quote no document; `apply` brings the rest.

    Parameters
    ----------
    state : AnalysisState
        What a fit leaves. Call `fit` or `load`, and not this class.

    Examples
    --------
    >>> analysis = tt.fit(reviews, text="text", by="stars", topics=3)  # doctest: +SKIP
    >>> labels = analysis.topics()["label"]
    >>> effects = analysis.word_effects().to_pandas()
    """

    def __init__(self, state: AnalysisState) -> None:
        self._state, self._has_findings = state, False

    @property
    def summary(self) -> dict[str, Any]:
        """The facts that summary.json holds."""
        if not self._has_findings:
            self._state, self._has_findings = self._state.with_findings(), True
        return self._state.summary

    @property
    def model(self) -> Any:
        """The fitted estimator."""
        return self._state.model

    @property
    def options(self) -> Options:
        """The options of the fit."""
        return self._state.options

    @property
    def preprocessor(self) -> Preprocessor:
        """What turns texts into counts. Its `terms` name the model's columns."""
        return self._state.preprocessor

    @property
    def naming(self) -> Naming:
        """How topics were renamed, merged and hidden."""
        return self._state.naming

    @property
    def tables(self) -> Tables:
        """Every table by name, after any renaming, merging and hiding of topics."""
        return self._state.tables()

    def scan_documents(self) -> pl.LazyFrame:
        """The table of documents, which for a streamed fit is read from disk as needed.

        Returns
        -------
        polars.LazyFrame
            The rows and columns of `documents`.

        Examples
        --------
        >>> mean = analysis.scan_documents().select("topic_1").mean().collect()
        """
        documents = self._state.scan_documents()
        return self.documents().lazy() if documents is None else documents

    def _tables_with(self, name: str) -> Tables:
        if name == "documents" and isinstance(self._state.documents, RowFiles):
            return {**self.tables, name: self.scan_documents().collect()}
        if name == "passages" and (rows := self._scan_passages()) is not None:
            return {**self.tables, name: rows.collect()}
        if name == "topic_words":
            words = topic_words(self.model.topics_, self.preprocessor.terms, self.naming)
            return {**self.tables, name: words}
        return self.tables

    def _scan_passages(self) -> pl.LazyFrame | None:
        return self._state.scan_passages(self.options.quotes)

    def _quotes(self, given: bool | None) -> bool:
        return self.options.quotes if given is None else given

    def shown(self, quotes: bool | None = None) -> "Analysis":
        """What the report and the output files show of this analysis.

        Parameters
        ----------
        quotes : bool, optional
            Whether to quote documents. By default, as in the fit.

        Returns
        -------
        Analysis
            Itself or, without quotes, a copy without excerpts, small groups and cells in notes.
        """
        if self._quotes(quotes):
            return self
        return Analysis(replace(privacy.sendable(self._state), quoting_tables={}))

    def predict(
        self,
        data: Any,
        *,
        encoding: str | None = None,
        header: bool | None = None,
        vectors: Any = None,
    ) -> pl.DataFrame:
        """Predict the `by` columns and the topic shares of new texts.

        Parameters
        ----------
        data : str, list of str, frame or path
            A text, a list of texts, or a table or file with the text column of the fit.
        encoding : str, optional
            The file's character encoding. By default it is detected.
        header : bool, optional
            Whether the file's first row names its columns. By default, as in the fit.
        vectors : array, optional
            A row for each row of `data`, if the fit was given `vectors`.

        Returns
        -------
        polars.DataFrame
            A row for each text, in order.

            - `predicted_COLUMN`: An expected value, a date or a label.
            - `label_COLUMN`: For a scale, the label nearest to the expected value.
            - `lower_80_COLUMN`, `upper_80_COLUMN`: For a number or date, the 80% interval.
            - `lower_95_COLUMN`, `upper_95_COLUMN`: The 95% interval.
            - `probability_COLUMN_LEVEL`: For a category, each level's probability.
            - `known_terms`: How many of the text's words the model knows.
            - `no_evidence`: Whether that is none.
            - `topic_K`: The share of topic K.

        Examples
        --------
        >>> stars = analysis.predict(["The soup was stale."])["predicted_stars"]
        """
        state = scoring.for_new_data(self._state, encoding, header)
        counts = scoring.count_new(state, data, self.options.threads, vectors)
        scoring.Coverage.of(counts).warn_of_drift(self.preprocessor.known_share)
        return scoring.predict_counts(self._state, counts, self.options.threads)

    def predict_file(
        self,
        data: Any,
        path: FilePath,
        *,
        memory: str | None = None,
        scheduler: Any = None,
        encoding: str | None = None,
        header: bool | None = None,
    ) -> int:
        """Write the rows of `data` with their predictions, in bounded memory.

        Parameters
        ----------
        data : path or frame
            A file, glob, folder or table with the text column of the fit.
        path : path
            The .csv, .parquet or .xlsx file to write.
        memory : str, optional
            The memory to stay within, such as "2GB". By default, half of the machine's.
        scheduler : str or distributed.Client, optional
            A Dask client, or its scheduler's address.
        encoding : str, optional
            The file's character encoding. By default it is detected.
        header : bool, optional
            Whether the file's first row names its columns. By default, as in the fit.

        Returns
        -------
        int
            The number of rows written.

        Examples
        --------
        >>> n_rows = analysis.predict_file(reviews, "predictions.csv")
        """
        state = scoring.for_new_data(self._state, encoding, header)
        return scoring.predict_file(
            state, data, path, replace(state.options, memory=memory), scheduler
        )

    def explain(
        self, data: Any, by: str | None = None, top: int | None = 10, *, vectors: Any = None
    ) -> pl.DataFrame:
        """What moved each text's prediction.

        Parameters
        ----------
        data : str, list of str, frame or path
            A text, a list of texts, or a table or file with the text column of the fit.
        by : str, optional
            The predicted column to explain. By default, the first.
        top : int or None, default 10
            How many terms to list for a text. None lists all.
        vectors : array, optional
            A row for each row of `data`, if the fit was given `vectors`.

        Returns
        -------
        polars.DataFrame
            A row for each part of each text's score.

            - `row`: The text's place in `data`, from 0.
            - `kind`: "term", "other terms", "topic mix", "sentence vector" or "base".
            - `term`: The term, if the part is one.
            - `contribution`: What the part adds to the score.
            - `score`: The sum of the text's parts, which is its prediction before calibration.

        Examples
        --------
        >>> parts = analysis.explain(["The soup was stale."], top=5)
        """
        if not self.options.by:
            raise TopicTiltError("This model predicts no column, as it was fitted without --by.")
        by = by or self.options.by[0]
        if by not in self.options.by:
            raise TopicTiltError(
                f"'{by}' is not predicted. Choose from {', '.join(self.options.by)}."
            )
        counts = scoring.count_new(scoring.for_new_data(self._state), data, vectors=vectors)
        return self._state.predictor.explain(counts, self.preprocessor, by, top)

    def apply(
        self,
        data: Any,
        *,
        memory: str | None = None,
        encoding: str | None = None,
        header: bool | None = None,
        vectors: Any = None,
    ) -> "Analysis":
        """Measure the same topics on other data, and what changed since the fit.

        Parameters
        ----------
        data : path or frame
            A file, glob, folder or table with the fit's text column. It may lack the others.
        memory : str, optional
            The memory to stay within. Of larger data a sample is taken, and a note says so.
        encoding : str, optional
            The file's character encoding. By default it is detected.
        header : bool, optional
            Whether the file's first row names its columns. By default, as in the fit.
        vectors : array, optional
            A row for each row of `data`, if the fit was given `vectors`.

        Returns
        -------
        Analysis
            A new analysis, with this one's topics and predictor, scored on the rows new to it.
            Its findings start with any changes, from the tables `new_terms`, `overall_changes`
            and `changes`.

        Examples
        --------
        >>> recent = analysis.apply(reviews.tail(300))
        """
        state = applying.apply(
            scoring.for_new_data(self._state, encoding, header), data, memory, vectors
        )
        state.summary["notes"] = list(map(worded, state.summary["notes"]))
        return Analysis(state)

    def validate(
        self,
        data: Any,
        codes: str,
        *,
        separator: str | None = None,
        encoding: str | None = None,
        header: bool | None = None,
        vectors: Any = None,
    ) -> Validation:
        """Compare the topics with your own codes, on the rows that have any.

        A text has its largest topic or, if texts are cut, the topic of each passage.

        Parameters
        ----------
        data : path or frame
            A file, glob, folder or table with the text column of the fit.
        codes : str
            The column of your codes, which is blank where a row is not coded.
        separator : str, optional
            What divides several codes in a cell. By default, the first of ; | and , that occurs.
        encoding : str, optional
            The file's character encoding. By default it is detected.
        header : bool, optional
            Whether the file's first row names its columns. By default, as in the fit.
        vectors : array, optional
            A row for each row of `data`, if the fit was given `vectors`.

        Returns
        -------
        Validation
            Three frames. `matches` has a row for each code and topic, and `codes` has each code's
            row with the best `f1`.

            - `code`, `topic`, `label`: The pair.
            - `coded`, `found`, `both`: How many rows have the code, the topic, and both.
            - `precision`, `recall`, `f1`: `both` over `found`, over `coded`, and over their mean.
            - `chance_precision`: The precision of a topic that has nothing to do with the code.
            - `auc`: How often a row with the code has more of the topic than a row without.
            - `q_value`: The false-discovery rate at which the overlap is more than chance.

            `disagreements` has the rows on which a code and its best topic differ, surest first:
            `code`, `topic`, `kind` ("code only" or "topic only"), `row`, the topic's `share`, the
            row's `codes` and `main_topic` and, with quotes, its `text`.

        Examples
        --------
        >>> best_topics = analysis.validate(reviews, codes="city").codes
        """
        state = scoring.for_new_data(self._state, encoding, header)
        return validate(state, data, codes, separator, vectors)

    def rename(self, topic: int, label: str | None) -> Self:
        """Give a topic a label of your own.

        Parameters
        ----------
        topic : int
            The topic's id.
        label : str or None
            The label, or None for the automatic one again.

        Returns
        -------
        Analysis
            Itself, changed.
        """
        return self._name(self._state.naming.rename(topic, label))

    def merge(self, topics: Iterable[int], label: str | None = None) -> Self:
        """Show several topics as one, under the smallest of their ids.

        Parameters
        ----------
        topics : list of int
            The topics' ids.
        label : str, optional
            A label for the whole.

        Returns
        -------
        Analysis
            Itself, changed.
        """
        return self._name(self._state.naming.merge(topics, label))

    def hide(self, topics: int | Iterable[int]) -> Self:
        """Leave topics out of the tables and the report.

        Parameters
        ----------
        topics : int or list of int
            The topics' ids.

        Returns
        -------
        Analysis
            Itself, changed.
        """
        return self._name(self._state.naming.hide(_several(topics)))

    def split(self, topic: int) -> Self:
        """Undo a merge.

        Parameters
        ----------
        topic : int
            The id of any topic in it.

        Returns
        -------
        Analysis
            Itself, changed.
        """
        return self._name(self._state.naming.split(topic))

    def unhide(self, topics: int | Iterable[int]) -> Self:
        """Show hidden topics again.

        Parameters
        ----------
        topics : int or list of int
            The topics' ids.

        Returns
        -------
        Analysis
            Itself, changed.
        """
        return self._name(self._state.naming.show(_several(topics)))

    def reset_topics(self) -> Self:
        """Undo all renaming, merging and hiding.

        Returns
        -------
        Analysis
            Itself, changed.
        """
        return self._name(Naming())

    def with_tokenizer(self, tokenizer: Any) -> Self:
        """Give a loaded analysis its custom tokenizer again, since a model file holds no code.

        Parameters
        ----------
        tokenizer : callable
            The function that `fit` was given.

        Returns
        -------
        Analysis
            Itself, changed.
        """
        self._state = replace(self._state, preprocessor=self.preprocessor.with_tokenizer(tokenizer))
        return self

    def with_encoder(self, encoder: FilePath) -> Self:
        """Say where a loaded analysis finds its encoder, if that is not in the cache.

        Parameters
        ----------
        encoder : str or path
            A folder, or the Hugging Face name, which is then downloaded at the fit's revision.

        Returns
        -------
        Analysis
            Itself, changed.
        """
        self._state = self._state.with_encoder(str(encoder))
        return self

    def chart(
        self,
        name: str,
        *,
        topic: int | None = None,
        covariate: str | None = None,
        level: str | None = None,
    ) -> "altair.TopLevelMixin":
        """A figure of the report, as a chart that you can edit and save.

        Parameters
        ----------
        name : str
            The figure, such as "topic_words" or "topic_effects". `topictilt.report.CHARTS` has all.
        topic : int, optional
            The topic, for a figure of one topic.
        covariate, level : str, optional
            The column and its level. By default, the first comparison that has this figure.

        Returns
        -------
        altair.TopLevelMixin
            The chart, with its data.

        Examples
        --------
        >>> chart = analysis.chart("topic_words", topic=1)
        """
        from topictilt import report

        shown = self.shown()
        return report.chart(name, shown.tables, shown.summary, topic, covariate, level)

    def report(self, path: FilePath | None = None, quotes: bool | None = None) -> str:
        """Make the report, as one page that needs no network.

        Parameters
        ----------
        path : path, optional
            A file to write it to.
        quotes : bool, optional
            Whether to quote documents. By default, as in the fit.

        Returns
        -------
        str
            The page's HTML.
        """
        quotes = self._quotes(quotes)
        page = outputs.render_report(self.shown(quotes)._state, quotes)
        if path is not None:
            with store.replacing(path) as draft:
                draft.write_text(page, encoding="utf-8")
        return page

    def export(self, path: FilePath, table: str | None = None) -> None:
        """Write one table, or all of them as one workbook.

        Parameters
        ----------
        path : path
            A .csv, .parquet, .xlsx, .dta (Stata) or .tex (LaTeX) file.
        table : str, optional
            The table's name. Without it, .xlsx gives all but "passages" and "topic_words", and
            .tex gives "topic_effects", which in LaTeX is laid out as a regression table.

        Examples
        --------
        >>> analysis.export("effects.csv", "topic_effects")
        >>> analysis.export("effects.tex")
        """
        name = str(path).lower()
        is_workbook = name.endswith(".xlsx")
        if name.endswith(".tex") and table in (None, "topic_effects"):
            shown = self.shown()
            with store.replacing(path) as draft:
                draft.write_text(regression_table(shown.tables, shown.summary), encoding="utf-8")
        elif table == "documents":
            store.write_table(self.scan_documents(), path)
        elif table == "passages" and (rows := self._scan_passages()) is not None:
            store.write_table(
                outputs.for_reading(rows, self.topics()) if is_workbook else rows, path
            )
        elif table is not None:
            store.write_table((self if table in VERBATIM else self.shown()).table(table), path)
        elif is_workbook:
            tables = self.shown()._tables_with("documents")
            store.write_workbook({n: t for n, t in tables.items() if n != "passages"}, path)
        else:
            raise TopicTiltError("Name a table, or end the path in .xlsx to write them all.")

    def write(self, folder: FilePath, quotes: bool | None = None, model: bool = True) -> None:
        """Write the report, the model, the summary and the tables, as the command does.

        Parameters
        ----------
        folder : path
            The folder. Earlier outputs in it are replaced.
        quotes : bool, optional
            Whether to quote documents. By default, as in the fit.
        model : bool, default True
            Whether to write model.tilt.
        """
        quotes = self._quotes(quotes)
        outputs.write_folder(self.shown(quotes)._state, folder, quotes, model)

    def save(self, path: FilePath) -> None:
        """Write the model file, which `load` reads.

        Parameters
        ----------
        path : path
            The file, which by custom ends in .tilt.
        """
        model_file.save(self._state, path)

    def _name(self, naming: Naming) -> Self:
        naming.apply(self._state.general_tables)  # Refuses unknown ids before anything changes.
        self._state, self._has_findings = with_naming(self._state, naming), False
        return self

    def _repr_html_(self) -> str:
        from topictilt import report

        shown = self.shown()
        return report.notebook_html(shown.tables, shown.summary)

    def __repr__(self) -> str:
        facts, columns = self._state.summary, self.options.by or self.options.prevalence
        return (
            f"<Analysis of {facts['documents']:,} documents by {', '.join(columns)}: "
            f"{facts['topics']} topics, {facts['terms']:,} terms>"
        )


def _several(topics: int | Iterable[int]) -> Iterable[int]:
    return topics if isinstance(topics, Iterable) else [topics]


def save(model: Any, path: FilePath) -> None:
    """Write an analysis, or one of this package's estimators, to a model file.

    Parameters
    ----------
    model : Analysis or estimator
        What to write. The file holds no document.
    path : path
        The file, which by custom ends in .tilt.

    Examples
    --------
    >>> tt.save(analysis, "model.tilt")
    """
    model_file.save(model._state if isinstance(model, Analysis) else model, path)


def load(path: FilePath) -> Analysis | Any:
    """Read what `save` or `fit` wrote. Loading runs no code from the file.

    Parameters
    ----------
    path : path
        A model file of this release or an earlier one.

    Returns
    -------
    Analysis or estimator
        Whichever was saved.

    Examples
    --------
    >>> analysis.save("model.tilt")
    >>> predictions = tt.load("model.tilt").predict(["The soup was stale."])
    """
    model = model_file.load(path)
    return Analysis(model) if isinstance(model, AnalysisState) else model
