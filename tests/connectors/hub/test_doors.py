"""icc_hub and `emerge hub`."""

import json

import pytest

from tests.agent import Agent
from tests.connectors.hub.team import git
from tests.connectors.hub.test_notes import NOTES, SECRET, edit_apart
from tests.plugin.session import Session


def test_an_agent_sets_the_hub_up_and_settles_a_conflict(strangers):
    alice, bob = strangers
    alice.notes, bob.notes = "Hers.\n", "His.\n"
    alice.join(), alice.sync()
    with Agent(bob.daemon, bob.link.parent) as agent:

        def hub(action, **given):
            return agent.call("icc_hub", action=action, **given)

        assert hub("list")["configured"] is hub("status")["configured"] is False
        assert "no hub yet" in agent.fails("icc_hub", action="sync")["error"]
        joined = hub("configure", remote=bob.link.name, author=bob.author)
        assert (joined["action"], joined["remote"]) == ("cloned", str(bob.link))
        assert (joined["branch"], joined["poll_interval_seconds"]) == ("emerge-hub", 300)
        assert "Add it first" in agent.fails("icc_hub", action="sync", connector="other")["error"]
        assert hub("add", connector=bob.connector.upper())["selected_verticals"] == [bob.connector]

        synced = hub("sync", connector=bob.connector)
        assert (synced["triggered"], synced["pending_conflicts"]) == ([bob.connector], 1)
        named = {"conflict_id": synced["conflicts"][0]["conflict_id"]}
        sides = hub("status", **named)
        assert (sides["ours"], sides["theirs"]) == ({"NOTES.md": "His.\n"}, {"NOTES.md": "Hers.\n"})
        with Session(bob.daemon, bob.daemon.project) as session:
            assert "/emerge:hub" in json.dumps(session.hook("UserPromptSubmit", prompt="Hello"))

        resolved = hub("resolve", **named, resolution="merged", merged_notes="Both.\n")
        assert resolved["resolution"] == "merged"
        assert hub("sync")["pending_conflicts"] == 0
        assert hub("remove", connector=bob.connector)["selected_verticals"] == []
        assert "does not take" in agent.fails("icc_hub", action="list", remote="x")["error"]
    alice.sync()
    assert alice.notes == bob.notes == "Both.\n"


def test_only_a_person_turns_auto_approve_on_and_it_ends_with_that_hub(team, tmp_path):
    _, bob = team
    with Agent(bob.daemon) as agent:
        agent.answer = "decline"
        refused = agent.fails("icc_hub", action="configure", auto_approve=True)
        assert "a person's yes" in refused["error"]
        assert bob.status()["auto_approve"] is False

        agent.answer = "accept"
        assert agent.call("icc_hub", action="configure", auto_approve=True)["auto_approve"]
        assert str(bob.link) in agent.questions[-1]
        assert not agent.call("icc_hub", action="configure", branch="other")["auto_approve"]


def test_the_commands_from_set_up_to_a_merge(strangers, tmp_path):
    alice, bob = strangers

    def emerge(*words):
        done = bob.daemon.cli("hub", *words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "no hub yet" in emerge("status")
    given = ["--remote", bob.link, "--author", bob.author, "--connector", bob.connector]
    assert "Started the hub" in emerge("configure", *given)
    alice.join()
    alice.notes = NOTES
    alice.write("first")
    alice.sync()
    assert bob.signature() in emerge("sync")
    edit_apart(alice, bob, NOTES + "Hers.\n", NOTES + "His.\n")

    (conflict,) = json.loads(emerge("sync", "--json"))["conflicts"]
    assert conflict["conflict_id"] in emerge("status")
    assert "-His.\n+Hers.\n" in emerge("show", conflict["conflict_id"])
    (tmp_path / "mine.txt").write_bytes(b"\xef\xbb\xbfBoth.\r\n")
    said = emerge("resolve", conflict["conflict_id"], "merged", "--file", tmp_path / "mine.txt")

    assert (said.split(".")[0], bob.notes) == ("Saved the merge", "Both.\n")
    assert "nothing yet" in emerge("remove", bob.connector)
    assert "Nothing was removed" in emerge("leave")
    assert bob.notes == "Both.\n"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"author": "Nobody"}, "Name <mail>"),
        ({"author": None}, "Give the hub's author"),
        ({"remote": "--upload-pack=true"}, "a git URL or a path"),
        ({"remote": "ext::true"}, "a git URL or a path"),
        ({"remote": f"https://me:{SECRET}@127.0.0.1/hub.git"}, "holds a password"),
        ({"remote": "no such folder"}, "cannot be reached"),
        ({"branch": "two..dots"}, "cannot name a git branch"),
        ({"selected_verticals": ["../up"]}, "cannot name a connector"),
        ({"poll_interval_seconds": 0}, "poll_interval_seconds"),
    ],
)
def test_a_mistake_in_the_settings_is_named_and_nothing_is_saved(strangers, given, words):
    alice, _ = strangers

    refused = alice.attempt(
        "hub/configure", **{"remote": str(alice.link), "author": alice.author} | given
    )

    assert words in refused["error"] and SECRET not in refused["error"]
    assert alice.status()["configured"] is False


def test_a_projects_own_branch_is_never_taken_for_a_hub(strangers, remote, tmp_path):
    alice, _ = strangers
    project = tmp_path / "project"
    git(tmp_path, "init", "-q", "-b", "main", project)
    (project / "app.py").write_text("print()\n")
    git(project, "add", "."), git(project, "commit", "-qm", "Start")
    git(project, "push", "-q", remote.path, "main")

    given = {"remote": str(alice.link), "author": alice.author, "branch": "main"}
    assert "holds 'app.py', so it is no hub" in alice.attempt("hub/configure", **given)["error"]

    alice.join()
    assert git(remote.path, "rev-list", "--count", "emerge-hub") == "1\n"
    assert git(remote.path, "rev-parse", "main") == git(project, "rev-parse", "main")
