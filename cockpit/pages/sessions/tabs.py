"""What the tabs share: whose records they show, their heading, and their address."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from django.db.models import QuerySet
from django.http import HttpRequest
from pydantic import BaseModel, Field, ValidationError

from cockpit import paging, session_list
from cockpit.live import activity_stamp
from cockpit.pages.frame import Context, View, screen
from cockpit.scopes import Scope
from journal.errors import InvalidInputError

# The name of each tab's route, and its label.
_TABS = {
    "session_runs": "Runs",
    "tool_calls": "Tool calls",
    "spans": "Spans",
    "deltas": "Deltas",
    "risks": "Risks",
    "context": "Context",
}


class Address(BaseModel):
    session_id: str = ""
    before: int | None = Field(None, ge=1, le=paging.LARGEST_ID)

    def page_of(self, rows: QuerySet[Any], size: int) -> dict[str, Any]:
        found = paging.newest_first(rows, before=self.before, limit=size)
        return {"rows": found.rows, "older": found.older}


A = TypeVar("A", bound=Address)


def tab(template: str, kind: type[A]) -> Callable[[Callable[[Scope, A], Context]], View[[]]]:
    def decorate(context_of: Callable[[Scope, A], Context]) -> View[[]]:
        @screen(f"cockpit/sessions/{template}")
        @functools.wraps(context_of)
        def view(request: HttpRequest) -> Context:
            try:
                address = kind.model_validate({k: v for k, v in request.GET.dict().items() if v})
            except ValidationError as error:
                raise InvalidInputError.about("The address is not valid", error) from None
            activity, scope = activity_stamp(), Scope.known(address.session_id)
            first = {"session": "Summary"} if scope.agent else {"sessions": "All sessions"}
            return {
                "activity": activity,
                "address": address,
                "scope": scope,
                "standing": session_list.standings([scope.summary])[0] if scope.agent else None,
                "tabs": first | _TABS,
                "open_risks": scope.risks().open().count(),
                **context_of(scope, address),
            }

        return view

    return decorate
