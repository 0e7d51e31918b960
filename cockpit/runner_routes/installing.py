"""What an installer calls. Access control lets anyone reach most of it, so each view decides."""

import functools
from collections.abc import Callable
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.views.decorators.http import require_POST, require_safe
from pydantic import ValidationError

from cockpit.api.conventions import actor_of, status_of
from cockpit.people import TOKEN_HOLDER, person_of, runner_of
from journal.errors import EmergeError, InvalidInputError
from runners import distribution, enrolment, fleet, installers
from runners.models import Runner
from runners.status import Entry

View = Callable[..., HttpResponse]
_TEXT = "text/plain; charset=utf-8"
_STATUSES: dict[type, int] = {
    enrolment.UnknownCodeError: HTTPStatus.UNAUTHORIZED,
    enrolment.SpentCodeError: HTTPStatus.CONFLICT,
    enrolment.ExpiredCodeError: HTTPStatus.GONE,
}


def asked_at(request: HttpRequest) -> str:
    return f"{request.scheme}://{request.get_host()}"


def _refusing(view: View) -> View:
    @functools.wraps(view)
    def answer(request: HttpRequest, **parts: str) -> HttpResponse:
        try:
            return view(request, **parts)
        except EmergeError as error:
            status = _STATUSES.get(type(error)) or status_of(error)
            if view is _script:
                # The pasted line shows this to a person as it is.
                return HttpResponse(str(error), _TEXT, status)
            return JsonResponse({"ok": False, "error": str(error)}, status=status)

    return answer


def _script(request: HttpRequest, shell: installers.Shell) -> HttpResponse:
    code = _bearer(request)
    if person_of(request) is TOKEN_HOLDER:
        _, code = enrolment.issue(actor=actor_of(request))
    elif fleet.holder_of(code):
        code = ""
    # The same line may be pasted again. The script then needs the token that it left there.
    elif not enrolment.was_spent_on(code, request.GET.get("host", "")):
        enrolment.unspent(code)
    return HttpResponse(installers.script(shell, asked_at(request), code), _TEXT)


def _archive(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_release_for(request).archive, "application/gzip")


def _checksum(request: HttpRequest) -> HttpResponse:
    return HttpResponse(f"{_release_for(request).sha256}  {distribution.ARCHIVE_NAME}\n", _TEXT)


def _enrol(request: HttpRequest) -> HttpResponse:
    code = _bearer(request)
    enrolment.unspent(code)
    try:
        application = enrolment.Application.model_validate_json(request.body)
    except ValidationError as error:
        raise InvalidInputError.about("The enrolment is not valid", error) from None
    runner, token = enrolment.redeem(code, application)
    named = {"runner_id": runner.name, "runner_profile": runner.profile, "tags": runner.tags}
    return JsonResponse({"ok": True, **named, "token": token})


def _enrolled(request: HttpRequest) -> HttpResponse:
    """An installer asks this before it shows the token that it has found on its machine."""
    enrolment.recognise(_bearer(request))
    return JsonResponse({"ok": True})


def _standing(request: HttpRequest) -> HttpResponse:
    """How the daemon sees the runner that asks."""
    runner = Runner.objects.get(pk=runner_of(request).pk)
    return JsonResponse({"ok": True, **Entry.of(runner).model_dump()})


def _leave(request: HttpRequest) -> HttpResponse:
    runner = runner_of(request)
    fleet.revoke(runner, actor=runner.name)
    return JsonResponse({"ok": True})


def _release_for(request: HttpRequest) -> distribution.Release:
    if person_of(request) is not TOKEN_HOLDER and not fleet.holder_of(_bearer(request)):
        enrolment.unspent(_bearer(request))
    return distribution.current()


def _bearer(request: HttpRequest) -> str:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise enrolment.UnknownCodeError(
            "This needs `Authorization: Bearer` with an enrolment code or a token. "
            "`emerge runner-install-url` prints a line that sends one."
        )
    return secret.strip()


urlpatterns = [
    path("runner-install.sh", require_safe(_refusing(_script)), {"shell": "sh"}),
    path("runner-install.ps1", require_safe(_refusing(_script)), {"shell": "ps1"}),
    path(f"runner-dist/{distribution.ARCHIVE_NAME}", require_safe(_refusing(_archive))),
    path(f"runner-dist/{distribution.ARCHIVE_NAME}.sha256", require_safe(_refusing(_checksum))),
    path("runner/enrol", require_POST(_refusing(_enrol))),
    path("runner/enrolled", require_safe(_refusing(_enrolled))),
    path("runner/standing", require_POST(_standing)),
    path("runner/leave", require_POST(_refusing(_leave))),
]
