"""What earlier imports brought in, so that what a person has since changed or removed stays so."""

import hashlib
from typing import Any

from policy.models import Setting


def recall(subject: str) -> Any:
    return Setting.objects.filter(key=_key(subject)).values_list("value", flat=True).first()


def note(subject: str, value: object) -> None:
    Setting.objects.update_or_create(key=_key(subject), defaults={"value": value})


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _key(subject: str) -> str:
    return f"legacy:{digest(subject.encode(errors='backslashreplace'))}"
