"""The one thread pool. Kernels release the GIL, so plain threads keep every core busy."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from topictilt import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_NAME = "topictilt"
_cores = cache(cpu_count)
_is_alone = ContextVar("is_alone", default=False)
_unwanted: ContextVar[threading.Event | None] = ContextVar("unwanted", default=None)


def count_threads(n_jobs: int | None) -> int:
    """None and -1 mean every core, -2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, _cores() + 1 + (n_jobs or -1))


@cache
def _pool(n_threads: int, process_id: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(n_threads, thread_name_prefix=_THREAD_NAME)


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None = None
) -> Iterator[Result]:
    """Yield `function(item)` in order, with few results waiting at any time.

    A call from inside the pool runs serially, so nested maps cannot deadlock.
    """
    n_threads, unwanted = count_threads(n_jobs), _unwanted.get()

    def while_wanted() -> Iterator[Item]:
        for item in items:
            if unwanted and unwanted.is_set():
                raise CancelledError
            yield item

    is_nested = _is_alone.get() or threading.current_thread().name.startswith(_THREAD_NAME)
    if n_threads == 1 or is_nested or (isinstance(items, Sized) and len(items) < 2):
        yield from map(function, while_wanted())
        return
    pool = _pool(n_threads, os.getpid())
    pending: deque[Future[Result]] = deque()
    try:
        for item in while_wanted():
            pending.append(pool.submit(copy_context().run, function, item))
            if len(pending) > 2 * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@contextmanager
def meanwhile(function: Callable[[], Result], n_jobs: int | None) -> Iterator[Callable[[], Result]]:
    """Start `function` beside the block, and yield what waits for its result.

    Both share the pool, so each fills the cores that the other leaves idle. If the block fails or
    is interrupted, the function stops at its next map. With one thread, it runs when asked for.
    """
    if count_threads(n_jobs) == 1:
        yield function
        return
    with progress.hushed():
        context = copy_context()
    context.run(_unwanted.set, unwanted := threading.Event())
    with serial_blas(), ThreadPoolExecutor(1) as driver:
        try:
            yield driver.submit(context.run, function).result
        finally:
            unwanted.set()


@contextmanager
def alone() -> Iterator[None]:
    """Keep this thread's maps to itself: on a Dask worker, other tasks have the other cores."""
    token = _is_alone.set(True)
    try:
        yield
    finally:
        _is_alone.reset(token)


_blas = cache(ThreadpoolController)


def serial_blas() -> AbstractContextManager[object]:
    """Hold BLAS to one thread: its idle threads spin, and would compete with the pool."""
    return _blas().limit(limits=1, user_api="blas")
