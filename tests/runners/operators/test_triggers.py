from tests.daemon import wait_until
from tests.runners.operators.desk import APPEND, MINUTE, Desk, now_ms
from tests.runners.operators.test_decisions import brief_of


def test_lines_in_a_runners_log_become_a_pipeline_that_is_silent_then_asks_then_runs(agent, runner):
    desk = Desk(agent.daemon, agent.connector)
    log = runner.home / f"{desk.app}.log"

    def append(*lines):
        with log.open("a") as file:
            file.writelines(f"{line}\n" for line in lines)

    assert not desk.watch(
        {"type": "file", "path": f"~/{log.name}"},
        runners=[runner.profile],
        parser={"type": "regex", "pattern": r"(?P<event_type>\w+) (?P<order>\d+) by (?P<user>\w+)"},
        intent_hints=[{"when": {"event_type": "shipped"}, "intent": desk.signature}],
        preference_hints=[{"name": "carrier", "source": "payload.carrier", "ttl_days": 30}],
        redaction={"drop_fields": ["user"]},
    )
    desk.wait_until_followed_by(runner)
    append(*(f"{step} {order} by ann" for order in (1, 2, 3) for step in ("paid", "shipped")))
    wait_until(lambda: len(desk.events(runner.profile)) == 6)
    (pattern,) = desk.patterns()
    assert (pattern["steps"], pattern["intent_signature"]) == (["paid", "shipped"], desk.signature)

    desk.post(f"patterns/{pattern['id']}/accept")
    brief = brief_of(agent)
    ((sample,),) = [job["patterns"] for job in brief["jobs"]]
    assert sample["events"][0]["payload"] == {"event_type": "paid", "order": "1"}
    assert "trigger" in brief["instructions"]
    assert brief["preference_hints"][0]["name"] == "carrier"
    verdict = agent.call(
        "icc_propose",
        intent_signature=desk.signature,
        source=APPEND,
        metadata=desk.metadata() | {"ledger": desk.app},
        target_profile=sample["target_profile"],
    )
    assert verdict["state"] == "pending"
    assert f"paid on the runner profile {runner.profile}." in verdict["reasons"][1]
    assert "would not answer" not in verdict["reasons"][1]
    assert desk.patterns()[0]["progress"] == "waiting_for_approval"
    assert desk.daemon.cli("approve", desk.signature).returncode == 0
    assert desk.patterns()[0]["progress"] == "has_pipeline"

    desk.ledger = runner.work / desk.app
    append("paid 4 by ann")
    assert desk.states(1) == ["silent"]
    desk.set_stage("canary")
    append("paid 5 by ann")
    assert "order: 5" in desk.answer("confirmed")["body"]
    wait_until(lambda: desk.states(2) == ["silent", "ran"])
    desk.set_stage("stable")
    desk.do("paid", payload={"order": 6})
    append("shipped 7 by ann", "paid 8 by ann")
    assert desk.states(3) == ["silent", "ran", "ran"]
    assert desk.shipped() == ["5", "8"]
    assert desk.intent()["successes"] == 2


def test_a_proposal_for_the_wrong_machine_says_whose_events_it_would_miss(agent):
    desk = Desk(agent.daemon, agent.connector)
    machine = desk.machine()
    for _ in range(3):
        desk.send(machine, desk.event("paid"))
    desk.post(f"patterns/{desk.patterns()[0]['id']}/accept", intent_signature=desk.signature)

    verdict = agent.call(
        "icc_propose", intent_signature=desk.signature, source=APPEND, metadata=desk.metadata()
    )

    assert "paid on the daemon's machine." in verdict["reasons"][1]
    assert f"would not answer {machine['runner_profile']}," in verdict["reasons"][1]


def test_a_stable_pipeline_runs_once_for_each_event_that_it_matches_in_order(desk):
    desk.automate("stable", when={"payload.shop": ["east", 7]})
    for order, shop in [(1, "east"), (1, "east"), (2, "west"), (3, "7"), (4, "east")]:
        desk.do("paid", message_id=order, payload={"order": order, "shop": shop})
    desk.do("refunded", payload={"order": 5, "shop": "east"})
    assert desk.states(3) == ["ran"] * 3
    assert desk.shipped() == ["1", "3", "4"]


