"""Whether an agent has called this process lately."""

import math
import time

_ACTIVE_FOR_S = 120.0
_last_call = -math.inf


def note_call() -> None:
    global _last_call
    _last_call = time.monotonic()


def agent_is_active() -> bool:
    return time.monotonic() - _last_call < _ACTIVE_FOR_S
