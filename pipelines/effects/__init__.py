"""Does code show a change? Each function gives a short reason, or "" where it shows none.

The answer comes from reading, never from running, and it catches accidents rather than attacks.
"""

from pipelines.effects.code import change_in_code
from pipelines.effects.shell import change_in_argv, change_in_shell
from pipelines.effects.sql import change_in_sql
from pipelines.effects.transactions import uncommitted_in_code
from pipelines.effects.unseen import UNSEEN

__all__ = [
    "UNSEEN",
    "change_in_argv",
    "change_in_code",
    "change_in_shell",
    "change_in_sql",
    "uncommitted_in_code",
]
