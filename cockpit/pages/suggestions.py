"""The Suggestions screen: repeated work from the agents' logs, to adopt or dismiss."""

from http import HTTPStatus
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.urls import path

from cockpit.api.conventions import actor_of
from cockpit.pages.frame import Context, change, done, fragment, screen
from cockpit.pages.profile.forgetting import HOST_NAMES
from cockpit.templatetags.profile import counted
from journal.errors import EmergeError
from memory.models.suggestions import State, Suggestion
from memory.suggestions import decisions, reports, rerun, searching
from memory.suggestions.reports import Shown
from pipelines.yaml_text import dump_metadata
from policy.signatures import Signature

_PAGE_SIZE = 10


class AdoptForm(forms.Form):
    seen = forms.CharField(widget=forms.HiddenInput)
    signature = forms.CharField(help_text="connector.mode.name. It must be new.")
    description = forms.CharField(
        max_length=decisions.LONGEST_DESCRIPTION,
        widget=forms.Textarea({"rows": 3}),
        help_text="Use the words that you would ask with. Prompts are matched against it.",
    )
    folder = forms.CharField(help_text="Its own folder is gone. Give the full path of another.")

    def __init__(self, shown: Shown, data: dict[str, str] | None = None) -> None:
        super().__init__(data, initial=dict(shown))
        if not shown.folder_gone:
            del self.fields["folder"]

    def clean_signature(self) -> str:
        try:
            return str(Signature.parse(self.cleaned_data["signature"]))
        except EmergeError as error:
            raise forms.ValidationError(str(error)) from None


@screen("cockpit/suggestions/list.html")
def listing(request: HttpRequest) -> Context:
    state = next((s for s in State if s == request.GET.get("show")), State.WAITING)
    rows = Suggestion.objects.in_state(state).select_related("intent")
    page = Paginator(rows, _PAGE_SIZE).get_page(request.GET.get("page"))
    return {
        "state": state.value,
        "tabs": [(each.value, Suggestion.objects.in_state(each).count()) for each in State],
        "page": page,
        "cards": [_card(shown) for shown in reports.shown(page)],
        "last": searching.last(),
        "running": searching.is_running(),
        "rerun": rerun.is_on(),
    }


@screen("cockpit/suggestions/page.html")
def show(request: HttpRequest, name: str) -> Context:
    shown = reports.one(name)
    return {"card": _card(shown), "form": AdoptForm(shown), "yaml": dump_metadata(shown.metadata)}


def _card(shown: Shown) -> Context:
    properties: dict[str, Any] = shown.parameters.get("properties", {})
    parameters = [
        (
            name,
            schema,
            [*dict.fromkeys(str(e.args[name]) for e in shown.examples if name in e.args)],
        )
        for name, schema in properties.items()
    ]
    examples = [(HOST_NAMES.get(example.host, example.host), example) for example in shown.examples]
    return {**dict(shown), "parameters": parameters, "examples": examples}


@change
def search(request: HttpRequest) -> HttpResponse:
    result = searching.search(searching.places_of(), actor=actor_of(request))
    if not result.logs:
        return done("No agent's logs were found in the daemon's home folder.")
    calls, new = counted(result.calls, "tool call"), counted(result.new, "new suggestion")
    return done(f"Read {calls}, and found {new}.")


@change
def switch(request: HttpRequest, on: bool) -> HttpResponse:
    rerun.switch(on, actor=actor_of(request))
    when = "at the end of each session" if on else "only when you ask"
    return done(f"The logs are now searched {when}.")


@change
def adopt(request: HttpRequest, name: str) -> HttpResponse:
    shown = reports.one(name)
    given = {field: request.POST.get(field, "") for field in AdoptForm.base_fields}
    form = AdoptForm(shown, given)
    if form.is_valid():
        try:
            version = decisions.adopt(name, **form.cleaned_data, actor=actor_of(request))
        except EmergeError as error:
            form.add_error(None, str(error))
            # The page now shows the present steps, beside the refusal that says so.
            form.data = given | {"seen": shown.seen}
        else:
            return done(f"Adopted as {version.intent}. It is ready to run.")
    context = {"form": form, "card": _card(shown)}
    status = HTTPStatus.UNPROCESSABLE_ENTITY
    return fragment(request, "cockpit/suggestions/form.html", context, status=status)


@change
def dismiss(request: HttpRequest, name: str) -> HttpResponse:
    decisions.dismiss(name, actor=actor_of(request))
    return done("Dismissed. It stays under Dismissed, where you can restore it.")


@change
def restore(request: HttpRequest, name: str) -> HttpResponse:
    decisions.restore(name, actor=actor_of(request))
    return done("Restored.")


urlpatterns = [
    path("suggestions", listing),
    path("suggestions/search", search),
    path("suggestions/rerun/on", switch, {"on": True}),
    path("suggestions/rerun/off", switch, {"on": False}),
    path("suggestions/<str:name>", show),
    path("suggestions/<str:name>/adopt", adopt),
    path("suggestions/<str:name>/dismiss", dismiss),
    path("suggestions/<str:name>/restore", restore),
]
