"""The notes as files, beside what a person keeps in the same folder."""

import datetime
import hashlib
import json
import re
import shutil

import yaml
from hypothesis import given
from hypothesis import strategies as st

from memory.evolution import index
from tests.agent import Agent
from tests.daemon import wait_until


def test_no_file_is_written_until_a_person_asks_and_none_after_they_stop(project):
    with Agent(project.daemon, project.folder) as agent:
        agent.call("icc_memory", action="archive", archive={"done": ["First"]})
        wait_until(project.notes)
        assert project.files() == {}

        project.evolve("--status")
        agent.call("icc_memory", action="archive", archive={"done": ["Second"]})
        wait_until(lambda: len(list(project.memory.glob("project/*.md"))) == 2)

        project.evolve("--no-files")
        assert project.evolve("--status")["files_in"] == []
        agent.call("icc_memory", action="archive", archive={"done": ["Third"]})
        wait_until(lambda: "Third" in project.notes())

    assert not project.file_of("Third").exists()


def test_a_note_has_front_matter_that_any_text_survives_and_an_entry_in_the_manifest(project):
    text = 'Blocked: "x" # [a](b) & <i>\n---\nname: other ' + "word " * 60 + "end"
    project.take(current_goal="Ship it", blockers=[text], done=["Lesson: pin it"])

    file = project.file_of(text)

    front = yaml.safe_load(re.split(r"(?m)^---$", file.read_text())[1])
    assert (front["name"], front["type"], len(front["description"])) == (file.stem, "feedback", 200)
    assert front["expires"] - front["created"] == datetime.timedelta(days=90)
    assert f"**Observation:** {text}\n\n**Why:**" in file.read_text()
    entries = json.loads((project.memory / "MANIFEST.json").read_text())["entries"]
    assert {entry["content_hash"] for entry in entries} == {
        hashlib.sha256(path.read_bytes()).hexdigest() for path in project.memory.glob("*/*.md")
    }
    lines = [
        line for line in (project.memory / "MEMORY.md").read_text().splitlines() if "](" in line
    ]
    assert [len(line) <= 200 for line in lines] == [True, True]
    assert all((project.memory / re.search(r"\]\((\S+)\) ", line)[1]).exists() for line in lines)


def test_the_index_has_true_counts_within_its_caps_and_keeps_a_persons_lines(project):
    project.memory.mkdir(parents=True)
    theirs = [
        "\ufeff# Ours",
        "",
        "## project (7/20)",
        "",
        "- [Deploys](project/deploys.md) by hand",
    ]
    (project.memory / "MEMORY.md").write_bytes(
        "\r\n".join([*theirs, "", "## Links", "- a link", ""]).encode()
    )

    project.take(done=[f"Fact {n}" for n in range(25)], blockers=["Stuck"])
    project.take(done=["The newest fact"])

    data = (project.memory / "MEMORY.md").read_bytes()
    lines = data.decode().split("\r\n")
    assert [line for line in lines if line.startswith("## ")] == [
        *("## project (20/20)", "## Links", "## user (0/10)", "## feedback (1/30)"),
        "## reference (0/50)",
    ]
    assert lines[:5] == [line.replace("7/20", "20/20") for line in theirs]
    assert lines[5].startswith("- [The newest fact](project/")
    assert ("- a link" in lines, sum("](project/" in line for line in lines)) == (True, 20)
    assert len(list(project.memory.glob("project/*.md"))) == 26


@given(
    st.lists(
        st.sampled_from(
            ["", "# Top", "## user", "## user (9/10)", "## Mine", "- mine", "text", "x" * 900]
        ),
        max_size=230,
    )
)
def test_any_index_keeps_each_line_and_settles(lines):
    entries = {"user": [f"- [u{n}](user/{n}.md)" for n in range(12)]}

    once, ours = index.merged("\n".join(lines), entries, [])

    assert index.merged(once, entries, ours) == (once, ours)
    assert not ours or (once.count("\n") <= 200 and len(once) <= 25_000)

    def others(some):
        return [line for line in some if line in ("# Top", "## Mine", "- mine", "text")]

    assert others(once.splitlines()) == others(lines)


