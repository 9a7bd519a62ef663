"""Save and load a model or an analysis. Loading runs no code from the file."""

import os
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from topictilt.errors import TopicTiltError, install_hint
from topictilt.limits import MAX_MANIFEST_BYTES, MAX_MODEL_BYTES
from topictilt.store.archive import MANIFEST, Reader, Writer
from topictilt.store.atomic import PathLike, replacing
from topictilt.store.codec import Record, Unknown, build_object, decode, encode
from topictilt.version import __version__

FORMAT = "topictilt"
FORMAT_VERSION = 2

_UPGRADE = f"Upgrade: get the newest source. {install_hint()}"


def save(model: Any, path: PathLike, classes: Mapping[str, type]) -> None:
    """Write a model file. An earlier file at `path` survives any failure."""
    with replacing(path) as draft:
        with zipfile.ZipFile(draft, "w") as archive:
            writer = Writer(archive)
            try:
                root = encode(model, writer, {cls: tag for tag, cls in classes.items()})
            except TypeError as error:
                raise TopicTiltError(f"A model file cannot hold {error}.") from error
            header = {"format": FORMAT, "version": FORMAT_VERSION, "written_by": __version__}
            writer.json(MANIFEST, header | {"root": root})
            manifest_bytes = archive.getinfo(MANIFEST).file_size
        if draft.stat().st_size > MAX_MODEL_BYTES or manifest_bytes > MAX_MANIFEST_BYTES:
            raise TopicTiltError(
                f"The model is over the limit of {MAX_MODEL_BYTES // 10**9} GB for a model file. "
                "Use fewer topics, terms or levels."
            )


def load(
    path: PathLike,
    classes: Mapping[str, type],
    upgrades: Sequence[Callable[[Record], Record]] = (),
) -> Any:
    """Read a model file. It can hold only instances of `classes`, which it knows by their tags.

    `upgrades` has a function for each earlier format, which restates an object in the next one.
    """

    def build(record: Record) -> Any:
        for upgrade in upgrades[manifest["version"] - 1 :]:
            record = upgrade(record)
        return build_object(record, classes)

    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise TopicTiltError(
            f"Could not open the model file {path} ({error.strerror}). Give the path of the "
            "model.tilt that fit wrote."
        ) from error
    with file:
        if not b"PK".startswith(file.read(2)):  # An empty file counts as truncated.
            raise _not_a_model(path)
        with _checking(path):
            is_whole = zipfile.is_zipfile(file)
        if not is_whole:
            raise TopicTiltError(
                f"The model file {path} is truncated: its end is missing. Copy it or fit it again."
            )
        with _checking(path):
            archive = zipfile.ZipFile(file)
            reader = Reader(archive, file.seek(0, os.SEEK_END))
            manifest: Any = reader.manifest() if MANIFEST in archive.namelist() else None
        _check_version(manifest, path)
        with _checking(path):
            return decode(manifest["root"], reader, build)


@contextmanager
def _checking(path: PathLike) -> Iterator[None]:
    try:
        yield
    except Unknown as error:
        raise TopicTiltError(
            f"The model file {path} holds {error}, which topictilt {__version__} does not know. "
            f"It may come from a newer release. {_UPGRADE}"
        ) from None
    # Damage can surface in any parser, or in the checks of any class that is being built.
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise TopicTiltError(
            f"The model file {path} is damaged ({cause}). Copy it or fit it again."
        ) from error


def _check_version(manifest: Any, path: PathLike) -> None:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise _not_a_model(path)
    version = manifest.get("version")
    if not isinstance(version, int) or version < 1:
        raise _not_a_model(path)
    if version > FORMAT_VERSION:
        raise TopicTiltError(
            f"The model file {path} has a newer format (version {version}) than topictilt "
            f"{__version__} reads (version {FORMAT_VERSION}). {_UPGRADE}"
        )


def _not_a_model(path: PathLike) -> TopicTiltError:
    return TopicTiltError(
        f"{path} is not a topictilt model file. Give the path of the model.tilt that fit wrote."
    )
