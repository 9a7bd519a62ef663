"""Objects as a tree of JSON whose arrays and long lists of strings are members of the archive.

None, booleans, finite numbers, strings and lists stand for themselves. Everything else is an
object with a "type".
"""

import dataclasses
import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from topictilt.store.archive import ARRAY_KINDS, Damaged, Reader, Writer
from topictilt.store.frame_codec import decode_frame, encode_frame

# A longer list of strings is a member of its own, which keeps the manifest small.
_FEW_STRINGS = 64
# NumPy pads every string to the longest, so one long string could multiply into gigabytes.
_MOST_PADDED_BYTES = 1_000_000_000
_CSR = {"csr_array": sparse.csr_array, "csr_matrix": sparse.csr_matrix}


class Unknown(Exception):
    """The file names a class, field or type that this release does not have."""


class Record(NamedTuple):
    """An object as the file holds it."""

    tag: str
    fields: dict[str, Any]  # of a dataclass, or an estimator's parameters
    fitted: dict[str, Any]  # an estimator's fitted attributes


def encode(value: Any, writer: Writer, tags: Mapping[type, str]) -> Any:
    """Raises TypeError for a value that a model file cannot hold."""
    if isinstance(value, np.generic) and not isinstance(value, str):
        return {"type": "scalar", "member": writer.array(np.asarray(value))}
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple):
        return {"type": "tuple", "items": encode(list(value), writer, tags)}
    if isinstance(value, list):
        if len(value) > _FEW_STRINGS and all(isinstance(item, str) for item in value):
            return {"type": "strings", "member": writer.strings(value)}
        return [encode(item, writer, tags) for item in value]
    if isinstance(value, dict):
        return {"type": "dict", "items": _encode_items(value, writer, tags)}
    if isinstance(value, np.ndarray):
        return _encode_array(value, writer, tags)
    if isinstance(value, pl.DataFrame):
        return {"type": "frame", "columns": encode_frame(value, writer)}
    if type(value) in _CSR.values():
        members = {
            part: writer.array(getattr(value, part)) for part in ("data", "indices", "indptr")
        }
        return {"type": type(value).__name__, "shape": list(map(int, value.shape)), **members}
    return _encode_object(value, writer, tags)


def decode(node: Any, reader: Reader, build: Callable[[Record], Any]) -> Any:
    def items(nodes: dict[str, Any]) -> dict[str, Any]:
        return {name: decode(item, reader, build) for name, item in nodes.items()}

    match node:
        case list():
            return [decode(item, reader, build) for item in node]
        case {"type": "float", "value": str(text)}:
            return float(text)
        case {"type": "tuple", "items": inner}:
            return tuple(decode(inner, reader, build))
        case {"type": "dict", "items": inner}:
            return items(inner)
        case {"type": "strings", "member": member}:
            return reader.strings(member)
        case {"type": "scalar", "member": member}:
            return reader.array(member).reshape(())[()]
        case {"type": "array", "member": member}:
            return reader.array(member)
        case {"type": "text_array", "dtype": "U" | "T" | "O" as kind, "items": inner}:
            return _text_array(decode(inner, reader, build), kind).reshape(node["shape"])
        case {"type": "frame", "columns": columns}:
            return decode_frame(columns, reader)
        case {"type": "csr_array" | "csr_matrix" as kind}:
            parts = tuple(reader.array(node[part]) for part in ("data", "indices", "indptr"))
            matrix = _CSR[kind](parts, shape=tuple(node["shape"]))
            matrix.check_format(full_check=True)
            return matrix
        # Format 1 has "class" where later ones have "tag".
        case {"type": "object", "tag": str(tag)} | {"type": "object", "class": str(tag)}:
            return build(Record(tag, items(node["fields"]), items(node.get("fitted", {}))))
        case dict():
            raise Damaged("it holds a value of no known type")
    return node


def _encode_items(
    items: Mapping[Any, Any], writer: Writer, tags: Mapping[type, str]
) -> dict[str, Any]:
    encoded = {}
    for name, item in items.items():
        if not isinstance(name, str):
            raise TypeError(f"the key {name!r}, which is not a string")
        try:
            encoded[name] = encode(item, writer, tags)
        except TypeError as error:
            raise TypeError(f"{error} in '{name}'") from None
    return encoded


def _encode_array(array: NDArray[Any], writer: Writer, tags: Mapping[type, str]) -> dict[str, Any]:
    kind = array.dtype.kind
    if kind in "UTO":
        items = encode(array.ravel().tolist(), writer, tags)
        return {"type": "text_array", "dtype": kind, "shape": list(array.shape), "items": items}
    if kind not in ARRAY_KINDS:
        raise TypeError(f"an array of {array.dtype}")
    return {"type": "array", "member": writer.array(array)}


def _text_array(items: list[Any], kind: str) -> NDArray[Any]:
    if kind == "O":
        return np.fromiter(items, dtype=object, count=len(items))
    if (
        kind == "U"
        and 4 * len(items) * max(map(str.__len__, items), default=0) > _MOST_PADDED_BYTES
    ):
        raise Damaged("an array of strings is oversized")
    return np.array(items, dtype=kind)


def _encode_object(value: Any, writer: Writer, tags: Mapping[type, str]) -> dict[str, Any]:
    if type(value) not in tags:
        raise TypeError(f"a {type(value).__name__}")
    node = {"type": "object", "tag": tags[type(value)]}
    if dataclasses.is_dataclass(type(value)):
        fields = {name: getattr(value, name) for name in _stored_fields(type(value))}
        return node | {"fields": _encode_items(fields, writer, tags)}
    # A random generator has done its work once a model is fitted.
    settings = {
        name: None if isinstance(item, np.random.RandomState | np.random.Generator) else item
        for name, item in value.get_params(deep=False).items()
    }
    fitted = {name: item for name, item in vars(value).items() if _is_fitted(name)}
    return node | {
        "fields": _encode_items(settings, writer, tags),
        "fitted": _encode_items(fitted, writer, tags),
    }


def _stored_fields(cls: type) -> list[str]:
    return [f.name for f in dataclasses.fields(cls) if f.init and f.metadata.get("stored", True)]


def _is_fitted(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def build_object(record: Record, classes: Mapping[str, type]) -> Any:
    tag, fields, fitted = record
    if tag not in classes:
        raise Unknown(f"a '{tag[:60]}'")
    cls = classes[tag]
    known = (
        _stored_fields(cls) if dataclasses.is_dataclass(cls) else inspect.signature(cls).parameters
    )
    for name in fields:
        if name not in known:
            raise Unknown(f"the setting '{name[:60]}' of '{tag}'")
    if not all(map(_is_fitted, fitted)):
        raise Damaged(f"'{tag}' has an attribute that is not a fitted one")
    built = cls(**fields)
    for name, item in fitted.items():
        setattr(built, name, item)
    return built
