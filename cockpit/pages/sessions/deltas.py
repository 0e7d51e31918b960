"""What sessions did, and a person's word on whether it was right."""

from typing import Literal

from django.http import HttpRequest, HttpResponse
from django.urls import path, re_path

from cockpit.api.conventions import actor_of
from cockpit.pages.frame import Context, change, done
from cockpit.pages.sessions.tabs import Address, tab
from cockpit.scopes import PROVISIONAL, Scope
from plugin import deltas
from plugin.models import Reconciled

_PAGE_SIZE = 20
_SHOWS = {"": "Changes", "unchecked": "To check", "all": "Reads too"}
_DONE = {
    Reconciled.CONFIRM: "Noted as right.",
    Reconciled.CORRECT: "Noted as fixed by hand.",
    Reconciled.RETRACT: "Noted as wrong. Nothing was undone.",
}


class Filters(Address):
    show: Literal["", "unchecked", "all"] = ""


@tab("deltas.html", Filters)
def show(scope: Scope, address: Filters) -> Context:
    found = scope.deltas() if address.show == "all" else scope.deltas().changes()
    if address.show == "unchecked":
        found = found.filter(PROVISIONAL)
    return address.page_of(found, _PAGE_SIZE) | {"shows": _SHOWS}


@change
def reconcile(request: HttpRequest, delta_id: str, outcome: str) -> HttpResponse:
    deltas.reconcile(delta_id, Reconciled(outcome), actor=actor_of(request))
    return done(_DONE[Reconciled(outcome)])


urlpatterns = [
    path("sessions/deltas", show, name="deltas"),
    re_path(
        rf"^sessions/deltas/(?P<delta_id>\w+)/(?P<outcome>{'|'.join(Reconciled)})$",
        reconcile,
        name="reconcile",
    ),
]
