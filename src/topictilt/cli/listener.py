"""Progress on standard error: live bars in a terminal, and plain lines elsewhere."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from topictilt.progress import Advance, Listener

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Users' text can hold escape codes, which a terminal would obey."""
    return _CONTROL_CHARACTERS.sub(" ", text)


class TerminalListener(Listener):
    def __init__(self) -> None:
        self._said: set[str] = set()
        self._depth = 0

    def note(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            print(printable(text), file=sys.stderr, flush=True)

    @contextmanager
    def stage(self, title: str, total: int | None) -> Iterator[Advance]:
        """Only the outermost stage is shown."""
        start, is_outermost = time.perf_counter(), self._depth == 0
        self._depth += 1
        try:
            if is_outermost and sys.stderr.isatty():
                with _bar() as bar:
                    task = bar.add_task(title, total=total)
                    yield lambda: bar.advance(task)
            else:
                yield lambda: None
        finally:
            self._depth -= 1
        if is_outermost:
            print(f"{title}: {time.perf_counter() - start:.1f} s", file=sys.stderr, flush=True)


def _bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), TimeElapsedColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=5)
