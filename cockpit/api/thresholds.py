from typing import Any

from django.conf import settings
from django.http import HttpRequest
from ninja import Router
from pydantic import StrictBool

from cockpit import live_settings
from cockpit.api.conventions import Body, Success, actor_of
from cockpit.live_settings import LiveSettings
from policy import approval

router = Router(tags=["settings"])


class SettingsReply(Success):
    settings: LiveSettings
    require_approve_forced: bool
    path: str
    problems: list[str]


class SettingsChange(Body):
    policy: dict[str, Any] = {}
    require_approve: StrictBool | None = None


@router.get("/settings", response=SettingsReply)
def read_settings(request: HttpRequest) -> SettingsReply:
    problems = live_settings.problems()
    return SettingsReply(
        settings=live_settings.current(),
        require_approve_forced=approval.is_forced(),
        path=str(settings.EMERGE_SETTINGS_PATH),
        problems=problems,
    )


@router.post("/settings", response=SettingsReply)
def change_settings(request: HttpRequest, change: SettingsChange) -> SettingsReply:
    """Change the settings that are named. Every intent is judged by new thresholds at once."""
    live_settings.change(
        policy=change.policy, require_approve=change.require_approve, actor=actor_of(request)
    )
    return read_settings(request)
