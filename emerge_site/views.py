"""The daemon's health and its metrics."""

import logging
import math
import secrets
from dataclasses import asdict
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.log import log_response
from django.views.decorators.http import require_safe

logger = logging.getLogger(__name__)

INSTANCE = secrets.token_hex(8)
_PATIENCE_S, _MOST_PATIENCE_S = 5, 60


@require_safe
def health(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"ok": True, "service": "emerge", "instance": INSTANCE})


@require_safe
def deep_health(request: HttpRequest) -> HttpResponse:
    from emerge_site.monitoring.health import examine

    try:
        patience_s = float(request.GET.get("timeout_s", _PATIENCE_S))
    except ValueError:
        patience_s = math.nan
    if not 0 < patience_s <= _MOST_PATIENCE_S:
        error = f"Give timeout_s as a number of seconds above 0, up to {_MOST_PATIENCE_S}."
        return JsonResponse({"ok": False, "error": error}, status=HTTPStatus.BAD_REQUEST)
    findings = examine(patience_s)
    failed = [name for name, finding in findings.items() if not finding.ok]
    checks = {name: asdict(finding) for name, finding in findings.items()}
    response = JsonResponse(
        {"ok": not failed, "failed": failed, "checks": checks},
        status=HTTPStatus.SERVICE_UNAVAILABLE if failed else HTTPStatus.OK,
    )
    if failed:
        # In place of Django's own line, which would not say why.
        causes = " ".join(f"{name}: {findings[name].detail}" for name in failed)
        log_response("Not healthy. %s", causes, response=response, logger=logger, level="warning")
    return response


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    from emerge_site.monitoring.metrics import scrape

    text, content_type = scrape(request.headers.get("Accept", ""))
    return HttpResponse(text, content_type=content_type)
