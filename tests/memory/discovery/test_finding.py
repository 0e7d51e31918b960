import subprocess

import pytest

from policy.signatures import Signature
from tests.benchmarks import planted
from tests.benchmarks.host_logs import HOSTS, Call
from tests.memory.discovery.past import EXPORT, REGIONS, SALES

EXPORTED = [line.replace("<>", "{{ region }}") for line in EXPORT]


@pytest.mark.parametrize("host", HOSTS)
def test_a_sequence_is_found_in_each_hosts_logs_through_looking_around(past, host):
    looks = [Call("a.py", "read"), "git status", "ls out && cat README.md"]
    for count, region in enumerate([*REGIONS, "south"]):
        past.repeat(
            *looks[:count], EXPORT[0], *looks[count:], EXPORT[1], values=[region], host=host
        )
    [routine] = past.routines()
    assert (routine.steps, routine.folder, routine.hosts) == (EXPORTED, "/work/shop", [host])
    assert (routine.occurrences, routine.sessions, routine.round_trips) == (4, 4, 4)


def test_occurrences_in_different_agents_add_up(past):
    for host, region in zip(HOSTS, REGIONS, strict=False):
        past.repeat(SALES, values=[region], host=host)
    [routine] = past.routines()
    assert routine.signature == "shop.read.sales-by-region"
    assert routine.description == "Look up sales in the database, for a given region."
    assert [example.args["region"] for example in routine.examples] == REGIONS[::-1]
    assert (routine.writes, routine.cautions) == (False, [])


def test_twice_or_in_one_session_is_no_routine(past):
    past.repeat(SALES, values=REGIONS[:2])
    past.session(*(line.replace("<>", region) for region in REGIONS for line in EXPORT))
    assert past.steps() == []


def test_projects_are_never_generalised_together(past):
    for region in REGIONS:
        past.repeat(SALES, values=[region, region], folder=f"/work/{region}")
    assert past.steps() == []


def test_the_worktrees_of_a_repository_are_one_project(past, tmp_path):
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", "-C", tmp_path / "shop"]
    (tmp_path / "shop").mkdir()
    for words in ("init -q", "commit -q --allow-empty -m Start", "worktree add -q ../other"):
        subprocess.run([*git, *words.split()], check=True)
    for region, name in zip(REGIONS, ["shop", "other", "other"], strict=True):
        line = SALES.replace("shop.db", f"{tmp_path / name}/shop.db")
        past.repeat(line, values=[region], folder=tmp_path / name)
    [routine] = past.routines()
    assert routine.folder == str(tmp_path / "shop")
    assert "{{ __project }}/shop.db" in routine.steps[0]


def test_a_command_in_a_subfolder_keeps_its_cd_however_that_was_spelled(past):
    for region, start in zip(REGIONS, ["web", "/work/shop/web", "./web/"], strict=True):
        past.repeat(f"cd {start} && {SALES}", values=[region])
    assert past.steps() == [[f"cd web && {SALES.replace('<>', '{{ region }}')}"]]


@pytest.mark.parametrize("first", ["cd web", "export DB=other", "cd web && ls"])
def test_what_rests_on_the_state_of_copilots_shell_is_left_out(past, first):
    past.repeat("ls", first, SALES, host="copilot")
    assert past.steps() == []


@pytest.mark.parametrize(
    "between",
    [
        Call("a.py", "edit"),
        Call("ls out", ok=False),
        Call("", "mcp__desk__close"),
        "sed -i 's/a/b/' export.py",
        "cd out && cat > notes.md <<'EOF'\nLater\nEOF",
        "emerge status",
        "./only-once-<>",
    ],
)
def test_a_sequence_never_spans_an_edit_a_failure_or_an_unknown_change(past, between):
    past.repeat(EXPORT[0], between, EXPORT[1])
    assert past.steps() == []


@pytest.mark.parametrize(
    "call",
    [
        "cat docs/a/rather/long/path/that/goes/on/and/on/and/on/for/some/time/<>.md",
        "grep -n 'a rather long pattern that goes on and on for some time' src/<>.py | head -20",
        "pytest tests/test_<>.py -q",
        "emerge run shop.read.sales --arg region=<> --arg channel=wholesale --arg year=2025 --json",
        "python manage.py runserver 127.0.0.1:8000 --settings shop.settings.local --noreload",
        Call("docs/a/rather/long/path/that/goes/on/and/on/and/on/for/some/time/<>.md", "read"),
    ],
)
def test_noise_is_left_out(past, call):
    past.repeat(call, call)
    assert past.steps() == []


