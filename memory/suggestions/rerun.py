"""Searching again at each session's end, once a person has asked for that."""

import time
from collections.abc import Mapping
from pathlib import Path

from django.db import transaction
from django.dispatch import receiver

from journal import events, jobs, worker
from journal.models import Job
from memory.models.suggestions import Rerun
from memory.signals import session_ended
from memory.suggestions import searching

JOB = "discovery"


def is_on() -> bool:
    return Rerun.objects.exists()


@transaction.atomic
def switch(
    on: bool, *, home: Path | None = None, environment: Mapping[str, str] | None = None, actor: str
) -> None:
    """With no `home` and no `environment`, it follows the daemon's own."""
    before = [*Rerun.objects.values_list("home", "overrides")]
    Rerun.objects.all().delete()
    if on:
        places = searching.places_of(home, environment)
        overrides = None if environment is None else dict(places.overrides)
        Rerun.objects.create(pk=1, home=str(home or ""), overrides=overrides)
    if before != [*Rerun.objects.values_list("home", "overrides")]:
        events.record("discovery_switched", actor=actor, on=on)


@receiver(session_ended)
def _queue(**kwargs: object) -> None:
    if is_on():
        # A new payload has a search that is under way run once more, for what it has missed.
        jobs.enqueue(JOB, key="logs", payload={"asked_at": time.time()})


@worker.handles(JOB, slow=True)
def _run(job: Job) -> None:
    if wanted := Rerun.objects.first():
        home = Path(wanted.home) if wanted.home else None
        searching.search_if_changed(searching.places_of(home, wanted.overrides))
