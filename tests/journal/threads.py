"""Running database work in several threads at once."""

import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection


def at_once(work, *, threads=4):
    """Call `work(number)` in each thread, on a connection of its own, and return the results."""
    start = threading.Barrier(threads)

    def run(number):
        start.wait()
        try:
            return work(number)
        finally:
            connection.close()

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(run, range(threads)))
