"""Shows on stderr how far a long task is: as a bar on a terminal, and as a few lines in a log."""

import atexit
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wattsweep.errors import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_TICK_S = 1
_MOST_BUSY_SHARE = 0.01  # of a core, which following a very large study would otherwise exceed
# A log gets a line after a tenth of the time so far, within these bounds.
_LOG_SHARE, _LEAST_LOG_INTERVAL_S, _MOST_LOG_INTERVAL_S = 0.1, 10, 300
_BAR_WIDTH = 20  # columns


@dataclass(frozen=True)
class TaskStatus:
    """How far a task is."""

    activity: str  # what is under way, which a narrow terminal cuts first
    share: float | None = None  # how much is done, if that is known
    figures: str = ""  # the count and the time left
    log_line: str | None = None  # what a log says instead, if anything


class LiveStatus:
    """The last line of the terminal. All that goes to stderr meanwhile must pass through `say`."""

    def __init__(self) -> None:
        self._lock, self._is_closed = threading.RLock(), threading.Event()
        self._bar: Progress | None = None
        self._new_lines: Callable[[], Iterable[str]] = tuple

    @property
    def has_bar(self) -> bool:
        return self._bar is not None

    def follow(
        self,
        status: Callable[[], TaskStatus],
        new_lines: Callable[[], Iterable[str]],
        *,
        may_draw: bool = True,
    ) -> None:
        """Start a thread that shows `status`, and prints what `new_lines` gives, until `close`."""
        self._new_lines = new_lines
        self._bar = _terminal_bar() if may_draw and sys.stderr.isatty() else None
        atexit.register(self.close)
        threading.Thread(target=self._follow, args=[status], daemon=True).start()

    def say(self, *texts: str) -> None:
        """Print the new lines and then these texts, above the bar."""
        with self._lock:
            if lines := [*self._new_lines(), *texts]:
                self._erase()
                print(printable("\n".join(lines)), file=sys.stderr, flush=True)

    def close(self) -> None:
        """Print the last new lines, and remove the bar."""
        with self._lock, suppress(OSError):
            self.say()
            self.abandon()

    def abandon(self) -> None:
        """Remove the bar, and print no more new lines. A signal's handler may call it."""
        with self._lock, suppress(OSError, RuntimeError):
            self._is_closed.set()
            self._new_lines = tuple
            self._erase()

    def _follow(self, read_status: Callable[[], TaskStatus]) -> None:
        start_s = logged_s = due_s = time.monotonic()
        status, logged = TaskStatus(""), None
        while not self._is_closed.wait(_TICK_S):
            now_s = time.monotonic()
            interval_s = max(_LOG_SHARE * (now_s - start_s), _LEAST_LOG_INTERVAL_S)
            may_log = not self._bar and now_s >= logged_s + min(interval_s, _MOST_LOG_INTERVAL_S)
            with suppress(OSError):  # the terminal may be gone, or a log's disk full
                self.say()
                if now_s >= due_s and (self._bar or may_log):
                    busy_s = time.thread_time()
                    status = read_status()
                    due_s = now_s + (time.thread_time() - busy_s) / _MOST_BUSY_SHARE
                    logged_s = now_s
                with self._lock:
                    if self._is_closed.is_set():
                        return
                    if self._bar:
                        _draw(self._bar, status)
                    elif status.log_line and status.log_line != logged:
                        self.say(logged := status.log_line)

    def _erase(self) -> None:
        if self._bar and self._bar.live.is_started:
            self._bar.stop()


def _terminal_bar() -> "Progress | None":
    """Return a bar that is drawn only on request, or None if the terminal cannot redraw a line."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
    from rich.table import Column

    if not (console := Console(file=sys.stderr)).is_interactive:
        return None
    rest = Column(ratio=1, no_wrap=True, overflow="ellipsis")
    bar = Progress(
        TimeElapsedColumn(Column(no_wrap=True)),
        BarColumn(_BAR_WIDTH),
        TextColumn("{task.description}", markup=False, table_column=rest),
        console=console,
        auto_refresh=False,
        transient=True,
        expand=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("", total=1)
    return bar


def _draw(bar: "Progress", status: TaskStatus) -> None:
    text = printable("  ".join(filter(None, (status.figures, status.activity))))
    # A finished task's clock would stop.
    bar.update(bar.task_ids[0], description=text, completed=min(status.share or 0, 0.999))
    if bar.live.is_started:
        bar.refresh()
    else:
        bar.start()
        bar.console.show_cursor()  # or a kill would leave the terminal without one
    print(end="\r", file=bar.console.file, flush=True)  # or the echo of ^C would begin a new line
