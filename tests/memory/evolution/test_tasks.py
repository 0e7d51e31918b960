"""An archive becomes one task, and that becomes notes."""

import json
import signal
import subprocess

import pytest

from memory.evolution.archives import State
from memory.evolution.classifying import classify
from tests.daemon import EMERGE, wait_until
from tests.memory.evolution.project import SAMPLE, Project


def test_the_sample_archive_gives_each_of_its_notes_and_a_second_time_changes_nothing(project):
    expected = json.loads((SAMPLE / "expected.json").read_text())
    project.archives.mkdir(parents=True)
    for name in ("latest", expected["archive_id"]):
        (project.archives / f"{name}.json").write_bytes(next(SAMPLE.glob("RC-*")).read_bytes())

    (task_id,) = project.evolve("--enqueue-from-latest", "--max", "5")["new"]
    project.evolve("--worker", "--once")

    assert sorted((n["scope"], n["field"], text) for text, n in project.notes().items()) == sorted(
        tuple(each.values()) for each in expected["memories"]
    )
    mirrored = json.loads((project.folder / f".agent/tasks/evolution/{task_id}.json").read_text())
    assert (mirrored["status"], mirrored["retry_count"]) == ("completed", 0)
    assert mirrored["classification"] == expected["classification"]
    paths = [path for some in mirrored["extracted"].values() for path in some]
    assert len({(project.folder / ".agent" / path).read_text() for path in paths}) == 9

    before = project.files()
    assert project.evolve("--enqueue", "--archive", expected["archive_id"])["new"] == []
    assert "Nothing is new" in project.attempt("--enqueue-from-latest").stdout
    assert project.files() == before
    project.evolve("--replay", task_id)
    project.evolve("--worker")
    assert {
        p: d for p, d in project.files().items() if task_id not in p.name
    }.items() < before.items()
    assert "1 completed" in project.attempt("--status").stdout


@pytest.mark.parametrize(
    ("text", "scope"),
    [
        ("Added Bootstrap to the page", "project"),
        ("Moved the trapdoor; unlearned nothing; the because clause", "project"),
        ("Learned that dates are UTC", "experiences"),
        ("Two traps: the cache, and the clock", "experiences"),
        ("The outage was CAUSED by a typo", "experiences"),
        ("Found the root-cause", "experiences"),
        ("加了测试防复发", "experiences"),
        ("这是一个trap问题", "experiences"),
        ("Upgraded scikit-learn, and indexed the user likes table", "project"),
        ("The user prefers tabs", "user"),
        ("Preference: short commit messages", "user"),
        ("Built the preferences screen that the user wants", "project"),
    ],
)
def test_keywords_match_whole_words(text, scope):
    assert [entry.scope for entry in classify(State(done=[text]))] == [scope]


def test_blanks_and_repeats_are_dropped_and_counted_and_like_notes_kept_apart(project):
    alike = [
        "Ported it to C++",
        "Ported it to C#",
        "修复了导出",
        "修复了导入",
        "a" * 300 + "1",
        "a" * 300 + "2",
    ]

    first = project.take(done=[*alike, " ", None, "-", "ported it  to C++."], next=["Add a button"])
    second = project.take(done=[alike[0], "Add a button"], blockers=["The key is ghp_" + "a1" * 18])

    assert (first["classification"]["project"], first["classification"]["dropped"]) == (7, 4)
    assert second["classification"]["dropped"] == 1
    assert len({project.file_of(text).read_text() for text in alike}) == len(alike)
    assert project.notes()["Add a button"]["field"] == "done"
    assert "The key is [REDACTED:token]" in project.notes()


def test_an_archive_as_windows_saves_it_reads_like_a_clean_one(project):
    for encoding in ("utf-8-sig", "utf-16"):
        text = f"Café opened, in {encoding}"
        document = {"archive_id": encoding, "state": {"done": [text], "next": None}}
        saved = json.dumps(document, indent=1, ensure_ascii=False).replace("\n", "\r\n")

        assert project.take(saved.encode(encoding))["status"] == "completed"
        assert text in project.notes()


