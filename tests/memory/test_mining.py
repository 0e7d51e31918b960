"""The whole path through MCP, with an agent that is honest."""

from tests.agent import Agent
from tests.memory.person import BUTTONS, MOCKS, PLAIN, TESTS, habit


def test_a_history_becomes_a_profile_with_a_receipt_for_each_rule(person):
    assert "/emerge:mine" in person.agent.fails("load_emulo_profile")["error"]

    applied = person.has_said().mine()

    assert len(applied["added"]) == 4
    assert person.loaded().splitlines()[4:] == [
        "## Work",
        "",
        "- Run the tests before reporting success.",
        "  - Action: Show the test output with each result.",
        "- Never mock the database. (weak evidence: one session)",
        "  - Action: Start a real database in each test.",
    ]
    assert applied["generation"] in person.loaded()
    assert BUTTONS["text"] in person.loaded("design")
    assert TESTS["text"] in person.loaded("design")
    assert f"## Professional register\n\n- {PLAIN['text']}" in person.loaded("write")
    assert PLAIN["text"] not in person.loaded("write", register="casual")
    assert (
        "Only the domain write"
        in person.agent.fails("load_emulo_profile", register="casual")["error"]
    )
    rule = person.rule(TESTS)
    assert [(q["session"], q["date"], q["text"]) for q in rule["quotes"]] == [
        ("s-jan", "2026-01-12", TESTS["quote"]),
        ("s-may", "2026-05-14", TESTS["quote"]),
    ]
    assert (rule["first_said"], rule["last_said"]) == ("2026-01-12", "2026-05-14")
    assert TESTS["quote"] not in person.loaded()
    assert person.agent.call("icc_find", query="mocking a database")["rules"][0].startswith(
        MOCKS["text"]
    )


def test_no_log_is_read_and_no_message_shown_without_the_persons_yes(person):
    person.types("s-1", "2026-01-12", "Never use mocks for the database.")
    person.agent.answer = "decline"
    assert "emerge logs ingest" in person.refused("ingest")
    assert person.get()["messages"] == 0

    assert person.daemon.cli("logs", "ingest").returncode == 0
    plan = person.memory("plan")
    refusal = person.refused("approve", plan_hash=plan["plan_hash"])

    assert plan["plan_hash"] in person.agent.questions[-1]
    assert (
        f"1 segment and a reduction, about {plan['tokens']:,} tokens" in person.agent.questions[-1]
    )
    assert "No plan is approved" in person.refused("segment", segment_hash=plan["to_read"][0])
    assert f"emerge profile plan --approve {plan['plan_hash']}" in refusal
    assert plan["plan_hash"] in person.daemon.cli("profile", "plan").stdout
    assert person.daemon.cli("profile", "plan", "--approve", plan["plan_hash"]).returncode == 0
    # A client that cannot ask goes on from the person's own approval.
    with Agent(person.daemon, mode="legacy") as older:
        assert older.call("icc_memory", action="approve", plan_hash=plan["plan_hash"])["approved"]
        page = older.call("icc_memory", action="segment", segment_hash=plan["to_read"][0])
    assert "Never use mocks" in page["text"]


def test_a_yes_is_for_the_history_that_the_plan_named(person):
    plan = person.has_said().memory("plan")
    person.has_said([("s-new", "2026-06-01", "Something private.")])

    assert "Get the plan again" in person.refused("approve", plan_hash=plan["plan_hash"])


def test_an_unchanged_history_costs_nothing_and_a_new_session_one_segment(person):
    first = person.has_said().mine()
    asked = len(person.agent.questions)

    plan = person.memory("plan")
    again = person.mine()

    assert (plan["workers"], plan["reductions"], plan["tokens"]) == (0, 0, 0)
    assert (again["generation"], again["kept"]) == (first["generation"], 4)
    assert len(person.agent.questions) == asked

    # It is older than all the rest, and an old session has gone on.
    person.has_said(
        [("s-old", "2025-03-01", "Sort the imports."), ("s-jan", "2026-06-01", "More.")]
    )
    plan = person.memory("plan")
    assert (plan["segments"], plan["workers"], plan["reductions"]) == (2, 1, 1)
    assert person.mine()["generation"] == first["generation"]


def test_rules_outlive_the_logs_that_they_came_from(person):
    before = person.has_said().mine()["generation"]
    for log in person.daemon.user_home.rglob("*.jsonl"):
        log.unlink()

    assert person.mine_again()["generation"] == before
    assert person.get()["messages"] == 6


def test_work_that_was_cut_off_goes_on_from_its_last_report(person):
    long = [
        (f"s-{n}", f"2026-0{n + 1}-01", f"{m} " + "word " * 1000)
        for n in range(3)
        for m in range(12)
    ]
    person.has_said([(s, d, f"{s} {text}") for s, d, text in long])
    plan = person.approve_plan()
    report = person.report_on(plan["to_read"][1])
    assert person.memory("segment", segment_hash=plan["to_read"][1])["pages"] > 1
    assert person.memory("report", report=report)["segments_left"] == 2
    assert person.memory("report", report=report)["cached"]
    assert "Still without one (2)" in person.refused("reduce", rules=[])

    person.daemon.kill()
    person.daemon.start()

    resumed = person.get("/plan")["full"]
    assert (resumed["plan_hash"], resumed["approved"]) == (plan["plan_hash"], True)
    assert [each["reported"] for each in resumed["segments"]] == [False, True, False]
    assert max(each["tokens"] for each in resumed["segments"]) <= 20_000


