from django.urls import include, path

from emerge_site import views

urlpatterns = [
    path("health", views.health),
    path("sign-in", views.sign_in),
    path("api/sign-in-link", views.sign_in_link),
    path("", include("cockpit.urls")),
]
