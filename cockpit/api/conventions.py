"""What the routers share: the shapes of a body and a success, paging, and who is acting."""

from datetime import datetime
from http import HTTPStatus
from typing import Annotated, Literal

from django.http import HttpRequest
from pydantic import BaseModel, ConfigDict, Field

from cockpit.people import person_of
from journal import events
from journal.errors import (
    ConflictError,
    EmergeError,
    InvalidInputError,
    NotFoundError,
    UnavailableError,
)
from pipelines import edits
from pipelines.results import PipelineResult
from policy.models import Intent
from policy.signatures import Signature

Offset = Annotated[int, Field(ge=0, le=10**9)]
Limit = Annotated[int, Field(ge=1, le=10**9)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Success(BaseModel):
    ok: bool = True


class Refusal(BaseModel):
    ok: Literal[False]
    error: str = Field(description="The cause and the fix")


def gives(media_type: str) -> dict[str, object]:
    """The `openapi_extra` of a route whose reply is not JSON."""
    content = {media_type: {"schema": {"type": "string"}}}
    return {"responses": {HTTPStatus.OK.value: {"content": content}}}


def actor_of(request: HttpRequest) -> str:
    return person_of(request).name


def note_run_by_hand(request: HttpRequest, result: PipelineResult) -> None:
    """The audit hides the agent's many runs by default. A person's belongs in sight."""
    if not result.replayed:
        subject, actor = result.intent_signature, actor_of(request)
        events.record("ran_by_hand", subject=subject, actor=actor, ok=result.ok)


def status_of(error: EmergeError) -> int:
    if isinstance(error, NotFoundError):
        return HTTPStatus.NOT_FOUND
    if isinstance(error, UnavailableError):
        return HTTPStatus.SERVICE_UNAVAILABLE
    return HTTPStatus.CONFLICT if isinstance(error, ConflictError) else HTTPStatus.BAD_REQUEST


def intent_named(name: str) -> Intent:
    """The intent, once its hand edits are taken up. A file alone is enough to make one."""
    signature = Signature.parse(name)
    problems = edits.take_up(signature)
    try:
        return Intent.objects.named(signature)
    except NotFoundError:
        if problems:
            raise InvalidInputError(" ".join(problems)) from None
        raise


def epoch_ms(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)
