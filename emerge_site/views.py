"""The daemon's health."""

import secrets

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_safe

INSTANCE = secrets.token_hex(8)


@require_safe
def health(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"ok": True, "service": "emerge", "instance": INSTANCE})
