"""The line that a person pastes on a new machine, and the script that it fetches."""

import base64
import json
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Literal

from django.template.loader import render_to_string
from pydantic import BaseModel

from runners import enrolment, reach

Shell = Literal["sh", "ps1"]
_BOOTSTRAP = Path(__file__).parent / "remote" / "bootstrap.py"


class Invitation(BaseModel):
    # For `enrolment.progress`.
    enrolment_id: int
    code: str
    expires_at_ms: int
    profile: str
    tags: list[str]
    team_lead_url: str
    bash: str
    powershell: str
    loopback_only: bool
    warnings: list[str]


def invite(
    asked_at: str,
    *,
    profile: str = "",
    tags: Sequence[str] = (),
    lifetime: timedelta = enrolment.LIFETIME,
    actor: str,
) -> Invitation:
    """A new code and its lines. `asked_at` is the scheme and host by which the request came."""
    way = reach.of(asked_at)
    issued, code = enrolment.issue(profile=profile, tags=tags, lifetime=lifetime, actor=actor)
    return Invitation(
        enrolment_id=issued.pk,
        code=code,
        expires_at_ms=int(issued.expires_at.timestamp() * 1000),
        profile=issued.profile,
        tags=issued.tags,
        team_lead_url=way.url,
        bash=_line("sh", way, code),
        powershell=_line("ps1", way, code),
        loopback_only=way.loopback_only,
        warnings=way.warnings,
    )


def script(shell: Shell, asked_at: str, code: str) -> str:
    way = reach.of(asked_at)
    ticket = {"code": code, "certificate": way.pinned.root if way.pinned else ""}
    values = {
        "url": way.url,
        # As base64, which means the same to every shell.
        "ticket": base64.b64encode(json.dumps(ticket).encode()).decode(),
        "bootstrap": _BOOTSTRAP.read_text(encoding="ascii").strip(),
    }
    return render_to_string(f"runners/install.{shell}", values)


def _line(shell: Shell, way: reach.Reach, code: str) -> str:
    values = {"url": way.url, "code": code, "pin": way.pinned.pin if way.pinned else ""}
    return " ".join(render_to_string(f"runners/line.{shell}", values).split())
