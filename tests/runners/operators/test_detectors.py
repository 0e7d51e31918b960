import pytest

from tests.runners.operators.desk import MINUTE, now_ms


@pytest.mark.parametrize(
    ("steps", "names"),
    [
        ("save", []),
        ("undo", []),
        ("save save", []),
        ("save save save save save", ["save"]),
        ("save a save b save", ["save"]),
        ("a undo b undo", []),
        ("a b c d e f undo undo", []),
        ("a b c d e undo undo undo", ["high_error_rate"]),
        ("open edit save " * 2, []),
        ("open edit save " * 6, ["open-edit-save"]),
        ("open edit save x open edit save y open edit save", ["open-edit-save"]),
        ("open edit edit edit save " * 4, ["open-edit-save"]),
        ("a b a c " * 5, ["b-a-c-a"]),
        ("a b a b a b c d c d c d", ["a-b", "c-d"]),
    ],
)
def test_a_pattern_needs_its_threshold_and_is_listed_once(desk, steps, names):
    desk.do(steps)
    assert desk.names() == names


def test_a_sequence_is_one_fact_wherever_it_is_entered(desk):
    desk.do("open edit save " * 4, ts_ms=now_ms() - 90 * MINUTE)
    desk.do("edit save open " * 4, ts_ms=now_ms() - 60 * MINUTE)
    desk.do("edit save " * 4)
    (pattern,) = desk.patterns()
    assert pattern["steps"] == ["open", "edit", "save"]
    assert len(pattern["parts"]) == 3
    assert len(desk.facts()) == 1


def test_occurrences_go_on_being_counted_with_no_new_fact(desk):
    desk.do("save " * 7)
    assert [pattern["occurrences"] for pattern in desk.patterns()] == [7]
    assert len(desk.facts()) == 1


@pytest.mark.parametrize(
    ("minutes_ago", "found"),
    [
        ([42, 21, 0], False),
        ([21, 10, 0], False),
        ([619, 610, 600], True),
        ([0, 19, 10], True),
        ([10, 0, 19], True),
        ([40, 30, 4, 22], True),
    ],
)
def test_events_are_judged_by_when_they_happened(desk, minutes_ago, found):
    for minutes in minutes_ago:
        desk.do("save", ts_ms=now_ms() - minutes * MINUTE)
    assert desk.names() == (["save"] if found else [])


def test_layers_and_sessions_are_counted_apart(desk):
    for name in "xyxy":
        desk.do("draw", payload={"layer": name}, session_id=name)
        desk.do("undo", session_id=name)
    assert desk.names() == []


def test_the_monitors_own_events_are_ignored(desk):
    desk.do("save save undo undo save undo", session_role="monitor_sub")
    assert desk.names() == []


def test_two_machines_must_each_repeat_it_within_one_window(desk):
    early, one, two = desk.machine(), desk.machine(), desk.machine()
    for _ in range(2):
        desk.send(early, desk.event("save", ts_ms=now_ms() - 25 * MINUTE))
    for machine in (one, one, two):
        desk.send(machine, desk.event("save"))
    assert desk.names() == []
    desk.send(two, desk.event("save"))
    (pattern,) = desk.patterns()
    assert pattern["name"] == f"{desk.app}.save.cross_machine"
    assert pattern["machine_ids"] == sorted([one["runner_id"], two["runner_id"]])

    desk.send(two, desk.event("save"))
    assert (len(desk.patterns()), len(desk.facts())) == (1, 1)


def test_a_dismissed_step_does_not_return_with_a_second_machine(desk):
    one, two = desk.machine(), desk.machine()
    for _ in range(3):
        desk.send(one, desk.event("save"))
    desk.post(f"patterns/{desk.patterns()[0]['id']}/dismiss")
    for _ in range(2):
        desk.send(two, desk.event("save"))
    assert (desk.names(), len(desk.facts())) == (["save"], 1)


@pytest.mark.parametrize(("dismissed", "names"), [(False, ["a-b-c", "b"]), (True, ["a-b-c"])])
def test_a_step_that_is_often_done_alone_is_a_pattern_unless_dismissed(desk, dismissed, names):
    desk.do("a b c " * 3, ts_ms=now_ms() - 180 * MINUTE)
    if dismissed:
        desk.post(f"patterns/{desk.patterns()[0]['id']}/dismiss")
    desk.do("b " * 12)
    assert (desk.names(), len(desk.facts())) == (names, len(names))
