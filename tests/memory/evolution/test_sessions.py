"""A session leaves notes without being asked, and they come back in the next."""

import re

from tests.agent import Agent
from tests.daemon import wait_until
from tests.plugin.claude import Claude, emerge
from tests.plugin.session import Session

LESSON = "Lesson: the harvest export must flush its buffer"


def test_a_session_is_archived_at_compaction_and_at_its_end(project):
    with Session(project.daemon, project.folder) as session:
        export, upload = session.signature("read.export"), session.signature("write.upload")
        for subject in ("Ship the export", "Write the changelog"):
            session.hook("TaskCreated", task_subject=subject)
        session.hook("TaskCompleted", task_subject="Ship the export")
        session.call("icc_span_open", intent_signature=export, description="Export a harvest")
        session.call(
            "icc_span_close",
            outcome="success",
            result_summary={"lesson": "flush it before closing", "rows": "7"},
        )
        session.hook("PreCompact", trigger="auto")
        session.hook("PreCompact", trigger="auto")
        while session.call("icc_span_open", intent_signature=upload)["status"] != "opened":
            pass

    project.settle()

    assert len(project.tasks()) == 2
    notes = {text: (note["scope"], note["field"]) for text, note in project.notes().items()}
    (blocker,) = [text for text in notes if "abandoned" in text]
    assert notes == {
        "Ship the export": ("project", "done"),
        f"Export a harvest ({export})": ("project", "done"),
        "Lesson: flush it before closing": ("experiences", "done"),
        "Write the changelog": ("project", "next"),
        upload: ("feedback", "in_progress"),
        blocker: ("feedback", "blockers"),
    }
    assert {note["goal"] for note in project.notes().values()} == {"Ship the export"}
    assert project.files() == {}


def test_a_session_that_did_nothing_of_note_leaves_no_task(project):
    with Session(project.daemon, project.folder) as session:
        session.bash("true")

    assert project.tasks() == []


def test_only_the_few_notes_that_match_come_back_once_and_only_in_their_project(
    project, tmp_path_factory
):
    project.take(
        done=[
            LESSON,
            "Painted the fence",
            *(f"Harvest export fact {n} " + "word " * 200 for n in range(40)),
        ]
    )
    (below := project.folder / "src").mkdir()
    session = Session(project.daemon, below)
    session.prompt("Hello")
    assert session.prompt("Fix the file and run the tests") == ""

    told = session.prompt("Why is the harvest export empty?")

    assert re.search(r"^- Lesson \([\d-]+\): the harvest export must flush", told.splitlines()[1])
    assert (len(told) <= 700, "fence" in told) == (True, False)
    assert "flush" not in session.prompt("Why is the harvest export empty?")
    elsewhere = Session(project.daemon, tmp_path_factory.mktemp("other"))
    assert "flush" not in elsewhere.prompt("Why is the harvest export empty?")
    assert "flush" in session.call("icc_find", query="buffers")["project_notes"][0]


def test_a_handed_in_archive_is_refused_with_the_field_named(project):
    with Agent(project.daemon, project.folder) as agent:
        for archive, told in (
            ({"done": "x"}, "state.done"),
            ({"blocker": []}, "no 'blocker'"),
            ({}, "send archive"),
        ):
            assert told in agent.fails("icc_memory", action="archive", archive=archive)["error"]
        news = [
            agent.call("icc_memory", action="archive", archive={"goal": "g", "next": ["n"]})["new"]
            for _ in range(2)
        ]

    assert (news, len(project.tasks())) == ([True, False], 1)


def test_a_demotion_becomes_an_experience_for_the_next_session(project):
    (table := project.folder / "crates.txt").write_text("7")
    code = "n = {n}\n__result = [{{'n': n, 'text': open('crates.txt').read()}}]"
    with Agent(project.daemon, project.folder) as agent:
        signature = agent.signature("read.crate-weights")
        for n in range(2, 17):
            agent.exec(code.format(n=n), signature, description="Weigh the crates")
        wait_until(
            lambda: agent.attempt("icc_run", intent_signature=signature, args={"n": 3}).get("rows")
        )
        table.unlink()
        for _ in range(2):
            agent.fails("icc_run", intent_signature=signature, args={"n": 3})

    told = Session(project.daemon, project.folder).prompt("What do the crates weigh?")

    assert re.search(
        rf"- Lesson .*{signature} was demoted to .*FileNotFoundError.*crates.txt", told
    )
    assert {note["scope"] for note in project.notes().values()} == {"experiences"}


def test_a_lesson_from_one_session_reaches_the_model_in_the_next(project, tmp_path_factory):
    with Claude(
        tmp_path_factory.mktemp("claude"), project.daemon, project=project.folder
    ) as claude:
        opening = emerge("icc_span_open", intent_signature="farm.read.harvest")
        closing = emerge("icc_span_close", outcome="success", result_summary={"lesson": LESSON[8:]})
        first = claude.run("Export the harvest.", [opening, closing])
        wait_until(lambda: LESSON in project.notes())

        second = claude.run("Export the harvest again.")

    assert LESSON[8:] not in first.requests[0].text
    assert LESSON[8:] in second.requests[0].text


def test_a_blocker_that_the_session_solved_does_not_reach_the_next(project):
    with Session(project.daemon, project.folder) as session:
        opening = {
            "intent_signature": session.signature("write.x"),
            "description": "Post the harvest",
        }
        session.call("icc_span_open", **opening)
        session.call("icc_span_close", outcome="failure")
        session.hook("PreCompact", trigger="auto")
        project.settle()
        assert project.call("/evolve")["notes"]["feedback"] == 2
        (risk,) = session.state()["open_risks"]
        session.call("icc_reconcile", delta_id=risk["source_delta_id"], outcome="confirm")
        session.call("icc_span_open", **opening)
        session.call("icc_span_close", outcome="success")
    project.settle()

    told = Session(project.daemon, project.folder).prompt("Post the harvest")

    assert ("- Done" in told, "Blocked" in told) == (True, False)
