"""What the routers share: the shape of a success, paging, and who is acting."""

from datetime import datetime
from typing import Annotated

from django.http import HttpRequest
from pydantic import BaseModel, Field

Offset = Annotated[int, Field(ge=0, le=10**9)]
Limit = Annotated[int, Field(ge=1, le=10**9)]


class Success(BaseModel):
    ok: bool = True


def actor_of(request: HttpRequest) -> str:
    """The name in the event log: a program sends the token, and a browser its cookie."""
    return "api" if "Authorization" in request.headers else "cockpit"


def epoch_ms(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)
