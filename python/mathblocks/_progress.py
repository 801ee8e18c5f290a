"""Telling how far a long call has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

# The seconds between two lines: on a terminal or in a notebook, each replaces the last.
INTERVAL = 0.2


@dataclass(frozen=True)
class Progress:
    """The samples that are `done`, of a `total` that is unknown for a file. Quantiles take passes after the first."""

    done: int
    total: int | None
    pass_number: int = 1


Watcher = bool | Callable[[Progress], object]


class _Line:
    def __init__(self) -> None:
        self.shown_at = -INTERVAL
        self.width = 0
        self.start: tuple[Progress, float] | None = None

    def __call__(self, progress: Progress) -> None:
        now = time.monotonic()
        if self.start is None or self.start[0].pass_number != progress.pass_number:
            self.start = progress, now
        if now - self.shown_at < INTERVAL:
            return
        text = f"pass {progress.pass_number}: " if progress.pass_number > 1 else ""
        text += f"{progress.done:,} samples"
        if progress.total:
            text += f", {100 * progress.done // progress.total}%"
            if (count := progress.done - self.start[0].done) > 0:
                text += f", {(now - self.start[1]) * (progress.total - progress.done) / count:.0f} s left"
        print(f"\r{text:{self.width}}", end="", file=sys.stderr, flush=True)
        self.shown_at, self.width = now, max(self.width, len(text))

    def erase(self) -> None:
        if self.width:
            print(f"\r{'':{self.width}}\r", end="", file=sys.stderr, flush=True)


@contextmanager
def watching(watcher: Watcher) -> Iterator[Callable[..., object] | None]:
    """A function of the fields of `Progress` that calls the watcher, or for `True` keeps a line on standard error."""
    line = _Line()
    report = watcher if callable(watcher) else line
    try:
        yield (lambda *facts: report(Progress(*facts))) if watcher else None
    finally:
        line.erase()
