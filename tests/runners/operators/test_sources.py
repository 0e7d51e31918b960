import json
import os
import shutil

import psutil
import pytest

from runners.remote.event_form import UNDATED_MS
from runners.remote.tails import Tail
from tests.daemon import wait_until
from tests.runner import Runner


class Log:
    """Each read is made by a new `Tail`, as after a restart."""

    def __init__(self, folder, start=b"old\n", encoding="utf-8"):
        self.path, self._more = folder / "app.log", (folder / "state/app.json", encoding)
        if start is not None:
            self.path.write_bytes(start)
        assert self.read() == []

    def add(self, data, name="app.log"):
        with self.path.with_name(name).open("ab") as file:
            file.write(data)
        return self

    def read(self):
        lines, tail = [], Tail(self.path, *self._more)
        while tail.poll(lines.append):
            pass
        self.undated = [line.text for line in lines if line.earliest_ms == UNDATED_MS]
        return [line.text for line in lines]


def test_a_file_is_read_from_its_end_in_whole_lines(tmp_path):
    log = Log(tmp_path, b"old\nhal")
    assert log.add(b"f\r\n\r\nb\xc3").read() == ["half"]
    assert log.add(b"\xa9\rc\xff\n").read() == ["bé", "c\ufffd"]
    assert log.read() == []


@pytest.mark.parametrize(
    ("written", "named"),
    [("utf-8-sig", "utf-8"), ("utf-16", "utf-8"), ("utf-16-be", "utf-16-be"), ("cp1252", "cp1252")],
)
def test_a_file_that_appears_later_is_read_from_its_start(tmp_path, written, named):
    text = "é€" if written == "cp1252" else "é\u0a05\u0100\u0a05"
    log = Log(tmp_path, None, named)
    assert log.add(f"{text}\r\ntwo\r\n{text}".encode(written)).read() == [text, "two"]
    assert log.read() == []


def test_a_rotation_loses_no_line(tmp_path):
    log = Log(tmp_path).add(b"a\n")
    log.path.rename(tmp_path / "app.log.1")
    log.path.touch()
    assert log.read() == ["a"]
    assert log.add(b"b\n", "app.log.1").add(b"c\n").read() == ["b", "c"]

    shutil.copy(log.add(b"d\n").path, tmp_path / "app-yesterday.log")
    log.path.write_bytes(b"e\nf\ng\n")
    assert (log.read(), log.undated) == (["d", "e", "f", "g"], [])


@pytest.mark.parametrize("backup", ["elsewhere", "app.log.bak"])
def test_the_lines_of_a_trimmed_file_do_not_pass_for_new_ones(tmp_path, backup):
    log = Log(tmp_path, b"a\nb\nc\n")
    log.path.rename(tmp_path / backup)
    assert log.add(b"b\nc\n").read() == log.undated == ["b", "c"]
    assert (log.add(b"d\n").read(), log.undated) == (["d"], [])


def test_a_truncated_file_is_read_from_its_start_even_if_it_is_longer_by_then(tmp_path):
    log = Log(tmp_path)
    log.path.write_bytes(b"one\ntwo\n")
    assert log.read() == ["one", "two"]


def test_a_file_that_is_saved_again_or_is_away_for_a_while_is_not_replayed(tmp_path):
    log = Log(tmp_path)
    log.path.rename(tmp_path / "app.log~")
    assert log.add(b"old\nnew\n").read() == ["new"]
    log.path.unlink()
    assert log.read() == log.read() == []
    assert log.add(b"old\nnew\nnewer\n").read() == ["newer"]


def test_an_overlong_line_is_passed_over_whole(tmp_path):
    log = Log(tmp_path)
    assert log.add(b"a\n" + b"x" * 40_000 + b"\n" + b"y" * 600_000 + b"\nb\n").read() == ["a", "b"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sources": [{"type": "file"}]}, "sources.0: a source of the type file needs `path`"),
        ({"sources": [{"type": "file", "path": "C:\temp"}]}, "single quotes"),
        ({"parser": {"pattern": "(?P<a>"}}, "no regular expression"),
        ({"parser": {"pattern": r"(\w+)"}}, "names no group"),
        ({"redaction": {"drop_field": ["user"]}}, "drop_field: this name is not known"),
        ({"redaction": {"drop_fields": "user, email"}}, "an item of its own"),
        ({"intent_hints": [{"intent": "other.read.x"}]}, "other.read.x is no intent of"),
        ({"connector": "other"}, "connector is 'other'"),
    ],
)
def test_a_mistake_in_a_profile_is_named_and_the_last_good_one_stays(desk, change, cause):
    good = desk.watch({"type": "event"}, redaction={"drop_fields": ["user"]})
    (problem,) = desk.watch({"type": "event"}, **change)
    assert not good
    assert cause in problem
    desk.do("save", payload={"user": "ann"})
    assert desk.events()[0]["payload"] == {}
    (desk.folder / "watcher_profile.yaml").unlink()
    assert desk.problems() == []


