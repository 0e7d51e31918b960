"""What a runner posts. These bypass Django's views, since each call on a runner ends in one."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from django.db import OperationalError
from pydantic import BaseModel, ValidationError

from cockpit.people import RUNNER_KEY
from cockpit.runner_routes import threads
from cockpit.runner_routes.replies import send_json
from cockpit.runner_routes.streams import Message, Receive, Send
from journal.errors import ConflictError, InvalidInputError
from runners import deliveries, fleet
from runners.models import Runner

M = TypeVar("M", bound=BaseModel)
Handler = Callable[[Runner, Message], Awaitable[Message]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]


def _route(handler: Handler) -> Application:
    async def application(scope: Message, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            await send_json(send, 405, {"ok": False, "error": f"{scope['path']} takes only POST."})
            return
        parts = [await receive()]
        while parts[-1].get("more_body"):
            parts.append(await receive())
        try:
            body = _parsed(b"".join(part.get("body", b"") for part in parts))
            await send_json(send, 200, {"ok": True, **await handler(scope[RUNNER_KEY], body)})
        except InvalidInputError as error:
            await send_json(send, 400, {"ok": False, "error": str(error)})
        except (ConflictError, OperationalError) as error:
            # The runner keeps it, and sends it again.
            await send_json(send, 503, {"ok": False, "error": str(error)})

    return application


@_route
async def online(runner: Runner, body: Message) -> Message:
    await threads.run(fleet.describe, runner, _checked(fleet.Description, body))
    return {"runner_id": runner.name, "runner_profile": runner.profile}


@_route
async def results(runner: Runner, body: Message) -> Message:
    delivery = _checked(deliveries.Delivery, body)
    if deliveries.is_for_this_daemon(delivery):
        late = deliveries.hand_over(runner, delivery)
    else:
        late = await asyncio.to_thread(deliveries.hand_over, runner, delivery)
    if late:
        await threads.run(deliveries.record_late, runner, late)
    return {}


@_route
async def events(runner: Runner, body: Message) -> Message:
    """One event, or `events` with a list of them, of which the good ones are taken."""
    several = body.keys() == {"events"} and isinstance(body["events"], list)
    given = body["events"] if several else [body]
    refused = await threads.run(deliveries.take_events, given, runner)
    if refused and not several:
        raise InvalidInputError(refused[0])
    return {"refused": refused}


def _parsed(content: bytes) -> dict[str, Any]:
    try:
        body = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"The body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise InvalidInputError("The body must be a JSON object.")
    return body


def _checked(model: type[M], body: Message) -> M:
    try:
        return model.model_validate(body)
    except ValidationError as error:
        raise InvalidInputError.about("The request is not valid", error) from None
