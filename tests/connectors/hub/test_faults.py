"""Races, outages, kills and hubs that hold what they should not."""

import contextlib
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from tests.connectors.hub.team import BRANCH, Mate, git, pipeline, sharing
from tests.connectors.hub.test_notes import NOTES, edit_apart
from tests.daemon import wait_until


def stalling(remote, hook, folder):
    """Each push stops in this hook until the file `go` is there. Give the file of its pid."""
    reached = folder / "reached"
    wait = f'while [ ! -e "{folder}/go" ]; do sleep 0.05; done'
    remote.hook(hook, f'echo $$ > "{reached}.part"; mv "{reached}.part" "{reached}"; {wait}')
    return reached


def test_changes_travel_with_nobody_asking(team, remote):
    alice, bob = team
    bob.post("hub/configure", poll_interval_seconds=1)
    alice.sync()

    alice.notes = NOTES
    wait_until(lambda: bob.notes == NOTES)
    alice.write("first")
    wait_until(lambda: bob.states() == ["pending"])


def test_a_push_that_loses_a_race_is_merged_and_made_again(team, remote, tmp_path):
    alice, bob = team
    alice.notes = NOTES
    alice.sync(), bob.sync()
    reached = stalling(remote, "pre-receive", tmp_path)
    bob.notes = NOTES + "His.\n"

    with ThreadPoolExecutor() as pool:
        slow = pool.submit(bob.sync)
        wait_until(reached.exists)
        (remote.path / "hooks/pre-receive").unlink()
        alice.notes = "Hers.\n" + NOTES
        alice.sync()
        (tmp_path / "go").touch()
        assert slow.result()["conflicts"] == []

    alice.sync()
    assert alice.notes == bob.notes == f"Hers.\n{NOTES}His.\n"


def test_an_unreachable_hub_is_named_and_heals_by_itself(team, remote):
    alice, _ = team
    with alice.offline():
        alice.notes = NOTES
        failed = alice.attempt("hub/sync")
        assert f"The hub {alice.link} cannot be reached" in failed["error"]
        assert "cannot be reached" in alice.status()["last_error"]

    wait_until(lambda: remote.text(f"{alice.connector}/NOTES.md") == NOTES)
    wait_until(lambda: not alice.status()["last_error"])


def test_a_hub_that_refuses_pushes_can_still_be_pulled(team, remote):
    alice, bob = team
    alice.write("first")
    alice.sync()
    remote.hook("pre-receive", "echo Ask for write access >&2; exit 1")
    bob.notes = NOTES

    assert "Ask for write access" in bob.attempt("hub/sync")["error"]
    assert (bob.states(), bob.notes) == (["pending"], NOTES)


@pytest.mark.parametrize("hook", ["pre-receive", "post-receive"])
def test_a_kill_in_the_middle_of_a_push_loses_nothing(team, remote, start_daemon, tmp_path, hook):
    alice, _ = team
    carol = Mate(start_daemon(), "C", remote, alice.connector)
    carol.notes = NOTES
    carol.join(), carol.sync()
    reached = stalling(remote, hook, tmp_path)
    carol.notes = NOTES + "Carol's.\n"
    wait_until(reached.exists)
    stalled = psutil.Process(int(reached.read_text()))

    carol.daemon.kill()
    wait_until(lambda: not _is_alive(stalled))
    (remote.path / "hooks" / hook).unlink()
    (carol.daemon.home / "hub.git/refs/hub/outgoing.lock").touch()
    alice.sync()
    # Where the push arrived, Alice rewrites that very line, which is no conflict.
    alice.notes = "Hers.\n" + alice.notes.replace("Carol's.", "Carol's, checked.")
    alice.sync()
    carol.daemon.start()

    line = "Carol's, checked." if hook == "post-receive" else "Carol's."
    wait_until(lambda: carol.notes == f"Hers.\n{NOTES}{line}\n")
    wait_until(lambda: remote.text(f"{carol.connector}/NOTES.md") == carol.notes)
    assert carol.status()["conflicts"] == []


def _is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_hanging_remote_holds_up_no_call_and_is_given_up_on(remote, start_daemon, tmp_path):
    carol = Mate(start_daemon(EMERGE_HUB_TIMEOUT_S=10), "C", remote, "shop")
    carol.join(), carol.sync()
    reached = stalling(remote, "pre-receive", tmp_path)
    carol.write("first")
    stalled = psutil.Process(int(wait_until(lambda: reached.exists() and reached.read_text())))

    assert carol.status()["queue_depth"] == 1
    assert carol.answer() == "first"
    assert _is_alive(stalled)

    assert "did not finish in 10 s" in wait_until(lambda: carol.status()["last_error"])
    wait_until(lambda: not _is_alive(stalled))


