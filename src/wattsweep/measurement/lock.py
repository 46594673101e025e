"""One measurement per device at a time, across all pipelines and users of a host."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from wattsweep import files
from wattsweep.errors import WattsweepError


@contextmanager
def exclusive(device_uuid: str) -> Iterator[int]:
    """The kernel drops the lock when its holder dies, so none is ever stale.

    A process that inherits the descriptor holds the lock too.
    """
    descriptor = _open(device_uuid)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another measurement on {device_uuid}.", file=sys.stderr)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)


def is_taken(device_uuid: str) -> bool:
    descriptor = _open(device_uuid)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def _open(device_uuid: str) -> int:
    path = files.host_folder() / f"wattsweep-{device_uuid}.lock"
    try:
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
        except FileExistsError:  # O_CREAT on another user's file is refused in /tmp
            return os.open(path, os.O_RDONLY)
        os.fchmod(descriptor, 0o444)
        return descriptor
    except OSError as error:
        raise WattsweepError(
            f"cannot open the lock {path}: {error.strerror}. Make {path.parent} writable."
        ) from error
