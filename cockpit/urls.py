from django.urls import path, re_path

from cockpit.api import api, no_such_route
from cockpit.pages import intents

urlpatterns = [
    *intents.urlpatterns,
    path("api/", api.urls),
    re_path(r"^api/", no_such_route),
]
