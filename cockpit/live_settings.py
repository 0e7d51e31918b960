"""The settings that change while the daemon runs."""

from collections.abc import Mapping

from django.db import transaction
from pydantic import BaseModel

from policy import approval, registry, settings_file, thresholds
from policy.lifecycle import Thresholds


class LiveSettings(BaseModel):
    policy: Thresholds
    require_approve: bool


def current() -> LiveSettings:
    return LiveSettings(policy=thresholds.current(), require_approve=approval.is_required())


def problems() -> list[str]:
    """Take up settings.json, and say what is wrong with it."""
    problem = settings_file.take_up()
    return [problem] if problem else []


def change(*, policy: Mapping[str, object], require_approve: bool | None, actor: str) -> None:
    """Change what is named, all of it or none."""
    # An earlier edit of the file must not be taken up later, over this change.
    settings_file.take_up()
    with transaction.atomic():
        if require_approve is not None:
            approval.require(require_approve, actor=actor)
        if policy:
            registry.set_thresholds(policy, actor=actor)
