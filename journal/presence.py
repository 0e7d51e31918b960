"""Whether an agent has called lately."""

import math
import time

from journal import cluster

_ACTIVE_FOR_S = 120.0
_CALL_S, _LONGEST_PAUSE_S = 0.05, 0.1
_last_call = -math.inf


def note_call() -> None:
    global _last_call
    _last_call = time.monotonic()


def agent_is_active() -> bool:
    return _called_here() or any(_called_here.at_others())


@cluster.shared
def _called_here() -> bool:
    return time.monotonic() - _last_call < _ACTIVE_FOR_S


def give_way() -> None:
    """Between the steps of long work, leave the interpreter and the database to calls for a bit."""
    until = time.monotonic() + _LONGEST_PAUSE_S
    while (pause := min(_last_call + _CALL_S, until) - time.monotonic()) > 0:
        time.sleep(pause)
