"""Whether every new pipeline version waits for a person."""

from django.conf import settings
from django.db import transaction

from journal import events
from journal.errors import ConflictError
from policy.models import Setting

_KEY = "require_approve"


def is_forced() -> bool:
    return bool(settings.EMERGE_REQUIRE_APPROVE)


def is_required() -> bool:
    return is_forced() or _saved()


@transaction.atomic
def require(required: bool, *, actor: str) -> None:
    if is_forced() and not required:
        raise ConflictError(
            "EMERGE_REQUIRE_APPROVE=1 holds approval on. Restart Emerge without it to turn it off."
        )
    if required != _saved():
        Setting.objects.update_or_create(key=_KEY, defaults={"value": required})
        events.record("approval_required" if required else "approval_waived", actor=actor)


def _saved() -> bool:
    return any(Setting.objects.filter(key=_KEY).values_list("value", flat=True))
