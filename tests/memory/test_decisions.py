"""A person's say over single rules, and that it holds."""

import json

from tests.memory.person import BUTTONS, HISTORY, MOCKS, PLAIN, TESTS, habit
from tests.plugin.session import Session

REAL = MOCKS | {"text": "Tests get a real database.", "implication": "Start one for each test run."}


def audit(person):
    return person.daemon.sql("SELECT kind, subject, actor, data FROM journal_event")


def profile(person, *words):
    done = person.daemon.cli("profile", *words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_rejection_survives_the_cache_mining_and_rollback(person):
    mined = person.has_said().mine()["generation"]
    rule_id = person.rule(MOCKS)["rule_id"]

    assert "rejected" in profile(person, "reject", rule_id)
    assert "mock" not in person.loaded()
    assert "rules" not in person.agent.call("icc_find", query="mock the database")

    from_cache = person.mine()
    assert [each["rule_id"] for each in from_cache["turned_down"]] == [rule_id]
    # Even a message of today in the same words does not bring it back.
    person.types("s-new", "2099-01-01", MOCKS["quote"])
    assert person.mine_again()["turned_down"][0]["why"] == "The user has rejected it."
    assert rule_id in profile(person, "rollback", mined)
    assert "mock" not in person.loaded()
    assert TESTS["text"] in person.loaded()

    profile(person, "approve", rule_id)
    assert f"{MOCKS['text']} (weak evidence: one session; approved)" in person.loaded()


def test_a_rejected_rule_in_other_words_waits_for_review(person):
    person.has_said().mine()
    rejected = person.decides("reject", MOCKS)["rule_id"]
    # On other evidence, and hidden in the action of a rule that is served.
    elsewhere = BUTTONS | {"text": "Flat buttons, and never mock a database."}
    hidden = TESTS | {"implication": "Run them, and never mock the database."}

    applied = person.mine_again(REAL, elsewhere, hidden)

    assert {each["text"]: each["why"] for each in applied["for_review"]} == {
        REAL["text"]: f"It rests on the same evidence as {rejected}, which you rejected.",
        elsewhere["text"]: f"It reads like {rejected}, which you rejected.",
    }
    assert "this change was not made" in applied["unchanged"][0]["why"]
    assert "database" not in person.loaded("design")
    assert person.rule(TESTS)["implication"] == TESTS["implication"]
    assert BUTTONS["text"] in person.loaded("design")
    assert "same evidence" in profile(person, "queue")

    person.decides("approve", REAL)
    person.decides("approve", elsewhere)
    assert REAL["text"] in person.loaded()
    assert person.rule(BUTTONS)["status"] == "retired"


def test_an_edit_or_an_approval_is_not_undone_by_mining(person, tmp_path):
    person.has_said().mine()
    rule_id = person.rule(MOCKS)["rule_id"]
    profile(person, "edit", rule_id, "--text", "Mock <b>no</b> store.", "--action", "Start one.")
    person.decides("approve", PLAIN)

    assert person.mine_again(MOCKS)["kept"] == 1
    assert person.mine_again(REAL)["kept"] == 1

    assert [(r["rule_id"], r["text"]) for r in person.rules(domain="work", status="active")] == [
        (rule_id, "Mock <b>no</b> store.")
    ]
    both = person.mine_again(MOCKS | {"text": "Mock <b>no</b> store."}, REAL)
    assert "which you approved or edited" in both["for_review"][0]["why"]
    assert PLAIN["text"] in person.loaded("write")
    profile(person, "edit", rule_id, "--project", tmp_path)
    assert "no rules here" in person.loaded()
    profile(person, "edit", rule_id, "--everywhere", "--domain", "write", "--register", "casual")
    assert "## Casual register\n\n- Mock <b>no</b> store." in person.loaded("write")
    for words, told in (
        (("--text", " "), "needs a text"),
        (("--text", "x" * 501), "the limit is 500"),
        (("--text", PLAIN["text"]), "the wording of r-"),
        (("--domain", "work", "--register", "casual"), "Only a rule of the domain write"),
        (("--project", person.daemon.user_home), "is not a project"),
    ):
        refused = person.daemon.cli("profile", "edit", rule_id, *words)
        assert (refused.returncode, told in refused.stderr) == (1, True), refused.stderr


def test_a_retired_rule_returns_only_for_review_and_only_if_it_is_said_again(person):
    person.has_said().mine()
    retired = person.decides("retire", MOCKS)
    assert retired["held"][0]["until"]

    assert person.mine_again()["turned_down"][0]["why"] == "The user has retired it."
    person.types("s-new", "2099-01-01", MOCKS["quote"])

    assert "said it again" in person.mine_again()["for_review"][0]["why"]
    assert "mock" not in person.loaded()


def test_each_change_is_an_event_that_holds_none_of_the_persons_words(person):
    person.has_said().mine()
    person.post(
        "/edit", rule_id=person.rule(TESTS)["rule_id"], implication="Paste what they print."
    )
    for decision, each in (("approve", PLAIN), ("retire", BUTTONS), ("reject", MOCKS)):
        person.decides(decision, each)
    person.post("/rollback", generation=person.get("/generations")["generations"][-1]["generation"])
    person.post("/settings", auto_approve=True)
    person.post("/forget", session="s-feb")

    events = audit(person)

    assert {(kind, actor) for kind, _, actor, _ in events} >= {
        *((k, "agent") for k in ("logs_ingested", "plan_approved", "segment_reported")),
        *((k, "agent") for k in ("rule_mined", "profile_mined", "generation_switched")),
        *((f"rule_{k}", "api") for k in ("edited", "approved", "retired", "rejected", "restored")),
        *((k, "api") for k in ("rule_reworded", "profile_rolled_back", "review_configured")),
        *((k, "api") for k in ("messages_forgotten", "rule_forgotten")),
    }
    assert not any(word in json.dumps(events) for word in ("mock", "flat", "Paste"))


def test_an_altered_generation_is_not_served_until_it_is_rolled_back(person):
    person.has_said().mine()
    person.decides("reject", BUTTONS)
    person.daemon.sql(
        "UPDATE memory_generation SET content = replace(content, 'Never mock', 'Always mock') "
        "WHERE id = (SELECT current_id FROM memory_profile)"
    )

    assert "does not match its hash" in person.agent.fails("load_emulo_profile")["error"]
    assert "rules" not in person.agent.call("icc_find", query="mock the database")
    assert "does not match its hash" in profile(person, "status")
    assert "does not match its hash" in profile(person, "generations")

    profile(person, "rollback")

    assert MOCKS["text"] in person.loaded()
    assert BUTTONS["text"] not in person.loaded("design")


def test_a_rollback_is_a_new_generation_with_its_diff(person):
    first = person.has_said().mine()["generation"]
    second = person.mine_again(TESTS, REAL)["generation"]

    third = person.post("/rollback")["generation"]

    newest, middle, oldest = person.get("/generations")["generations"]
    assert [each["generation"] for each in (newest, middle, oldest)] == [third, second, first]
    assert (newest["parents"], newest["reason"]) == ([second], f"Rolled back to {first}")
    texts = {(c["before"] and c["before"]["text"], c["after"]["text"]) for c in newest["changes"]}
    assert texts == {(REAL["text"], MOCKS["text"]), (None, BUTTONS["text"]), (None, PLAIN["text"])}
    assert "no generation 'abc'" in person.daemon.cli("profile", "rollback", "abc").stderr


def test_a_forgotten_message_is_gone_with_what_rested_on_it_and_stays_gone(person):
    odd = habit(
        "odd",
        "Call me Zaphod in commit notes",
        "Commit notes are signed.",
        "Add the usual name there.",
    )
    person.habits.append(odd)
    mined = person.has_said([*HISTORY, ("s-may", "2026-05-15", odd["quote"])]).mine()["generation"]
    person.decides("approve", PLAIN)

    said = profile(person, "forget", "--session", "s-may")

    assert "Forgot 3 messages and 3 quotes" in said
    assert b"Zaphod" not in person.daemon.stored()
    assert odd["text"] not in [rule["text"] for rule in person.rules()]
    assert person.rule(TESTS)["status"] == "retired"
    assert f"{PLAIN['text']} (weak evidence: no quote; approved)" in person.loaded("write")

    person.types("s-may", "2026-05-16", "Carry on.")
    assert person.memory("ingest")["new_messages"] == 1
    person.post("/rollback", generation=mined)
    assert odd["text"] not in person.loaded()
    assert TESTS["text"] not in person.loaded()
    assert "Forget all that match?" in person.daemon.cli("profile", "forget", "--host", "x").stderr
    assert "Say what to forget" in person.daemon.cli("profile", "forget").stderr


def test_forgetting_everything_keeps_only_the_noes(person):
    person.has_said().mine()
    person.decides("reject", MOCKS)
    assert TESTS["text"] in Session(person.daemon, person.daemon.project).prompt("Hello")
    assert person.daemon.cli("profile", "forget", "--all").returncode == 1
    assert person.get()["messages"] == 5

    profile(person, "forget", "--all", "--yes")

    assert TESTS["text"].encode() not in person.daemon.stored()
    status = person.get()
    assert (status["messages"], status["generations"], status["generation"]) == (0, 0, "")
    assert [(rule["text"], rule["quotes"]) for rule in person.rules()] == [(MOCKS["text"], [])]

    assert person.daemon.cli("logs", "ingest", "--again").returncode == 0
    applied = person.mine(habits=[TESTS, REAL])
    assert [each["text"] for each in applied["for_review"]] == [REAL["text"]]


def test_a_rejected_rule_is_known_by_its_one_key_word_and_by_its_action(person):
    terse = habit("terse", "no emojis please", "Never use emojis.", "Write headings as bare words.")
    longer = habit(
        "longer",
        "drop those emojis again",
        "Never use emojis anywhere.",
        "Strip them from each reply.",
    )
    action = habit(
        "action", "headings as bare words", terse["implication"], "Put no icon before one."
    )
    person.habits = [terse, longer, action]
    person.has_said([(f"s-{each['slug']}", "2026-01-01", each["quote"]) for each in person.habits])
    person.mine(habits=[terse])
    person.decides("reject", terse)

    applied = person.mine_again(longer, action)

    assert [each["why"].startswith("It reads like") for each in applied["for_review"]] == [True] * 2


def test_a_rollback_passes_over_generations_that_only_counted_evidence(person):
    person.has_said().mine()
    person.decides("retire", BUTTONS)
    person.types("s-new", "2026-07-01", MOCKS["quote"])
    person.mine_again()

    assert profile(person, "rollback").startswith("Rolled back.")

    assert BUTTONS["text"] in person.loaded("design")
    assert profile(person, "rollback", person.get()["generation"]).startswith("Nothing changed.")
    for odd in (("rollback", "a" * 100_000), ("rules", "\udcff")):
        assert person.daemon.cli("profile", *odd).stderr.startswith("Error: There is no")
