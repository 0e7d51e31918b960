"""What may be wrong: raising a risk, and handling, snoozing or reopening one."""

from datetime import timedelta

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils import timezone

from cockpit.api.conventions import actor_of
from cockpit.pages.frame import Context, change, done, fragment
from cockpit.pages.sessions.tabs import Address, tab
from cockpit.scopes import Scope
from journal.errors import InvalidInputError
from plugin import risks
from plugin.models import RiskStatus

_PAGE_SIZE = 15
_SNOOZES = {"hour": timedelta(hours=1), "day": timedelta(days=1)}


class Filters(Address):
    status: RiskStatus = RiskStatus.OPEN
    # One risk, whatever its status.
    risk: str = ""


@tab("risks.html", Filters)
def show(scope: Scope, address: Filters) -> Context:
    every = scope.risks()
    found = {
        RiskStatus.OPEN: every.open(),
        RiskStatus.SNOOZED: every.filter(handled_at=None, snoozed_until__gt=timezone.now()),
        RiskStatus.HANDLED: every.exclude(handled_at=None),
    }[address.status]
    if address.risk:
        found = every.filter(pk=risks.named(address.risk).pk)
    return address.page_of(found, _PAGE_SIZE) | {"statuses": RiskStatus.choices}


@change
def add(request: HttpRequest) -> HttpResponse:
    scope = Scope.known(request.POST.get("session_id", ""))
    risks.add(scope.session, request.POST.get("text", ""), actor=actor_of(request))
    message = f"Added. {'Its' if scope.agent else 'Each'} agent is told with its next prompt."
    return fragment(request, "cockpit/sessions/risk_form.html", {"scope": scope}, message=message)


@change
def handle(request: HttpRequest, risk_id: str) -> HttpResponse:
    if len(reason := request.POST.get("reason", "")) > risks.LONGEST_TEXT:
        raise InvalidInputError(f"The note is over {risks.LONGEST_TEXT:,} characters. Shorten it.")
    risks.update(risks.named(risk_id), "handle", reason=reason, actor=actor_of(request))
    return done("Handled.")


@change
def snooze(request: HttpRequest, risk_id: str, period: str) -> HttpResponse:
    risks.update(risks.named(risk_id), "snooze", snooze=_SNOOZES[period], actor=actor_of(request))
    return done(f"Snoozed for one {period}.")


@change
def reopen(request: HttpRequest, risk_id: str) -> HttpResponse:
    risks.update(risks.named(risk_id), "reopen", actor=actor_of(request))
    return done("Open again.")


urlpatterns = [
    path("sessions/risks", show, name="risks"),
    path("sessions/risks/add", add, name="add_risk"),
    path("sessions/risks/<risk_id>/handle", handle, name="handle_risk"),
    path("sessions/risks/<risk_id>/reopen", reopen, name="reopen_risk"),
    *(
        path(f"sessions/risks/<risk_id>/snooze/{each}", snooze, {"period": each}, f"snooze_{each}")
        for each in _SNOOZES
    ),
]
