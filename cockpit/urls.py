from django.urls import path, re_path

from cockpit import pages
from cockpit.api import api, no_such_route

urlpatterns = [
    path("", pages.intents, name="intents"),
    path("api/", api.urls),
    re_path(r"^api/", no_such_route),
]
