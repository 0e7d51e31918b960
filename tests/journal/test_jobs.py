import sys
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from journal import jobs, worker
from journal.models import Event, Job
from tests.daemon import wait_until
from tests.journal.threads import at_once

pytestmark = pytest.mark.django_db
KINDS = ["errand"]

WITH_A_HANDLER = """
import pathlib, threading
from emerge_site.cli import main
from journal.signals import daemon_starting

def run(job):
    if job.attempts == 1:
        pathlib.Path("started").touch()
        threading.Event().wait()

def prepare(**kwargs):
    from journal import jobs, worker
    from journal.models import Job
    worker.handles("errand")(run)
    # Stands for the minutes that a lease takes to run out.
    Job.objects.update(due="2000-01-01T00:00Z")
    jobs.enqueue("errand", key="one")

daemon_starting.connect(prepare)
main(["serve"])
"""


@pytest.fixture
def clock(monkeypatch):
    """`clock(seconds=2)` moves a stopped clock on."""
    now = [timezone.now() + timedelta(minutes=1)]
    monkeypatch.setattr(timezone, "now", lambda: now[0])

    def advance(**amount):
        now[0] += timedelta(**amount)

    return advance


def test_one_unfinished_job_stands_for_its_key_and_has_the_newest_payload():
    first = jobs.enqueue("errand", key="one", payload={"n": 1})

    assert jobs.enqueue("errand", key="one", payload={"n": 2}) == first
    assert jobs.enqueue("errand", key="two") != first
    assert jobs.enqueue("chore", key="one") != first
    assert jobs.claim(KINDS).payload == {"n": 2}


def test_a_running_job_is_not_doubled_and_a_finished_one_frees_its_key():
    jobs.enqueue("errand", key="one")
    running = jobs.claim(KINDS)
    assert jobs.enqueue("errand", key="one") == running

    assert jobs.finish(running)

    assert jobs.claim(KINDS) is None
    assert jobs.enqueue("errand", key="one") != running


def test_a_payload_that_arrives_while_the_job_runs_is_not_lost():
    jobs.enqueue("errand", key="one", payload={"n": 1})
    running = jobs.claim(KINDS)
    jobs.enqueue("errand", key="one", payload={"n": 2})
    assert jobs.claim(KINDS) is None

    jobs.finish(running)

    assert jobs.claim(KINDS).payload == {"n": 2}


def test_a_job_is_rolled_back_with_the_work_that_queued_it():
    with transaction.atomic():
        jobs.enqueue("errand", key="one")
        transaction.set_rollback(True)

    assert jobs.claim(KINDS) is None


def test_jobs_are_claimed_oldest_first_and_only_by_kind():
    for kind, key in [("chore", "a"), ("errand", "c"), ("errand", "b")]:
        jobs.enqueue(kind, key=key)

    assert [job.key for job in iter(lambda: jobs.claim(KINDS), None)] == ["c", "b"]


def test_a_lease_that_runs_out_passes_on_and_its_old_holder_has_no_say(clock):
    jobs.enqueue("errand", key="one")
    slow = jobs.claim(KINDS, lease=timedelta(seconds=10))
    clock(seconds=9)
    assert jobs.claim(KINDS) is None

    clock(seconds=1)
    heir = jobs.claim(KINDS)
    jobs.fail(slow, "Too late.")

    assert not jobs.finish(slow)
    assert Job.objects.values_list("state", "attempts", "error").get() == ("running", 2, "")
    assert jobs.finish(heir)


def test_each_failure_waits_longer_up_to_an_hour(clock):
    jobs.enqueue("errand", key="one", max_attempts=99)
    waits = []
    for _ in range(40):
        jobs.fail(jobs.claim(KINDS), "It broke.")
        assert jobs.claim(KINDS) is None
        waits.append((jobs.next_due(KINDS) - timezone.now()).total_seconds())
        clock(seconds=waits[-1])

    assert waits[:3] == [2, 8, 32]
    assert waits[-1] == 3600


def test_the_last_failure_leaves_a_dead_letter_that_can_be_retried(clock):
    jobs.enqueue("errand", key="one", payload={"n": 1})
    for _ in range(3):
        jobs.fail(jobs.claim(KINDS), "It broke.")
        clock(hours=1)
    dead = Job.objects.get()
    assert (dead.state, dead.error, jobs.claim(KINDS)) == ("dead", "It broke.", None)
    assert Event.objects.get(kind="job_dead").data["job_id"] == dead.pk

    jobs.retry(dead.pk, actor="api")

    again = jobs.claim(KINDS)
    assert (again.payload, again.attempts) == ({"n": 1}, 1)


def test_a_job_that_crashes_every_worker_ends_as_a_dead_letter(clock):
    jobs.enqueue("errand", key="one")
    for _ in range(3):
        assert jobs.claim(KINDS)
        clock(hours=1)

    assert jobs.claim(KINDS) is None
    assert "worker stopped" in Job.objects.get(state="dead").error


def test_a_withdrawn_job_stays_closed_when_its_worker_fails():
    jobs.enqueue("errand", key="one")
    running = jobs.claim(KINDS)

    jobs.withdraw("errand", key="one")
    jobs.fail(running, "It broke.")

    assert Job.objects.get().state == "done"


def test_a_job_keeps_no_secret():
    jobs.enqueue("errand", key="one", payload={"password": "hunter2"})
    jobs.fail(jobs.claim(KINDS), "Cannot reach postgres://shop:hunter2@db/shop")

    assert "hunter2" not in repr(Job.objects.values().get())


def test_the_worker_carries_on_past_a_failing_handler_and_leaves_other_kinds(monkeypatch):
    monkeypatch.setattr(worker, "_handlers", {})
    # pytest-xdist cannot send a captured log that holds a file name's stray byte.
    monkeypatch.setattr(worker.logger, "disabled", True)

    @worker.handles("errand")
    def run(job):
        if job.key == "bad":
            raise OSError("caf\udce9.csv is missing")

    for kind, key in [("errand", "bad"), ("errand", "good"), ("synthesis", "theirs")]:
        jobs.enqueue(kind, key=key)

    worker.run_due_jobs()

    assert list(Job.objects.order_by("pk").values_list("state", "attempts", "error")) == [
        ("queued", 1, "OSError: caf\\udce9.csv is missing"),
        ("done", 1, ""),
        ("queued", 0, ""),
    ]


@pytest.mark.django_db(transaction=True)
def test_many_writers_and_claimers_at_once_do_each_job_once():
    at_once(lambda _: [jobs.enqueue("errand", key=str(n)) for n in range(60)])

    def work(_):
        return [job.key for job in iter(lambda: jobs.claim(KINDS), None) if jobs.finish(job)]

    done = [int(key) for keys in at_once(work) for key in keys]

    assert sorted(done) == list(range(60))
    assert set(Job.objects.values_list("state", "attempts")) == {("done", 1)}


def test_a_job_that_was_running_when_the_daemon_was_killed_is_run_again(new_daemon):
    command = [sys.executable, "-c", WITH_A_HANDLER]
    daemon = new_daemon().start(command=command)
    wait_until((daemon.project / "started").exists)
    daemon.kill()

    daemon.start(command=command)

    (job,) = wait_until(lambda: daemon.http.get("/api/jobs?state=done&kind=errand").json()["jobs"])
    assert job["attempts"] == 2
