"""A limit on the size of the daemon's files stands for a full disk, and needs no root."""

import contextlib
import resource
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.agent import Agent
from tests.daemon import wait_until
from tests.pipelines.shop import PAY, Shop
from tests.plugin.session import Session

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It needs Linux's prlimit.")


@contextlib.contextmanager
def full_disk(daemon):
    before = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (0, before[1]))
    yield
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, before)


def test_no_write_starts_on_a_full_disk_and_all_goes_on_once_there_is_room(start_daemon):
    daemon = start_daemon(EMERGE_DATABASE_URL="")
    with Agent(daemon) as agent, ThreadPoolExecutor(1) as caller:
        shop = Shop(agent)
        shop.write("write.pay", PAY)
        agent.run(shop.pay, who="ann", amount=1)
        paying = caller.submit(shop.attempt, shop.pay, key="k", who="slow", amount=2)
        wait_until(lambda: len(shop.payments) == 2)

        with full_disk(daemon):
            refused = shop.attempt(shop.pay, key="later", who="bob", amount=3)
            (agent.project / "go").touch()
            cut_short = paying.result()
            change = daemon.http.post("/api/settings", json={"policy": {"window_size": 30}})
            assert Session(daemon, agent.project).hook("UserPromptSubmit", prompt="Go on.") == {}
            assert agent.intent(shop.pay)["successes"] == 1

        assert "disk" in refused["error"] and "Nothing ran" in refused["error"]
        assert "disk" in cut_short["error"] and "may have run" in cut_short["error"]
        assert change.status_code == 503 and "disk" in change.json()["error"]
        assert shop.attempt(shop.pay, key="k", who="slow", amount=2)["outcome"] == "unknown"
        assert shop.attempt(shop.pay, key="later", who="bob", amount=3)["ok"]
        assert shop.payments == [("ann", 1), ("slow", 2), ("bob", 3)]
    assert daemon.sql("PRAGMA integrity_check") == [("ok",)]


def test_a_span_whose_call_could_not_be_stored_teaches_no_steps(start_daemon, tmp_path):
    daemon = start_daemon(EMERGE_DATABASE_URL="")
    with Session(daemon, tmp_path) as session:
        session.call("icc_span_open", intent_signature=session.signature("write.tidy"))
        with full_disk(daemon):
            session.bash("touch unseen")
        session.bash("touch seen")
        session.call("icc_span_close", outcome="success")

    wait_until(lambda: "database" in daemon.sql("SELECT obstacle FROM pipelines_span")[0][0])
