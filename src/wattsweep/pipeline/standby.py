"""Spares a `kernel_run` job its imports, which take as long as a run.

A part's first job leaves a copy of itself on standby, which has never used a GPU. Each later job
hands its output and its name to that copy, and waits. Without one, a job does the work itself.
This module must import nothing slow.
"""

import fcntl
import hashlib
import os
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_LONGEST_WAIT_S = 10  # for the next job, after which Snakemake is taken to have ended
_MOST_BYTES = 4096  # of a path
_OUTPUTS = (1, 2)  # the descriptors of stdout and stderr

Job = Callable[[Path], tuple[int, bool]]
"""Runs the job of this marker, and returns its exit status and whether another job follows."""


def hand_over(marker: Path) -> int | None:
    """Have the standby run the job of this marker. Return its exit status, or None without one."""
    with _socket() as connection, suppress(OSError, ValueError):
        connection.connect(_address(marker))
        if _is_same_user(connection):
            socket.send_fds(connection, [os.fsencode(marker)], _OUTPUTS)
            return int(connection.recv(_MOST_BYTES))
    return None


def leave_behind(marker: Path, job: Job) -> None:
    """Fork a standby for the jobs that follow the one of this marker."""
    with _socket() as listener, suppress(OSError):
        listener.bind(_address(marker))
        listener.listen()
        listener.settimeout(_LONGEST_WAIT_S)
        if os.fork() == 0:
            try:
                _serve(listener, job)
            finally:
                os._exit(0)


def _serve(listener: socket.socket, job: Job) -> None:
    """Run the jobs that are handed over, until the last has ended or none comes."""
    held = [listener]  # a measuring process that outlived this one must not keep them open

    def close_held() -> None:
        for one in held:
            one.close()

    os.register_at_fork(after_in_child=close_held)
    nowhere, goes_on = os.open(os.devnull, os.O_WRONLY), True
    while goes_on:
        for output in _OUTPUTS:
            os.dup2(nowhere, output)
        with listener.accept()[0] as connection:
            if not _is_same_user(connection):
                continue
            held[1:] = [connection]
            marker, outputs, _, _ = socket.recv_fds(connection, _MOST_BYTES, len(_OUTPUTS))
            for given, own in zip(outputs, _OUTPUTS, strict=True):
                os.dup2(given, own)
                os.close(given)
            # If the waiting job is killed, the connection closes, and SIGIO ends this process.
            fcntl.fcntl(connection, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(connection, fcntl.F_SETFL, os.O_ASYNC)
            status, goes_on = job(Path(os.fsdecode(marker)))
            fcntl.fcntl(connection, fcntl.F_SETFL, 0)
            connection.send(b"%d" % status)


def _socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def _address(marker: Path) -> bytes:
    """Return a name for the marker's part in Linux's abstract namespace, which leaves no file."""
    folder = hashlib.sha256(os.fsencode(marker.parent.absolute())).hexdigest()
    return f"\0wattsweep-{folder}".encode()


def _is_same_user(connection: socket.socket) -> bool:
    peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII"))
    return bool(struct.unpack("iII", peer)[1] == os.getuid())
