"""The options of a fit, for Python and the command line alike.

`--help` imports this file, so it imports nothing slow.
"""

import csv
import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Literal,
    TypeVar,
    dataclass_transform,
    get_args,
    get_origin,
)

from topictilt import limits
from topictilt.catalog import ModelName
from topictilt.errors import OPTION_TYPES, TopicTiltError

AUTO = "auto"
NO_GROUP = "none"
PLACES = ("threads", "scheduler", "scratch")  # These say where the work runs, and change no result.

Given = TypeVar("Given", contravariant=True)
Kept = TypeVar("Kept", covariant=True)
Class = TypeVar("Class", bound=type)


class Takes(Generic[Given, Kept]):
    """The type of an option that Python gives in several forms, and that is kept in one.

    Type checkers read the two types off a descriptor's methods. Nothing calls these.
    """

    if TYPE_CHECKING:

        def __set__(self, options: object, value: Given) -> None: ...
        def __get__(self, options: object, owner: type) -> Kept: ...


FilePath = str | os.PathLike[str]
Names = Takes[str | Iterable[str] | None, tuple[str, ...]]
Pairs = Takes[Mapping[str, Any] | str | Iterable[str] | None, tuple[str, ...]]


def option(default: Any, help: str, in_python: str = "") -> Any:
    """An option's default and help. Only `help(tt.fit)` adds what `in_python` says."""
    return field(default=default, metadata={"help": help, "in_python": in_python})


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
def option_class(cls: Class) -> Class:
    """A frozen dataclass of options, with the docstring from which the command takes its help."""
    entries = []
    for name, kind in cls.__annotations__.items():
        given, kept = get_args(kind) if get_origin(kind) is Takes else (kind, kind)
        cls.__annotations__[name] = OPTION_TYPES[name] = kept
        declared = getattr(cls, name)
        declared.metadata = {**declared.metadata, "takes": given}
        entries.append(f"{name}\n    {declared.metadata['help']}")
    cls.__doc__ = "\n".join([f"{cls.__doc__}\n", "Parameters", "----------", *entries])
    dataclass(frozen=True, kw_only=True)(cls)
    return cls


