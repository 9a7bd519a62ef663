"""The commands. Their docstrings are the help; heavy imports wait until one runs."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from topictilt.errors import TopicTiltError
from topictilt.options import Extras, Options, split_pairs
from topictilt.version import __version__

if TYPE_CHECKING:
    from topictilt.analysis.state import AnalysisState
    from topictilt.api.result import Analysis

app = App(
    name="topictilt",
    help="Find the topics in a table of texts, see how a rating, party or date tilts their "
    "wording, and predict it from new text.",
    version=__version__,
    default_parameter=Parameter(
        negative_iterable=(),
        negative_none=(),
        show_default=lambda value: str(value) if value else None,
    ),
    suppress_keyboard_interrupt=False,
)
FlatOptions = Annotated[Options | None, Parameter(name="*")]
AnyText = Annotated[str, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class NewData:
    """The flags of every command that takes a saved model to data.

    Parameters
    ----------
    text
        The column of texts, if its name is not the one used in fit.
    encoder
        Where the fit's encoder is, if not in the cache: a folder, or its name, to download it.
    encoding
        The file's character encoding, such as cp1252. By default it is detected.
    header
        The file's first row names its columns. By default, as in fit, unless --text is given.
    """

    text: tuple[str, ...] = ()
    encoder: str | None = None
    encoding: str | None = None
    header: bool | None = None


_AS_IN_FIT = NewData()


@app.command(sort_key=0)
def demo(*, out: Path = Path("demo")) -> None:
    """Analyse State of the Union addresses since 1790, by date.

    Parameters
    ----------
    out
        The folder to write to.
    """
    with _compiling_ahead():
        from topictilt.analysis.outputs import check_destination
        from topictilt.api.demo import FIRST_YEAR, OPTIONS, state_of_the_union
        from topictilt.api.fitting import fit

        check_destination(out)
        analysis = fit(state_of_the_union(FIRST_YEAR), out=None, **OPTIONS)
    analysis.summary["source"] = f"State of the Union addresses since {FIRST_YEAR}"
    analysis.write(out)
    _show(analysis, out)


@app.command(sort_key=1)
def fit(data: str, /, *, out: Path, options: FlatOptions = None) -> None:
    """Fit a model, and write its report, tables and model file.

    Parameters
    ----------
    data
        A file, a quoted glob or a folder.
    out
        The folder to write to.
    """
    options = options or Options()
    with _compiling_ahead(options.threads, options.memory):
        from topictilt.api.fitting import run_fit

        _show(run_fit(data, options, Extras(), out), out)


@app.command(sort_key=2)
def predict(
    model: Path,
    data: str,
    /,
    *,
    out: Path,
    new: NewData = _AS_IN_FIT,
    threads: int | None = None,
    memory: str | None = None,
    scheduler: str | None = None,
) -> None:
    """Write every row of new data with its predictions.

    Parameters
    ----------
    model
        The model.tilt that fit wrote.
    data
        A file, a quoted glob or a folder.
    out
        The file to write: .csv, .parquet or .xlsx.
    threads
        How many threads to use. By default, one for each core.
    memory
        The memory to stay within, such as 2GB. By default, half of the machine's.
    scheduler
        The address of a Dask scheduler to run on.
    """
    from topictilt.analysis.outputs import check_not_input
    from topictilt.cli.display import say
    from topictilt.read.table import plural
    from topictilt.store import check_table_path

    check_table_path(out)
    analysis = _load(model, new, threads)
    check_not_input([out], model)
    n_rows = analysis.predict_file(
        data, out, memory=memory, scheduler=scheduler, encoding=new.encoding, header=new.header
    )
    say(f"Wrote {plural(n_rows, 'row')} to {out}")


@app.command(sort_key=3)
def explain(
    model: Path,
    text: AnyText,
    /,
    *,
    by: str | None = None,
    top: int = 10,
    encoder: str | None = None,
) -> None:
    """Show a text's prediction, its topics, and the words that moved the prediction.

    Parameters
    ----------
    model
        The model.tilt that fit wrote.
    text
        The text itself, in quotes.
    by
        The predicted column to explain. By default, the first.
    top
        How many terms to list.
    encoder
        Where the fit's encoder is, if not in the cache: a folder, or its name, to download it.
    """
    from topictilt.cli.display import show_explanation

    analysis = _load(model, NewData(encoder=encoder))
    show_explanation(analysis.predict([text]), analysis.explain([text], by, top), analysis.topics())


@app.command(sort_key=4)
def compare(data: str, /, *, out: Path | None = None, options: FlatOptions = None) -> None:
    """Score every model that suits the column, on the same folds.

    Parameters
    ----------
    data
        A file, a quoted glob or a folder.
    out
        A file to write the table to: .csv, .parquet or .xlsx.
    """
    from topictilt.api.fitting import run_comparison
    from topictilt.cli.display import show_frame

    options = options or Options()
    show_frame(run_comparison(data, options, Extras(), out), f"Held-out error in {options.by[0]}")


@app.command(sort_key=5)
def report(
    model: Path,
    data: str,
    /,
    *,
    out: Path,
    new: NewData = _AS_IN_FIT,
    quotes: bool | None = None,
    threads: int | None = None,
    memory: str | None = None,
) -> None:
    """Apply a saved model to data, and report what changed since the fit.

    Parameters
    ----------
    model
        The model.tilt that fit wrote.
    data
        A file, a quoted glob or a folder, with the texts and any other columns used in fit.
    out
        The folder to write to.
    quotes
        Quote documents in the report. By default, as in fit.
    threads
        How many threads to use. By default, one for each core.
    memory
        The memory to stay within, such as 2GB. Of larger data, a random sample is reported. By
        default, half of the machine's.
    """
    from topictilt.analysis.outputs import check_destination
    from topictilt.api.result import Analysis

    saved = _load_state(model, new, threads)
    check_destination(out, data, analysis=saved, with_model=False)
    analysis = Analysis(saved).apply(data, memory=memory, encoding=new.encoding, header=new.header)
    analysis.write(out, quotes, model=False)
    _show(analysis, out, quotes)


@app.command(sort_key=6)
def topics(
    model: Path,
    /,
    *,
    rename: tuple[str, ...] = (),
    merge: tuple[str, ...] = (),
    hide: tuple[str, ...] = (),
    split: tuple[int, ...] = (),
    unhide: tuple[str, ...] = (),
    reset: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """List a model's topics, or rename, merge and hide them in its file.

    Run report afterwards to see the changes in the report and tables.

    Parameters
    ----------
    model
        The model.tilt that fit wrote.
    rename
        A topic's new label, as ID=LABEL.
    merge
        Topics to show as one, such as 4,7.
    hide
        Topics to leave out, such as 9 or 9,12.
    split
        A merged topic to show in its parts again.
    unhide
        Hidden topics to show again.
    reset
        First undo all earlier changes.
    """
    from topictilt.cli.display import show_frame

    analysis = _load(model)
    before = analysis.naming
    if reset:
        analysis.reset_topics()
    for merged in split:
        analysis.split(merged)
    for ids in unhide:
        analysis.unhide(_ids(ids))
    for ids in merge:
        analysis.merge(_ids(ids))
    for topic, label in split_pairs("rename", rename).items():
        for each in _ids(topic):
            analysis.rename(each, label)
    for ids in hide:
        analysis.hide(_ids(ids))
    if analysis.naming != before:
        analysis.save(model)
    show_frame(analysis.topics().select("topic", "label", "share", "top_words"), "Topics")


@app.command(sort_key=7)
def validate(
    model: Path,
    data: str,
    /,
    *,
    codes: str,
    out: Path | None = None,
    separator: str | None = None,
    new: NewData = _AS_IN_FIT,
) -> None:
    """Show how well a model's topics match your own codes.

    Parameters
    ----------
    model
        The model.tilt that fit wrote.
    data
        A file, a quoted glob or a folder.
    codes
        The column of your codes, which is blank where a row is not coded.
    out
        A file for each code's best topic, such as codes.csv. Beside it go codes_matches.csv, with
        every code and topic, and codes_disagreements.csv.
    separator
        What divides several codes in a cell. By default, the first of ; | and , that occurs.
    """
    from topictilt.analysis.outputs import check_not_input
    from topictilt.cli.display import say, show_frame
    from topictilt.store import check_table_path, write_table

    paths = []
    if out is not None:
        check_table_path(out)
        ends = "", "_matches", "_disagreements"
        paths = [out.with_stem(out.stem + end) for end in ends]
        check_not_input(paths, data, model)
    found = _load(model, new).validate(
        data, codes, separator=separator, encoding=new.encoding, header=new.header
    )
    show_frame(found.codes.drop("f1", "chance_precision"), "The best topic for each code")
    for table, path in zip(found, paths, strict=False):
        write_table(table, path)
        say(f"Wrote {path}")


@app.command(sort_key=8)
def export(model: Path, /, *, out: Path, table: str | None = None) -> None:
    """Write one of a model's tables for Stata, LaTeX or a spreadsheet.

    Parameters
    ----------
    model
        The model.tilt that fit wrote.
    out
        The file to write: .csv, .parquet, .xlsx, .dta or .tex.
    table
        The table, such as topic_effects or topic_words. Without it, .tex gives the regression
        table of topic effects, and .xlsx gives all tables.
    """
    from topictilt.analysis.outputs import check_not_input
    from topictilt.cli.display import say

    check_not_input([out], model)
    _load(model).export(out, table)
    say(f"Wrote {out}")


@app.command(sort_key=9)
def replicate(
    record: Path,
    data: str | None = None,
    /,
    *,
    out: Path,
    check: bool = True,
    stop_words: str | None = None,
    encoder: str | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    scratch: str | None = None,
) -> None:
    """Run a fit again from its record, and say what differs.

    Parameters
    ----------
    record
        A folder that fit wrote, or its summary.json or model.tilt.
    data
        A file, a quoted glob or a folder. By default, the recorded name in the working folder.
    out
        The folder to write to.
    check
        Refuse inputs whose checksums are not the recorded ones.
    stop_words
        The fit's stop words, if not in the working folder under the recorded name.
    encoder
        Where the fit's encoder is, if it was a folder.
    threads
        How many threads to use. By default, one for each core.
    scheduler
        The address of a Dask scheduler to run on.
    scratch
        The folder for a streamed fit's shards and checkpoints. By default, the output folder.
    """
    from topictilt.api.replicating import run_replication
    from topictilt.cli.display import say

    places = {"threads": threads, "scheduler": scheduler, "scratch": scratch}
    given = {"stop_words": stop_words, "encoder": encoder, **places}
    analysis, differences, n_identical = run_replication(record, data, out, check, given)
    _show(analysis, out)
    for sentence in differences or ["The inputs and versions are the recorded ones."]:
        say(sentence)
    if n_identical:
        say(f"Tables that are identical to the recorded ones: {n_identical}.")


def _load(model: Path, new: NewData = _AS_IN_FIT, threads: int | None = None) -> "Analysis":
    from topictilt.api.result import Analysis

    return Analysis(_load_state(model, new, threads))


def _load_state(model: Path, new: NewData, threads: int | None) -> "AnalysisState":
    from topictilt.analysis.model_file import load_state

    state = load_state(model)
    state = state.with_encoder(new.encoder) if new.encoder else state
    options = replace(state.options, threads=threads)
    options = replace(options, text=new.text, header=True) if new.text else options
    return replace(state, options=options)


def _compiling_ahead(
    threads: int | None = None, memory: str | None = None
) -> AbstractContextManager[None]:
    """A second process needs a second core, and is outside any budget for memory."""
    from topictilt.kernels.ahead import compiling_ahead
    from topictilt.threads import count_threads

    has_room = count_threads(threads) > 1 and not memory
    return compiling_ahead() if has_room else nullcontext()


def _show(analysis: "Analysis", folder: Path, quotes: bool | None = None) -> None:
    from topictilt.cli.display import show_analysis

    shown = analysis.shown(quotes)
    show_analysis(shown.tables, shown.summary, folder)


def _ids(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise TopicTiltError(f"Topic ids are whole numbers, such as 4,7. Got '{text}'.") from None
