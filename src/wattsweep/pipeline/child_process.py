"""Running a function in a child process, whose crash or hang the parent survives."""

import os
import select
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, NoReturn

from wattsweep import files
from wattsweep.errors import InvalidVariant, Unwritable, WattsweepError
from wattsweep.measurement.deadline import end_with_parent

REFUSED, UNWRITABLE, INVALID = 2, 3, 4  # exit statuses; the message is on stderr

_UNWINDING_S = 3  # how long a child may clean up after Ctrl-C
_POLL_S = 1
_SIGNAL_HINTS = {
    signal.SIGSEGV: " A kernel may have left its arrays; an array of indices needs `initial`.",
    signal.SIGKILL: " If the host ran out of memory, lower the size or, on SLURM, raise mem_mb.",
}
_exiting: list[int] = []  # the children that have succeeded, by process ID


def exit_status_of(work: Callable[[], object]) -> int:
    """Call `work`, and return the exit status that it earns. An error's message goes to stderr."""
    try:
        work()
    except WattsweepError as error:
        print(error, file=sys.stderr)
        return {Unwritable: UNWRITABLE, InvalidVariant: INVALID}.get(type(error), REFUSED)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def status_in_words(status: int) -> str:
    """Return how a process ended, given its exit status or minus its signal."""
    with suppress(ValueError):
        number = signal.Signals(-status)
        return f"The process was ended by {number.name}.{_SIGNAL_HINTS.get(number, '')}"
    return f"The process ended with status {status}."


def run_in_child(work: Callable[[], object]) -> tuple[int, str]:
    """Call `work` in a fork, and return its exit status, or minus its signal, and its stderr.

    A fork has this process's imports already. This process must not have used a GPU. A child that
    has succeeded needs a tenth of a second more to give its GPU up, for which `wait_for_children`
    and the next call wait.
    """
    with files.memory_file() as stderr:
        status = _status_of_child(work, stderr)
        stderr.seek(0)
        return status, stderr.read().decode(errors="replace")


def _status_of_child(work: Callable[[], object], stderr: IO[bytes]) -> int:
    wait_for_children()
    sys.stdout.flush()
    sys.stderr.flush()
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        _be_child(work, stderr, writer)
    os.close(writer)
    try:
        # A process that the child has forked can keep the pipe open after a crash.
        while not select.select([reader], [], [], _POLL_S)[0]:
            if (ended := os.waitpid(child, os.WNOHANG))[0]:
                return os.waitstatus_to_exitcode(ended[1])
        if not os.read(reader, 1):
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        _exiting.append(child)
        return 0
    except KeyboardInterrupt:  # the child has had it too, but cannot see it inside a hung launch
        end_s = time.monotonic() + _UNWINDING_S
        while time.monotonic() < end_s and not os.waitpid(child, os.WNOHANG)[0]:
            time.sleep(0.02)
        raise
    finally:
        os.close(reader)


def wait_for_children() -> None:
    """Wait until the children that have succeeded are gone."""
    while _exiting:
        os.waitpid(_exiting.pop(), 0)


def _be_child(work: Callable[[], object], stderr: IO[bytes], success: int) -> NoReturn:
    """Call `work`, write a byte to the descriptor `success` if it succeeds, and exit."""
    status = 1
    try:
        end_with_parent()
        os.dup2(stderr.fileno(), 2)
        status = exit_status_of(work)
        sys.stdout.flush()
        if not status:
            os.write(success, b"!")
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        os._exit(status)
