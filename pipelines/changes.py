"""Why a run counts as a write, from its text and from what its process was seen to do."""

import functools

from pipelines.effects import change_in_argv, change_in_code
from runners.replies import Reply


def change_seen_in(reply: Reply) -> str:
    reasons = (change_in_argv(program) for program in reply.programs)
    return reply.change or next(filter(None, reasons), "")


def change_by(code: str, reply: Reply) -> str:
    return change_seen_in(reply) or _change_in_text("\n".join([*reply.prelude, code]))


_change_in_text = functools.lru_cache(maxsize=256)(change_in_code)