def test_a_preview_reads_a_capped_part_of_each_period_and_ends_no_rule(person):
    person.has_said().mine()
    for n in range(12):
        for m in range(12):
            person.types(f"s-{n}", f"2025-{n + 1:02}-01", f"{n} {m} " + "word " * 1000)
    person.memory("ingest")

    full, preview = (person.get("/plan")[mode] for mode in ("full", "preview"))
    applied = person.mine("preview", habits=[])

    assert (len(full["segments"]), len(preview["segments"])) == (13, 8)
    assert preview["tokens"] < full["tokens"]
    assert (
        len(
            {(s["last_date"][:4], (int(s["last_date"][5:7]) + 2) // 3) for s in preview["segments"]}
        )
        == 5
    )
    assert applied["lapsed"] == []
    assert person.memory("plan", mode="preview")["cost"] == "no model work"
    assert person.memory("plan")["workers"] == 5


def test_a_long_message_that_was_pasted_twice_is_one_piece_of_evidence(person):
    pasted = "Run the tests before you tell me it works. " + "And more. " * 30
    person.has_said([("s-1", "2026-01-01", pasted), ("s-2", "2026-06-01", pasted)])

    person.report_all()

    assert "two sessions" in person.refused("reduce", rules=[person.claim(TESTS)])


def test_a_rule_keeps_its_identity_through_rewording_and_lapsing(person):
    person.has_said().mine()
    rule_id = person.rule(MOCKS)["rule_id"]
    reworded = MOCKS | {"text": "Database tests use no mocks."}

    applied = person.mine_again(TESTS, reworded)

    assert [each["rule_id"] for each in applied["reworded"]] == [rule_id]
    assert {each["text"] for each in applied["lapsed"]} == {BUTTONS["text"], PLAIN["text"]}
    assert BUTTONS["text"] not in person.loaded("design")

    person.mine_again()

    assert person.rule(MOCKS)["rule_id"] == rule_id
    first, second = person.rule(BUTTONS)["held"]
    assert first["since"] < first["until"] < second["since"]
    assert second["until"] is None


def test_a_rule_of_one_project_is_served_only_there(person, tmp_path):
    pnpm = habit(
        "pnpm", "Install with pnpm here", "Install packages with pnpm.", "Leave npm and yarn alone."
    )
    shop, worktree = tmp_path / "shop", tmp_path / "elsewhere"
    (shop / "web").mkdir(parents=True)
    git = ("git", "-C", shop, "-c", "user.name=T", "-c", "user.email=t@example.invalid")
    for words in (("init",), ("commit", "--allow-empty", "-m", "x"), ("worktree", "add", worktree)):
        assert person.daemon.run(*git, *words).returncode == 0
    person.habits.append(pnpm)
    person.types("s-shop", "2026-03-01", pnpm["quote"], project=shop / "web")
    person.has_said().report_all()

    wrong = person.refused("reduce", rules=[person.claim(MOCKS, project=str(shop))])
    person.memory("reduce", rules=[person.claim(pnpm, project=str(shop)), person.claim(MOCKS)])

    assert f"Its quotes are from {person.daemon.project}" in wrong
    assert "pnpm" not in person.loaded()
    for folder in (shop, shop / "web", worktree):
        shown = person.daemon.cli("profile", "show", cwd=folder).stdout
        assert "with pnpm. (in this project; weak evidence: one session)" in shown


def test_the_profile_keeps_to_its_budget_and_each_domain_gets_room(person):
    person.has_said().report_all()
    many = [
        person.claim(MOCKS, text=f"Never mock the database of kind k{n}, " + "however slow " * 10)
        for n in range(150)
    ]
    person.memory("reduce", rules=[*many, person.claim(TESTS), person.claim(BUTTONS)])

    reply = person.agent.call("load_emulo_profile", domain="design")

    assert 5500 < len(reply["text"]) <= 6000
    assert reply["rules"] + reply["left_out"] == 152
    assert f"{reply['left_out']} more did not fit" in reply["text"]
    assert TESTS["text"] in reply["text"]
    assert BUTTONS["text"] in reply["text"]


def test_only_a_person_has_cached_work_applied_or_done_again(person):
    person.has_said().mine("preview")
    served = person.mine(habits=[TESTS])["generation"]

    assert "nothing to do" in person.approve_plan("preview")["next"]
    assert person.get()["generation"] == served

    for what, workers in (("reductions", 0), ("reports", 1)):
        assert person.daemon.cli("profile", "plan", "--discard", what).returncode == 0
        plan = person.memory("plan")
        assert (plan["workers"], plan["reductions"], plan["approved"]) == (workers, 1, False)
    assert len(person.mine()["added"]) == 3
