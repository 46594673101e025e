"""Ends a job whose kernel hangs. Only the end of its process frees the card."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SIGNAL = signal.SIGALRM  # left to its default action, which no call into a driver can hold off

_GRACE_S = 2  # for a thread to say why, if it can get the interpreter's lock
_limits: list[tuple[float, str]] = []
_timers: list[threading.Timer] = []


@contextmanager
def limited(limit_s: float, last_words: str = "") -> Iterator[None]:
    """The innermost limit counts, and the one around it starts anew after it."""
    _limits.append((limit_s, last_words))
    _restart()
    try:
        yield
    finally:
        _limits.pop()
        _restart()


@contextmanager
def lifted() -> Iterator[None]:
    """For a wait that is no hang. It leaves the timers of a user's own process alone."""
    if not _limits:
        yield
        return
    with limited(0):
        yield


def renew() -> None:
    """On a sign of life in something that may rightly take long."""
    if _limits:
        _restart()


def explanation(what: str, limit_s: float) -> str:
    return (
        f"{what} timed out after {limit_s:g} s. If the kernel is only slow, raise timeout_s; "
        "else look for a loop or a barrier that never ends."
    )


def _restart() -> None:
    while _timers:
        _timers.pop().cancel()
    limit_s, last_words = _limits[-1] if _limits else (0, "")
    signal.signal(SIGNAL, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, limit_s + _GRACE_S * bool(last_words))
    if last_words:
        _timers.append(threading.Timer(limit_s, _expire, [last_words]))
        _timers[0].daemon = True
        _timers[0].start()


def _expire(last_words: str) -> None:
    os.write(2, f"{last_words}\n".encode())
    os.kill(os.getpid(), SIGNAL)