def test_a_commands_lines_arrive_clean_and_its_trouble_is_shown(desk):
    printing = {"type": "command", "run": r"printf 'paid \033[1m7\033[0m  \r\npaid 8'"}
    failing = {"type": "command", "run": "echo unlike; echo no licence >&2; exit 3"}
    desk.watch(printing, failing, runners="local", parser={"pattern": "(?P<event>paid) (?P<n>.+)"})
    wait_until(lambda: len(desk.events()) >= 2)
    assert [event["payload"]["n"] for event in desk.events()[:2]] == ["7", "8"]
    causes = ("ended with code 3", "no licence", "matched no line")
    wait_until(lambda: all(cause in " ".join(desk.problems()) for cause in causes))
    (desk.folder / "watcher_profile.yaml").unlink()


def test_a_line_that_makes_no_event_is_named_and_holds_up_no_other(desk, runner, tmp_path):
    log = Log(tmp_path)
    spellings = (str(log.path), f"{tmp_path}/./app.log")
    desk.watch(*({"type": "file", "path": path} for path in spellings), runners=[runner.profile])
    desk.wait_until_followed_by(runner)

    log.add(b'{"n": NaN}\n{"n": 1}\n')

    wait_until(lambda: "payload.n is NaN" in str(runner.entry["problems"]))
    assert [e["payload"] for e in wait_until(lambda: desk.events(runner.profile))] == [{"n": 1}]
    (desk.folder / "watcher_profile.yaml").unlink()


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_killed_runner_leaves_no_command_behind_and_neither_repeats_nor_loses_a_line(
    desk, tmp_path
):
    runner, log = Runner(desk.daemon, tmp_path), Log(tmp_path)
    command = {"type": "command", "run": "sleep 600 & echo $!; wait", "event_type": "started"}
    desk.watch({"type": "file", "path": str(log.path)}, command, runners=[runner.profile])

    def contents(event_type, count):
        def arrived():
            found = [e for e in desk.events(runner.profile) if e["event_type"] == event_type]
            return len(found) >= count and [event["payload"]["content"] for event in found]

        return wait_until(arrived)

    with runner:
        (first,) = map(int, contents("started", 1))
        log.add(b"a\n")
        assert contents("line", 1) == ["a"]
        runner.kill()
        wait_until(lambda: not is_alive(first))
        log.add(b"b\n")
        runner.start()
        log.add(b"c\n")
        assert contents("line", 3) == ["a", "b", "c"]

        second = int(contents("started", 2)[-1])
        os.kill(second, 9)
        third = int(contents("started", 3)[-1])
        (desk.folder / "watcher_profile.yaml").unlink()
        wait_until(lambda: not is_alive(third))


def test_a_dropped_field_of_a_followed_line_never_reaches_the_outbox(tmp_path, desk):
    runner, log = Runner(desk.daemon, tmp_path), Log(tmp_path)
    desk.watch(
        {"type": "file", "path": str(log.path)},
        runners=[runner.profile],
        parser={"pattern": r"(?P<content>(?P<action>\w+) by (?P<user>\w+))"},
        redaction={"drop_fields": ["user"]},
    )
    with runner:
        wait_until((runner.home / "active_profiles.json").exists)
    runner.config["team_lead_url"], runner.config["listen"] = "", "127.0.0.1:0"
    log.add(b"export by ann\n")
    runner.start(wait=False)
    try:
        (message,) = wait_until(lambda: list(runner.home.glob("outbox/events/*.json")))
    finally:
        runner.stop()
    assert json.loads(message.read_text())["payload"] == {
        "action": "export",
        "content": "export by [REDACTED:dropped]",
    }
    (desk.folder / "watcher_profile.yaml").unlink()
