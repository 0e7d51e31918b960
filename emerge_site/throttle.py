"""A limit on guessing passwords, for each name and for each address."""

import math
import threading
from time import monotonic

from journal.errors import EmergeError

_WINDOW_S = 300
_MOST_FOR_A_NAME = 5
_MOST_FROM_AN_ADDRESS = 30


class TooManyTriesError(EmergeError):
    def __init__(self, wait_s: float) -> None:
        self.wait_s = math.ceil(wait_s)
        minutes = math.ceil(wait_s / 60)
        super().__init__(
            f"There were too many wrong passwords. Try again in {minutes} "
            f"minute{'' if minutes == 1 else 's'}, or sign in with a link."
        )


class Throttle:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # When, for which name, and from which address. The oldest comes first.
        self._tries: list[tuple[float, str, str]] = []

    def count(self, name: str, address: str) -> None:
        """Count a try before its password is checked, so that parallel ones cannot slip by."""
        with self._lock:
            now = monotonic()
            self._tries = [tried for tried in self._tries if tried[0] > now - _WINDOW_S]
            for_name = [at for at, other, _ in self._tries if other == name]
            from_address = [at for at, _, other in self._tries if other == address]
            for times, most in (for_name, _MOST_FOR_A_NAME), (from_address, _MOST_FROM_AN_ADDRESS):
                if len(times) >= most:
                    raise TooManyTriesError(times[0] + _WINDOW_S - now)
            self._tries.append((now, name, address))

    def forgive(self, name: str) -> None:
        with self._lock:
            self._tries = [tried for tried in self._tries if tried[1] != name]


passwords = Throttle()