@option_class
class Options:
    """What to fit, and how. Each field is a flag of the command and a keyword of `fit`."""

    text: Names = option(
        (), "The column of texts. Several, such as a title and a body, are joined."
    )
    by: Names = option(
        (),
        "A column that tilts the wording and is predicted: a number, date or category. With "
        "several, each one's effects hold the others fixed.",
    )
    topics: int | Literal["auto"] = option(
        "auto", 'The number of topics, or "auto" to search for it.'
    )
    keywords: Takes[
        Mapping[str, str | Iterable[str]] | FilePath | Iterable[str] | None, tuple[str, ...]
    ] = option(
        (),
        "A topic of your own, as NAME=word,word,a phrase, or a file with one on each line. These "
        "topics come first, and count among the topics.",
        in_python="Or a dict of lists.",
    )
    model: ModelName = option("irtm", "The model of topics and wording.")
    plain: bool = option(
        False, "Fit the paper's IRTM: one tilt for all topics, and a prior that no column changes."
    )
    id: str | None = option(None, "A column that names each row in documents.csv.")
    control: Names = option((), "A column to hold fixed, and not predict.")
    prevalence: Names = option(
        (),
        "A column that changes how much topics are discussed, but not their wording. It can stand "
        "without `by`.",
    )
    interaction: Names = option((), 'Two columns whose effects multiply, written "party:date".')
    group: Takes[str | Literal[False] | None, str | None] = option(
        None,
        "A column of authors or products. Intervals, folds and the vocabulary then respect "
        "them. By default a column that looks like an author is taken, and its values are never "
        'shown; "none" turns that off.',
    )
    weight: str | None = option(None, "A column of survey weights.")
    segment: str | None = option(
        None, "A column by which to break down what matters most. By default, a date's months."
    )
    kind: Pairs = option(
        (),
        "How to read a column, as COLUMN=KIND: number, date, category, number-point, "
        "number-comma, date-dmy or date-mdy.",
        in_python="Or a dict.",
    )
    reference: Pairs = option(
        (),
        "The level to compare a category's others with, as COLUMN=LEVEL.",
        in_python="Or a dict.",
    )
    encoding: str | None = option(
        None, "The file's character encoding, such as cp1252. By default it is detected."
    )
    header: bool = option(
        True, "The file's first row names its columns. Without, they are column_1, column_2 and on."
    )
    order: Pairs = option(
        (),
        "A column's labels from low to high, as COLUMN=low,middle,high, to analyse it as a scale. "
        "Put double quotes around a label that holds a comma.",
        in_python="Or a dict of lists.",
    )
    missing: Takes[Mapping[str, Any] | str | float | Iterable[Any] | None, tuple[str, ...]] = (
        option(
            (),
            "A value that means no value, such as NA or -1. COLUMN=VALUE limits it to one column.",
            in_python="Or a list of values, or a dict of them by column.",
        )
    )
    keep_outliers: bool = option(
        False, "Keep values far outside a scale or a range of dates, such as 99 among ratings."
    )
    stop_words: Takes[FilePath | Iterable[str] | None, str | None] = option(
        None,
        "A file of words to leave out, one on each line, besides the language's list.",
        in_python="Or the words themselves.",
    )
    language: str | None = option(
        None, 'A two-letter code for stop words and stemming, or "none". By default it is detected.'
    )
    stem: bool = option(False, "Count the forms of a word together.")
    phrases: bool = option(True, 'Join words that keep together, such as "border security".')
    weighting: Literal["counts", "log", "presence"] = option(
        "counts", "What a term weighs in a document that repeats it."
    )
    min_documents: int | None = option(
        None, "How many documents a term needs. The default suits the corpus's size."
    )
    max_terms: int | None = option(None, "The most terms that the topics use.")
    passages: Literal["auto", "sentence", "paragraph", "none"] = option(
        "auto",
        "Fit the topics to sentences or paragraphs, and not to whole texts. By default, a few "
        "long texts are cut into paragraphs.",
    )
    encoder: Takes[FilePath | None, str | None] = option(
        None,
        "A pretrained sentence encoder, whose vectors guide the topics and help the predictor: a "
        "folder, or a Hugging Face name such as Xenova/all-MiniLM-L6-v2, which is downloaded once.",
    )
    set: Pairs = option(
        (),
        "A parameter of the model's estimator, as NAME=VALUE, such as method=online or "
        "topic_tilt=false.",
        in_python="Or a dict.",
    )
    words: int = option(10, "How many words to list for each side of a topic.")
    ranking: Literal["particular", "paper"] = option(
        "particular",
        "List the supported words that are particular to a topic, or rank by the paper's score.",
    )
    stability: int = option(0, "Refit on this many resamples, to measure each topic's stability.")
    quotes: bool = option(
        True,
        "Quote documents in the report. Without, groups of under five documents also have no rows.",
    )
    seed: int = option(0, "The random seed.")
    threads: int | None = option(None, "How many threads to use. By default, one for each core.")
    memory: str | None = option(
        None,
        "The memory to stay within, such as 2GB. Larger data is streamed from disk. By default, "
        "half of the machine's.",
    )
    scheduler: Takes[str | Any, str | None] = option(
        None, "The address of a Dask scheduler to run on.", in_python="Or a Dask client."
    )
    scratch: Takes[FilePath | None, str | None] = option(
        None,
        "The folder for a streamed fit's shards and checkpoints. By default, the output folder.",
    )

    def __post_init__(self) -> None:
        if not self.by and not self.prevalence:
            raise TopicTiltError(
                "Name at least one column, such as a rating or party, with --by. If it should "
                "change only how much each topic is discussed, name it with --prevalence."
            )
        if not self.by and (self.plain or self.model not in ("irtm", "dmr")):
            raise TopicTiltError("This model needs a column to predict. Name one with --by.")
        if self.topics != AUTO:
            _check_whole("topics", self.topics, 1, limits.MAX_TOPICS)
        _check_whole("words", self.words, 1, limits.MAX_TERMS)
        _check_whole("seed", self.seed, 0, 2**32 - 1)
        _check_whole("stability", self.stability, 0, limits.MAX_SEEDS)
        highest = {"threads": limits.MAX_THREADS, "max_terms": limits.MAX_TERMS}
        for name in "threads", "max_terms", "min_documents":
            if (value := getattr(self, name)) is not None:
                _check_whole(name.replace("_", "-"), value, 1, highest.get(name, 2**31 - 1))
        for name, kind in Options.__annotations__.items():
            choices = get_args(kind)
            if get_origin(kind) is Literal and getattr(self, name) not in choices:
                raise TopicTiltError(f"--{name} takes one of {', '.join(choices)}.")
        if self.plain and self.model != "irtm":
            raise TopicTiltError(f"--plain is a form of the IRTM. Leave it out for {self.model}.")
        roles = [*self.text, *self.by, *self.control]
        if twice := next((role for role in roles if roles.count(role) > 1), None):
            raise TopicTiltError(f"Column '{twice}' is named twice. Give each column one role.")
        for name in "kind", "reference", "order":
            if stray := self.pairs(name).keys() - {*self.covariates, self.segment}:
                raise TopicTiltError(
                    f"--{name} names '{min(stray)}', which is not one of the columns in use: "
                    f"{', '.join(self.covariates)}."
                )

    @property
    def covariates(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.by, *self.control, *self.prevalence)))

    @property
    def optional_columns(self) -> list[str]:
        """Those that new data may lack."""
        return list(filter(None, (self.id, self.named_group, self.weight, self.segment)))

    @property
    def reading(self) -> dict[str, Any]:
        """How to read a file, as keywords of `list_pieces`."""
        optional = tuple(self.optional_columns)
        return {"encoding": self.encoding, "header": self.header, "optional": optional}

    @property
    def named_group(self) -> str | None:
        return None if self.group == NO_GROUP else self.group

    @property
    def model_settings(self) -> dict[str, Any]:
        given = {name.replace("-", "_"): _value(text) for name, text in self.pairs("set").items()}
        return {"topic_tilt": False, **given} if self.plain else given

    @property
    def keyword_topics(self) -> dict[str, list[str]]:
        lists = {name: _split_list(text) for name, text in self.pairs("keywords").items()}
        return {name: [*filter(None, map(str.strip, words))] for name, words in lists.items()}

    def order_of(self, column: str) -> list[str]:
        return _split_list(self.pairs("order").get(column, ""))

    def missing_in(self, column: str) -> list[str]:
        values = []
        for text in self.missing:
            name, equals, own = text.partition("=")
            if not (equals and name.strip() in (*self.covariates, self.segment)):
                values.append(text)
            elif name.strip() == column:
                values += _split_list(own)
        return values

    def pairs(self, option: str) -> dict[str, str]:
        """An option that is written NAME=VALUE, as a dict."""
        return split_pairs(option, getattr(self, option))


