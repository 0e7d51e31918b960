"""Reading the logs, the plans with their cost, and the progress of the approved one."""

import functools

from django.core.paginator import Paginator
from django.db.models import Count, Max, Min
from django.http import HttpRequest, HttpResponse
from django.urls import path

from cockpit.api.conventions import actor_of
from cockpit.pages.frame import Context, change, done, screen
from cockpit.pages.profile import tabs
from cockpit.pages.profile.forgetting import HOST_NAMES, ForgetForm
from cockpit.templatetags.profile import counted
from journal.models import Event
from memory import ingestion
from memory.mining import plans
from memory.models.messages import Message
from memory.models.profile import Receipt

_PAGE_SIZE = 20
_CHANGES_A_PLAN = ("plan_approved", "segment_reported", "profile_mined", "messages_forgotten")


@screen("cockpit/profile/mining.html")
def show(request: HttpRequest) -> Context:
    reading, under_way = ingestion.progress(), plans.progress()
    by_host = Message.objects.values("host").order_by("host")
    held = by_host.annotate(
        messages=Count("pk"),
        sessions=Count("session", distinct=True),
        first=Min("date"),
        last=Max("date"),
        newest=Max("pk"),
    )
    offered = []
    if held and not reading.running:
        latest = Event.objects.filter(kind__in=_CHANGES_A_PLAN).order_by("pk").last()
        offered = _plans_at((latest and latest.at, *((h["messages"], h["newest"]) for h in held)))
    segments = under_way.segments if under_way else []
    return {
        **tabs.frame("mining"),
        "reading": reading,
        "held": [(HOST_NAMES.get(each["host"], each["host"]), each) for each in held],
        "plans": offered,
        "under_way": under_way,
        "reported": sum(segment.reported for segment in segments),
        "page": Paginator(segments, _PAGE_SIZE).get_page(request.GET.get("page")),
        # A hook or a sync brings quotes without their messages.
        "can_forget": bool(held) or Receipt.objects.exists(),
        "form": ForgetForm(),
    }


@functools.lru_cache(maxsize=1)
def _plans_at(stamp: object) -> list[plans.Plan]:
    """Planning reads every message, and an open page is drawn again with each event of any kind."""
    return list(plans.both().values())


@change
def ingest(request: HttpRequest) -> HttpResponse:
    read = ingestion.ingest(actor=actor_of(request))
    if not read.logs_found:
        return done("No agent's logs were found in the daemon's home folder.")
    logs, new = counted(read.logs_read, "log"), counted(read.new_messages, "new message")
    return done(f"Read {logs}, and found {new}.")


@change
def approve(request: HttpRequest) -> HttpResponse:
    approved = plans.approve(request.POST.get("plan", ""), actor=actor_of(request))
    if approved.applied:
        return done("It was all mined before, so its rules were applied with no model work.")
    return done("Approved. Run /emerge:mine in Claude Code, and your agent does the reading.")


urlpatterns = [
    path("profile/mining", show),
    path("profile/mining/ingest", ingest),
    path("profile/mining/approve", approve),
]
