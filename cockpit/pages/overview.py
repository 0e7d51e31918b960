"""The first screen: what needs a person, then how the learning goes."""

import shlex

from django.conf import settings
from django.http import HttpRequest
from django.urls import path

from cockpit import usage
from cockpit.needs import needs
from cockpit.pages.frame import Context, screen
from connectors.catalog import entries_of
from policy.lifecycle import Stage
from policy.models import Intent

_LAST_USED = 8


@screen("cockpit/overview.html")
def overview(request: HttpRequest) -> Context:
    waiting, counts = needs(), Intent.objects.stage_counts()
    return {
        "needs": waiting,
        "stages": [(stage.value, counts[stage]) for stage in reversed(Stage)],
        "intent_count": sum(counts.values()),
        "chart": usage.Chart.of(usage.last_days()),
        "saved": usage.saved(),
        "per_token": usage.CHARACTERS_PER_TOKEN,
        "intents": entries_of(Intent.objects.recent_first()[:_LAST_USED]),
        "mcp_url": request.build_absolute_uri("/mcp"),
        "token_file": shlex.quote(str(settings.EMERGE_HOME / "token")),
    }


urlpatterns = [path("", overview, name="overview")]
