"""What waits for a person, then the runners."""

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest
from django.urls import path

from cockpit import live, runner_list
from cockpit.needs import MOST_OF_A_KIND
from cockpit.pages.frame import Context, screen
from cockpit.runner_list import OUTDATED, Health
from connectors.monitors import entries_of
from journal.errors import InvalidInputError
from runners import route_map
from runners.models.operators import Pattern
from runners.models.questions import Question

PAGE_SIZE = 25
_SAMPLE = 4
_SHOWS = {
    "": "All in service",
    Health.ONLINE: "Online",
    Health.TROUBLED: "With a problem",
    Health.OFFLINE: "Offline",
    OUTDATED: "Out of date",
    Health.REVOKED: "Revoked",
}


class Filters(forms.Form):
    q = forms.CharField(required=False, max_length=200)
    show = forms.ChoiceField(required=False, choices=list(_SHOWS.items()))


@screen("cockpit/monitors/list.html")
def monitors(request: HttpRequest) -> Context:
    filters = Filters(request.GET)
    if not filters.is_valid():
        wrong = next(iter(filters.errors))
        raise InvalidInputError(f"The address has a {wrong} that is not valid.")
    search, show = filters.cleaned_data["q"], filters.cleaned_data["show"]
    activity = live.activity_stamp()
    found = runner_list.find(search, show)
    page = Paginator(found.ids, PAGE_SIZE).get_page(request.GET.get("page"))
    questions, undecided = Question.objects.for_cockpit(), Pattern.objects.undecided().whole()
    question_count, pattern_count = questions.count(), undecided.count()
    newest = list(undecided.order_by("-pk")[:MOST_OF_A_KIND])
    samples = [pattern.evidence[:_SAMPLE] for pattern in newest]
    return {
        "activity": activity,
        "questions": list(questions.select_related("runner").most_pressing()[:MOST_OF_A_KIND]),
        "more_questions": max(question_count - MOST_OF_A_KIND, 0),
        "patterns": list(zip(entries_of(newest), samples, strict=True)),
        "more_patterns": max(pattern_count - MOST_OF_A_KIND, 0),
        "need_count": question_count + pattern_count,
        "map_problem": _map_problem(),
        "search": search,
        "show": show,
        "shows": _SHOWS,
        "counts": found.counts,
        "page": page,
        "rows": runner_list.rows_of(list(page)),
    }


def _map_problem() -> str:
    try:
        route_map.current()
    except InvalidInputError as error:
        return str(error)
    return ""


urlpatterns = [path("monitors", monitors, name="monitors")]
