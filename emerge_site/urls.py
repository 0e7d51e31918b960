from django.urls import include, path

from cockpit.api import api
from cockpit.pages.failure import failure
from cockpit.pages.not_found import not_found
from emerge_site import sign_in, views
from emerge_site.api import router

api.add_router("", router)

urlpatterns = [
    path("health", views.health),
    path("health/deep", views.deep_health),
    path("metrics", views.metrics),
    path("sign-in", sign_in.sign_in),
    path("sign-out", sign_in.sign_out),
    path("", include("cockpit.urls")),
]
handler404 = not_found
handler500 = failure
