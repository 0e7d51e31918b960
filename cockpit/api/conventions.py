"""What the routers share: the shapes of a body and a success, paging, and who is acting."""

from datetime import datetime
from typing import Annotated

from django.http import HttpRequest
from pydantic import BaseModel, ConfigDict, Field

from journal.errors import InvalidInputError, NotFoundError
from pipelines import edits
from policy.models import Intent
from policy.signatures import Signature

Offset = Annotated[int, Field(ge=0, le=10**9)]
Limit = Annotated[int, Field(ge=1, le=10**9)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Success(BaseModel):
    ok: bool = True


def actor_of(request: HttpRequest) -> str:
    """The name in the event log: a program sends the token, and a browser its cookie."""
    return "api" if "Authorization" in request.headers else "cockpit"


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
