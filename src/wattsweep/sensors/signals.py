"""The signals that a terminal or a scheduler sends to all of a job's processes."""

import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
TO_THE_JOB = (*FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


def leave_to_parent() -> None:
    """For a helper process, which must last until its parent closes its stdin."""
    for number in TO_THE_JOB:
        signal.signal(number, signal.SIG_IGN)


@contextmanager
def handled(numbers: Iterable[int], handle: Callable[[int], object]) -> Iterator[None]:
    """Nothing changes outside the main thread, which alone gets signals."""
    is_main = threading.current_thread() is threading.main_thread()
    before = {n: signal.signal(n, lambda number, _: handle(number)) for n in numbers if is_main}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def unwinding() -> Iterator[None]:
    """A signal that would end the process on the spot raises SystemExit."""
    fatal = (n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL)
    with handled(fatal, lambda number: sys.exit(128 + number)):
        yield


@contextmanager
def deferred() -> Iterator[None]:
    """Signals that would run Python code, and so may raise, wait for the end of the block."""
    waiting: list[int] = []
    try:
        with handled((n for n in TO_THE_JOB if callable(signal.getsignal(n))), waiting.append):
            yield
    finally:
        for number in dict.fromkeys(waiting):
            signal.raise_signal(number)
