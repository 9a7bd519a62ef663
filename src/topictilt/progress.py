"""Progress events. The library announces them; only a listener, such as the command, shows them."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[], None]


class Listener:
    """Ignores every event. Subclasses display them."""

    def stage(self, title: str, total: int | None) -> AbstractContextManager[Advance]:
        return nullcontext(lambda: None)

    def note(self, text: str) -> None:
        pass


_SILENT = Listener()
_listener: ContextVar[Listener] = ContextVar("listener", default=_SILENT)


def stage(title: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Mark a stretch of work. Call what this yields once for each of its `total` steps."""
    return _listener.get().stage(title, total)


def note(text: str) -> None:
    """Tell the user something while they wait."""
    _listener.get().note(text)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class _NotesOnly(Listener):
    def __init__(self, outer: Listener) -> None:
        self._outer = outer

    def note(self, text: str) -> None:
        self._outer.note(text)


def hushed() -> AbstractContextManager[None]:
    """Hide the stages of inner work, such as the many small fits of a search."""
    return listening(_NotesOnly(_listener.get()))
