"""Running a pipeline from its intent's page."""

from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import path

from cockpit.api.conventions import actor_of, note_run_by_hand, status_of
from cockpit.pages.frame import change, fragment
from cockpit.run_form import RunForm, fingerprint
from journal.errors import ConflictError, EmergeError, NotFoundError
from pipelines import plans, running
from pipelines.models import Version
from policy import settings_file
from policy.models import Intent
from policy.signatures import Signature
from runners.places import Caller, Place

_TEMPLATE = "cockpit/intent/run_form.html"


def run_forms(intent: Intent, current: Sequence[Version]) -> list[RunForm | str]:
    """A form for each project in which it can run, or the reason why it cannot."""
    if intent.composite:
        folders = [_folder_of(intent)]
    else:
        folders = [version.folder for version in current if version.standing == "active"]
    return [_form_or_reason(intent.parsed, folder) for folder in folders]


def _folder_of(intent: Intent) -> str:
    """The project of a composite's first child that has one."""
    if intent.composite:
        return next(filter(None, map(_folder_of, intent.children())), "")
    folders = intent.versions.active().order_by("folder").values_list("folder", flat=True)
    return folders.first() or ""


def _form_or_reason(signature: Signature, folder: str) -> RunForm | str:
    try:
        return RunForm(plans.plan_for(signature, _place(folder)), folder)
    except EmergeError as refusal:
        return str(refusal)


def _place(folder: str) -> Place:
    """With no folder, a place that has no version of its own."""
    if folder and not Path(folder).is_dir():
        raise NotFoundError(f"Its project's folder, {folder}, is gone.")
    if folder:
        return Caller("", Path(folder)).place()
    return Place(settings.EMERGE_DEFAULT_PROJECT, "", "", key="")


@change
def run(request: HttpRequest) -> HttpResponse:
    settings_file.take_up()
    signature, folder = (
        Signature.parse(request.POST.get("intent", "")),
        request.POST.get("folder", ""),
    )
    form = RunForm(plans.plan_for(signature, _place(folder)), folder, request.POST)
    context = {"form": form, "sent": True}
    if not form.is_valid():
        return fragment(request, _TEMPLATE, context, status=HTTPStatus.UNPROCESSABLE_ENTITY)
    call_id = f"cockpit:{request.POST.get('call_id') or form.call_id}"[:200]
    caller = Caller(actor_of(request), Path(folder or form.cleaned_data["project"]), call_id)
    try:
        call = running.Call(caller, caller.place(), direct=True)
        result = running.repeat_of(signature, form.arguments, call) or running.checked(
            _as_shown(signature, call.place, request.POST.get("shown", ""), bound=bool(folder)),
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
    if not bound and any(leaf.version and leaf.version.folder for leaf in plan.leaves()):
        raise ConflictError("Nothing ran: that project has a version of its own. Use its form.")
    if fingerprint(plan) != shown:
        raise ConflictError(
            "Nothing ran: another version would have run than the one that this form was made "
            "for. Look at it, and then run again."
        )
    return plan


urlpatterns = [path("intent/run", run, name="run_intent")]
