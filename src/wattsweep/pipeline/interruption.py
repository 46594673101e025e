"""Ends the main Snakemake process in one line after Ctrl-C."""

import logging
import os
import signal
import threading
from collections.abc import Callable
from types import FrameType

STATUS = 128 + signal.SIGINT

_MESSAGE = b"\nInterrupted. Every finished run is kept: run again for the rest.\n"
_happened = threading.Event()
_before_message: list[Callable[[], object]] = []


def hold_back() -> None:
    """Keep Ctrl-C waiting until `handle` is called, even in a program that replaces this one."""
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def handle() -> None:
    """Install the Ctrl-C handler, which prints one line and exits. Snakemake cancels its jobs."""
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, _on_signal)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})


def before_message(step: Callable[[], object]) -> None:
    """Have the handler call `step` before it prints its line."""
    _before_message.append(step)


def has_happened() -> bool:
    return _happened.is_set()


def _on_signal(number: int, frame: FrameType | None) -> None:
    if not has_happened():
        _happened.set()
        logging.disable()  # Snakemake would report each job that the same signal ends
        for step in _before_message:
            step()
        os.write(2, _MESSAGE)
    raise SystemExit(STATUS)
