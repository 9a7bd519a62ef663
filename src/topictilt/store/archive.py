"""The zip of JSON and .npy members that a model file is. Sizes are checked before allocating."""

import json
import math
import zipfile
from typing import Any

from numpy.lib import format as npy
from numpy.typing import NDArray

from topictilt.limits import MAX_MANIFEST_BYTES, MAX_MODEL_BYTES

MANIFEST = "manifest.json"

# Members are written uncompressed. This leaves room for a file that somebody zipped again.
_MOST_INFLATION = 20
_ANY_INFLATION_BYTES = 20_000_000
ARRAY_KINDS = "biufMm"


class Damaged(Exception):
    """The file is not as its format says. The message says how."""


class Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        # Holding each array keeps its id from passing to another.
        self._written: dict[int, tuple[NDArray[Any], str]] = {}

    def array(self, array: NDArray[Any]) -> str:
        """Add a numeric array, once however often it is used, and return the member's name."""
        if id(array) not in self._written:
            name = f"arrays/{len(self._archive.filelist)}.npy"
            with self._archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)
            self._written[id(array)] = array, name
        return self._written[id(array)][1]

    def strings(self, strings: list[str]) -> str:
        return self.json(f"strings/{len(self._archive.filelist)}.json", strings)

    def json(self, name: str, value: Any) -> str:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        self._archive.writestr(zipfile.ZipInfo(name), text.encode(errors="backslashreplace"))
        return name


class Reader:
    def __init__(self, archive: zipfile.ZipFile, file_bytes: int) -> None:
        self._archive = archive
        self._arrays: dict[str, NDArray[Any]] = {}
        self._unread = set(archive.namelist())
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > min(MAX_MODEL_BYTES, _ANY_INFLATION_BYTES + _MOST_INFLATION * file_bytes):
            raise Damaged(f"it would unpack to {unpacked // 10**6:,} MB")

    def manifest(self) -> Any:
        if self._archive.getinfo(MANIFEST).file_size > MAX_MANIFEST_BYTES:
            raise Damaged("its manifest is oversized")
        return self._json(MANIFEST)

    def array(self, name: str) -> NDArray[Any]:
        if name not in self._arrays:
            with self._archive.open(name) as member:
                if npy.read_magic(member) != (1, 0):
                    raise Damaged(f"{name} is not a version 1 array")
                shape, _, dtype = npy.read_array_header_1_0(member)
                size = member.tell() + math.prod(shape) * dtype.itemsize
                if dtype.kind not in ARRAY_KINDS or size != self._archive.getinfo(name).file_size:
                    raise Damaged(f"{name} does not hold the numbers that it declares")
                member.seek(0)
                self._arrays[name] = npy.read_array(member, allow_pickle=False)
        return self._arrays[name]

    def strings(self, name: str) -> list[str]:
        strings = self._json(name)
        if not isinstance(strings, list) or set(map(type, strings)) - {str}:
            raise Damaged(f"{name} is not a list of strings")
        return strings

    def _json(self, name: str) -> Any:
        # Each is read once, so a small file cannot multiply a large member.
        self._unread.remove(name)
        with self._archive.open(name) as member:
            return json.loads(member.read(self._archive.getinfo(name).file_size))
