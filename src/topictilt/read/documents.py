"""A folder with one text file for each document, and perhaps a table that describes them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

import polars as pl

from topictilt.errors import TopicTiltError
from topictilt.read.frames import DEFAULT_TEXT_COLUMN
from topictilt.read.names import MissingColumnError, Names, fold, listed
from topictilt.read.notes import with_examples
from topictilt.read.office import OFFICE_FORMATS, office_texts
from topictilt.read.table import Piece, Request, Table, plural, reading
from topictilt.read.text import TextFile

DOCUMENT_SUFFIXES = (".txt", ".md", *OFFICE_FORMATS)
_FILE, _FOLDER = "file", "folder"
# Every column is tried as the files' names, and this spares normalising whole texts.
_LONGEST_PATH = 1_000
_IN_NAMES = {"year": "(?:1[5-9]|20)[0-9]{2}", "date": "[0-9]{4}-[0-9]{2}-[0-9]{2}"}


def text_column(required: Names) -> str:
    """The name that the files' contents take: "text", or else the first required name."""
    named = (name for name in required if fold(name) == DEFAULT_TEXT_COLUMN)
    return next(named, required[0] if required else DEFAULT_TEXT_COLUMN)


def metadata_columns(required: Names) -> Names:
    supplied = fold(text_column(required)), _FILE, _FOLDER
    return tuple(name for name in required if fold(name) not in supplied)


def match_files(root: Path, files: Sequence[Path], metadata: pl.DataFrame) -> list[Path | None]:
    """Each row's file, by the column that names most of them. Empty if no column does."""
    by_name: dict[str, Path | None] = {}
    for file in files:
        relative = file.relative_to(root)
        forms = (relative, relative.with_suffix(""), root.name / relative, file.name, file.stem)
        for key in {_key(str(form)) for form in forms}:
            # A name that two files share names neither.
            by_name[key] = None if key in by_name else file
    candidates = []
    for column in metadata:
        if column.dtype != pl.String and not column.dtype.is_integer():
            continue
        names = column.cast(pl.String).str.slice(0, _LONGEST_PATH).fill_null("")
        matches = [by_name.get(_key(name)) for name in names]
        n_matched = len(set(matches) - {None})
        if 2 * n_matched > min(len(files), metadata.height):
            # Ratings of 1 to 5 also fit the files 1.txt to 5.txt, so other signs come first.
            is_named = bool(re.search("file|path|doc", fold(column.name)))
            is_words = names.str.contains(r"\D").any()
            candidates.append(((is_named or is_words, n_matched), column.name, matches))
    candidates.sort(key=lambda candidate: candidate[0], reverse=True)
    if not candidates:
        return []
    best_rank, best_name, best = candidates[0]
    for rank, name, matches in candidates[1:]:
        if rank == best_rank and matches != best:
            raise TopicTiltError(
                f"Either '{best_name}' or '{name}' could be the column of the metadata that names "
                "the text files. Call the right one 'file'."
            )
    return best


def document_pieces(
    root: Path,
    files: Sequence[Path],
    metadata: tuple[Table, list[Path | None]] | None,
    request: Request,
) -> Iterator[Piece]:
    """Rows follow the metadata. Files that it does not list come last, with blank values."""
    required, batch_bytes = request.required, request.batch_bytes
    frame, ordered = pl.DataFrame(), list[Path | None](files)
    notes: tuple[str, ...] = ()
    if metadata:
        table, described = metadata
        listed_files = set(described)
        extra = [file for file in files if file not in listed_files]
        ordered, notes = described + extra, table.notes + _mismatches(described, extra)
        frame = pl.concat([table.frame, table.frame.clear(len(extra))])
    relative = [file and file.relative_to(root) for file in ordered]
    supplied: dict[str, list[str | None]] = {
        _FILE: [_printable(path.as_posix()) if path else None for path in relative],
        _FOLDER: [(path and _printable("/".join(path.parts[:-1]))) or None for path in relative],
    }
    present = set(map(fold, frame.columns))
    for name in (*metadata_columns(required), *request.optional) if not metadata else ():
        supplied.setdefault(name, [_from_name(file, fold(name)) for file in files])
        if name in required and not any(supplied[name]):
            raise MissingColumnError(
                f"The folder {root.name} has no column '{name}'. Put a table in it with that "
                "column and a column 'file', or use 'folder' for the subfolder, 'year' or 'date' "
                "for one in the files' names, or 'name_1', 'name_2' and on for their parts."
            )
    new = [pl.Series(n, v, pl.String) for n, v in supplied.items() if n not in present and any(v)]
    frame = pl.DataFrame([*frame, *new])
    text = text_column(required)
    frame = frame.rename(
        {name: f"{name}_metadata" for name in frame.columns if fold(name) == fold(text)}
    )
    start, size = 0, 0
    for stop, file in enumerate(ordered, 1):
        size += file.stat().st_size if file and batch_bytes else 0
        if stop == len(ordered) or (batch_bytes and size >= batch_bytes):
            load = partial(
                _load, Table(frame[start:stop], notes), text, ordered[start:stop], request.encoding
            )
            yield Piece(f"The folder {root.name}", required, load)
            start, size, notes = stop, 0, ()


def _from_name(file: Path, column: str) -> str | None:
    """The year, the date or the numbered part in a name such as "2009_Obama_3.txt"."""
    stem = _printable(file.stem)
    if column in _IN_NAMES:
        found = re.findall(rf"(?<![0-9]){_IN_NAMES[column]}(?![0-9])", stem)
        return found[0] if len(set(found)) == 1 else None
    parts = stem.split("_") if "_" in stem else re.split("[- ]+", stem)
    return {f"name_{place}": part for place, part in enumerate(parts, 1)}.get(column)


def _key(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip().replace("\\", "/"))
    return PurePosixPath(name).as_posix().casefold()


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()


def _mismatches(described: list[Path | None], extra: list[Path]) -> tuple[str, ...]:
    notes = []
    absent = [row for row, file in enumerate(described, 1) if file is None]
    if absent:
        notes.append(
            f"No file was found for {plural(len(absent), 'row')} of the metadata "
            f"({listed(absent, 5)}), so the text is blank there."
        )
    if extra:
        sentence = (
            f"The metadata has no row for {plural(len(extra), 'file')}, "
            "so the other columns are blank there."
        )
        notes.append(with_examples(sentence, listed((file.name for file in extra), 5)))
    return tuple(notes)


def _load(table: Table, text_name: str, files: list[Path | None], encoding: str | None) -> Table:
    texts = office_texts([file for file in files if file and file.suffix.lower() in OFFICE_FORMATS])
    remarks = {
        "Found no text, as in a scan, in {}.": [f.name for f in texts if not texts[f].strip()]
    }
    for file in filter(None, files):
        if file not in texts:
            with reading(file.name):
                plain = TextFile.detect(file, encoding)
                texts[file] = plain.text()
            if not plain.encoding.startswith("utf"):
                remarks.setdefault(f"Read {{}} as {plain.encoding}.", []).append(file.name)
    notes = tuple(
        with_examples(remark.format(plural(len(names), "file")), listed(names, 3))
        for remark, names in remarks.items()
        if names
    )
    column = pl.Series(text_name, [file and texts[file].strip() for file in files], pl.String)
    return Table(table.frame.with_columns(column), table.notes + notes)
