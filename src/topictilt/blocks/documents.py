"""A count matrix cut into blocks. All work on documents is a pure function run over its blocks.

Blocks depend on the data alone, and results combine in block order, so no result depends on the
number of threads or machines.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate, pairwise
from operator import iadd
from typing import Any, Protocol, Self

import numpy as np
from scipy import sparse

from topictilt.kernels.sparse import for_kernel, wrap_rows
from topictilt.threads import thread_map

# A block's statistics cost time in proportion to the vocabulary, so its size follows that.
_NONZEROS_PER_TERM = 24
_FEWEST_NONZEROS = 60_000
_MOST_NONZEROS = 2_000_000
VECTORS = "vectors"  # the column of sentence vectors, if the documents have any
FAN_IN = 4  # Results are added as a tree, so that a cluster's workers can do the adding.


class Part(Protocol):
    """Where a block is kept. It never changes: each method returns another part."""

    @property
    def size(self) -> int: ...
    @property
    def nonzeros(self) -> int: ...
    def load(self) -> "Block": ...
    def with_columns(self, columns: Mapping[str, np.ndarray]) -> Self: ...
    def with_state(self, state: np.ndarray) -> Self: ...
    def with_rows(self, rows: np.ndarray, start: int) -> Self: ...


class Backend(Protocol):
    """Runs a function over items. `map` yields the results in order; `total` is their `add_up`."""

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]: ...
    def total(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Any: ...


@dataclass(frozen=True)
class Threads:
    n_jobs: int | None = None

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        return thread_map(function, items, self.n_jobs)

    def total(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Any:
        return add_up(self.map(function, items))


@dataclass(frozen=True)
class Block:
    """Consecutive documents. In memory, a block is its own `Part`."""

    counts: sparse.csr_array  # float32 values, int32 indices
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)  # one row per document
    start: int = 0  # the position of its first document
    state: np.ndarray | None = None  # what the last pass left, such as topic counts

    @property
    def size(self) -> int:
        return self.counts.shape[0]

    @property
    def nonzeros(self) -> int:
        return self.counts.nnz

    @property
    def weights(self) -> np.ndarray:
        """How many times each document counts in a sum over documents."""
        return self.columns.get("sample_weight", np.ones(self.size, np.float32))

    def total(self, values: np.ndarray) -> float:
        """The weighted sum of one value for each document."""
        return float((self.weights * values).sum(dtype=float))

    def load(self) -> Self:
        return self

    def with_columns(self, columns: Mapping[str, np.ndarray]) -> Self:
        return replace(self, columns={**self.columns, **columns})

    def with_state(self, state: np.ndarray) -> Self:
        return replace(self, state=state)

    def with_rows(self, rows: np.ndarray, start: int = 0) -> Self:
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, counts=self.counts[rows], columns=columns, start=start, state=None)

    def cut(self, edges: Iterable[int]) -> list["Block"]:
        """The blocks between these positions, which share this one's memory."""
        return [
            Block(
                _row_range(self.counts, start, stop),
                {name: values[start:stop] for name, values in self.columns.items()},
                start,
            )
            for start, stop in pairwise(map(int, edges))
        ]


