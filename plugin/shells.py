"""Each session's environment, in which steps stand in for its Bash tool and its MCP servers.

It may hold secrets, so it is kept in memory. The database has only a digest, by which a restarted
daemon knows whether its own environment would do.
"""

import json
from collections.abc import Mapping

from django.conf import settings
from django.utils.crypto import salted_hmac

from journal import redaction
from plugin.models import Conversation
from runners.places import LOST_SHELL

# A session that is killed never says that it has ended.
_MOST_KEPT = 1000
_OF_ONE_PROCESS = {"AI_AGENT", "OLDPWD", "PWD", "SHLVL", "_"}

_shells: dict[str, Mapping[str, str]] = {}


def remember(session: str, environment: Mapping[str, str]) -> None:
    forget(session)
    redaction.note_secrets(redaction.secrets_of(environment))
    _shells[session] = shell = {
        name: value for name, value in environment.items() if not name.startswith("CLAUDE")
    }
    if chosen := environment.get("CLAUDE_CODE_SHELL"):
        shell["SHELL"] = chosen
    Conversation.objects.filter(session=session).update(shell_digest=_digest(shell))
    for oldest in list(_shells)[:-_MOST_KEPT]:
        forget(oldest)


def forget(session: str) -> None:
    _shells.pop(session, None)


def shell_of(session: str) -> Mapping[str, str] | None:
    """None where the daemon's own environment is known to be the same."""
    if (shell := _shells.get(session)) is not None:
        return shell
    own = _digest(settings.EMERGE_USER_ENVIRONMENT)
    same = Conversation.objects.filter(session=session, shell_digest=own).exists()
    return None if same else LOST_SHELL


def _digest(environment: Mapping[str, str]) -> str:
    telling = {
        name: value
        for name, value in environment.items()
        if name not in _OF_ONE_PROCESS and not name.startswith(("CLAUDE", "EMERGE_"))
    }
    # Keyed, because a plain hash would let a reader try out guesses at a password.
    return salted_hmac("shell", json.dumps(telling, sort_keys=True), algorithm="sha256").hexdigest()
