"""Files, folders and frames, as Polars tables."""

from topictilt.read.counts import CountMatrix, align_counts
from topictilt.read.sources import (
    Source,
    estimate_bytes,
    input_files,
    list_pieces,
    read_batches,
    read_table,
)
from topictilt.read.table import Piece, Table

__all__ = [
    "CountMatrix",
    "Piece",
    "Source",
    "Table",
    "align_counts",
    "estimate_bytes",
    "input_files",
    "list_pieces",
    "read_batches",
    "read_table",
]
