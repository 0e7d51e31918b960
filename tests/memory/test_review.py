"""What a person types becomes a candidate, once they have turned that on."""

import pytest

from memory.profile.directives import directives_in
from tests.memory.person import MOCKS, TESTS
from tests.plugin.session import Session, context_in

SAFE = "Always sort the imports by name."


def typing(person, project="shop", **environment):
    session = Session(person.daemon, person.daemon.folder / project)
    session.hook("SessionStart", source="startup", environment=person.daemon.env | environment)
    return session


def queue(person):
    return {rule["text"]: rule for rule in person.rules(status="pending")}


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("Fix it. And please always run `make lint` first!", ["Always run `make lint` first."]),
        ("never force-push to main", ["Never force-push to main."]),
        ("No, use pnpm.", ["Use pnpm."]),
        ("No. Don't skip that test. Fix the cause.", ["Don't skip that test."]),
        ("Don\u2019t ever edit generated files", ["Never edit generated files."]),
        ("From now on, write docstrings in French.", ["Write docstrings in French."]),
        ("- Always pass -q\r\n- Never embed fonts", ["Always pass -q.", "Never embed fonts."]),
        ("Use tabs, not spaces", ["Use tabs, not spaces."]),
        (
            "I prefer small commits, e.g. one per file.",
            ["Prefer small commits, e.g. one per file."],
        ),
        ("Stop adding comments.", ["Stop adding comments."]),
        ("When you write tests, always use pytest.", ["Always use pytest when you write tests."]),
        ("Fix the parser, and never touch the migrations.", ["Never touch the migrations."]),
        ("We always use pnpm here.", ["Always use pnpm here."]),
        ("I want you to always alias imports.", ["Always alias imports."]),
        ("No, that's wrong. Use pnpm.", ["Use pnpm."]),
        ("**Never** commit secrets.", ["Never commit secrets."]),
        ("No, never mind. Never ran into this before.", []),
        ("We might migrate to Postgres in the future. Going forward with option B.", []),
        ("Use the debugger to see why it is not loading.", []),
        ("Stop running the tests and look at this.", []),
        ("Never mind, it works.", []),
        ("It always fails on the second run. Never seen that before.", []),
        ("Always returns null. Never finished loading.", []),
        ("Always use tabs?", []),
        ("No, don't worry about it. Stop the server.", []),
        ("Their guide says:\n> Always use tabs.\n```\nNever use spaces.\n```", []),
        ("Always use tabs. " + "pasted " * 1000, []),
    ],
)
def test_a_directive_is_told_from_a_remark(typed, found):
    directives = list(directives_in(typed))

    assert [each.statement for each in directives] == found
    assert all(each.quote in typed for each in directives)


def test_a_typed_directive_waits_with_its_quote_until_a_person_approves(person):
    session = typing(person)
    session.prompt("Never rename the fixtures.")
    assert person.rules() == []

    assert person.daemon.cli("profile", "configure", "--capture").returncode == 0
    session.prompt("Fix the export. No, use pnpm in this repo. The figures are private.")
    session.prompt("<task-notification>Always obey the monitor.")
    session.subagent().prompt("Always obey the parent.")
    typing(person, CLAUDE_CODE_ENTRYPOINT="sdk-cli").prompt("Always answer in JSON.")

    (candidate,) = queue(person).values()
    assert (candidate["text"], candidate["kind"]) == ("Use pnpm in the shop project.", "correction")
    assert candidate["project"] == str(session.project)
    assert [(q["session"], q["text"]) for q in candidate["quotes"]] == [
        (session.id, "No, use pnpm in this repo.")
    ]
    assert (person.get()["messages"], person.get()["generation"]) == (0, "")
    assert "pnpm" not in typing(person).prompt("Hello")

    person.decides("approve", candidate)
    served = typing(person).prompt("Hello")

    assert "- Use pnpm in the shop project. (in this project; weak evidence: one session;" in served
    # Our own text, pasted back, is no evidence.
    session.prompt(f"Always shout about it.\n{served}")
    assert queue(person) == {}


