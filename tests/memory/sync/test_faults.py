"""A remote that is altered, turned back or slow to agree, and a daemon that is killed."""

import hashlib
import json

import pyrage

from tests.connectors.hub.team import git
from tests.daemon import wait_until
from tests.memory.sync.machines import BRANCH, agree


def hook(remote, name, script):
    path = remote.path / "hooks" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'#!/bin/sh\nrm "$0"\n{script}\n')
    path.chmod(0o755)


def test_what_was_not_written_with_the_key_is_refused(pair, shared):
    desk, laptop = pair
    remote, served = desk.remote, desk.served()
    sealed, wrapped = remote.read("profile.age"), remote.read("key.age")
    stranger = pyrage.x25519.Identity.generate().to_public()

    for forged in (sealed[:-1] + bytes([sealed[-1] ^ 1]), pyrage.encrypt(b"{}", [stranger]), b"x"):
        remote.put("profile.age", forged)
        assert "not written with your key" in laptop.attempt()["error"]
    remote.put("profile.age", sealed)
    remote.put("key.age", b"Something else")

    assert agree(laptop, desk) == served
    assert remote.read("key.age") == wrapped


def test_a_state_that_is_newer_altered_or_unfit_to_serve_is_refused(pair, shared):
    desk, laptop = pair
    state, served, good = desk.state(), desk.served(), desk.remote.head

    def with_text(text, *, hashed=True):
        content = json.loads(state["generations"][state["head"]])
        content["rules"][0]["text"] = text
        digest = hashlib.sha256(json.dumps(content).encode()).hexdigest() if hashed else "0" * 64
        return {
            "head": digest,
            "trail": [digest[:16]],
            "generations": {digest: json.dumps(content)},
        }

    for change, why in (
        ({"format": 2, "rules": "of a new kind"}, "Upgrade Emerge"),
        (with_text("Changed.", hashed=False), "does not match its hash"),
        (with_text("One.\n## Two"), "hidden character"),
        (with_text("One.\u2028Two"), "one plain line"),
        ({"padding": " " * 2**26}, "over the limit"),
    ):
        desk.write_state(state | change)
        assert why in laptop.attempt()["error"]
        assert laptop.served() == served
    desk.remote.point_at(good)

    assert agree(laptop, desk) == served


def test_an_old_state_or_a_deleted_branch_undoes_nothing_and_is_mended(pair, shared):
    (desk, laptop), remote = pair, pair[0].remote
    old = remote.head
    desk.decides("reject", shared[0])
    desk.edit(shared[1], "Newer.")
    served = agree(desk, laptop)

    for damage in (
        lambda: remote.put("profile.age", remote.read("profile.age", old)),
        lambda: remote.point_at(old),
        lambda: git(remote.path, "update-ref", "-d", f"refs/heads/{BRANCH}"),
    ):
        damage()
        laptop.sync()
        assert agree(laptop, desk) == served
        assert desk.state()["head"].startswith(desk.get()["generation"])
    assert git(remote.path, "rev-list", "--count", BRANCH) == "1\n"
    for machine in pair:
        copy = machine.daemon.home / "profile-sync.git"
        assert old not in git(
            copy, "--git-dir=.", "cat-file", "--batch-all-objects", "--batch-check"
        )


def test_a_push_that_loses_a_race_is_merged_and_made_again(pair, shared, tmp_path):
    (desk, laptop), (first, second, third) = pair, shared
    waiting, go = tmp_path / "waiting", tmp_path / "go"
    hook(desk.remote, "pre-receive", f"touch '{waiting}'; until [ -e '{go}' ]; do sleep .05; done")
    laptop.decides("reject", first)
    wait_until(waiting.exists)
    desk.edit(second, "From the desk.")
    desk.sync()
    go.touch()

    assert agree(laptop, desk) == {"From the desk.", third["text"]}


def test_a_kill_between_a_push_and_its_answer_is_no_conflict(pair, shared, tmp_path):
    (desk, laptop), pushed, go = pair, tmp_path / "pushed", tmp_path / "go"
    hook(desk.remote, "post-receive", f"touch '{pushed}'; until [ -e '{go}' ]; do sleep .05; done")
    laptop.edit(shared[0], "Once.")
    wait_until(pushed.exists)
    laptop.edit("Once.", "Twice.")
    laptop.daemon.kill()
    go.touch()
    (laptop.daemon.home / "profile-sync.git/HEAD").write_text("")
    laptop.start_again()

    assert "Twice." in agree(laptop, desk)
