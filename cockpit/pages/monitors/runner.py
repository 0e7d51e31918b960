"""One runner: how it is, what it has done, and its log."""

from django.http import HttpRequest, HttpResponse
from django.urls import path

from cockpit import live, runner_list
from cockpit.api.conventions import actor_of
from cockpit.pages.frame import Context, change, done, screen
from connectors import monitors
from journal.errors import ConflictError, NotFoundError
from runners import deploying, fleet
from runners.models import Runner
from runners.models.questions import Question

_RECENT = 5
_LOG_LINES, _LONGEST_LOG = 200, 20_000
_LONGEST_DEPLOY_S = 10


def _named(name: str) -> Runner:
    found = Runner.objects.filter(name=name).first()
    if found is None:
        raise NotFoundError(f"There is no runner {name[:100]!r}.")
    return found


@screen("cockpit/monitors/runner.html")
def summary(request: HttpRequest, name: str) -> Context:
    activity, runner = live.activity_stamp(), _named(name)
    patterns = monitors.find_patterns(profile=runner.profile).order_by("-pk")
    return {
        "activity": activity,
        "row": runner_list.Row.of(runner),
        "operator": monitors.activity_of(runner.profile, 2 * _RECENT),
        "patterns": monitors.entries_of(patterns[:_RECENT]),
        "reactions": list(monitors.find_reactions(profile=runner.profile)[:_RECENT]),
        "late_results": list(runner.late_results.order_by("-pk")[:_RECENT]),
        "questions": list(Question.objects.filter(runner=runner).order_by("-pk")[:_RECENT]),
    }


@screen("cockpit/monitors/log.html")
def log(request: HttpRequest, name: str) -> Context:
    runner = _named(name)
    page = {"row": runner_list.Row.of(runner), "lines": _LOG_LINES}
    try:
        return page | {"log": fleet.logs(runner, _LOG_LINES)[-_LONGEST_LOG:]}
    except ConflictError:
        return page | {"unanswered": True}


@change
def update(request: HttpRequest, name: str) -> HttpResponse:
    runners = fleet.named(_named(name).name)
    deployment = deploying.deploy(runners, wait_s=_LONGEST_DEPLOY_S, actor=actor_of(request))
    details = " ".join(outcome.detail for outcome in deployment.runners)
    pending = all(each.state == deploying.State.PENDING for each in deployment.runners)
    if not (deployment.complete or pending):
        raise ConflictError(details)
    return done(details)


@change
def update_all(request: HttpRequest) -> HttpResponse:
    runners = Runner.objects.in_bulk(runner_list.find(show=runner_list.OUTDATED).ids)
    deployment = deploying.deploy(list(runners.values()), wait_s=0, actor=actor_of(request))
    missed = [each for each in deployment.runners if each.state != deploying.State.PENDING]
    sent = f"The update went to {len(runners) - len(missed)} of {len(runners)}."
    if missed:
        raise ConflictError(f"{sent} {missed[0].runner_id}: {missed[0].detail}")
    return done(f"{sent} Each restarts once it is idle.")


@change
def revoke(request: HttpRequest, name: str) -> HttpResponse:
    fleet.revoke(_named(name), actor=actor_of(request))
    return done(f"{name} is revoked.")


urlpatterns = [
    path("monitors/update", update_all, name="update_runners"),
    path("monitors/runners/<str:name>", summary, name="runner"),
    path("monitors/runners/<str:name>/log", log, name="runner_log"),
    path("monitors/runners/<str:name>/update", update, name="update_runner"),
    path("monitors/runners/<str:name>/revoke", revoke, name="revoke_runner"),
]