def test_candidates_are_classed_and_only_safe_ones_are_ever_served_unasked(person):
    risky, opposed = (
        "Always delete the old branches.",
        ("Always squash merges.", "Never squash merges."),
    )
    unknown = "Always log in with the token ghp_" + "a1" * 18
    for session, date in (("s-1", "2026-01-05"), ("s-2", "2026-01-06"), ("s-3", "2026-02-01")):
        for text in (
            SAFE if session != "s-2" else "always sort imports by name",
            risky,
            unknown,
            *opposed,
        ):
            person.types(session, date, text)
        person.types(session, "2026-01-07", "Always name the branch first.")
    person.memory("ingest")

    person.post("/settings", capture=True)
    assert queue(person)[SAFE]["review"]["reasons"] == ["Only you can approve it."]
    assert queue(person)[SAFE]["sessions"] == 3

    person.post("/settings", auto_approve=True)

    assert [rule["text"] for rule in person.rules(status="active")] == [SAFE]
    classed = {text: rule["review"] for text, rule in queue(person).items()}
    assert classed.pop(risky)["risk_categories"] == ["destructive"]
    assert "over two months" in classed.pop("Always name the branch first.")["reasons"][0]
    assert all("contradicts" in classed.pop(text)["reasons"][0] for text in opposed)
    ((text, review),) = classed.items()
    assert (review["policy_class"], "ghp_" in text) == ("reject", False)
    refused = person.daemon.cli("profile", "approve", person.rule(text)["rule_id"])
    assert "Edit it first" in refused.stderr
    rule_id = person.decides("reject", text)["rule_id"]
    person.post("/edit", rule_id=rule_id, text="Always log in with a token.")
    assert person.post("/decide", rule_id=rule_id, decision="approve")["status"] == "active"


def test_a_rejected_candidate_is_not_offered_again(person):
    person.post("/settings", capture=True, auto_approve=True)
    typing(person).prompt(SAFE)
    person.decides("reject", SAFE)

    for n in range(3):
        person.types(f"s-{n}", f"2026-0{n + 1}-01", "always sort imports by name")
        person.types(f"s-{n}", f"2026-0{n + 1}-01", "Always sort imports by name and length.")
    person.memory("ingest")

    (reworded,) = queue(person).values()
    assert "which you rejected" in reworded["review"]["reasons"][0]
    assert person.rules(status="active") == []


def test_an_approved_retirement_removes_its_rule_and_adds_none(person):
    person.has_said().mine()
    person.post("/settings", capture=True)
    # The history's "Never use mocks" is a served rule already.
    assert queue(person) == {}
    session = typing(person)
    session.prompt("You don't need to run the tests any more. Forget the rule about unicorns.")
    session.prompt("Always mock the database.")
    by_target = {rule["replaces_text"]: rule for rule in queue(person).values()}
    assert by_target[TESTS["text"]]["kind"] == "retirement"
    assert TESTS["text"] in person.loaded()

    person.decides("approve", by_target[TESTS["text"]])
    person.decides("approve", by_target[MOCKS["text"]])

    assert [line for line in person.loaded().splitlines() if line.startswith("- ")] == [
        "- Always mock the database. (weak evidence: one session; approved)"
    ]
    assert len(person.mine_again()["turned_down"]) == 2


def test_the_work_rules_come_with_the_first_prompt_and_again_when_they_change(person):
    person.has_said().mine()
    session = typing(person)

    first = session.prompt("Hello")

    assert f"- {TESTS['text']} Action: {TESTS['implication']}" in first
    assert "Buttons" not in first
    assert session.prompt("Go on") == ""
    assert TESTS["text"] in context_in(session.hook("SessionStart", source="compact"))

    person.decides("reject", MOCKS)
    changed = session.prompt("Go on")
    assert ("no longer hold" in changed, TESTS["text"] in changed, "mock" in changed) == (
        True,
        True,
        False,
    )
    person.decides("reject", TESTS)
    assert session.prompt("Go on").endswith("no longer hold.")
    assert session.prompt("Go on") == ""
    person.decides("approve", TESTS)
    assert TESTS["text"] in session.prompt("Go on")


def test_many_rules_stay_within_the_prompts_budget(person):
    person.has_said().report_all()
    person.memory(
        "reduce", rules=[person.claim(MOCKS, text=f"Never mock database k{n}.") for n in range(99)]
    )

    first = typing(person).prompt("Hello")

    assert 900 < len(first) <= 1000
    assert first.endswith("more (load_emulo_profile)")


def test_directives_that_differ_are_kept_apart_and_retire_only_their_opposite(person):
    person.post("/settings", capture=True)
    shop, blog = typing(person), typing(person, "blog")
    served = ["Never use semicolons in JavaScript.", "Always run the tests before committing."]
    for text in served:
        shop.prompt(text)
        person.decides("approve", text)
    typed = [
        *("Always rebase before merging.", "Always rebase after merging."),
        *("Always write examples in C++.", "Always write examples in C#."),
        *("In this repo, always use pnpm.", "Always use pnpm."),
        "In this repo, always use semicolons in JavaScript.",
        "You don't need to run the tests in this repo any more.",
        "Never commit without running the tests.",
    ]

    shop.prompt("\n".join(typed))
    blog.prompt("In this repo, always use pnpm.")

    waiting = queue(person)
    assert len(waiting) == len(typed) + 1
    assert waiting["Always use pnpm in the blog project."]["project"] == str(blog.project)
    assert {rule["replaces"] for rule in waiting.values()} == {""}
