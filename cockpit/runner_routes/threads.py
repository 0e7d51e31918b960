"""Database work for runners' streams and deliveries, which must not wait for each other's."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from django.db import DatabaseError, connection

T = TypeVar("T")
_threads = ThreadPoolExecutor(4, thread_name_prefix="runners")


async def run(work: Callable[..., T], *args: object) -> T:
    def reconnecting() -> T:
        try:
            return work(*args)
        except DatabaseError:
            connection.close()
            raise

    return await asyncio.shield(asyncio.wrap_future(_threads.submit(reconnecting)))
