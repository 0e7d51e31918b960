from typing import Any

from django.conf import settings
from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel

from cockpit.api.conventions import Body, Success, actor_of
from policy import registry, settings_file, thresholds
from policy.lifecycle import Thresholds

router = Router(tags=["settings"])


class LiveSettings(BaseModel):
    policy: Thresholds


class SettingsReply(Success):
    settings: LiveSettings
    path: str
    problems: list[str]


class SettingsChange(Body):
    policy: dict[str, Any]


@router.get("/settings", response=SettingsReply)
def read_settings(request: HttpRequest) -> SettingsReply:
    problem = settings_file.take_up()
    return SettingsReply(
        settings=LiveSettings(policy=thresholds.current()),
        path=str(settings.EMERGE_SETTINGS_PATH),
        problems=[problem] if problem else [],
    )


@router.post("/settings", response=SettingsReply)
def change_settings(request: HttpRequest, change: SettingsChange) -> SettingsReply:
    """Change the thresholds that are named, and judge every intent by them at once."""
    # An earlier edit of the file must not be taken up later, over this change.
    settings_file.take_up()
    registry.set_thresholds(change.policy, actor=actor_of(request))
    return read_settings(request)