def test_git_never_asks_for_a_password(start_daemon, tmp_path):
    class Locked(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="hub"')
            self.end_headers()

    asker = tmp_path / "ask"
    asker.write_text(f'#!/bin/sh\ntouch "{tmp_path}/asked"\n')
    asker.chmod(0o755)
    daemon = start_daemon(GIT_ASKPASS=asker, SSH_ASKPASS=asker, no_proxy="127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Locked) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/hub.git"
        refused = daemon.cli("hub", "configure", "--remote", url, "--author", "C <c@example.com>")
        server.shutdown()

    assert "could not read Username" in refused.stderr
    assert not (tmp_path / "asked").exists()
    assert daemon.http.get("/api/hub").json()["configured"] is False


@pytest.mark.parametrize("loss", ["rewound", "deleted"])
def test_a_branch_that_lost_its_history_takes_nothing_with_it(team, remote, loss):
    alice, bob = team
    start = remote.head
    alice.notes = NOTES
    sharing(alice, bob)
    ref = f"refs/heads/{BRANCH}"
    git(remote.path, "update-ref", *([ref, start] if loss == "rewound" else ["-d", ref]))

    assert bob.sync()["conflicts"] == alice.sync()["conflicts"] == []

    assert alice.notes == bob.notes == remote.text(f"{bob.connector}/NOTES.md") == NOTES
    assert remote.text(f"{bob.connector}/pipelines/read/sales.py")
    assert alice.answer() == bob.answer() == "first"


@pytest.mark.parametrize("damage", ["gone", "emptied", "headless"])
def test_a_damaged_local_copy_is_fetched_again(team, remote, damage):
    alice, bob = team
    alice.notes = NOTES
    alice.sync(), bob.sync()
    with bob.offline():
        copy = bob.daemon.home / "hub.git"
        if damage == "gone":
            shutil.rmtree(copy)
        for path in copy.glob("HEAD" if damage == "headless" else "objects/*/*"):
            path.unlink()
            path.touch()
        bob.notes = NOTES + "His.\n"

    assert bob.sync()["conflicts"] == []
    assert remote.text(f"{bob.connector}/NOTES.md") == NOTES + "His.\n"


def _tree(remote, entries):
    return git(remote.path, "mktree", given="".join(f"{e}\n" for e in entries).encode()).strip()


def _put_tree(remote, tree):
    """As the only thing under connectors/."""
    root = _tree(remote, [f"040000 tree {tree}\tconnectors"])
    commit = git(remote.path, "commit-tree", "-p", BRANCH, "-m", "Odd", root).strip()
    git(remote.path, "update-ref", f"refs/heads/{BRANCH}", commit)


def _blob(remote, data):
    return git(remote.path, "hash-object", "-w", "--stdin", given=data).strip()


def test_a_link_is_refused_and_is_no_deletion(team, remote, tmp_path):
    alice, bob = team
    alice.notes = NOTES
    alice.sync(), bob.sync()
    good = {
        f"{bob.connector}/pipelines/read/sales{end}": text
        for end, text in pipeline(bob.signature(), "x").items()
    }
    remote.put({f"{bob.connector}/NOTES.md": Path(tmp_path, "outside"), **good})

    problems = bob.sync()["problems"]

    assert problems == [f"connectors/{bob.connector}/NOTES.md on the hub is refused: it is a link."]
    assert (bob.notes, bob.states()) == (NOTES, ["pending"])


def test_a_path_that_escapes_is_refused(team, remote):
    _, bob = team
    tree = _tree(remote, [f"100644 blob {_blob(remote, b'x')}\tescaped.py"])
    for name in ("..", "..", "..", "read", "pipelines", bob.connector):
        tree = _tree(remote, [f"040000 tree {tree}\t{name}"])
    _put_tree(remote, tree)

    assert "its path leads out of its folder" in bob.sync()["problems"][0]
    assert not list(bob.daemon.folder.rglob("escaped*"))


@pytest.mark.parametrize(
    ("size", "width", "depth", "words"),
    [(1, 10, 12, "more than 10,000 files"), (2**20, 101, 1, "over 100 MiB")],
)
def test_a_hub_past_the_limits_is_refused_whole(team, remote, size, width, depth, words):
    _, bob = team
    bob.notes = NOTES
    bob.sync()
    entry = f"100644 blob {_blob(remote, b'x' * size)}"
    for _ in range(depth):
        entry = f"040000 tree {_tree(remote, [f'{entry}{chr(9)}n{n}' for n in range(width)])}"
    _put_tree(remote, entry.split()[2])

    assert words in bob.attempt("hub/sync")["error"]
    assert bob.notes == NOTES


def test_the_users_own_git_settings_and_repositories_do_no_harm(team, remote, new_daemon):
    alice, _ = team
    daemon = new_daemon()
    carol = Mate(daemon, "C", remote, alice.connector)
    git(daemon.folder, "init", "-q")
    (daemon.user_home / ".gitconfig").write_text(
        "[safe]\nbareRepository = explicit\n[core]\nautocrlf = true\n[commit]\ngpgSign = true\n"
        "[merge]\nconflictStyle = diff3\n[color]\nui = always\n"
        f'[url "{carol.link}"]\ninsteadOf = team:hub\n'
    )
    daemon.start()
    carol.notes = NOTES
    carol.join(remote="team:hub"), carol.sync(), alice.sync()
    edit_apart(alice, carol, "Hers.\n" + NOTES, NOTES + "Carol's.\n")
    carol.sync()

    assert remote.text(f"{alice.connector}/NOTES.md") == f"Hers.\n{NOTES}Carol's.\n"
    assert git(daemon.folder, "for-each-ref") == ""