def test_an_event_that_is_not_fit_to_act_on_runs_nothing_and_says_why(desk, agent):
    desk.automate("stable")
    desk.do("paid", payload={"order": 1}, session_role="monitor_sub")
    desk.do("paid", payload={"order": 1}, type="operator_message", text="Paid")
    desk.do("paid", payload={"order": 2}, ts_ms=now_ms() - 5 * MINUTE)
    desk.do("paid", payload={"order": 3}, earliest_ms=now_ms() - 5 * MINUTE)
    agent.exec(f"from emerge import emit_event\nemit_event({desk.event('paid', order=4)})")
    desk.do("paid")
    desk.do("paid", payload={"order": "ghp_" + "a1B2" * 9})
    desk.do("paid", payload={"order": "5; rm"})
    causes = ["5 minutes old", "5 minutes old", "emitted", "is missing", "redacted", "`order`: "]
    for reaction, cause in zip(desk.reactions(), causes, strict=True):
        assert reaction["state"] in ("skipped", "refused")
        assert cause in reaction["detail"]
    assert (desk.shipped(), desk.intent()["attempts"]) == ([], 0)


def test_only_a_yes_runs_a_canary_and_questions_do_not_pile_up(desk):
    desk.automate("canary")
    for order, answer, state in [(1, "", "declined"), (2, None, "unanswered")]:
        desk.do("paid", payload={"order": order})
        desk.answer(answer)
        wait_until(lambda state=state: desk.reactions()[-1]["state"] == state)
    for order in (3, 4, 5):
        desk.do("paid", payload={"order": order})
    desk.answer("confirmed")
    wait_until(lambda: sorted(desk.states(5)[2:]) == ["ran", "skipped", "skipped"])
    assert desk.shipped() == ["3"]


def test_a_yes_is_for_the_version_that_was_shown(desk):
    desk.automate("canary")
    desk.do("paid", payload={"order": 1})
    wait_until(desk.questions)
    desk.write("pipelines/write/ship.py", f"{APPEND}\nEDITED = True\n")
    desk.answer("confirmed")
    wait_until(lambda: desk.states(1) == ["refused"])
    assert "was replaced" in desk.reactions()[0]["detail"]
    assert desk.shipped() == []


def test_failures_are_evidence_and_stop_the_runs(desk):
    desk.automate("stable", "def run_write(metadata, args):\n    raise OSError(args['order'])\n")
    for order in range(4):
        desk.do("paid", payload={"order": order})
    assert desk.states(4).count("failed") == 2
    assert desk.intent()["stage"] != "stable"


def test_a_pipeline_that_writes_to_the_followed_log_does_not_trigger_itself(desk):
    parser = {"pattern": r"(?P<order>\d+)"}
    source = {"type": "file", "path": str(desk.ledger), "event_type": "paid"}
    desk.automate("stable")
    desk.watch(source, parser=parser, runners=["local"])
    desk.ledger.write_text("1\n2\n3\n")
    assert desk.states(6) == ["ran"] * 3 + ["refused"] * 3
    # As an application does that logs the work some time after it.
    with desk.ledger.open("a") as log:
        log.write("2\n")
    assert desk.states(7)[-1] == "refused"
    assert desk.shipped() == [*"1231232"]
    (desk.folder / "watcher_profile.yaml").unlink()


def test_the_history_that_a_command_begins_with_runs_nothing(desk, tmp_path):
    (log := tmp_path / "orders.log").write_text("1\n")
    source = {"type": "command", "run": f"tail -f '{log}'", "event_type": "paid"}
    desk.automate("stable")
    desk.watch(source, parser={"pattern": r"(?P<order>\d+)"}, runners=["local"])
    assert desk.states(1) == ["skipped"]
    assert "may be an old one" in desk.reactions()[0]["detail"]

    def paid_again():
        with log.open("a") as file:
            file.write("2\n")
        return desk.shipped()

    assert wait_until(paid_again) == ["2"]
    (desk.folder / "watcher_profile.yaml").unlink()


def test_a_new_trigger_asks_first_even_if_its_intent_was_stable(agent):
    desk = Desk(agent.daemon, agent.connector)
    agent.call(
        "icc_propose", intent_signature=desk.signature, source=APPEND, metadata=desk.metadata()
    )
    desk.set_stage("stable")
    assert desk.daemon.cli("approve", desk.signature).returncode == 0

    desk.do("paid", payload={"order": 1})

    desk.answer("")
    assert desk.shipped() == []


def test_a_condition_means_what_was_typed(desk):
    desk.automate("explore", when={"v": "WANTED"})
    typed = (desk.folder / "pipelines/write/ship.yaml").read_text()
    desk.write(
        "pipelines/write/ship.yaml", typed.replace("WANTED", "[1.10, no, 01234, 1:30, true]")
    )
    desk.set_stage("stable")
    for order, value in enumerate(["1.1", False, 668, 90, "1.10", "no", "01234", "1:30", True]):
        desk.do("paid", payload={"order": order, "v": value})
    assert desk.states(5) == ["ran"] * 5
    assert desk.shipped() == [*"45678"]
