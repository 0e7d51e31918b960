"""An operator's files, and an answer sent as Emerge 0.3's runner sent it."""

import functools
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.multipartparser import MultiPartParserError
from django.urls import path
from django.views.decorators.http import require_POST
from pydantic import BaseModel, Field, ValidationError

from cockpit.api.conventions import status_of
from cockpit.people import runner_of
from journal.errors import EmergeError, InvalidInputError
from runners import popups, uploads


class PopupResult(BaseModel):
    popup_id: str = Field(min_length=1, max_length=200)
    value: str | None = None
    attachments: list[uploads.Claim] = Field([], max_length=popups.MOST_ATTACHMENTS)


def _route(act: Callable[[HttpRequest], dict[str, Any]]) -> Callable[[HttpRequest], HttpResponse]:
    @require_POST
    @functools.wraps(act)
    def view(request: HttpRequest) -> HttpResponse:
        try:
            return JsonResponse({"ok": True, **act(request)})
        except EmergeError as error:
            too_large = isinstance(error, uploads.TooLargeError)
            status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE if too_large else status_of(error)
            return JsonResponse({"ok": False, "error": str(error)}, status=status)

    return view


@_route
def upload(request: HttpRequest) -> dict[str, Any]:
    try:
        files = request.FILES.getlist("file")
    except (MultiPartParserError, SuspiciousOperation):
        files = []
    if len(files) != 1:
        raise InvalidInputError("Send multipart/form-data with one named file in the field `file`.")
    (file,) = files
    stored = uploads.store(runner_of(request), file.name or "", file.size or 0, file.chunks())
    return stored.model_dump()


@_route
def popup_result(request: HttpRequest) -> dict[str, Any]:
    try:
        sent = PopupResult.model_validate_json(request.body)
    except ValidationError as error:
        raise InvalidInputError.about("The popup's result is not valid", error) from None
    popups.answer_from(runner_of(request), sent.popup_id, sent.value or "", sent.attachments)
    return {}


urlpatterns = [path("runner/upload", upload), path("runner/popup-result", popup_result)]
