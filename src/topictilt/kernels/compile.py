"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

from topictilt import progress

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINE_OPTIONS: dict[str, Any] = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
# Numba watches only a kernel's own file, but the vector operations are compiled into it too.
_LANES_DIGEST = hashlib.sha256(Path(__file__).with_name("lanes.py").read_bytes()).hexdigest()


class _ForgivingCache(FunctionCache):
    """A cache whose damage costs a compilation, and nothing else."""

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(sig, codegen), _LANES_DIGEST)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            compiled = super().load_overload(sig, target_context)
        except Exception:  # A cut or garbled pickle can raise nearly anything.
            compiled = None
            with suppress(OSError):
                self.flush()
        if compiled is None:
            progress.note("Compiling for this processor. This happens once.")
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It releases the GIL and checks no bounds."""
    dispatcher = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles.
        dispatcher._cache = _ForgivingCache(function)
    return dispatcher


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper of the kernels in the same file. Python cannot call it."""
    return njit(**_INLINE_OPTIONS)(function)
