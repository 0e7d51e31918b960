"""The hub's screens: its set-up and status, and one conflict side by side."""

from http import HTTPStatus

from django import forms
from django.conf import settings
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django_htmx.http import HttpResponseClientRedirect
from pydantic import ValidationError

from cockpit import side_by_side
from cockpit.api.conventions import actor_of
from cockpit.pages.frame import Context, change, done, fragment, screen
from connectors import folders
from connectors.hub import membership, resolving, schedule, syncing
from connectors.models import Conflict, Hub
from journal.errors import EmergeError, InvalidInputError
from policy.signatures import CONNECTOR

PAGE_SIZE = 25
_SETTINGS_FORM, _MERGE_FORM = "cockpit/hub/settings_form.html", "cockpit/hub/merge_form.html"


class HubForm(forms.Form):
    remote = forms.CharField(
        label="Git remote",
        help_text="A URL or path that you can push to. Git uses your own credentials.",
        widget=forms.TextInput({"placeholder": "git@example.com:team/pipelines.git"}),
    )
    author = forms.CharField(
        label="Your name and address",
        help_text="Teammates see this beside your changes.",
        widget=forms.TextInput({"placeholder": "Name <mail>"}),
    )
    branch = forms.CharField(
        initial=membership.DEFAULT_BRANCH, help_text="Emerge starts it if it is new."
    )
    poll_interval_seconds = forms.IntegerField(
        label="Seconds between pulls", initial=membership.DEFAULT_POLL_S, min_value=1
    )
    auto_approve = forms.BooleanField(
        label="Approve pulled pipelines automatically",
        help_text="Whoever can push to this branch can then run code as you.",
        required=False,
    )


class MergeForm(forms.Form):
    """One field for each file of the conflict."""

    def __init__(self, conflict: Conflict, data: Context | None = None) -> None:
        super().__init__(data)
        self.names = {}
        for number, (name, text) in enumerate(resolving.draft(conflict).items()):
            box = forms.Textarea({"rows": min(max(text.count("\n") + 2, 4), 24)})
            self.names[f"text{number}"] = name
            self.fields[f"text{number}"] = forms.CharField(
                label=name, initial=text, widget=box, required=False, strip=False
            )


@screen("cockpit/hub/page.html")
def hub_page(request: HttpRequest) -> Context:
    status, hub = schedule.status(), Hub.objects.defer("remarks").first()
    waiting = [signature.partition(".")[0] for signature in status.awaiting_approval]
    on_the_hub = filter(CONNECTOR.fullmatch, status.on_the_hub)
    names = sorted({*folders.names(), *on_the_hub, *status.selected_verticals})
    names.sort(key=lambda name: name not in status.selected_verticals)
    conflicts = Conflict.objects.undecided().without_texts().order_by("status", "-pk")
    return {
        "status": status,
        "form": HubForm(initial=vars(hub) if hub else None),
        "page": Paginator(conflicts, PAGE_SIZE).get_page(request.GET.get("page")),
        "connectors": [(name, waiting.count(name)) for name in names],
        "remarks": [
            ("bad", "Held back", status.held_back),
            ("bad", "Not used", status.problems),
            ("warn", "Flagged", status.warnings),
            ("info", "Not shared", status.unshared),
        ],
    }


@change
def save_settings(request: HttpRequest) -> HttpResponse:
    form = HubForm(request.POST)
    if form.is_valid():
        try:
            wishes = membership.Wishes(**form.cleaned_data)
            # A box that was left ticked is no wish to trust another remote.
            if Hub.objects.filter(auto_approve=bool(wishes.auto_approve)).exists():
                wishes.auto_approve = None
            folder = settings.EMERGE_DEFAULT_PROJECT
            membership.configure(wishes, folder=folder, actor=actor_of(request))
        except ValidationError as error:
            form.add_error(None, str(InvalidInputError.about("Nothing was saved", error)))
        except EmergeError as error:
            form.add_error(None, str(error))
        else:
            return HttpResponseClientRedirect("/hub")
    context = {"form": form, "status": schedule.status()}
    return fragment(request, _SETTINGS_FORM, context, status=HTTPStatus.UNPROCESSABLE_ENTITY)


@change
def select(request: HttpRequest, shared: bool) -> HttpResponse:
    name = request.POST.get("connector", "")
    membership.select(name, shared=shared, actor=actor_of(request))
    return done(f"{name} is shared." if shared else f"{name} is no longer shared. Its files stay.")


@change
def sync_now(request: HttpRequest) -> HttpResponse:
    synced = syncing.sync()
    counts = {"pulled": synced.pulled, "merged": synced.merged, "pushed": synced.pushed}
    moved = ", ".join(f"{len(names):,} {verb}" for verb, names in counts.items() if names)
    return done(f"Synced: {moved or 'nothing to pull or push'}.")


@change
def leave(request: HttpRequest) -> HttpResponse:
    membership.leave(actor=actor_of(request))
    return HttpResponseClientRedirect("/hub")


@screen("cockpit/hub/conflict.html")
def conflict_page(request: HttpRequest, conflict_id: str) -> Context:
    conflict = resolving.conflict_named(conflict_id)
    detail = resolving.detail_of(conflict)
    tables = {
        name: side_by_side.table(detail.ours.get(name, ""), detail.theirs.get(name, ""))
        for name in detail.draft
        if name in detail.ours or name in detail.theirs
    }
    return {
        "conflict": conflict,
        "tables": tables,
        "form": MergeForm(conflict),
        "outcome": resolving.outcome_of(conflict) if conflict.resolution else "",
        "newer": Conflict.objects.undecided()
        .filter(name=conflict.name, pk__gt=conflict.pk)
        .first(),
    }


@change
def resolve(
    request: HttpRequest, conflict_id: str, resolution: resolving.Resolution
) -> HttpResponse:
    return done(resolving.resolve(conflict_id, resolution, actor=actor_of(request)).message)


@change
def save_merge(request: HttpRequest, conflict_id: str) -> HttpResponse:
    conflict = resolving.conflict_named(conflict_id)
    form = MergeForm(conflict, request.POST)
    if form.is_valid():
        merged = {name: form.cleaned_data[field] for field, name in form.names.items()}
        try:
            resolving.resolve(conflict_id, "merged", merged=merged, actor=actor_of(request))
        except EmergeError as error:
            form.add_error(None, str(error))
        else:
            return HttpResponseClientRedirect(f"/hub/conflicts/{conflict}")
    context = {"form": form, "conflict": conflict}
    return fragment(request, _MERGE_FORM, context, status=HTTPStatus.UNPROCESSABLE_ENTITY)


urlpatterns = [
    path("hub", hub_page),
    path("hub/save", save_settings),
    path("hub/add", select, {"shared": True}),
    path("hub/remove", select, {"shared": False}),
    path("hub/sync", sync_now),
    path("hub/leave", leave),
    path("hub/conflicts/<str:conflict_id>", conflict_page),
    path("hub/conflicts/<str:conflict_id>/merged", save_merge),
    *(
        path(f"hub/conflicts/<str:conflict_id>/{choice}", resolve, {"resolution": choice})
        for choice in ("ours", "theirs", "skip")
    ),
]
