"""Django's CSRF check, on every change that is not made with the token."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseForbidden, JsonResponse
from django.middleware.csrf import CsrfViewMiddleware

from cockpit.people import TOKEN_HOLDER, person_of
from emerge_site import credentials, sign_in
from emerge_site.access import INSTALL_PREFIXES, RUNNER_PREFIX


class CookieCsrfMiddleware(CsrfViewMiddleware):
    def process_view(
        self, request: HttpRequest, callback: Any, callback_args: Any, callback_kwargs: Any
    ) -> HttpResponseForbidden | None:
        # No cookie opens a runner's routes.
        for_runners = request.path.startswith((RUNNER_PREFIX, *INSTALL_PREFIXES))
        if for_runners or person_of(request) is TOKEN_HOLDER:
            return None
        # django-ninja marks all of its views as exempt, so the view is not asked.
        return super().process_view(request, refuse, callback_args, callback_kwargs)


def refuse(request: HttpRequest, reason: str = "") -> HttpResponse:
    if request.path == credentials.SIGN_IN_PATH:
        return sign_in.page(request, "This form had expired. Allow cookies, and try again.", 403)
    error = f"The CSRF check failed, and nothing was changed: {reason} Reload the page."
    return JsonResponse({"ok": False, "error": error}, status=403)
