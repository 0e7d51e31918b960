"""The daemon's own routes: its health, and signing a browser in."""

import secrets

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST, require_safe

from emerge_site import credentials

INSTANCE = secrets.token_hex(8)


@require_safe
def health(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"ok": True, "service": "emerge", "instance": INSTANCE})


@require_GET
def sign_in(request: HttpRequest) -> HttpResponse:
    code = request.GET.get("code", "")
    if credentials.redeem(code):
        response = redirect("/")
        response.set_cookie(
            credentials.cookie_name(),
            credentials.new_cookie(),
            max_age=credentials.COOKIE_LIFETIME,
            httponly=True,
            samesite="Lax",
        )
        return response
    if credentials.is_signed_in(request.COOKIES):
        return redirect("/")
    context = {"link_refused": bool(code)}
    return render(request, "emerge_site/sign_in.html", context, status=403 if code else 200)


@require_POST
def sign_in_link(request: HttpRequest) -> HttpResponse:
    link = request.build_absolute_uri(credentials.new_sign_in_path())
    return JsonResponse({"ok": True, "link": link})
