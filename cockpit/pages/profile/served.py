"""The exact text that an agent is given, and the rules that it has no room for."""

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest
from django.urls import path

from cockpit.pages.frame import Context, screen
from cockpit.pages.profile import tabs
from cockpit.templatetags.monitors import spelled
from memory.models.profile import Domain, Register, Rule
from memory.profile import serving

_PAGE_SIZE, _MOST_PROJECTS = 25, 100
_VOICES = (Register.CASUAL, Register.PROFESSIONAL)
_PARTS = [
    *Domain.choices,
    *((f"{Domain.WRITE}.{voice}", f"{Domain.WRITE.label}, {voice}") for voice in _VOICES),
]


class Filters(forms.Form):
    domain = forms.ChoiceField(required=False, choices=_PARTS)
    project = forms.CharField(required=False, max_length=1000, widget=forms.Select)


@screen("cockpit/profile/served.html")
def show(request: HttpRequest) -> Context:
    filters, frame = Filters(request.GET), tabs.frame("served")
    wanted = tabs.wanted_by(filters)
    if frame["altered"] or not frame["profile"].current:
        return frame
    scopes = Rule.objects.active().exclude(project="").values_list("project", flat=True)
    project, known = wanted["project"], scopes.order_by("project").distinct()[:_MOST_PROJECTS]
    named = [(each, spelled(each)) for each in sorted({*known, project} - {""})]
    elsewhere = "In any other project" if named else "In any project"
    filters.fields["project"].widget.choices = [("", elsewhere), *named]
    domain, _, voice = (wanted["domain"] or Domain.WORK).partition(".")
    register = Register(voice) if voice else None
    loaded = serving.load(Domain(domain), project, register=register)
    left_out = serving.left_out_of(loaded, project, register=register)
    return {
        **frame,
        "filters": filters,
        "loaded": loaded,
        "budget": serving.BUDGET,
        "page": Paginator(left_out, _PAGE_SIZE).get_page(request.GET.get("page")),
    }


urlpatterns = [path("profile/served", show)]
