"""The record from which a fit can be run again. It names no folder, and holds no document."""

import platform
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from importlib import metadata
from typing import Any

import numpy as np

from topictilt.analysis.state import AnalysisState
from topictilt.analysis.summary import name_of
from topictilt.corpus.encoder import as_vectors
from topictilt.data.checksums import checksum, words_checksum
from topictilt.data.plan import RowPlan
from topictilt.data.texts import given_stop_words
from topictilt.explore.naming import Naming
from topictilt.options import Extras, Options
from topictilt.version import __version__

RECORD = "replication"
# Those that bear on the results. The last three come with extras.
_LIBRARIES = (
    *("numpy", "scipy", "polars", "numba", "llvmlite", "scikit-learn", "PyStemmer", "stopwordsiso"),
    *("sentencex", "ftfy", "chardet", "dateparser", "icu4py", "onnxruntime", "tokenizers"),
)
_NOT_RECORDED = {
    "data": "The data was in memory, so only its checksums are recorded.",
    "stop_words": "Of the stop words, only the checksum is recorded.",
    "vectors": "Of the vectors, only the checksum is recorded.",
    "tokenizer": "The tokenizer is a function, which can be neither recorded nor checked.",
}


def input_checksums(plan: RowPlan, options: Options, extras: Extras) -> dict[str, str]:
    """Of everything but the options that the results depend on, under its name in a message."""
    whole, found = plan.whole, {f"column '{name}'": each for name, each in plan.checksums.items()}
    if whole.groups is not None and options.named_group is None:
        # Only which rows belong together: a guessed column's values may be in no output.
        _, firsts, codes = np.unique(whole.groups, return_index=True, return_inverse=True)
        found["the guessed groups"] = checksum([firsts[codes]])
    if words := given_stop_words(options, extras):
        found["the stop words"] = words_checksum(words)
    if extras.vectors is not None:
        found["the vectors"] = checksum(as_vectors(extras.vectors))
    elif (encoder := whole.preprocessor.encoder) is not None:
        found["the encoder"] = str(encoder.digest)
    return found


def record(
    state: AnalysisState, given: Options, extras: Extras, memory: int, checksums: dict[str, str]
) -> dict[str, Any]:
    """`memory` is the budget that was used. Its default is the machine's, and sizes the samples."""
    data, stop_words = state.summary["source"], name_of(given.stop_words)
    options = replace(state.options, stop_words=stop_words, memory=str(memory), threads=None)
    chosen = {
        each.name: list(value) if isinstance(value, tuple) else value
        for each in fields(Options)
        if (value := getattr(options, each.name)) != each.default
    }
    in_memory = {
        "data": data is None,
        "stop_words": bool(extras.stop_words),
        "vectors": extras.vectors is not None,
        "tokenizer": extras.tokenizer is not None,
    }
    needs = [name for name, is_in_memory in in_memory.items() if is_in_memory]
    arguments = [
        "data" if data is None else repr(data),
        *(f"{name}={value!r}" for name, value in chosen.items()),
        *(f"{name}={name}" for name in needs if name != "data"),
    ]
    return {
        "command": None if needs else _command(data, chosen),
        "call": f"tt.fit({', '.join(arguments)})",
        "data": data,
        "rows": state.summary["rows"],
        "options": chosen,
        "checksums": checksums,
        "not_recorded": {name: _NOT_RECORDED[name] for name in needs},
        "versions": versions(),
    }


def versions() -> dict[str, str]:
    found = {"topictilt": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found | {"system": f"{platform.system()} {platform.machine()}"}


def with_naming(state: AnalysisState, naming: Naming) -> AnalysisState:
    """With these changes to the topics, in the record too."""
    if RECORD not in state.summary:  # Model files of format 1 have none.
        return replace(state, naming=naming)
    kept = {key: value for key, value in state.summary[RECORD].items() if key != "topics"}
    if naming != Naming():
        kept["topics"] = {
            "labels": [[list(ids), label] for ids, label in naming.labels],
            "merges": list(map(list, naming.merges)),
            "hidden": list(naming.hidden),
        }
    return replace(state, naming=naming, summary=state.summary | {RECORD: kept})


def naming_of(recorded: Mapping[str, Any]) -> Naming:
    changes = recorded.get("topics", {})
    labels = tuple((tuple(ids), label) for ids, label in changes.get("labels", ()))
    merges = tuple(map(tuple, changes.get("merges", ())))
    return Naming(labels, merges, tuple(changes.get("hidden", ())))


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [name for name in {**old, **new} if old.get(name) != new.get(name)]


def _command(data: str, chosen: dict[str, Any]) -> str:
    words = ["topictilt", "fit", f"./{data}" if data.startswith("-") else data]
    for name, value in chosen.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
            continue
        for text in map(str, value if isinstance(value, list) else [value]):
            words += [f"--{flag}={text}"] if text.startswith("-") else [f"--{flag}", text]
    return " ".join(map(_quoted, [*words, "--out", "replication"]))


def _quoted(word: str) -> str:
    """In double quotes, since cmd.exe passes single ones on, unless sh would expand it there."""
    if (for_sh := shlex.quote(word)) == word or re.search(r"[$`!\\]", word):
        return for_sh
    return '"' + word.replace('"', '\\"') + '"'
