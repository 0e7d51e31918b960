"""The list of sessions, and one session's summary, runs and tool calls."""

from datetime import UTC, datetime, timedelta

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils import timezone
from pydantic import Field

from cockpit import session_list
from cockpit.api.conventions import actor_of
from cockpit.pages.frame import Context, change, done
from cockpit.pages.sessions.tabs import Address, tab
from cockpit.scopes import PROVISIONAL, Scope
from journal.errors import InvalidInputError
from plugin import kernels
from plugin.models import UseState

_SESSIONS, _AT_RISK, _RUNS, _CALLS, _IN_SUMMARY = 25, 5, 10, 40, 5
_EPOCH, _TICK = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
# A call whose end has not been seen by then has most likely lost it.
_RUNS_FOR = timedelta(minutes=10)


class Search(Address):
    q: str = Field("", max_length=200)
    # Sessions are in order of time, so a page starts at a moment, in microseconds.
    before: int | None = Field(None, ge=1, lt=10**17)


@tab("list.html", Search)
def sessions(scope: Scope, address: Search) -> Context:
    until = _EPOCH + address.before * _TICK if address.before else None
    found = session_list.latest(search=address.q, until=until, limit=_SESSIONS + 1)
    at_risk = [] if address.q or until else session_list.at_risk(_AT_RISK)
    rest = [summary for summary in found[:_SESSIONS] if summary not in at_risk]
    return {
        "rows": session_list.standings([*at_risk, *rest]),
        "older": len(found) > _SESSIONS and (found[-1].seen_at - _EPOCH) // _TICK,
    }


@tab("summary.html", Address)
def summary(scope: Scope, address: Address) -> Context:
    if not scope.agent:
        raise InvalidInputError("The address names no session.")
    runs = scope.runs().select_related("intent").defer("reply", "prelude")
    unchecked = scope.deltas().changes().filter(PROVISIONAL)
    return {
        "kernels": kernels.kernels_of(scope.agent),
        "risks": list(scope.risks().open().order_by("-pk")[:_IN_SUMMARY]),
        "unchecked": unchecked.count(),
        "runs": list(runs.order_by("-pk")[:_IN_SUMMARY]),
    }


@tab("runs.html", Address)
def runs(scope: Scope, address: Address) -> Context:
    return address.page_of(scope.runs().select_related("intent").defer("reply", "prelude"), _RUNS)


@tab("tool_calls.html", Address)
def tool_calls(scope: Scope, address: Address) -> Context:
    page, lately = address.page_of(scope.tool_uses(), _CALLS), timezone.now() - _RUNS_FOR
    running = {use.pk for use in page["rows"] if use.state == UseState.STARTED and use.at > lately}
    return page | {"running": running}


@change
def reset(request: HttpRequest) -> HttpResponse:
    scope, full = Scope.known(request.POST.get("session_id", "")), "full" in request.POST
    kernels.reset(scope.agent, full=full, actor=actor_of(request))
    return done("Reset, with its deltas and risks." if full else "Reset. Its runs are kept.")


urlpatterns = [
    path("sessions", sessions, name="sessions"),
    path("sessions/summary", summary, name="session"),
    path("sessions/runs", runs, name="session_runs"),
    path("sessions/calls", tool_calls, name="tool_calls"),
    path("sessions/reset", reset, name="reset_session"),
]