def test_a_deleted_note_stays_deleted_and_an_edited_one_edited(project):
    state = {"done": ["Deleted in the cockpit", "Deleted as a file", "To be edited"]}
    task = project.take(**state)
    gone, notes = project.file_of(state["done"][0]), project.notes()
    project.file_of(state["done"][1]).unlink()
    project.call("/notes/delete", {"note_id": notes[state["done"][0]]["note_id"]})
    project.call(
        "/notes/edit",
        {"note_id": notes["To be edited"]["note_id"], "text": "Edited", "scope": "user"},
    )
    project.write()

    project.call("/evolve/replay", {"task_id": task["task_id"]})
    again = project.take(**state)

    assert (list(project.notes()), again["classification"]["dropped"]) == (["Edited"], 3)
    assert list(project.memory.glob("*/*.md")) == [project.file_of("Edited")]
    assert gone.stem not in (project.memory / "MEMORY.md").read_text()

    assert "--restore" in project.attempt("--status").stderr
    project.evolve("--restore")
    assert set(project.notes()) == {"Edited", "Deleted as a file"}
    assert project.file_of("Deleted as a file").exists()


def test_a_cleaned_folder_deletes_no_note_and_a_persons_files_are_left_alone(
    project, tmp_path_factory
):
    project.take(done=["Kept", "Changed by hand"])
    shutil.rmtree(project.memory)
    assert (project.write(), len(list(project.memory.glob("*/*.md")))) == ([], 2)
    private = tmp_path_factory.mktemp("private") / "secret"
    private.write_text("private")
    project.file_of("Changed by hand").write_text("Mine now")
    (project.memory / "MANIFEST.json").write_text("{ half")
    (project.memory / "MEMORY.md").unlink()
    (project.memory / "MEMORY.md").symlink_to(private)

    project.take(done=["Later"])

    said = project.attempt("--status").stderr
    assert all(words in said for words in ("changed by hand", "MANIFEST.json was not", "is a link"))
    assert project.file_of("Changed by hand").read_text() == "Mine now"
    assert ((project.memory / "MANIFEST.json").read_text(), private.read_text()) == (
        "{ half",
        "private",
    )
    assert project.file_of("Later").exists()


def test_feedback_expires_unless_a_later_archive_says_it_again(project):
    project.take(blockers=["Staging is frozen"])
    file = project.file_of("Staging is frozen")
    project.daemon.sql("UPDATE memory_note SET expires = '2020-01-01' WHERE name = ?", file.stem)

    project.write()

    assert (file.exists(), project.notes()["Staging is frozen"]["expired"]) == (False, True)
    with Agent(project.daemon, project.folder) as agent:
        assert "project_notes" not in agent.call("icc_find", query="staging")
        project.take(blockers=["Staging is frozen"])
        assert len(agent.call("icc_find", query="staging")["project_notes"]) == 1
    assert file.exists()


def test_git_neither_deletes_a_note_nor_brings_one_back(project, tmp_path_factory):
    def git(*words):
        who = ("-c", "user.name=T", "-c", "user.email=t@example.invalid")
        assert project.daemon.run("git", *who, *words, cwd=project.folder).returncode == 0

    git("init")
    project.take(done=["Committed"])
    old = project.file_of("Committed")
    git("add", ".")
    git("commit", "-m", "Notes")
    project.take(done=["Not committed"])
    git("worktree", "add", worktree := tmp_path_factory.mktemp("worktree"))
    assert project.daemon.cli("evolve", "--status", cwd=worktree).returncode == 0

    git("clean", "-fd")
    project.call("/notes/delete", {"note_id": project.notes()["Committed"]["note_id"]})
    project.write()
    git("checkout", ".")

    assert (project.write(), list(project.notes())) == ([], ["Not committed"])
    assert not old.exists()
    assert old.stem not in (project.memory / "MEMORY.md").read_text()
    assert len(list(worktree.glob(".agent/memory/project/not-committed-*.md"))) == 1


def test_a_line_that_a_person_pinned_under_their_own_heading_stays():
    line = "- [A](user/a.md)"

    text, ours = index.merged(
        f"## Pinned\n{line}\n  why\n## user (1/10)\n{line}", {"user": [line]}, []
    )

    assert (text.startswith(f"## Pinned\n{line}\n  why\n\n## user (0/10)"), ours) == (True, [])
