"""Polars frames as arrays and lists of strings."""

from typing import Any

import numpy as np
import polars as pl

from topictilt.store.archive import Damaged, Reader, Writer

_PLAIN = {
    str(dtype): dtype
    for dtype in (
        *(pl.Boolean, pl.Float32, pl.Float64, pl.Date, pl.Time, pl.Null, pl.String, pl.Categorical),
        *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64),
    )
}


def encode_frame(frame: pl.DataFrame, writer: Writer) -> list[dict[str, Any]]:
    return [{"name": column.name, **_encode_column(column, writer)} for column in frame]


def decode_frame(columns: list[dict[str, Any]], reader: Reader) -> pl.DataFrame:
    return pl.DataFrame([_decode_column(node, reader).alias(node["name"]) for node in columns])


def _encode_column(column: pl.Series, writer: Writer) -> dict[str, Any]:
    dtype = column.dtype
    node: dict[str, Any] = {"dtype": str(dtype.base_type())}
    if column.has_nulls():
        node["missing"] = writer.array(column.is_null().to_numpy())
    if isinstance(dtype, pl.List):
        node["items"] = _encode_column(column.filter(column.list.len() > 0).explode(), writer)
        values = column.list.len()
    elif dtype in (pl.String, pl.Categorical, pl.Enum):
        text = column.cast(pl.String)
        labels = (
            dtype.categories
            if isinstance(dtype, pl.Enum)
            else text.drop_nulls().unique(maintain_order=True)
        )
        node["labels"] = writer.strings(labels.to_list())
        values = text.cast(pl.Enum(labels)).to_physical()
    elif isinstance(dtype, pl.Datetime):
        node |= {"unit": dtype.time_unit, "zone": dtype.time_zone}
        values = column.to_physical()
    elif node["dtype"] in _PLAIN:
        values = column.cast(pl.UInt8) if dtype == pl.Null else column.to_physical()
    else:
        raise TypeError(f"a column of the type {dtype}")
    return node | {"values": writer.array(values.fill_null(strategy="zero").to_numpy())}


def _decode_column(node: dict[str, Any], reader: Reader) -> pl.Series:
    array = reader.array(node["values"])
    if array.ndim != 1:
        raise Damaged("a table's column is not a vector")
    column = pl.Series(array)
    if node["dtype"] == "List":
        column = _nested(_decode_column(node["items"], reader), column)
    if "missing" in node:
        missing = reader.array(node["missing"])
        if missing.shape != array.shape:
            raise Damaged("a table's blanks do not match its column")
        column = column.gather(pl.Series(np.arange(len(array))).scatter(missing.nonzero()[0], None))
    if "labels" in node:
        labels = pl.Series(reader.strings(node["labels"]), dtype=pl.String)
        dtype = pl.Enum(labels) if node["dtype"] == "Enum" else _PLAIN[node["dtype"]]
        return labels.gather(column).cast(dtype)
    if node["dtype"] == "Datetime":
        return column.cast(pl.Datetime(node["unit"], node["zone"]))
    return column if node["dtype"] == "List" else column.cast(_PLAIN[node["dtype"]])


def _nested(items: pl.Series, lengths: pl.Series) -> pl.Series:
    """Cut items into consecutive lists."""
    sizes = lengths.to_numpy().astype(np.int64)
    if (sizes < 0).any() or sizes.sum(dtype=np.float64) != len(items):
        raise Damaged("a table's lists do not match their items")
    # Slices need no query engine, so a model also loads in a forked process.
    lists = map(items.slice, (sizes.cumsum() - sizes).tolist(), sizes.tolist())
    return pl.Series(list(lists), dtype=pl.List(items.dtype))
