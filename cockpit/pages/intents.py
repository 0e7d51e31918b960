"""The cockpit's screens. htmx refreshes one by fetching it again and keeping the live part."""

import shlex

from django.conf import settings
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from cockpit.needs import needs
from cockpit.stream import latest_event_id
from connectors.catalog import policy_report
from policy.models import Intent

PAGE_SIZE = 25


@require_safe
def intents(request: HttpRequest) -> HttpResponse:
    # Read first, so that whatever happens while the page is drawn still reaches its stream.
    last_event_id = latest_event_id()
    pages = Paginator(range(Intent.objects.count()), PAGE_SIZE)
    page = pages.get_page(request.GET.get("page"))
    context = {
        "last_event_id": last_event_id,
        "page": page,
        "report": policy_report(offset=(page.number - 1) * PAGE_SIZE, limit=PAGE_SIZE),
        "needs": needs(),
        "mcp_url": request.build_absolute_uri("/mcp"),
        "token_file": shlex.quote(str(settings.EMERGE_HOME / "token")),
    }
    return render(request, "cockpit/intents.html", context)


urlpatterns = [path("", intents, name="intents")]
