"""Calls that the model sent together with icc_span_open, before it could read the reply.

If a pipeline has made the change by then, they would make it again.
"""

import hashlib

from django.core.cache import cache

from runners.places import Caller

# The client says when a message's calls are over. This is for when that event is lost.
_LONGEST_HOLD_S = 30


def hold(caller: Caller, signature: str) -> None:
    if caller.hooked_session:
        cache.set(_key(caller.session), signature, _LONGEST_HOLD_S)


def release(agent: str) -> None:
    # Where the cache is a table, looking is quicker than deleting.
    if cache.get(_key(agent)):
        cache.delete(_key(agent))


def objection(agent: str) -> str:
    signature = cache.get(_key(agent))
    if not signature:
        return ""
    return (
        f"Emerge: this call was sent together with icc_span_open, and a pipeline has already run "
        f"{signature}. Read that reply first. Send this call again only if it is other work."
    )


def _key(agent: str) -> str:
    return f"batch:{hashlib.sha256(agent.encode(errors='replace')).hexdigest()}"
