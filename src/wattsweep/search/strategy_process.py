"""The strategy in a process of its own, which imports its models while the device is opened."""

import multiprocessing
import signal
import threading
from collections.abc import Collection, Mapping
from multiprocessing.connection import Connection

from wattsweep.measurement import deadline
from wattsweep.search.strategy import Point, Strategy, import_model


class StrategyProcess:
    """Answers `propose` as a `Strategy` does. Create it before any GPU is used, since it forks."""

    def __init__(self, strategy: Strategy, *, needs_model: bool) -> None:
        context = multiprocessing.get_context("fork")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, strategy, needs_model))
        self._process.start()
        theirs.close()

    def propose(
        self, scores: Mapping[Point, float], pending: Collection[Point], count: int
    ) -> list[Point]:
        self._connection.send((scores, pending, count))
        return list(self._connection.recv())

    def wait_until_idle(self) -> None:
        """Wait for its imports, which would disturb a measurement that lacks a spare core."""
        self.propose({}, (), 0)

    def close(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(connection: Connection, strategy: Strategy, needs_model: bool) -> None:
    deadline.end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    importing = threading.Thread(target=import_model if needs_model else None)
    importing.start()
    while True:
        scores, pending, count = connection.recv()
        if scores or not count:  # the first points need no model
            importing.join()
        connection.send(strategy.propose(scores, pending, count))
