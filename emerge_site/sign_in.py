"""The pages that sign a browser in and out."""

from http import HTTPStatus

from django import forms
from django.conf import settings
from django.contrib.auth import authenticate
from django.contrib.auth.forms import UsernameField
from django.contrib.auth.models import User
from django.contrib.sessions.middleware import SessionMiddleware
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.decorators import decorator_from_middleware
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods, require_POST

from cockpit.people import STRANGER
from emerge_site import browsers, credentials, throttle
from journal import events


class _Sessions(SessionMiddleware):
    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        response = super().process_response(request, response)
        if request.is_secure() and (cookie := response.cookies.get(settings.SESSION_COOKIE_NAME)):
            cookie["secure"] = True
        return response


# No other view writes to the session, so no other pays for the middleware.
_with_session = decorator_from_middleware(_Sessions)


class SignInForm(forms.Form):
    username = UsernameField(label="Name", max_length=150)
    password = forms.CharField(
        strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"})
    )


@require_http_methods(["GET", "POST"])
@_with_session
def sign_in(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return _with_password(request)
    code = request.GET.get("code", "")
    if credentials.redeem(code):
        browsers.sign_in(request, None)
    if browsers.signed_in_as(request) != STRANGER:
        return _onward(request)
    if code:
        return page(request, "That link has been used already, or has expired.", 403)
    return page(request)


@require_POST
@_with_session
def sign_out(request: HttpRequest) -> HttpResponse:
    browsers.sign_out(request)
    return HttpResponseRedirect(credentials.SIGN_IN_PATH)


def page(request: HttpRequest, problem: str = "", status: int = HTTPStatus.OK) -> HttpResponse:
    form = SignInForm(request.POST if request.method == "POST" else None)
    to_fill = form.fields["password" if form["username"].data else "username"]
    to_fill.widget.attrs["autofocus"] = True
    context = {
        "form": form,
        "has_users": User.objects.exists(),
        "problem": problem,
    }
    return render(request, "emerge_site/sign_in.html", context, status=status)


def _with_password(request: HttpRequest) -> HttpResponse:
    form = SignInForm(request.POST)
    if not form.is_valid():
        return page(request, "Give your name and your password.", HTTPStatus.UNPROCESSABLE_ENTITY)
    name, address = form.cleaned_data["username"], browsers.address_of(request)
    try:
        throttle.passwords.count(name, address)
    except throttle.TooManyTriesError as error:
        response = page(request, str(error), HTTPStatus.TOO_MANY_REQUESTS)
        response["Retry-After"] = error.wait_s
        return response
    user = authenticate(request, **form.cleaned_data)
    if user is None:
        # What is typed for a name is sometimes a password, so only a real name is logged.
        known = User.objects.filter(username=name).exists()
        events.record("sign_in_refused", subject=name if known else "", address=address)
        return page(request, "That name and password do not match.", HTTPStatus.FORBIDDEN)
    throttle.passwords.forgive(name)
    browsers.sign_in(request, user)
    return _onward(request)


def _onward(request: HttpRequest) -> HttpResponse:
    wanted = request.GET.get("next", "")
    ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, allowed_hosts=None)
    return HttpResponseRedirect(wanted if ours else "/")
