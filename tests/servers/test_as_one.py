"""Whichever daemon takes a call, the answer is the same."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx2

from tests.agent import Agent
from tests.cockpit.test_stream import events_of
from tests.daemon import wait_until
from tests.pipelines.shop import PAY, SALES, Shop, rows_of
from tests.plugin.session import Session
from tests.runner import DirectRunner, Runner
from tests.runners.operators.desk import Desk
from tests.runners.relay import Relay

# No restart brings this back, so it proves that the kernel is the very same.
COUNTER = "import itertools; turns = itertools.count()"
NEXT = "__result = next(turns)"


def test_a_sessions_variables_are_there_whichever_daemon_takes_the_call(shops):
    a, b = (shop.agent for shop in shops)
    a.exec(COUNTER)

    assert [agent.exec(NEXT)["result"] for agent in (b, a, b, b, a)] == [0, 1, 2, 3, 4]
    assert b.fails("icc_exec", code="1 / 0")["error_class"] == "ZeroDivisionError"
    assert b.exec("import os; __result = os.urandom(2**22).hex()")["ok"]


def test_a_session_is_reset_through_the_other_daemon(pair, shops):
    a = shops[0].agent
    a.exec("kept = 1")

    reset = pair.b.http.post(
        "/api/control-plane/session/reset", json={"session_id": a.session, "confirm": "RESET"}
    )

    assert reset.is_success, reset.text
    assert a.fails("icc_exec", code="kept")["error_class"] == "NameError"


def test_a_span_its_environment_and_its_secrets_follow_the_session(pair, tmp_path):
    secret = "Zq8vLr2mXw9Tk4Pn7Hs3"
    session = Session(pair.a, tmp_path)
    environment = pair.a.env | {"SHOP_API_KEY": secret, "STAGE": "live"}
    session.hook("SessionStart", source="startup", environment=environment)
    steps = "result_from: steps\nsteps: [{type: bash, run: printenv STAGE, save_as: stage}]"
    Desk(pair.a, session.connector).write("pipelines/read/stage.yaml", steps)
    signature = f"{session.connector}x.read.greet"
    session.call("icc_span_open", intent_signature=signature)

    session.daemon = pair.b
    session.bash(f"echo {secret}")
    closed = session.call("icc_span_close", outcome="success")
    stage = session.call("icc_run", intent_signature=session.signature("read.stage"))

    assert (closed["intent_signature"], stage["rows"][0]["stdout"]) == (signature, "live")
    assert secret.encode() not in pair.a.stored()


def test_what_is_taught_on_both_is_one_pipeline_that_both_serve(shops):
    for shop, region in zip(
        [*shops] * 3, ["east", "west", "north", "south", "central"], strict=False
    ):
        shop.ask(region)

    for shop in shops:
        assert shop.agent.run(shop.sales, region="coast")["rows"] == rows_of("coast")
        assert shop.states(shop.sales) == ["active"]


def test_a_version_approved_on_one_is_served_by_both_and_so_is_its_rollback(shops):
    a, b = shops
    a.write("write.pay", PAY)
    first = b.agent.run(a.pay, who="ann", amount=1)["version"]
    assert a.propose(a.pay, PAY.replace('"row": row', '"row": -row'))["state"] == "pending"

    b.decide("approve", a.pay)
    approved = [shop.agent.run(a.pay, who="bob", amount=2) for shop in shops]
    a.decide("rollback", a.pay)

    assert [reply["action_result"]["row"] for reply in approved] == [-2, -3]
    assert [shop.agent.run(a.pay, who="cy", amount=3)["version"] for shop in shops] == [first] * 2


def test_counters_stay_exact_and_a_write_runs_once_under_eight_callers(pair, shops):
    a, _ = shops
    a.write("read.sales", SALES)
    a.write("write.pay", PAY)

    def call(number):
        with Agent([*pair][number % 2], a.agent.project) as agent:
            for turn in range(10):
                agent.run(a.sales, region="east")
                paid = Shop(agent).attempt(a.pay, key=f"{a.pay}{turn}", who="ann", amount=turn)
                assert paid["ok"], paid

    with ThreadPoolExecutor(8) as callers:
        list(callers.map(call, range(8)))

    assert sorted(a.payments) == [("ann", turn) for turn in range(10)]
    for shop in shops:
        assert [shop.agent.intent(each)["attempts"] for each in (a.sales, a.pay)] == [80, 10]


def test_a_stream_has_the_other_daemons_events_at_once_and_in_order(pair, shops):
    _, b = shops
    with pair.a.http.stream("GET", "/api/events", timeout=10) as stream:
        for number in range(3):
            b.agent.exec("1", b.agent.signature(f"read.n{number}"))
        ran = (event for event in events_of(stream) if event["kind"] == "code_ran")
        assert [next(ran)["subject"][-2:] for _ in range(3)] == ["n0", "n1", "n2"]


def test_a_sign_in_link_works_once_on_either(pair):
    link = httpx2.URL(pair.a.http.post("/api/sign-in-link").json()["link"])
    with httpx2.Client(trust_env=False, follow_redirects=True) as browser:
        browser.get(link.copy_with(port=pair.b.port))
        assert [browser.get(f"{each.url}/api/status").status_code for each in pair] == [200, 200]
        browser.cookies.clear()
        browser.get(link)
        assert browser.get(f"{pair.a.url}/api/status").status_code == 401


def test_a_runner_behind_a_load_balancer_is_reached_from_both(pair, shops, tmp_path):
    with Relay(pair.a.port, pair.b.port) as balancer:
        runner = Runner(pair.a, tmp_path)
        runner.config["team_lead_url"] = balancer.url
        with runner, Agent(pair.b) as other:
            a, b = (shop.agent for shop in shops)
            a.profile = b.profile = other.profile = runner.profile
            a.exec(COUNTER)
            other.exec(COUNTER)
            assert [agent.exec(NEXT)["result"] for agent in (b, a, other)] == [0, 1, 0]

            # It comes back through either daemon, and must keep the kernels of both.
            for turn in (1, 2, 3):
                with balancer.cut():
                    wait_until(lambda: not any(is_online(each, runner) for each in pair))
                wait_until(lambda: all(is_online(each, runner) for each in pair))
                assert [agent.exec(NEXT)["result"] for agent in (b, other)] == [turn + 1, turn]

            assert pair.b.cli("runner-revoke", runner.name).returncode == 0
            headers = {"Authorization": f"Bearer {runner.token}"}
            for daemon in pair:
                assert (
                    daemon.http.post("/runner/online", json={}, headers=headers).status_code == 410
                )


def test_a_direct_runner_is_dialled_by_one_and_reached_from_both(pair, tmp_path):
    with DirectRunner(tmp_path) as runner, Agent(pair.a) as a, Agent(pair.b) as b:
        routes = {"map": {runner.profile: runner.url}, "token": runner.token}
        (pair.a.home / "runner-map.json").write_text(json.dumps(routes))
        a.profile = b.profile = runner.profile
        for agent in (b, a):
            agent.exec(COUNTER)
        assert [agent.exec(NEXT)["result"] for agent in (a, b, b, a)] == [0, 0, 1, 1]
        (pair.a.home / "runner-map.json").unlink()


def test_an_operators_event_runs_its_pipeline_once_whoever_takes_it(pair):
    desk = Desk(pair.b)
    desk.automate("stable")
    log = pair.a.folder / "orders.log"
    log.touch()
    parser = {"type": "regex", "pattern": r"(?P<event_type>\w+) (?P<order>\d+)"}
    assert not desk.watch({"type": "file", "path": str(log)}, parser=parser, runners=["local"])
    assert not Desk(pair.a, desk.app).problems()

    for order, daemon in enumerate([*pair, *pair]):
        Desk(daemon, desk.app).do("paid", payload={"order": order})
        desk.states(order + 1)
    with log.open("a") as file:
        file.write("paid 9\n")

    assert desk.states(5) == ["ran"] * 5
    assert desk.shipped() == ["0", "1", "2", "3", "9"]
    changes = pair.a.http.get("/api/audit", params={"subject": desk.app}).json()["events"]
    assert [event["kind"] for event in changes] == ["watcher_profile_changed"]


def test_text_comes_back_from_postgresql_as_it_was_stored(shops):
    a, _ = shops
    odd = {"zebra": "nul \0 and \uffff0", "apple": 1e100, "é": [10**30]}
    a.write("write.echo", f"def run_write(metadata, args):\n    return {{'ok': True}} | {odd!r}\n")
    echo = a.agent.signature("write.echo")

    first, again = (shop.attempt(echo, key=f"{echo}\0{'k' * 100}") for shop in shops)

    assert again["replayed"]
    assert json.dumps(again["action_result"]) == json.dumps(first["action_result"])


def is_online(daemon, runner):
    listed = daemon.http.get("/api/runners").json()["runners"]
    return next(entry for entry in listed if entry["runner_id"] == runner.name)["connected"]