def _split_list(text: str) -> list[str]:
    return next(csv.reader(text.splitlines(), skipinitialspace=True), [])


def _join_list(value: Any) -> str:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return str(value)
    return ",".join('"' + str(item).replace('"', '""') + '"' for item in value)


def as_pairs(lists: Mapping[str, Any]) -> tuple[str, ...]:
    """A dict of lists, as the command takes it."""
    return _strings({name: _join_list(items) for name, items in lists.items()})


def split_pairs(option: str, texts: Iterable[str]) -> dict[str, str]:
    split = [text.partition("=") for text in texts]
    if lone := next((name for name, equals, _ in split if not equals), None):
        raise TopicTiltError(f"--{option} takes NAME=VALUE, and got '{lone}'.")
    return {name.strip(): value.strip() for name, _, value in split}


@option_class
class PythonOptions:
    """Keywords of `fit` that the command lacks. A model file keeps none of them."""

    tokenizer: Callable[[str], Iterable[str]] | None = option(
        None, "A function from a text to its tokens, in place of the built-in one."
    )
    vectors: Any = option(
        None, "Your own sentence vectors in place of `encoder`: a matrix with a row for each row."
    )


@dataclass(frozen=True, kw_only=True)
class Extras(PythonOptions):
    """All that only Python can pass: its own options, and objects given for a file or address."""

    stop_words: tuple[str, ...] = ()
    client: Any = None


