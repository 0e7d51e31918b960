"""Taking up thresholds from the `policy` object of settings.json, whenever that file changes."""

import json
from pathlib import Path

from django.conf import settings
from django.db import transaction

from journal.errors import InvalidInputError
from policy import registry
from policy.lifecycle import Thresholds
from policy.models import Setting

_SEEN = "settings_file"
_last_read: tuple[bytes | None, str] = (None, "")


def take_up() -> str:
    """Apply what changed in the file. Return what is wrong with it, or an empty string."""
    global _last_read
    path: Path = settings.EMERGE_SETTINGS_PATH
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        content = b"{}"
    except OSError as error:
        return f"{path} cannot be read: {error.strerror}."
    if content != _last_read[0]:
        try:
            _apply(json.loads(content.strip() or b"{}"))
        except (ValueError, InvalidInputError) as error:
            problem = f"{path} was not applied, and the thresholds stay as they were: {error}"
            _last_read = (content, problem)
        else:
            _last_read = (content, "")
    return _last_read[1]


@transaction.atomic
def _apply(document: object) -> None:
    """Apply only the differences, so that a later change made another way is not undone."""
    wanted = document.get("policy", {}) if isinstance(document, dict) else None
    if not isinstance(wanted, dict):
        raise InvalidInputError('It must look like {"policy": {"promote_min_attempts": 5}}.')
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
