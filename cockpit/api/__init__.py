"""The HTTP API. Every failure has one shape: {"ok": false, "error": "the cause and the fix"}."""

import logging
from importlib.metadata import version
from typing import Any

from django.conf import settings
from django.core.exceptions import TooManyFieldsSent
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja.errors import HttpError, ValidationError

from cockpit.api import (
    actions,
    approvals,
    audit,
    connector_folders,
    connectors,
    evolution,
    hooks,
    hub,
    intents,
    jobs,
    legacy,
    logs,
    operators,
    packages,
    personas,
    pipelines,
    profile,
    profile_files,
    profile_sync,
    questions,
    records,
    runners,
    session_state,
    sessions,
    status,
    suggestions,
    thresholds,
    watchers,
)
from cockpit.api.bodies import Bodies
from cockpit.api.conventions import status_of
from cockpit.api.description import DescribedAPI
from journal import outages
from journal.errors import EmergeError

logger = logging.getLogger(__name__)

_MOST_NAMED = 20
_ABOUT = """Send `Authorization: Bearer <token>`, or call from a signed-in browser.
A refusal has a 4xx status and the body `{"ok": false, "error": "the cause and the fix"}`.
`GET /api/events` and `GET /api/sse/status` are streams of server-sent events."""

# cockpit.pages.api_docs serves the docs page, under a policy of its own.
api = DescribedAPI(
    title="Emerge", version=version("emerge"), description=_ABOUT, docs_url=None, parser=Bodies()
)
for _subject in (
    status,
    intents,
    pipelines,
    records,
    sessions,
    session_state,
    connectors,
    connector_folders,
    approvals,
    hub,
    packages,
    legacy,
    logs,
    profile,
    profile_files,
    profile_sync,
    evolution,
    suggestions,
    personas,
    actions,
    watchers,
    runners,
    operators,
    questions,
    thresholds,
    jobs,
    audit,
    hooks,
):
    api.add_router("", _subject.router)


def no_such_route(request: HttpRequest) -> HttpResponse:
    return _failure(404, f"There is no {request.path}. /api/openapi.json lists the routes.")


@api.exception_handler(Exception)
@api.exception_handler(HttpError)
@api.exception_handler(ValidationError)
def _explain(request: HttpRequest, error: Exception) -> HttpResponse:
    match error:
        case (EmergeError() as refusal) | HttpError(__cause__=EmergeError() as refusal):
            return _failure(status_of(refusal), str(refusal))
        case ValidationError():
            problems = [_name_the_field(problem) for problem in error.errors[:_MOST_NAMED]]
            if more := len(error.errors) - len(problems):
                problems.append(f"and {more:,} more")
            return _failure(400, f"The request is not valid: {'; '.join(problems)}.")
        case TooManyFieldsSent():
            most = settings.DATA_UPLOAD_MAX_NUMBER_FIELDS
            return _failure(400, f"The address has over {most:,} parameters, which is the limit.")
        case HttpError():
            return _failure(error.status_code, str(error))
    logger.error("%s %s failed", request.method, request.path, exc_info=error)
    if advice := outages.advice_on(error):
        return _failure(503, advice)
    return _failure(500, f"Emerge failed with {type(error).__name__}. See the daemon's output.")


def _name_the_field(problem: dict[str, Any]) -> str:
    source, *field = problem["loc"]
    if source == "body":
        # The first part is the name of the view's parameter, which means nothing to a caller.
        field = field[1:]
    return f"{'.'.join(map(str, field)) or source}: {problem['msg']}"


def _failure(status_code: int, error: str) -> HttpResponse:
    return JsonResponse({"ok": False, "error": error}, status=status_code)
