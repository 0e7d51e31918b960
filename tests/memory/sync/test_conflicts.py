"""Two machines that each changed the profile while they were apart."""

import random

import pytest

from tests.memory.sync.machines import agree, settle


@pytest.mark.parametrize("choice", ["ours", "theirs", "both"])
def test_a_conflict_overwrites_nothing_and_stays_resolved(pair, shared, mined, choice):
    (desk, laptop), (first, second, third) = pair, shared
    with laptop.offline():
        desk.edit(first, "From the desk.")
        (new,) = mined(desk)
        desk.sync()
        laptop.edit(second, "From the laptop.")

    conflict = settle(laptop, desk)[0]["conflict"]

    assert [change["after"]["text"] for change in conflict["ours"]] == ["From the laptop."]
    assert {c["after"]["text"] for c in conflict["theirs"]} == {"From the desk.", new["text"]}
    laptop.decides("reject", third)
    settle(laptop, desk)
    ours, theirs = laptop.served(), desk.served()
    assert ours == {first["text"], "From the laptop."}
    assert theirs == {"From the desk.", second["text"], new["text"]}
    assert "  ~ From the laptop.\nTheirs:" in laptop.cli("status").stdout

    with laptop.offline():
        assert laptop.post("/sync/resolve", choice=choice)["conflict"] is None

    both = {"From the desk.", "From the laptop.", new["text"]}
    assert agree(laptop, desk) == {"ours": ours, "theirs": theirs, "both": both}[choice]
    assert "no conflict" in laptop.attempt("resolve", choice=choice)["error"]
    laptop.post("/rollback", generation=conflict["their_generation"])
    assert agree(laptop, desk) == theirs


def test_the_later_of_two_edits_to_one_rule_wins_a_merge(pair, shared):
    desk, laptop = pair
    with laptop.offline():
        laptop.edit(shared[0], "The earlier.")
        desk.edit(shared[0], "The later.")
        desk.sync()
    assert laptop.sync()["conflict"]

    assert laptop.cli("resolve", "both").stdout == "Resolved.\n"

    assert agree(desk, laptop) == {"The later.", shared[1]["text"], shared[2]["text"]}


def test_more_evidence_or_a_no_is_no_conflict(pair, shared):
    (desk, laptop), (first, second, third) = pair, shared
    with laptop.offline():
        desk.edit(first, "From the desk.")
        desk.sync()
        laptop.habits = [second]
        laptop.has_said([("s-again", "2026-07-01", second["quote"])]).mine()
        laptop.decides("retire", third)

    assert agree(laptop, desk) == {"From the desk.", second["text"]}
    assert desk.rule(second)["sessions"] == 2


@pytest.mark.parametrize("seed", [1, 2])
def test_any_mix_of_edits_and_syncs_comes_to_rest(pair, mined, seed):
    dice, (desk, laptop), rejected = random.Random(seed), pair, set()
    mined(desk, 6)
    agree(*pair)

    def act(machine, step):
        active = sorted(machine.rules(status="active"), key=lambda rule: rule["text"])
        verb = dice.choice(["edit", "edit", "approve", "retire", "reject", "rollback", "mine"])
        if verb == "mine" or not active:
            mined(machine)
            return
        rule = dice.choice(active)
        if verb == "rollback":
            machine.daemon.http.post("/api/profile/rollback", json={})
        elif verb == "edit":
            machine.edit(rule, f"Mind e{seed}x{step}.")
        else:
            machine.decides(verb, rule)
        if verb in ("reject", "approve", "edit"):
            (rejected.add if verb == "reject" else rejected.discard)(rule["rule_id"])

    for step in range(5):
        with laptop.offline():
            for turn in range(dice.randint(1, 3)):
                act(dice.choice(pair), f"{step}x{turn}")
            desk.sync()
        for machine in (laptop, desk):
            if machine.sync()["conflict"] and dice.random() < 0.7:
                machine.post("/sync/resolve", choice=dice.choice(["ours", "theirs", "both"]))
    for machine in (laptop, desk):
        if settle(machine, *pair)[0]["conflict"]:
            machine.post("/sync/resolve", choice="both")

    agree(*pair)
    one, other = ({r["rule_id"] for r in m.rules(status="rejected")} for m in pair)
    assert rejected <= one == other
