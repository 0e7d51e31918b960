from django.urls import path, re_path

from cockpit.api import api, no_such_route
from cockpit.pages import intent, intents, overview, running, steering

urlpatterns = [
    *overview.urlpatterns,
    *intents.urlpatterns,
    *intent.urlpatterns,
    *steering.urlpatterns,
    *running.urlpatterns,
    path("api/", api.urls),
    re_path(r"^api/", no_such_route),
]
