"""Taking up thresholds from the `policy` object of settings.json, whenever that file changes."""

import json
import logging
import threading
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, connection, transaction
from django.dispatch import receiver

from journal.errors import InvalidInputError
from journal.signals import daemon_starting, daemon_stopping
from policy import registry
from policy.lifecycle import Thresholds
from policy.models import Setting

logger = logging.getLogger(__name__)

_SEEN = "settings_file"
_LOOK_EVERY_S = 1.0
# Emerge 0.3 kept these in the same file.
_IGNORED_KEYS = {"connector_root", "runner", "metrics_sink"}
_EXAMPLE = 'It must look like {"policy": {"promote_min_attempts": 5}}.'

_last_read: tuple[bytes, str] = (b"", "")
_stopping = threading.Event()


def take_up() -> str:
    """Apply what changed in the file. Return what is wrong with it, or an empty string.

    While the file is unchanged this costs one read of it, and no query.
    """
    path: Path = settings.EMERGE_SETTINGS_PATH
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        content = b""
    except OSError as error:
        return f"{path} cannot be read: {error.strerror}."
    # An editor empties or moves a file while it saves. Going back to the defaults for that
    # moment could promote intents for good.
    if not content.strip():
        return ""
    last_content, problem = _last_read
    if content == last_content:
        return problem
    try:
        _apply(json.loads(content))
        problem = ""
    except (ValueError, RecursionError, InvalidInputError) as error:
        cause = error if isinstance(error, InvalidInputError) else f"It is not JSON: {error}."
        problem = f"{path} was not applied, and the thresholds stay as they were. {cause}"
    transaction.on_commit(lambda: _remember(content, problem))
    return problem


def _remember(content: bytes, problem: str) -> None:
    global _last_read
    _last_read = (content, problem)
    if problem:
        logger.warning("%s", problem)


@transaction.atomic
def _apply(document: object) -> None:
    """Apply only the differences, so that a later change made another way is not undone."""
    if not isinstance(document, dict) or not isinstance(wanted := document.get("policy", {}), dict):
        raise InvalidInputError(_EXAMPLE)
    if strays := sorted(document.keys() - _IGNORED_KEYS - {"policy"}):
        raise InvalidInputError(f"{strays[0]!r} does not belong at its top level. {_EXAMPLE}")
    seen, _ = Setting.objects.get_or_create(key=_SEEN, defaults={"value": {}})
    defaults = Thresholds().model_dump()
    changes = {name: defaults[name] for name in seen.value if name not in wanted}
    changes |= {
        name: value for name, value in wanted.items() if (name, value) not in seen.value.items()
    }
    if changes:
        registry.set_thresholds(changes, actor="settings.json")
        seen.value = wanted
        seen.save()


def _watch() -> None:
    while not _stopping.wait(_LOOK_EVERY_S):
        try:
            take_up()
        except DatabaseError:
            logger.exception("The thresholds could not be saved")
            connection.close()


@receiver(daemon_starting)
def _start(**kwargs: object) -> None:
    take_up()
    threading.Thread(target=_watch, name="settings-file", daemon=True).start()


@receiver(daemon_stopping)
def _stop(**kwargs: object) -> None:
    _stopping.set()
