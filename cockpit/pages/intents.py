"""The list of intents. Its search, filters, order and page are all in the URL."""

from django.core.paginator import Paginator
from django.http import HttpRequest
from django.urls import path
from pydantic import ValidationError

from cockpit.intent_search import Search
from cockpit.pages.frame import Context, screen
from connectors.catalog import entries_of
from journal.errors import InvalidInputError
from policy.lifecycle import Stage
from policy.models import Intent

PAGE_SIZE = 25
_MOST_CONNECTORS = 200
_SHOWS = {
    "": "Everything",
    "serving": "Runs without the model",
    "waiting": "Waits for approval",
    "none": "Has no pipeline",
    "demoted": "Demoted",
    "unknown": "Has a write of unknown outcome",
    "frozen": "Frozen",
}
_SORTS = {"recent": "Last used", "oldest": "Longest unused", "name": "Name", "runs": "Most runs"}


@screen("cockpit/intents.html")
def intents(request: HttpRequest) -> Context:
    try:
        search = Search.model_validate(
            {name: text for name, text in request.GET.dict().items() if text}
        )
    except ValidationError as error:
        raise InvalidInputError.about("The address is not valid", error) from None
    found = search.intents()
    page = Paginator(range(found.count()), PAGE_SIZE).get_page(request.GET.get("page"))
    used = Intent.objects.order_by("connector").values_list("connector", flat=True).distinct()
    return {
        "search": search,
        "page": page,
        "intents": entries_of(found[(page.number - 1) * PAGE_SIZE :][:PAGE_SIZE]),
        "stages": [stage.value for stage in reversed(Stage)],
        "connectors": sorted({*used[:_MOST_CONNECTORS], search.connector} - {""}),
        "shows": _SHOWS,
        "sorts": _SORTS,
    }


urlpatterns = [path("intents", intents, name="intents")]
