"""Running a pipeline from its intent's page."""

from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import path

from cockpit.api.conventions import actor_of, note_run_by_hand, status_of
from cockpit.pages.frame import change, fragment
from cockpit.run_form import Home, RunForm, fingerprint
from journal.errors import ConflictError, EmergeError, InvalidInputError, NotFoundError
from pipelines import plans, running
from pipelines.models import Version
from policy import settings_file
from policy.models import Intent
from policy.signatures import Signature
from runners.places import Caller, Place

_TEMPLATE = "cockpit/intent/run_form.html"


def run_forms(intent: Intent, current: Sequence[Version]) -> list[RunForm | str]:
    """A form for each place in which it can run, or the reason why it cannot."""
    if intent.composite:
        homes = [_home_of(intent)]
    else:
        homes = [Home.of(version) for version in current if version.standing == "active"]
    return [_form_or_reason(intent.parsed, home) for home in homes]


def _home_of(intent: Intent) -> Home:
    """That of a composite's first child that has one."""
    if intent.composite:
        return next(filter(None, map(_home_of, intent.children())), Home())
    version = intent.versions.active().order_by("folder", "profile").first()
    return Home.of(version) if version else Home()


def _form_or_reason(signature: Signature, home: Home) -> RunForm | str:
    try:
        return RunForm(plans.plan_for(signature, _place(home)), home)
    except EmergeError as refusal:
        return str(refusal)


def _place(home: Home) -> Place:
    """With no home, a place that has no version of its own."""
    if home.profile:
        try:
            return Caller("", settings.EMERGE_DEFAULT_PROJECT).place(home.profile)
        except InvalidInputError:
            raise NotFoundError(f"No runner has its profile, {home.profile}, any more.") from None
    if home.folder and not Path(home.folder).is_dir():
        raise NotFoundError(f"Its project's folder, {home.folder}, is gone.")
    if home.folder:
        return Caller("", Path(home.folder)).here()
    return Place(settings.EMERGE_DEFAULT_PROJECT, "", "", key="")


@change
def run(request: HttpRequest) -> HttpResponse:
    settings_file.take_up()
    signature = Signature.parse(request.POST.get("intent", ""))
    home = Home(request.POST.get("folder", ""), request.POST.get("profile", ""))
    form = RunForm(plans.plan_for(signature, _place(home)), home, request.POST)
    context = {"form": form, "sent": True}
    if not form.is_valid():
        return fragment(request, _TEMPLATE, context, status=HTTPStatus.UNPROCESSABLE_ENTITY)
    call_id = f"cockpit:{request.POST.get('call_id') or form.call_id}"[:200]
    folder = home.folder or form.cleaned_data.get("project") or settings.EMERGE_DEFAULT_PROJECT
    profile = home.profile or form.cleaned_data.get("machine")
    caller = Caller(actor_of(request), Path(folder), call_id)
    try:
        place = caller.place(profile) if profile else caller.here()
        call = running.Call(caller, place, direct=True)
        result = running.repeat_of(signature, form.arguments, call) or running.checked(
            _as_shown(signature, call.place, request.POST.get("shown", ""), bound=bool(home)),
            form.arguments,
            call,
        )
    except EmergeError as refusal:
        form.add_error(None, str(refusal))
        return fragment(request, _TEMPLATE, context, status=status_of(refusal))
    note_run_by_hand(request, result)
    return fragment(request, _TEMPLATE, context | {"result": result})


def _as_shown(signature: Signature, place: Place, shown: str, *, bound: bool) -> plans.Plan:
    plan = plans.plan_for(signature, place)
    if not bound and any(leaf.version and leaf.version.place_key for leaf in plan.leaves()):
        owner = "runner profile" if place.runners else "project"
        raise ConflictError(f"Nothing ran: that {owner} has a version of its own. Use its form.")
    if fingerprint(plan) != shown:
        raise ConflictError(
            "Nothing ran: another version would have run than the one that this form was made "
            "for. Look at it, and then run again."
        )
    return plan


urlpatterns = [path("intent/run", run, name="run_intent")]