def test_a_malformed_archive_dies_after_three_tries_blocks_no_other_and_can_be_replayed(project):
    broken = project.archive(done="One text, and no list")
    project.archive(done=["The good one"])

    bad, _ = project.evolve("--enqueue-from-latest", "--max", "2")["new"]
    project.settle()

    assert list(project.notes()) == ["The good one"]
    (failed,) = project.evolve("--list", "--status", "failed")["tasks"]
    assert "state.done: Input should be a valid list" in failed["errors"][0]["message"]
    assert project.evolve("--enqueue-from-latest", "--max", "2")["new"] == []
    while project.tasks()[-1]["status"] != "dead":
        project.call("/evolve/work", {})
    assert "state.done" in project.attempt("--dead-letter").stdout
    tasks = project.folder / ".agent/tasks/evolution"
    dead = json.loads((tasks / f"_dead/{bad}.json").read_text())
    assert (dead["retry_count"], len(dead["errors"]), (tasks / f"{bad}.json").exists()) == (
        3,
        3,
        False,
    )

    broken.write_text(json.dumps({"archive_id": broken.stem, "state": {"done": ["Mended"]}}))
    project.evolve("--replay", bad)
    project.evolve("--worker", "--once")

    replayed = json.loads((tasks / f"{bad}.json").read_text())
    assert (replayed["status"], replayed["retry_count"], replayed["errors"]) == ("completed", 0, [])
    assert list((tasks / "_dead").iterdir()) == []
    assert "Mended" in project.notes()


@pytest.mark.parametrize(
    ("data", "told"),
    [
        (b'{"archive_id": "a", "state": {"done": ["cut', "is not valid JSON"),
        (b"[]", "must be a JSON object"),
        (b'{"archive_id": "a"}', "state: Field required"),
        (b'{"archive_id": "a", "state": {"blockers": [1]}}', "state.blockers.0"),
        (b'{"archive_id": "a", "state": {"Done": ["x"]}}', "state has none of"),
        (b'{"archive_id": "a", "created_at": "soon", "state": {}}', "created_at"),
    ],
)
def test_a_failure_names_its_cause(project, data, told):
    assert told in project.take(data)["errors"][0]["message"]


def test_wrong_use_gets_one_clear_line(project):
    for words, told in (
        ((), "Give one of"),
        (("--enqueue",), "needs --archive"),
        (("--max", "2"), "goes with --enqueue-from-latest"),
        (("--enqueue-from-latest",), "There is no archive in"),
        (("--enqueue", "--archive", "../../x"), "There is no archive '../../x'"),
        (("--replay", "EVO-1"), "has no task 'EVO-1'"),
    ):
        refused = project.attempt(*words)
        assert (bool(refused.returncode), len(refused.stderr.splitlines())) == (True, 1)
        assert told in refused.stderr
    assert project.files() == {}


def test_the_loop_tells_of_each_task_until_it_is_interrupted(project):
    task = project.take(done=["Something"])
    command = [EMERGE, "evolve", "--worker", "--loop", "--interval", "0.1"]

    with subprocess.Popen(
        command, cwd=project.folder, env=project.daemon.env, stdout=subprocess.PIPE
    ) as loop:
        line = loop.stdout.readline().decode()
        loop.send_signal(signal.SIGINT)

    assert (line.startswith(f"{task['task_id']} completed."), loop.returncode) == (True, 0)


def test_a_task_that_was_running_at_a_crash_is_done_at_the_next_start(start_daemon, tmp_path):
    project = Project(daemon := start_daemon(), tmp_path)
    project.take(b"{")
    daemon.kill()
    next(project.archives.glob("RC-*")).write_text(
        '{"archive_id": "a", "state": {"done": ["Ran"]}}'
    )
    daemon.sql(
        "UPDATE journal_job SET state = 'running', attempts = 1, due = '2999-01-01' "
        "WHERE kind = 'evolve'"
    )

    daemon.start()

    wait_until(lambda: list(project.memory.glob("project/ran-*.md")))
    assert project.tasks()[0]["status"] == "completed"


def test_what_was_done_can_block_again_until_it_is_done_again(project):
    text = "Rotate the certificate"

    def live():
        return project.call("/evolve")["notes"]["feedback"]

    project.take(done=[text])
    project.take(blockers=[text])
    assert live() == 1
    project.take(done=[text])
    assert live() == 0


def test_a_broken_latest_takes_no_good_archives_place_from_any_subfolder(project):
    project.archive(done=["The good one"])
    (project.archives / "latest.json").write_bytes(b"")
    (below := project.folder / "src").mkdir()

    assert project.daemon.cli("evolve", "--enqueue-from-latest", cwd=below).returncode == 0
    project.settle()

    assert (list(project.notes()), list(below.iterdir())) == (["The good one"], [])
    assert "latest.json is not valid JSON" in project.tasks()[0]["errors"][0]["message"]
