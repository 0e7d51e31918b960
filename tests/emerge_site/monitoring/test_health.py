import sys

import psycopg
import pytest

from tests import services
from tests.daemon import migrated_postgresql
from tests.emerge_site.monitoring.reading import Scrape, logged
from tests.waiting import wait_until

# Its worker hangs on a job until a file appears, and then dies.
WITH_A_BAD_JOB = """
import datetime, os, time
from emerge_site.cli import main
from journal.signals import daemon_starting

class Fatal(BaseException): pass

def hang(job):
    while not os.path.exists("go"):
        time.sleep(0.01)
    raise Fatal

def queue(**kwargs):
    from journal import jobs, worker
    jobs.LEASE = datetime.timedelta(0)
    worker.handles("hang")(hang)
    jobs.enqueue("hang", key="")

daemon_starting.connect(queue)
main(["serve"])
"""


def examine(daemon, timeout_s=50):
    response = daemon.http.get("/health/deep", params={"timeout_s": timeout_s})
    report = response.json()
    assert response.status_code == (200 if report["ok"] else 503)
    return report


def problem(daemon, check, **options):
    finding = examine(daemon, **options)["checks"][check]
    return "" if finding["ok"] else finding["detail"]


def test_a_sound_daemon_passes_every_check(daemon):
    report = examine(daemon)

    assert (report["ok"], report["failed"]) == (True, [])
    assert report["checks"].keys() == {
        *("database_read", "database_write", "disk", "connector_folder", "job_worker", "kernel"),
        "cluster",
    }


def test_it_answers_while_the_database_is_locked(daemon):
    with daemon.no_writing():
        assert problem(daemon, "database_write", timeout_s=0.2) == "It did not end within 0.2 s."
        assert Scrape(daemon)("database_up") == 1

    assert examine(daemon)["ok"]


@pytest.mark.parametrize("timeout_s", ["soon", "0", "nan", "61"])
def test_a_bad_time_out_is_refused_by_name(daemon, timeout_s):
    response = daemon.http.get("/health/deep", params={"timeout_s": timeout_s})

    assert (response.status_code, "timeout_s" in response.json()["error"]) == (400, True)


def test_each_broken_part_is_named(new_daemon, tmp_path):
    daemon = new_daemon(EMERGE_PYTHON=tmp_path / "no-python")
    daemon.start(command=[sys.executable, "-c", WITH_A_BAD_JOB])
    (daemon.home / "connectors").rename(tmp_path / "connectors")

    assert "of the kind hang" in wait_until(lambda: problem(daemon, "job_worker"))
    assert examine(daemon)["failed"] == ["connector_folder", "job_worker", "kernel"]
    assert "EMERGE_PYTHON" in problem(daemon, "kernel")

    (daemon.project / "go").touch()

    wait_until(lambda: "has stopped" in problem(daemon, "job_worker"))
    assert Scrape(daemon)("job_worker_up") == 0
    assert "Fatal" in logged(daemon, message="The thread jobs died.")[0]["traceback"]
    assert "Not healthy. connector_folder" in daemon.output


def test_health_and_metrics_outlive_the_database_and_see_it_return(postgresql, start_daemon):
    url = services.new_database(migrated_postgresql(postgresql.url), copy=True)
    daemon = start_daemon(EMERGE_DATABASE_URL=url)
    name = url.rpartition("/")[2]

    with psycopg.connect(postgresql.url, autocommit=True) as server:
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        ending = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
        server.execute(ending, [name])
        failed, scraped = examine(daemon)["failed"], Scrape(daemon)
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    assert failed[:2] == ["database_read", "database_write"]
    assert (scraped("database_up"), scraped("http_requests_total", status="503")) == (0, 1)
    wait_until(lambda: examine(daemon)["ok"])
    assert Scrape(daemon)("shared_database_size_bytes") > 100_000
