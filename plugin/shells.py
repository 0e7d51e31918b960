"""Each session's environment, in which steps stand in for its Bash tool and its MCP servers.

It may hold secrets, so it is kept in memory. The database has only a digest, by which a restarted
daemon knows whether its own environment would do.
"""

import json
from collections.abc import Mapping

from django.conf import settings
from django.utils.crypto import salted_hmac

from journal import cluster, redaction, shared_secrets
from plugin.models import Conversation
from runners.places import LOST_SHELL

# A session that is killed never says that it has ended.
_MOST_KEPT = 1000
_OF_ONE_PROCESS = {"AI_AGENT", "OLDPWD", "PWD", "SHLVL", "_"}

_shells: dict[str, Mapping[str, str]] = {}


def remember(session: str, environment: Mapping[str, str]) -> None:
    shared_secrets.note(redaction.secrets_of(environment))
    shell = {name: value for name, value in environment.items() if not name.startswith("CLAUDE")}
    if chosen := environment.get("CLAUDE_CODE_SHELL"):
        shell["SHELL"] = chosen
    Conversation.objects.filter(session=session).update(shell_digest=_digest(shell))
    _keep.everywhere(session, shell)


def forget(session: str) -> None:
    _keep.everywhere(session, None)


def shell_of(session: str) -> Mapping[str, str] | None:
    """None where the daemon's own environment is known to be the same."""
    shell = _shells.get(session)
    if shell is not None and not cluster.is_joined():
        return shell
    known = Conversation.objects.filter(session=session)
    if not (wanted := known.values_list("shell_digest", flat=True).first()):
        return LOST_SHELL
    # Word of a newer one may not have reached this daemon.
    if shell is not None and _digest(shell) == wanted:
        return shell
    for shell in _kept.at_others(session):
        if shell is not None and _digest(shell) == wanted:
            _keep(session, shell)
            return shell
    return None if _digest(settings.EMERGE_USER_ENVIRONMENT) == wanted else LOST_SHELL


@cluster.shared
def _keep(session: str, shell: Mapping[str, str] | None) -> None:
    _shells.pop(session, None)
    if shell is not None:
        _shells[session] = shell
    for oldest in list(_shells)[:-_MOST_KEPT]:
        _shells.pop(oldest, None)


@cluster.shared
def _kept(session: str) -> Mapping[str, str] | None:
    return _shells.get(session)


def _digest(environment: Mapping[str, str]) -> str:
    telling = {
        name: value
        for name, value in environment.items()
        if name not in _OF_ONE_PROCESS and not name.startswith(("CLAUDE", "EMERGE_"))
    }
    # Keyed, because a plain hash would let a reader try out guesses at a password.
    return salted_hmac("shell", json.dumps(telling, sort_keys=True), algorithm="sha256").hexdigest()
