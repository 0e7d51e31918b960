"""The action queue's screens, and the tray's buttons."""

import json
import re
from http import HTTPStatus
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, QueryDict
from django.template.defaultfilters import pluralize
from django.urls import path

from cockpit.actions import delivery, submitting, tray
from cockpit.api.conventions import actor_of
from cockpit.models import Action, ActionState
from cockpit.pages.frame import Context, change, done, fragment, screen
from journal import action_types, audiences, watchers
from journal.errors import EmergeError, InvalidInputError, NotFoundError
from journal.models import Watcher

PAGE_SIZE = 25
_STATES = [state for state in ActionState if state != ActionState.STAGED]
_STAGED = "Added to your tray. Nothing happens until you submit it."


class PromptForm(forms.Form):
    prompt = forms.CharField(
        label="Prompt for the agent",
        widget=forms.Textarea({"rows": 3}),
        error_messages={"required": "Write the prompt first."},
    )


@screen("cockpit/queue.html")
def queue(request: HttpRequest) -> Context:
    found = Action.objects.submitted().defer("payload").order_by("-pk")
    state = request.GET.get("state", "")
    if state in _STATES:
        found = found.filter(state=state)
    page = Paginator(found, PAGE_SIZE).get_page(request.GET.get("page"))
    running = list(Watcher.objects.running().filter(target=audiences.GLOBAL))
    return {
        "page": page,
        "states": _STATES,
        "state": state if state in _STATES else "",
        "waiting": Action.objects.queued().count(),
        "holders": {watcher.instance for watcher in running},
        "watched": any(map(watchers.is_alive, running)),
        "form": PromptForm(),
    }


@screen("cockpit/action.html")
def action(request: HttpRequest, number: int) -> Context:
    visible = Action.objects.submitted() | Action.objects.tray_of(actor_of(request))
    if not (found := visible.filter(pk=number).first()):
        raise NotFoundError("This action has left the tray. If it was submitted, the queue has it.")
    return {"action": found}


@change
def stage_prompt(request: HttpRequest) -> HttpResponse:
    form, template = PromptForm(request.POST), "cockpit/parts/prompt_form.html"
    if form.is_valid():
        prompt = form.cleaned_data["prompt"].replace("\r\n", "\n")
        try:
            tray.stage({"type": "core.prompt", "prompt": prompt}, owner=actor_of(request))
        except EmergeError as error:
            form.add_error("prompt", str(error))
        else:
            return fragment(request, template, {"form": PromptForm()}, message=_STAGED)
    return fragment(request, template, {"form": form}, status=HTTPStatus.UNPROCESSABLE_ENTITY)


@change
def stage(request: HttpRequest) -> HttpResponse:
    """For any screen's button. A nested field is named with dots, as in `fields.stage`."""
    tray.stage(_action_in(request.POST), owner=actor_of(request))
    return done(_STAGED)


@change
def remove(request: HttpRequest) -> HttpResponse:
    removed = tray.remove(_ids_in(request.POST), owner=actor_of(request))
    return done(f"Removed {removed} action{pluralize(removed)} from your tray.")


@change
def submit(request: HttpRequest) -> HttpResponse:
    actions = submitting.submit_tray(_ids_in(request.POST), owner=actor_of(request)).actions
    queued = sum(each.for_agent for each in actions)
    applied = len(actions) - queued
    told = [
        applied and f"Applied {applied} action{pluralize(applied)}.",
        queued and f"Queued {queued} action{pluralize(queued)} for the agent.",
    ]
    return done(" ".join(sentence for sentence in told if isinstance(sentence, str)))


@change
def withdraw(request: HttpRequest) -> HttpResponse:
    delivery.withdraw(request.POST.get("action_id", ""), actor=actor_of(request))
    return done("Withdrawn. No watcher will take it.")


def _ids_in(posted: QueryDict) -> list[int]:
    ids = posted.getlist("id")
    if not all(re.fullmatch(r"[0-9]{1,18}", each) for each in ids):
        raise InvalidInputError("`id` must be the number of an action in the tray.")
    return [int(each) for each in ids]


def _action_in(posted: QueryDict) -> dict[str, Any]:
    """A top-level field that is not text, or a whole nested one, is given as JSON."""
    schema = action_types.named(posted.get("type", "")).model_json_schema()["properties"]
    action: dict[str, Any] = {}
    for name in sorted(posted.keys() - {"csrfmiddlewaretoken"}):
        value: Any = posted.getlist(name)[-1].replace("\r\n", "\n")
        field = schema.get(name, {"type": "string"})
        if all(option.get("type") != "string" for option in field.get("anyOf", [field])):
            try:
                value = json.loads(value)
            except (ValueError, RecursionError):
                raise InvalidInputError(f"`{name}` must be given as JSON.") from None
        *parents, last = name.split(".")
        holder = action
        for parent in parents:
            holder = holder.setdefault(parent, {})
            if not isinstance(holder, dict):
                raise InvalidInputError(f"`{parent}` is given both whole and in parts.")
        holder[last] = value
    return action


urlpatterns = [
    path("queue", queue),
    path("queue/<int:number>", action),
    path("queue/prompt", stage_prompt),
    path("queue/stage", stage),
    path("queue/remove", remove),
    path("queue/submit", submit),
    path("queue/withdraw", withdraw),
]
