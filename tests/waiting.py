import time

PATIENCE_S = 60


def wait_until(predicate, *, timeout=PATIENCE_S):
    """Poll until the predicate gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"{predicate} was still {result!r} after {timeout} s"
        time.sleep(0.02)
    return result
