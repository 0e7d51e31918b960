"""One rule: its page, and what a person can do to it."""

from http import HTTPStatus

from django import forms
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.urls import path

from cockpit.api.conventions import actor_of
from cockpit.pages.frame import Context, change, done, fragment, screen
from cockpit.pages.profile import tabs
from cockpit.pages.profile.rows import Row
from journal.errors import ConflictError, EmergeError
from memory.models.profile import Domain, Profile, Register, Rule, Status
from memory.profile import decisions, reports

_QUOTES, _TENURES = 25, 10
_FORM = "cockpit/profile/edit_form.html"


class EditForm(forms.Form):
    text = forms.CharField(label="Rule", required=False, widget=forms.Textarea({"rows": 3}))
    implication = forms.CharField(
        label="Action",
        help_text="What the agent should do about it.",
        required=False,
        widget=forms.Textarea({"rows": 3}),
    )
    domain = forms.ChoiceField(choices=Domain.choices)
    voice = forms.ChoiceField(
        label="Register", choices=[(Register.SHARED, "Any"), *Register.choices[1:]]
    )
    project = forms.CharField(
        label="Scope",
        help_text="A project's full path, or blank for everywhere.",
        required=False,
        widget=forms.TextInput({"placeholder": "Everywhere"}),
    )

    def __init__(self, rule: Rule, data: Context | None = None) -> None:
        super().__init__(data, initial=vars(rule) | {"voice": rule.register or Register.SHARED})
        # So that a field which was left alone does not undo a change from elsewhere.
        for field in self.fields.values():
            field.show_hidden_initial = True

    def changes(self) -> decisions.Edit:
        changed = {name: self.cleaned_data[name] for name in self.changed_data}
        if self.cleaned_data["domain"] != Domain.WRITE:
            changed.pop("voice", None)
        return decisions.Edit(**changed)


@screen("cockpit/profile/rule.html")
def show(request: HttpRequest, rule_id: str) -> Context:
    rule = decisions.rule_named(rule_id)
    entry = reports.entry_of(rule)
    return {
        **tabs.frame("review" if entry.review else "rules"),
        "row": Row(entry),
        "rule": entry,
        "page": Paginator(entry.quotes[::-1], _QUOTES).get_page(request.GET.get("page")),
        "held": entry.held[::-1][:_TENURES],
        "held_earlier": max(len(entry.held) - _TENURES, 0),
        "form": EditForm(rule),
    }


@change
def approve(request: HttpRequest, rule_id: str) -> HttpResponse:
    with transaction.atomic():
        Profile.locked()
        row = Row(reports.entry_of(decisions.rule_named(rule_id)))
        if request.POST.get("seen") != row.stamp:
            raise ConflictError("It has changed since you saw it. Read it again, and then decide.")
        decisions.approve(rule_id, actor=actor_of(request))
    if row.is_retirement:
        return done("Approved. The rule that it named is no longer served.")
    retired = ", and the rule that it replaces is not" if row.rule.replaces else ""
    return done(f"Approved. It is served{retired}.")


@change
def retire(request: HttpRequest, rule_id: str) -> HttpResponse:
    decisions.retire(rule_id, actor=actor_of(request))
    return done("Retired. If you say it again, it comes up for review.")


@change
def reject(request: HttpRequest, rule_id: str) -> HttpResponse:
    decisions.reject(rule_id, actor=actor_of(request))
    return done("Rejected. Only your approval brings it back.")


@change
def edit(request: HttpRequest, rule_id: str) -> HttpResponse:
    rule = decisions.rule_named(rule_id)
    form = EditForm(rule, request.POST)
    if form.is_valid():
        try:
            rule = decisions.edit(rule_id, form.changes(), actor=actor_of(request))
        except EmergeError as error:
            form.add_error(None, str(error))
        else:
            saved = "Saved. It still waits for you." if rule.status == Status.PENDING else "Saved."
            message = saved if form.has_changed() else "Nothing was changed."
            return fragment(request, _FORM, {"form": EditForm(rule), "rule": rule}, message=message)
    context = {"form": form, "rule": rule}
    return fragment(request, _FORM, context, status=HTTPStatus.UNPROCESSABLE_ENTITY)


urlpatterns = [
    path("profile/rules/<str:rule_id>", show),
    path("profile/rules/<str:rule_id>/approve", approve),
    path("profile/rules/<str:rule_id>/edit", edit),
    path("profile/rules/<str:rule_id>/retire", retire),
    path("profile/rules/<str:rule_id>/reject", reject),
]
