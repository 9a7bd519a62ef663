"""The folder that holds a streamed fit's shards and checkpoints."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from topictilt.blocks.shards import DERIVED
from topictilt.errors import TopicTiltError
from topictilt.files import fresh_name, making_folder
from topictilt.held_folders import held_folder, remove_abandoned
from topictilt.options import FilePath


@contextmanager
def workspace(parent: FilePath | None, name: str | None = None) -> Iterator[Path]:
    """A private folder in `parent`, or else among the system's temporary files.

    It is removed however the work ends, unless the process is killed. The next run with the same
    `parent` and `name` then gets it as it was left, and any other run there removes it.
    """
    place = scratch_place(parent)
    key = hashlib.sha256(os.fsencode(name)).hexdigest()[:12] if parent and name else None
    try:
        with making_folder(place), held_folder(place, "work-", key) as folder:
            yield folder
    except OSError as error:
        raise TopicTiltError(
            f"Could not keep working files in {place} ({error.strerror or error}). Free some "
            "space, or name another folder with --scratch."
        ) from error


def clear_workspace(parent: FilePath | None) -> None:
    """Remove what killed runs left, which this one has no use for."""
    for place in {scratch_place(parent), scratch_place(None)}:  # Zips are unpacked in the second.
        remove_abandoned(place)


def scratch_place(parent: FilePath | None) -> Path:
    return Path(tempfile.gettempdir() if parent is None else parent).expanduser().resolve()


def adopt(folder: Path, identity: str) -> bool:
    """Keep what a killed run left only if it had this identity. Returns whether it had."""
    marker = folder / "identity"
    is_same = marker.exists() and marker.read_bytes() == identity.encode()
    _discard(folder / DERIVED if is_same else folder)
    (folder / DERIVED).mkdir(parents=True)
    marker.write_bytes(identity.encode())
    return is_same


def _discard(folder: Path) -> None:
    # Renamed first, so that a task that is still running cannot add to it.
    with suppress(FileNotFoundError):
        shutil.rmtree(folder.rename(fresh_name(folder.parent)), ignore_errors=True)
