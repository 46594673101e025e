"""Running a function in a child process, whose crash or hang the parent survives."""

import ctypes
import os
import signal
import sys
import time
from collections.abc import Callable
from typing import IO

from wattsweep.errors import Unwritable, WattsweepError

REFUSED, UNWRITABLE = 2, 3  # exit statuses; the message is on stderr

_PR_SET_PDEATHSIG = 1
_UNWINDING_S = 3  # how long a child may clean up after Ctrl-C


def exit_status_of(work: Callable[[], object]) -> int:
    """Call `work`, and return the exit status that it earns. An error's message goes to stderr."""
    try:
        work()
    except WattsweepError as error:
        print(error, file=sys.stderr)
        return UNWRITABLE if isinstance(error, Unwritable) else REFUSED
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def end_with_parent() -> None:
    """Have Linux kill this process when its parent ends, so that no orphan keeps a GPU."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def run_in_child(work: Callable[[], object], stderr: IO[bytes]) -> int:
    """Call `work` in a fork of this process, and return its exit status, or minus its signal.

    A fork has this process's imports already. This process must not have used a GPU.
    """
    sys.stdout.flush()
    sys.stderr.flush()
    if (child := os.fork()) == 0:
        status = 1
        try:
            end_with_parent()
            os.dup2(stderr.fileno(), 2)
            status = exit_status_of(work)
            sys.stdout.flush()
        except BaseException as error:
            sys.excepthook(type(error), error, error.__traceback__)
        finally:
            os._exit(status)
    try:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except KeyboardInterrupt:  # the child has had it too, but cannot see it inside a hung launch
        end_s = time.monotonic() + _UNWINDING_S
        while time.monotonic() < end_s and not os.waitpid(child, os.WNOHANG)[0]:
            time.sleep(0.02)
        raise
