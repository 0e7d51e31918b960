"""Three machines: one a day ahead, one on time, and one a day behind."""

from contextlib import ExitStack, nullcontext

import pytest

from tests.daemon import Daemon
from tests.memory.sync.machines import Machine, Remote, agree, settle

SKEWED = """\
import datetime
from django.utils import timezone
timezone.now = lambda: datetime.datetime.now(datetime.UTC) + datetime.timedelta(days={days})
"""


@pytest.fixture(scope="module")
def synced(tmp_path_factory):
    remote, machines = Remote(tmp_path_factory.mktemp("remote")), []
    with ExitStack() as stack:
        for days in (1, 0, -1):
            folder = tmp_path_factory.mktemp("machine")
            (folder / "sitecustomize.py").write_text(SKEWED.format(days=days))
            daemon = stack.enter_context(Daemon(folder, PYTHONPATH=folder))
            machine = stack.enter_context(Machine(daemon))
            done = machine.plug_into(remote).enter("join" if machines else "init")
            assert done.returncode == 0, done.stderr
            machines.append(machine)
        yield machines


def test_forgetting_everything_reaches_what_a_clock_ahead_approved_before(pair, shared):
    ahead, _, behind = pair
    ahead.decides("approve", shared[0])
    agree(*pair)

    behind.post("/forget", everything=True)

    settle(behind, *pair)
    assert not any(machine.get()["generation"] for machine in pair)
    assert shared[0]["text"] not in str([ahead.rules(), ahead.state()])


def test_each_word_beats_those_that_were_heard_before_it(pair, shared):
    ahead, middle, behind = pair
    rule = shared[0]
    for machine, word in [
        (ahead, "approve"),
        (behind, "reject"),
        (middle, "approve"),
        (ahead, "reject"),
        (behind, "approve"),
        (behind, "retire"),
        (middle, "approve"),
        (behind, "reject"),
    ]:
        machine.decides(word, rule)
        assert (rule["text"] in agree(machine, *pair)) == (word == "approve"), word


@pytest.mark.parametrize("away", [False, True])
def test_a_rollback_drops_a_rule_whose_no_was_once_taken_back(pair, shared, mined, away):
    ahead, middle, behind = pair
    before = ahead.get()["generation"]
    (new,) = mined(ahead)
    agree(*pair)
    with middle.offline() if away else nullcontext():
        for word in ("reject", "approve"):
            ahead.decides(word, new)
            agree(ahead, behind)
        behind.edit(shared[0], "From behind.")
        agree(behind, ahead)
        behind.post("/rollback", generation=before)
        behind.sync()

    assert agree(*pair) == {each["text"] for each in shared}


def test_a_retirement_that_is_taken_back_during_a_conflict_stays_so(pair, shared):
    ahead, _, behind = pair
    before = ahead.get()["generation"]
    with ahead.offline():
        behind.edit(shared[0], "From behind.")
        behind.decides("retire", shared[2])
        behind.sync()
        ahead.edit(shared[1], "From ahead.")
    assert ahead.sync()["conflict"]
    with ahead.offline():
        ahead.post("/rollback", generation=before)
        ahead.edit(shared[1], "From ahead.")
    settle(*pair)

    ahead.post("/sync/resolve", choice="both")

    assert agree(*pair) == {"From behind.", "From ahead.", shared[2]["text"]}


def test_three_edits_made_apart_are_all_merged(pair, shared):
    ahead, middle, behind = pair
    with middle.offline(), behind.offline():
        for n, machine in enumerate(pair):
            machine.edit(shared[n], f"From number{n}.")
        ahead.sync()
    for machine in (middle, behind, middle, behind):
        if machine.sync()["conflict"]:
            machine.post("/sync/resolve", choice="both")
    assert agree(*pair) == {f"From number{n}." for n in range(3)}


def test_machines_come_to_rest_when_a_no_is_taken_back_and_nobody_serves_the_rule(pair, shared):
    ahead, middle, _ = pair
    ahead.decides("reject", shared[0])
    agree(*pair)
    before = ahead.get()["generation"]
    with middle.offline():
        middle.decides("approve", shared[0])
        middle.post("/rollback", generation=before)

    assert agree(middle, *pair) == {each["text"] for each in shared[1:]}
