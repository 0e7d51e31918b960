from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from mcp import MCPError
from prometheus_client.openmetrics import parser as openmetrics

from tests.emerge_site.monitoring.reading import Scrape
from tests.pipelines.shop import PAY, Shop
from tests.waiting import wait_until


@pytest.mark.parametrize("path", ["/metrics", "/health/deep"])
def test_a_monitor_without_the_token_is_refused_and_not_sent_to_a_page(daemon, path):
    assert httpx2.get(daemon.url + path, trust_env=False, verify=False).status_code == 401


def test_calls_runs_and_what_waits_for_a_person_are_counted(agent, daemon):
    shop, before = Shop(agent), Scrape(daemon)

    shop.teach_sales()
    agent.fails("icc_exec", code="1 / 0")
    assert shop.attempt(shop.sales, region="coast")["ok"]
    assert shop.propose(shop.pay, PAY)["verdict"] == "pending"
    lost = shop.write("write.lost", PAY)
    assert shop.attempt(lost, who="crash", amount=1)["outcome"] == "unknown"
    after = Scrape(daemon)

    def grew(name, **labels):
        return after(name, **labels) - before(name, **labels)

    assert grew("mcp_calls_total", tool="icc_exec", outcome="ok") == 5
    assert grew("mcp_calls_total", tool="icc_exec", outcome="error") == 1
    assert grew("mcp_call_duration_seconds_bucket", tool="icc_exec", le="+Inf") == 6
    assert grew("mcp_call_duration_seconds_sum", tool="icc_exec") > 0
    assert grew("http_requests_total", route="mcp", status="200") >= 9
    assert grew("shared_runs_total", kind="code", outcome="success") == 5
    assert grew("shared_runs_total", kind="code", outcome="failure") == 1
    assert grew("shared_runs_total", kind="pipeline", outcome="unknown") == 1
    assert grew("shared_calls_total", way="bridged") == 1
    assert grew("shared_intents", stage="canary") == 1
    assert grew("shared_versions_waiting", state="pending") == 1
    assert grew("shared_unknown_writes") == 1
    assert min(map(after, ["kernels", "database_up", "job_worker_up", "leader", "daemons"])) >= 1
    assert after("shared_database_size_bytes") > 100_000
    shop.decide("resolve", lost)
    assert Scrape(daemon)("shared_unknown_writes") == before("shared_unknown_writes")


def test_a_write_that_is_under_way_at_a_scrape_counts_once_when_it_ends(agent, daemon):
    shop = Shop(agent)
    pay, before = shop.write("write.pay", PAY), Scrape(daemon)("shared_runs_total")
    given = {"intent_signature": pay, "args": {"who": "slow", "amount": 1}}

    with shop.caller() as other, ThreadPoolExecutor() as pool:
        paying = pool.submit(other.agent.call, "icc_run", **given)
        wait_until(lambda: shop.payments)
        during = Scrape(daemon)
        (agent.project / "go").touch()
        paying.result()

    assert during("shared_runs_total") == before
    assert during("mcp_calls_in_flight") >= 1
    assert [Scrape(daemon)("shared_runs_total") for _ in range(2)] == [before + 1] * 2


def test_nothing_that_a_caller_sent_becomes_a_label(agent, daemon):
    before = Scrape(daemon)

    daemon.http.get("/quince")
    daemon.http.get("/api/quince", headers={"Authorization": "Bearer quince"})
    with pytest.raises(MCPError):
        agent.call("quince")
    agent.exec("1", agent.signature("read.quince"))
    after = Scrape(daemon)

    assert "quince" not in after.text
    for name, labels in [
        ("http_requests_total", {"route": "page", "status": "404"}),
        ("http_requests_total", {"route": "api", "status": "401"}),
        ("mcp_calls_total", {"tool": "unknown"}),
    ]:
        assert after(name, **labels) == before(name, **labels) + 1


def test_it_speaks_openmetrics_to_whoever_asks_for_that(daemon):
    accept = {"Accept": "application/openmetrics-text;version=1.0.0"}

    text = daemon.http.get("/metrics", headers=accept).text

    names = {family.name for family in openmetrics.text_string_to_metric_families(text)}
    assert {"emerge_runners", "emerge_shared_jobs", "process_resident_memory_bytes"} <= names
