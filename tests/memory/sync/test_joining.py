"""Setting a sync up through the command, and recovering from nothing but the passphrase."""

import json
import os
import stat
import subprocess
from contextlib import suppress

from tests.daemon import EMERGE, PATIENCE_S, wait_until
from tests.memory.person import BUTTONS, HABITS, HISTORY, MOCKS, PLAIN, TESTS, habit
from tests.memory.sync.machines import PASSPHRASE, Machine, Remote, agree, soon_serves

TABS = habit("tabs", "Indent with tabs", "Indent code with tabs.", "Convert each leading space.")
# It rests on the same message as TESTS.
EXPORT = habit("export", "Add the export", "Offer an export.", "Add one to each report.")


def test_a_profile_travels_unread_and_is_recovered_with_the_passphrase(start_daemon, tmp_path):
    remote = Remote(tmp_path)
    with Machine(start_daemon()) as desk, Machine(start_daemon()) as laptop:
        desk.plug_into(remote).habits.append(EXPORT)
        desk.has_said().mine()
        desk.decides("reject", EXPORT)
        laptop.plug_into(remote).habits = [TABS]
        laptop.has_said([("s-tabs", "2026-04-01", "Indent with tabs.")]).mine()

        assert "sync init" in desk.cli().stderr
        assert "no profile on the branch" in laptop.enter("join").stderr
        assert "--passphrase-stdin" in desk.cli("init", "--remote", desk.link).stderr
        for weak in ("short", "a" * 30, "password1234567890", "hunter42!x" * 2):
            refusal = desk.attempt("init", remote=str(desk.link), passphrase=weak)
            assert "too easy" in refusal["error"]
        nowhere = desk.attempt("init", remote=str(tmp_path / "none"), passphrase=PASSPHRASE)
        assert "cannot be reached" in nowhere["error"]
        assert json.loads(desk.enter("init", "--json").stdout)["pushed"]
        assert stat.S_IMODE(desk.key.stat().st_mode) == 0o600
        assert "sync join" in laptop.enter("init").stderr
        assert "does not open" in laptop.enter("join", passphrase="not the right one").stderr
        assert not laptop.get("/sync")["configured"]
        assert not laptop.key.exists()

        # The first machine is lost.
        desk.daemon.kill()
        assert laptop.enter("join", "--poll-interval", "1").stdout == "Joined.\n"

        everything = {each["text"] for each in (*HABITS, TABS)}
        assert laptop.served() == everything
        assert laptop.rule(EXPORT)["status"] == "rejected"
        assert [quote["text"] for quote in laptop.rule(TESTS)["quotes"]] == [TESTS["quote"]] * 2
        assert laptop.get()["messages"] == 1

        # It turns up again, and from here on nobody asks for a sync.
        desk.daemon.start()
        soon_serves(desk, TABS["text"])
        desk.edit(BUTTONS, "Buttons are round.")
        soon_serves(laptop, "Buttons are round.")
        with desk.offline():
            desk.edit(PLAIN, "Release notes are short.")
            assert "cannot be reached" in desk.cli("status").stdout
        soon_serves(laptop, "Release notes are short.")
        wait_until(lambda: not desk.get("/sync")["error"])
        served = agree(desk, laptop)
        assert desk.cli().stdout == "Nothing to pull or push.\n"

        secrets = [PASSPHRASE, str(desk.identity()), str(desk.identity().to_public())]
        words = [each[part] for each in (*HABITS, TABS, EXPORT) for part in ("text", "quote")]
        names = [desk.rule(MOCKS)["rule_id"], desk.get()["generation"], HISTORY[0][0]]
        objects = remote.every_object()
        assert b"age-encryption.org" in objects
        assert not [text for text in (*secrets, *words, *names) if text.encode() in objects]
        kept = desk.daemon.stored()
        assert not [text for text in secrets if text.encode() in kept + desk.daemon.output.encode()]

        assert json.loads(laptop.cli("leave", "--json").stdout)["ok"]
        assert not laptop.key.exists()
        assert laptop.served() == served
        assert not json.loads(laptop.cli("status", "--json").stdout)["configured"]


def test_a_terminal_is_asked_twice_and_shows_no_passphrase(start_daemon, tmp_path):
    daemon, remote = start_daemon(), Remote(tmp_path)

    def shown_for(*lines):
        ours, theirs = os.openpty()
        words, shown = [EMERGE, "profile", "sync", "init", "--remote", remote.path], b""
        env = daemon.env | {"PYTHONIOENCODING": "utf-8:strict"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        with subprocess.Popen(words, env=env, start_new_session=True, **streams) as command:
            os.close(theirs)
            waiting = list(lines)
            with os.fdopen(ours, "r+b", buffering=0) as terminal, suppress(OSError):
                while more := terminal.read(1000):
                    shown += more
                    if shown.endswith(b": ") and waiting:
                        terminal.write(waiting.pop(0) + b"\n")
            command.wait(PATIENCE_S)
        return shown.decode()

    assert "not in this terminal's encoding" in shown_for(b"caf\xe9")
    shown = shown_for(*[PASSPHRASE.encode()] * 2)
    assert "Started." in shown
    assert PASSPHRASE not in shown
