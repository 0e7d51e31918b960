"""Forgetting some of the messages."""

from http import HTTPStatus

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import path

from cockpit.api.conventions import actor_of
from cockpit.pages.frame import change, fragment
from cockpit.templatetags.profile import counted
from journal.errors import EmergeError
from memory.profile import forgetting
from memory.sync import reports

HOST_NAMES = {
    "claude": "Claude Code",
    "codex": "Codex",
    "copilot": "Copilot CLI",
    "opencode": "OpenCode",
    "antigravity": "Antigravity",
}
_FORM = "cockpit/profile/forget_form.html"


class ForgetForm(forms.Form):
    session = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "Any"}))
    host = forms.ChoiceField(required=False, choices=[("", "Any"), *HOST_NAMES.items()])
    project = forms.CharField(
        required=False, widget=forms.TextInput({"placeholder": "Any, or a full path"})
    )
    before = forms.DateField(
        label="Typed before", required=False, widget=forms.DateInput({"type": "date"})
    )

    def clean(self) -> None:
        if not (self.errors or any(self.cleaned_data.values())):
            raise forms.ValidationError("Give a session, a host, a project or a date.")


@change
def forget(request: HttpRequest) -> HttpResponse:
    form, sync = ForgetForm(request.POST), reports.status()
    if form.is_valid():
        try:
            chosen = forgetting.Selection(**form.cleaned_data)
            forgot = forgetting.forget(chosen, actor=actor_of(request))
        except EmergeError as error:
            form.add_error(None, str(error))
        else:
            if forgot.messages or forgot.quotes:
                context = {"form": ForgetForm(), "sync": sync}
                return fragment(request, _FORM, context, message=_told(forgot))
            form.add_error(None, "No message matches all of that, so nothing was forgotten.")
    context = {"form": form, "sync": sync}
    return fragment(request, _FORM, context, status=HTTPStatus.UNPROCESSABLE_ENTITY)


def _told(forgot: forgetting.Forgot) -> str:
    gone = f"Forgot {counted(forgot.messages, 'message')} and {counted(forgot.quotes, 'quote')}"
    ended = len(forgot.rules_ended)
    return f"{gone}, which ended {counted(ended, 'rule')}." if ended else f"{gone}."


urlpatterns = [path("profile/mining/forget", forget)]
