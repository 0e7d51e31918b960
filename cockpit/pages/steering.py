"""A person's decisions about an intent and its versions."""

import re
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.urls import path, re_path
from django_htmx.http import HttpResponseClientRedirect, reswap, retarget

from cockpit import decisions
from cockpit.api.conventions import actor_of, intent_named
from cockpit.pages.frame import change, done, fragment
from cockpit.templatetags.wording import stage_word
from journal.errors import InvalidInputError
from pipelines import versions, writes
from policy import registry
from policy.lifecycle import Stage
from policy.models import Intent


def _intent(request: HttpRequest) -> Intent:
    return intent_named(request.POST.get("intent", ""))


@change
def move(request: HttpRequest, stage: str) -> HttpResponse:
    intent = registry.set_stage(_intent(request).parsed, Stage(stage), actor=actor_of(request))
    return done(f"{intent} is now {stage_word(stage).lower()} ({stage}).")


@change
def freeze(request: HttpRequest, frozen: bool) -> HttpResponse:
    intent = registry.set_frozen(_intent(request).parsed, frozen, actor=actor_of(request))
    return done(f"{intent} keeps its stage." if frozen else f"{intent} follows its evidence again.")


@change
def dismiss(request: HttpRequest) -> HttpResponse:
    registry.dismiss_demotion(_intent(request).parsed, actor=actor_of(request))
    return done("Dismissed. The intent's page keeps its history.")


@change
def delete(request: HttpRequest) -> HttpResponse:
    versions.delete_intent(_intent(request), actor=actor_of(request))
    return HttpResponseClientRedirect("/intents")


@change
def resolve(request: HttpRequest, run_id: int) -> HttpResponse:
    note = request.POST.get("note", "")
    if len(note) > writes.LONGEST_NOTE:
        raise InvalidInputError(f"The note is over {writes.LONGEST_NOTE} characters. Shorten it.")
    writes.resolve(_intent(request), run_id=run_id, note=note, actor=actor_of(request))
    return done("Resolved. The same arguments may run again.")


@change
def decide(request: HttpRequest, version_id: int, decision: str) -> HttpResponse:
    standing, first = request.POST.get("standing", ""), request.POST.get("first_shown", "")
    try:
        if re.fullmatch("[0-9]{1,18}", first):
            decisions.refuse_if_swapped(int(first), int(version_id))
        version = decisions.decide(int(version_id), decision, standing, actor=actor_of(request))
    except decisions.VersionChangedError as changed:
        texts = [decisions.text_of(v) for v in (changed.shown, changed.successor) if v]
        context = {
            "changed": changed,
            "old": texts[0],
            "new": texts[-1],
            "is_shown_now": first and changed.successor,
        }
        refusal = fragment(
            request, "cockpit/intent/changed.html", context, status=HTTPStatus.CONFLICT
        )
        return reswap(retarget(refusal, "#refusal"), "outerHTML")
    outcomes = {
        "approve": "serves now",
        "reject": "is rejected",
        "rollback": "is rolled back",
        "portable": "now serves every project that has none of its own",
    }
    return done(f"Version {version} {outcomes[decision]}.")


urlpatterns = [
    re_path(rf"^intent/move/(?P<stage>{'|'.join(Stage)})$", move, name="move_intent"),
    path("intent/freeze", freeze, {"frozen": True}, name="freeze_intent"),
    path("intent/unfreeze", freeze, {"frozen": False}, name="unfreeze_intent"),
    path("intent/dismiss", dismiss, name="dismiss_demotion"),
    path("intent/delete", delete, name="delete_intent"),
    path("intent/resolve/<int:run_id>", resolve, name="resolve_write"),
    re_path(
        r"^version/(?P<version_id>[0-9]{1,18})/(?P<decision>approve|reject|rollback|portable)$",
        decide,
        name="decide",
    ),
]