@dataclass(frozen=True)
class Documents:
    """Documents x terms counts, with any per-document columns, wherever they are kept."""

    parts: tuple[Part, ...]
    n_terms: int
    backend: Backend = field(default_factory=Threads)
    window_nonzeros: int = 16_000_000  # the most entries that a solver may gather to shuffle

    @classmethod
    def from_matrix(
        cls, counts: Any, n_jobs: int | None = None, block_nonzeros: int | None = None
    ) -> "Documents":
        """Cut a valid matrix into blocks of about `block_nonzeros` entries."""
        counts = counts if isinstance(counts, sparse.csr_array) else sparse.csr_array(counts)
        n_documents, n_terms = counts.shape
        if block_nonzeros is None:
            block_nonzeros = min(
                max(_NONZEROS_PER_TERM * n_terms, _FEWEST_NONZEROS), _MOST_NONZEROS
            )
        edges = [0, n_documents]
        if (nonzeros := counts.nnz) > 20_000:
            # An even number keeps two cores busy to the end of a pass.
            n_blocks = 2 * -(-nonzeros // (2 * block_nonzeros))
            cuts = counts.indptr.searchsorted(np.arange(1, n_blocks) * (nonzeros / n_blocks))
            edges[1:1] = sorted({cut for cut in cuts.tolist() if cut < n_documents})
        return cls(tuple(Block(counts).cut(edges)), n_terms, Threads(n_jobs))

    @cached_property
    def edges(self) -> np.ndarray:
        return np.array([0, *accumulate(part.size for part in self.parts)])

    @property
    def n_documents(self) -> int:
        return int(self.edges[-1])

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_documents, self.n_terms

    @property
    def nonzeros(self) -> int:
        return sum(part.nonzeros for part in self.parts)

    def attach(self, **columns: np.ndarray) -> "Documents":
        """The same documents, with further arrays that have one row for each."""
        if any(len(values) != self.n_documents for values in columns.values()):
            raise ValueError("A column must have one row for each document.")
        parts = (
            part.with_columns({name: values[start:stop] for name, values in columns.items()})
            for part, (start, stop) in zip(self.parts, pairwise(self.edges), strict=True)
        )
        return replace(self, parts=tuple(parts))

    def with_vectors(self, vectors: np.ndarray | None, rows: Any = slice(None)) -> "Documents":
        """With these `rows` of any sentence vectors, which then guide the topics."""
        return self if vectors is None else self.attach(**{VECTORS: vectors[rows]})

    def select(self, mask: np.ndarray) -> "Documents":
        """The documents where `mask` is true, in their order."""
        rows = np.flatnonzero(mask)
        shares = [share for share in self._share_out(rows) if len(share[1])]
        parts = self.backend.map(_keep_rows, shares or [(self.parts[0], rows, 0)])
        return replace(self, parts=tuple(parts))

    def sample_rows(self, nonzeros: int, fewest: int, most: int) -> np.ndarray:
        """Documents with about so many entries: the same ones for any seed and any blocks."""
        by_size = nonzeros * self.n_documents // max(self.nonzeros, 1)
        rows = np.random.default_rng(0).permutation(self.n_documents)
        return np.sort(rows[: np.clip(by_size, fewest, most)])

    def take(self, rows: np.ndarray) -> Block:
        """These documents, in this order, as one block in this process's memory."""
        order = np.argsort(rows, kind="stable")
        blocks = list(self.backend.map(_load_rows, self._share_out(rows[order])))
        counts = sparse.vstack([block.counts for block in blocks], format="csr")
        columns = _combine(np.concatenate, [dict(block.columns) for block in blocks])
        block = Block(counts, columns)
        return block if (np.diff(order) > 0).all() else block.with_rows(np.argsort(order))

    def map(self, function: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
        """Yield `function(block, *arguments)` for each block."""
        return self.backend.map(partial(_apply, function, arguments), self.parts)

    def reduce(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Add the blocks' results: numbers, new arrays, or tuples and dicts of them."""
        return self.backend.total(partial(_apply, function, arguments), self.parts)

    def collect(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Join the blocks' results, which have one row for each document."""
        return _combine(np.concatenate, list(self.map(function, *arguments)))

    def advance(self, function: Callable[..., Any], *arguments: Any) -> tuple[Any, "Documents"]:
        """Like `reduce`, for a function that returns its statistics and the block's next state."""
        total, parts = self.backend.total(partial(_advance, function, arguments), self.parts)
        return total, replace(self, parts=tuple(parts))

    def _share_out(self, rows: np.ndarray) -> list[tuple[Part, np.ndarray, int]]:
        """For sorted rows: each part, its own rows among them, and how many came before."""
        cuts = pairwise(np.searchsorted(rows, self.edges))
        return [
            (part, rows[first:last] - start, int(first))
            for part, start, (first, last) in zip(self.parts, self.edges, cuts, strict=False)
        ]


def add_up(results: Iterable[Any]) -> Any:
    """Add each `FAN_IN` results in turn, then each `FAN_IN` of those sums, and so on."""
    sums: list[tuple[int, Any]] = []  # how many results each holds, the largest first
    for result in results:
        size = 1
        # A sum is complete, and joins the one before it, when its size is a power of FAN_IN.
        while sums and sums[-1][0] < FAN_IN * size:
            before, total = sums.pop()
            result, is_complete = _add(total, result), before + size == FAN_IN * size
            size += before
            if not is_complete:
                break
        sums.append((size, result))
    total = sums.pop()[1]
    while sums:
        total = _add(sums.pop()[1], total)
    return total


def _row_range(counts: sparse.csr_array, start: int, stop: int) -> sparse.csr_array:
    first, last = counts.indptr[start], counts.indptr[stop]
    return wrap_rows(
        for_kernel(counts.data[first:last], np.float32),
        for_kernel(counts.indices[first:last], np.int32),
        (counts.indptr[start : stop + 1] - first).astype(np.int32),
        counts.shape[1],
    )


def _apply(function: Callable[..., Any], arguments: tuple[Any, ...], part: Part) -> Any:
    return function(part.load(), *arguments)


def _advance(
    function: Callable[..., Any], arguments: tuple[Any, ...], part: Part
) -> tuple[Any, list[Part]]:
    result, state = function(part.load(), *arguments)
    return result, [part.with_state(state)]  # Lists add up in order.


def _keep_rows(share: tuple[Part, np.ndarray, int]) -> Part:
    part, rows, start = share
    return part.with_rows(rows, start)


def _load_rows(share: tuple[Part, np.ndarray, int]) -> Block:
    part, rows, _ = share
    return part.load().with_rows(rows)


def _combine(join: Callable[[list[Any]], Any], results: list[Any]) -> Any:
    """Apply `join` to the matching leaves of results that nest in the same way."""
    first = results[0]
    if isinstance(first, dict):
        return {key: _combine(join, [result[key] for result in results]) for key in first}
    if isinstance(first, tuple):
        leaves = [_combine(join, list(leaf)) for leaf in zip(*results, strict=True)]
        return type(first)(*leaves) if hasattr(first, "_fields") else tuple(leaves)
    return None if first is None else join(results)


def _add(total: Any, result: Any) -> Any:
    return _combine(lambda pair: iadd(*pair), [total, result])
