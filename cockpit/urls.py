from django.urls import path, re_path

from cockpit.api import api, no_such_route
from cockpit.pages import (
    api_docs,
    approvals,
    audit,
    connectors,
    hub,
    intent,
    intents,
    jobs,
    monitors,
    overview,
    packages,
    profile,
    queue,
    running,
    sessions,
    settings,
    steering,
    watchers,
)
from cockpit.runner_routes import installing, uploads

urlpatterns = [
    *overview.urlpatterns,
    *intents.urlpatterns,
    *intent.urlpatterns,
    *steering.urlpatterns,
    *running.urlpatterns,
    *sessions.urlpatterns,
    *profile.urlpatterns,
    *audit.urlpatterns,
    *jobs.urlpatterns,
    *settings.urlpatterns,
    *api_docs.urlpatterns,
    *connectors.urlpatterns,
    *approvals.urlpatterns,
    *hub.urlpatterns,
    *packages.urlpatterns,
    *monitors.urlpatterns,
    *queue.urlpatterns,
    *watchers.urlpatterns,
    *installing.urlpatterns,
    *uploads.urlpatterns,
    path("api/", api.urls),
    re_path(r"^api/", no_such_route),
]
