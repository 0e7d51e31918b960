"""Waiting only so long for work that may never end, such as a query to a frozen database."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from django.db import connection

T = TypeVar("T")


class Attempt(Generic[T]):
    """It runs in one thread at a time. Whoever asks meanwhile shares that result."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work = work
        self._lock = threading.Lock()
        self._latest: Future[T] | None = None
        self.seconds = 0.0

    def start(self) -> Future[T]:
        with self._lock:
            if self._latest is None or self._latest.done():
                self._latest = Future()
                # Not a pool's thread, for which the process would wait at its exit.
                threading.Thread(target=self._run, args=[self._latest], daemon=True).start()
            return self._latest

    def _run(self, future: Future[T]) -> None:
        began = time.monotonic()
        try:
            try:
                result = self._work()
            finally:
                self.seconds = time.monotonic() - began
                connection.close()
        except Exception as error:  # noqa: BLE001 - it is raised again for each who waits
            future.set_exception(error)
        else:
            future.set_result(result)
