"""A no sticks in installed copies too."""

import json
from pathlib import Path

from tests.daemon import wait_until
from tests.memory.person import BUTTONS, MOCKS, TESTS


def test_copies_follow_the_profile_unless_the_person_has_touched_them(person, tmp_path):
    def installed_in(name, target="agents"):
        (tmp_path / name).mkdir()
        return Path(person.post("/install", target=target, folder=str(tmp_path / name))["path"])

    def reasons():
        return {Path(c["path"]): c["reason"] for c in person.get("/installed")["installed"]}

    person.has_said().mine()
    edited, deleted, emptied = map(installed_in, ("edited", "deleted", "emptied"))
    skill, kept = installed_in("home", "claude"), installed_in("kept")
    first = kept.read_bytes().replace(b"\n", b"\r\n") + b"Mine \xe9\r\n"
    kept.write_bytes(first)
    edited.write_text(by_hand := edited.read_text().replace("flat", "round"))
    deleted.unlink()
    emptied.write_text("Mine\n")

    person.decides("reject", MOCKS)

    wait_until(lambda: not reasons()[kept])
    by_hand = "".join(line for line in by_hand.splitlines(True) if "database" not in line)
    assert MOCKS["text"] not in skill.read_text()
    assert MOCKS["text"].encode() not in kept.read_bytes()
    assert kept.read_bytes().endswith(b"-->\r\nMine \xe9\r\n")
    assert (edited.read_text(), emptied.read_text(), deleted.exists()) == (by_hand, "Mine\n", False)
    assert "edited by hand" in reasons()[edited]
    assert "file was deleted" in reasons()[deleted]
    assert "block was deleted" in reasons()[emptied]
    verdict = person.daemon.cli("profile", "verify", "--json")
    assert verdict.returncode == 1
    assert [f["subject"] for f in json.loads(verdict.stdout)["faults"]] == [
        str(file) for file in (edited, deleted, emptied)
    ]

    # As after a `git checkout`.
    kept.write_bytes(first)
    assert "older profile" in reasons()[kept]
    person.post("/edit", rule_id=person.rule(BUTTONS)["rule_id"], project=str(kept.parent))
    wait_until(lambda: not reasons()[kept] and not reasons()[skill])
    assert b"(in this project;" in kept.read_bytes()
    assert BUTTONS["text"] not in skill.read_text()

    person.post("/forget", everything=True)
    wait_until(lambda: b"There are no rules here." in kept.read_bytes())
    wait_until(lambda: TESTS["text"] not in skill.read_text())
    wait_until(lambda: TESTS["text"] not in edited.read_text())
    assert "Buttons are round" in edited.read_text()
    person.post("/uninstall", target="agents", folder=str(deleted.parent))
    assert deleted not in reasons()
    assert "no card yet" in person.daemon.cli("profile", "card").stderr
    unchecked = person.daemon.cli("profile", "verify", edited)
    assert (unchecked.returncode, "emerge logs ingest" in unchecked.stderr) == (2, True)


def test_a_copy_in_a_moved_project_is_still_known_for_ours(miner, tmp_path):
    (old := tmp_path / "old").mkdir()
    miner.post("/install", target="agents", folder=str(old))
    new = old.rename(tmp_path / "new")

    assert miner.post("/uninstall", target="agents", folder=str(new))["changed"]
    miner.post("/uninstall", target="agents", folder=str(old))