KEYWORDS = {each.name: each for each in (*fields(Options), *fields(PythonOptions))}


def from_keywords(keywords: Mapping[str, Any]) -> tuple[Options, Extras]:
    """Accept the forms that are natural in Python: one name or a list, a dict, a path."""
    for name in keywords:
        if name not in KEYWORDS:
            close = get_close_matches(name, KEYWORDS, 1)
            hint = f"Did you mean '{close[0]}'?" if close else f"Choose from {', '.join(KEYWORDS)}."
            raise TopicTiltError(f"There is no option '{name}'. {hint}")
    given = {name: value for name, value in keywords.items() if value is not None}
    extras = {
        each.name: given.pop(each.name) for each in fields(PythonOptions) if each.name in given
    }
    if not isinstance(given.get("stop_words", ""), str | os.PathLike):
        extras["stop_words"] = _strings(given.pop("stop_words"))
    if not isinstance(given.get("scheduler", ""), str):
        extras["client"] = given.pop("scheduler")
    if not callable(extras.get("tokenizer", str.split)):
        raise TopicTiltError("`tokenizer` takes a function from a text to its tokens.")
    if "vectors" in extras and "encoder" in given:
        raise TopicTiltError("Give `encoder` or `vectors`, not both.")
    if not isinstance(given.get("encoder", ""), str | os.PathLike):
        raise TopicTiltError("`encoder` takes a name or a folder. Give a matrix as `vectors`.")
    if given.get("threads") == -1:  # all cores, as scikit-learn spells it
        del given["threads"]
    if given.get("group") is False:
        given["group"] = NO_GROUP
    for name, value in given.items():
        kind = KEYWORDS[name].type
        if _holds_data(value, is_one=kind != tuple[str, ...]):
            raise TopicTiltError(
                f"`{name}` takes a name or a setting, not a column's values. Add those to the "
                "table, and give the column's name."
            )
        if kind is bool and value not in (True, False):
            raise TopicTiltError(f"`{name}` takes True or False, not {value!r}.")
        if name in ("order", "missing", "keywords") and isinstance(value, Mapping):
            given[name] = as_pairs(value)
        elif kind == tuple[str, ...]:
            given[name] = _strings(value)
        elif kind == str | None:
            given[name] = str(value)
        elif hasattr(value, "item"):  # a NumPy scalar
            given[name] = value.item()
    return Options(**given), Extras(**extras)


def _holds_data(value: Any, is_one: bool) -> bool:
    """A series is data. A list or an array can be several names, where several are allowed."""
    return type(value).__name__ == "Series" or (
        is_one and isinstance(value, Iterable) and not isinstance(value, str)
    )


def _strings(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return tuple(f"{name}={item}" for name, item in value.items())
    is_one = isinstance(value, str) or not isinstance(value, Iterable)
    return (str(value),) if is_one else tuple(map(str, value))


def _value(text: str) -> Any:
    try:
        return json.loads({"none": "null"}.get(text.lower(), text.lower()))
    except ValueError:
        return text


def _check_whole(name: str, value: Any, low: int, high: int) -> None:
    if not (isinstance(value, int) and low <= value <= high):
        raise TopicTiltError(
            f"--{name} takes a whole number from {low} to {high:,}, not {value!r}."
        )
