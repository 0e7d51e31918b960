from django.http import HttpRequest, HttpResponse
from django.urls import path

from cockpit.api.conventions import actor_of
from cockpit.api.watchers import watcher_report
from cockpit.models import Action
from cockpit.pages.frame import Context, change, done, screen
from journal import audiences, watchers


@screen("cockpit/watchers.html")
def list_watchers(request: HttpRequest) -> Context:
    report = watcher_report()
    return {
        "report": report,
        "waiting": Action.objects.queued().count(),
        "watched": any(each.alive and each.target == audiences.GLOBAL for each in report.watchers),
    }


@change
def forget(request: HttpRequest) -> HttpResponse:
    name = request.POST.get("watcher_id", "")
    watchers.forget(name, actor=actor_of(request))
    return done(f"The watcher {name} is forgotten.")


urlpatterns = [path("watchers", list_watchers), path("watchers/forget", forget)]
