"""Spans, one span with its recorded calls, and one call in full."""

from dataclasses import replace
from typing import Literal
from uuid import UUID

from django.core.paginator import Paginator
from django.http import HttpRequest
from django.urls import path
from pydantic import Field

from cockpit import paging
from cockpit.live import activity_stamp
from cockpit.pages.frame import Context, screen
from cockpit.pages.sessions.tabs import Address, tab
from cockpit.scopes import CALL_COUNT, Scope
from cockpit.templatetags.sessions import SPAN_WORDS
from journal.errors import NotFoundError
from pipelines import synthesis, versions
from pipelines.models import Span, SpanCall, SpanState
from pipelines.span_crystallizer.actions import actions_of
from pipelines.span_traces import surroundings_of, traces_of
from plugin import shells
from plugin.models import session_of
from policy.models import Intent

_SPANS, _CALLS = 25, 15


class Filters(Address):
    intent: str = Field("", max_length=200)
    state: Literal["", "open", "success", "failure", "aborted", "abandoned"] = ""


@tab("spans.html", Filters)
def spans(scope: Scope, address: Filters) -> Context:
    found = scope.spans().annotate(call_count=CALL_COUNT).defer("result_summary")
    if name := address.intent.strip().lower():
        whole = Intent.objects.filter(signature=name).exists()
        found = found.filter(signature=name) if whole else found.filter(signature__contains=name)
    if address.state:
        found = found.filter(state=address.state)
    states = {state: words for state, (_, words) in SPAN_WORDS.items()}
    return address.page_of(found, _SPANS) | {"states": states}


@screen("cockpit/sessions/span.html")
def span(request: HttpRequest, span_id: UUID) -> Context:
    activity = activity_stamp()
    found = Span.objects.exclude(state=SpanState.ASKED).filter(span_id=span_id).first()
    if found is None:
        raise NotFoundError(f"There is no span {span_id}.")
    intent = Intent.objects.filter(signature=found.signature).first()
    serving = versions.serving(intent, found.place_key) if intent else None
    taught = serving is not None and str(found.pk) in serving.span_cases
    return {
        "activity": activity,
        "span": found,
        "took": found.closed_at and (found.closed_at - found.opened_at).total_seconds() * 1000,
        "intent": intent,
        "serving": serving,
        "taught": taught,
        "obstacle": found.obstacle or ("" if taught else _call_in_the_way(found)),
        "no_pipeline": intent and synthesis.waiting_reason(intent),
        "page": Paginator(found.calls.order_by("pk"), _CALLS).get_page(request.GET.get("page")),
    }


def _call_in_the_way(span: Span) -> str:
    """Why no step could repeat one of its calls, as the crystallizer sees it."""
    if span.state != SpanState.SUCCESS:
        return ""
    place = replace(span.place, shell=shells.shell_of(session_of(span.session)))
    (trace,), around = traces_of([span]), surroundings_of(span.signature.partition(".")[0], place)
    actions = actions_of(trace, around)
    reasons = (f"its call {action} {action.obstacle}" for action in actions if action.obstacle)
    return next(reasons, "" if actions else "it holds no tool call")


@screen("cockpit/sessions/call.html")
def call(request: HttpRequest, call_id: int) -> Context:
    found = SpanCall.objects.select_related("span").filter(pk=min(call_id, paging.LARGEST_ID))
    for each in found:
        return {"call": each, "span": each.span}
    raise NotFoundError(f"There is no call {call_id}.")


urlpatterns = [
    path("sessions/spans", spans, name="spans"),
    path("sessions/spans/<uuid:span_id>", span, name="span"),
    path("sessions/spans/calls/<int:call_id>", call, name="span_call"),
]
