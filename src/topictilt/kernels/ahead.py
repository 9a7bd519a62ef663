"""On the first run ever, a second process compiles the later kernels while the fit begins.

Numba compiles one function at a time in a process. The two meet only in its cache, so if this
process is late or fails, the fit compiles what it needs for itself.
"""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
from numba import from_dtype, typeof, types

from topictilt.kernels import effects, estep, mstep, prevalence, products, response, ridge
from topictilt.kernels.compile import awaits_compiling
from topictilt.kernels.sparse import SparseRows

# The kernels of a default fit: the slowest to compile, then the rest against their order of use,
# so that the two processes meet without doing one twice. Each argument is NumPy's code for its
# type, then an array's number of axes. S is `SparseRows`, and P `Penalties`.
ARGUMENTS: dict[Any, str] = {
    mstep.maximise: "q q S f1 f2 f2 f2 f3 P ? ? f2 f2 i1 f3 f2 f1 f2 f1 f3 f1",
    estep.expect: "S f1 f2 f2 i1 f2 i1 S i1 f3 q d f2 d1 d2 f2 f3 f2 q1 f1 f2",
    effects.score_clusters: "S f2 q1 q1 f2 f2 f3 ?1 f2 i2 f2 S f2 i1 f3 d2",
    effects.sum_residuals: "S f2 q1 f1 f2 f2 f1 f3 d2",
    effects.divide_by_probability: "S f2 f2 f1",
    effects.split_uses: "S f2 f2 i1 f1 S i1 f3 f2 f3 f2",
    ridge.sweep: "i1 i1 f1 i1 f1 q1 f1 ? f3 f1 f3 f2 ?",
    ridge.start_lanes: "f3 f2 f1",
    ridge.count_sides: "i1 i1 i1 f1 f3 f3",
    response.solve_response: "f2 f1 d1 f2 f2 d1 f2",
    prevalence.count_draws: "f2 f2 i1 f1 ? f2 d1",
    products.multiply: "S f2 ? f2",
}
_TUPLES = {
    "S": SparseRows(*(np.empty(0, code) for code in "iif")),
    "P": mstep.Penalties(0.0),
}


def signature(kernel: Any) -> tuple[Any, ...]:
    return tuple(_numba_type(code[0], code[1:]) for code in ARGUMENTS[kernel].split())


def _numba_type(code: str, axes: str) -> Any:
    if code in _TUPLES:
        return typeof(_TUPLES[code])
    item = from_dtype(np.dtype(code))
    return types.Array(item, int(axes), "C") if axes else item


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Run the second process, if it has anything to do, for no longer than the block."""
    *_, last = ARGUMENTS
    with ExitStack() as stack:
        if awaits_compiling(last, signature(last)):
            command, nowhere = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
            with suppress(OSError):
                child = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
                stack.enter_context(child)
                stack.callback(child.kill)
        yield


if __name__ == "__main__":
    gc.disable()
    for _kernel in ARGUMENTS:
        _kernel.compile(signature(_kernel))