def test_what_mostly_failed_is_left_out(past):
    past.repeat(SALES)
    past.repeat(Call(SALES, ok=False), values=[*REGIONS, "south"])
    assert past.steps() == []


def test_a_part_of_a_routine_is_listed_only_if_it_often_stands_alone(past):
    past.repeat(SALES, *EXPORT, values=REGIONS * 4)
    past.repeat(SALES)
    assert [len(steps) for steps in past.steps()] == [3]
    past.repeat(SALES)
    assert [(len(r.steps), r.occurrences) for r in past.routines()] == [(3, 12), (1, 6)]


def test_a_routine_that_is_run_back_to_back_is_found_once(past):
    for _ in range(3):
        past.session(*(line.replace("<>", region) for region in REGIONS for line in EXPORT))
    assert [(r.steps, r.occurrences) for r in past.routines()] == [(EXPORTED, 9)]


def test_a_step_that_the_gate_refuses_costs_only_itself(past):
    past.repeat("grep -r <> logs | cut -d: -f1 | uniq -c", *EXPORT)
    assert past.steps() == [EXPORTED]


def test_the_key_outlives_more_occurrences_and_new_parameters(past):
    past.repeat(SALES, values=["east"] * 3)
    [before] = past.routines()
    past.repeat(SALES, values=["far-west", "7"], host="codex")
    past.repeat(SALES, folder="/work/other")
    keys = {routine.folder: routine.key for routine in past.routines()}
    assert keys["/work/shop"] == before.key != keys["/work/other"]


def test_the_best_come_first_under_signatures_of_their_own(past):
    past.repeat(SALES, folder="/work/2 Läden")
    past.repeat(SALES.replace("sum", "max"), values=REGIONS * 2, folder="/work/2 Läden")
    past.repeat(*EXPORT)
    routines = past.routines()
    assert [(len(r.steps), r.occurrences) for r in routines] == [(2, 3), (1, 6), (1, 3)]
    assert len({Signature.parse(routine.signature) for routine in routines}) == 3
    assert past.routines(most=2) == routines[:2]


def test_odd_lines_and_broken_logs_stop_nothing(past):
    odd = ["echo 'open", "(", "a\0b <>", "x {{ y }} <>", "$(", "A=<>", "> <>", "f() { :; }", "<<"]
    for line in odd:
        past.repeat(line, "./next --with <>", folder=f"/odd/{odd.index(line)}")
    past.repeat(SALES, folder="unknown")
    past.repeat(*EXPORT)
    with next(past.home.rglob("*.jsonl")).open("a") as log:
        log.write("{broken\n")
    found = past.discover()
    assert EXPORTED in [routine.steps for routine in found.routines]
    assert (found.broken_lines, found.sessions) == (1, 33)


def test_a_pause_can_stop_it(past):
    def stop():
        raise InterruptedError

    past.repeat(SALES)
    with pytest.raises(InterruptedError):
        past.discover(pause=stop)


def test_all_that_was_planted_among_noise_is_found_and_no_near_miss(past):
    planted.write(past.home, 5000)
    found = [(planted.index_of(r, planted.TUNED), r.steps) for r in past.routines()]
    assert {index for index, _ in found} - {None} == set(range(len(planted.TUNED)))
    assert all(steps[0].startswith("git add") for index, steps in found if index is None)
    assert sum(index is not None for index, _ in found[:10]) >= 8


@pytest.mark.parametrize("names", ["ab", "abc"])
def test_commands_of_one_form_in_a_row_are_steps_if_each_keeps_to_its_own_value(past, names):
    lines = [f"grep <> {name}.log | cut -c 1-80" for name in names]
    past.repeat(*lines)
    assert past.steps() == [[line.replace("<>", "{{ pattern }}") for line in lines]]


def test_one_command_for_value_after_value_is_one_step(past):
    for first, second in zip(REGIONS, [*REGIONS[1:], "south"], strict=True):
        past.session(SALES.replace("<>", first), SALES.replace("<>", second))
    assert [(len(r.steps), r.occurrences) for r in past.routines()] == [(1, 6)]
