"""What every reader returns: pieces, each of which reads itself into a table."""

import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from topictilt.errors import TopicTiltError
from topictilt.limits import MAX_DOCUMENT_BYTES
from topictilt.read.names import Names, Row, column_names, fold, with_required

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Request:
    """What to read, and how. The fields are the arguments of `list_pieces`."""

    required: Names = ()
    batch_bytes: int | None = None
    keep_rows: bool = False
    encoding: str | None = None
    header: bool = True
    optional: Names = ()

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise TopicTiltError(
                f"--encoding takes a name such as utf-8, cp1252 or gbk, not '{self.encoding}'."
            ) from None

    def names(self, header: Row, source: str, aliases: Sequence[Row]) -> list[str]:
        """The columns' names. One that is asked for by a name in `aliases` takes that name."""
        cells = list(header)
        for name in (*self.required, *self.optional):
            if fold(name) not in map(fold, header):
                for row in aliases:
                    cells = [
                        name if fold(alias) == fold(name) else cell
                        for cell, alias in zip(cells, row, strict=True)
                    ]
        return column_names(cells, self.required, source)


@dataclass(frozen=True)
class Table:
    """Rows, with notes on what was inferred or skipped while reading them.

    Counted documents also have `counts` (rows x terms, float32) and their `vocabulary`.
    """

    frame: pl.DataFrame
    notes: tuple[str, ...] = ()
    counts: "csr_array | None" = None
    vocabulary: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of a source. It can be pickled and read on another machine."""

    source: str
    required: Names
    load: Callable[[], Table]
    notes: tuple[str, ...] = ()

    def read(self) -> Table:
        with reading(self.source):
            table = self.load()
        frame = with_required(table.frame, self.required, self.source)
        for name in self.required:
            if frame[name].dtype == pl.String:
                too_long = frame[name].str.len_bytes() > MAX_DOCUMENT_BYTES
                if too_long.any():
                    raise oversized(f"A cell in column '{name}' of {self.source}")
        return replace(table, frame=frame, notes=self.notes + table.notes)

    def noting(self, notes: tuple[str, ...]) -> "Piece":
        return replace(self, notes=notes + self.notes)


@contextmanager
def reading(source: str) -> Iterator[None]:
    """Turn the ways in which a file can be unreadable into one plain message."""
    try:
        yield
    except MemoryError:
        raise TopicTiltError(f"{source} does not fit in memory. Split it into files.") from None
    except UnicodeError as error:
        raise TopicTiltError(
            f"{source} is damaged, mixes character encodings or was read in the wrong one "
            f"({error}). Name the right one, such as --encoding cp1252, or save it again as UTF-8."
        ) from error
    except (
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        raise unreadable(source, error) from error


def unreadable(source: str, error: BaseException) -> TopicTiltError:
    cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
    return TopicTiltError(
        f"{source} could not be read ({cause}). Check that it is whole, that you may open it "
        "and that its extension matches its format."
    )


def oversized(what: str) -> TopicTiltError:
    return TopicTiltError(
        f"{what} is over the limit of {MAX_DOCUMENT_BYTES // 10**6} MB for one document. "
        "Split it into shorter documents."
    )


def stacked(frames: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    """Stack frames by column name. A column with different types in different frames is text."""
    dtypes: dict[str, set[pl.DataType]] = {}
    for frame in frames:
        for name, dtype in frame.collect_schema().items():
            dtypes.setdefault(name, set()).update([dtype] if dtype != pl.Null else [])
    as_text = {
        name
        for name, kinds in dtypes.items()
        if len(kinds) > 1 and not all(kind.is_numeric() or kind.is_nested() for kind in kinds)
    }
    frames = [f.cast(dict.fromkeys(as_text & set(f.collect_schema()), pl.String)) for f in frames]
    return pl.concat(frames, how="diagonal_relaxed")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
