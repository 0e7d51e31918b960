"""Scratch homes with logs in them, and the records that the hosts write."""

import itertools
import json
import shutil
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

from tests.daemon import Daemon

SAMPLES = Path(__file__).parent / "samples"
DAY = "2026-03-09"
_seconds = itertools.count()


class Logs:
    """A person's home, and their terminal."""

    def __init__(self, scratch):
        self.scratch = scratch if isinstance(scratch, Daemon) else Daemon(scratch)
        self.home = self.scratch.user_home

    def add_sample(self, host):
        shutil.copytree(SAMPLES / host, self.home, dirs_exist_ok=True)
        for script in (SAMPLES / host).rglob("*.db.sql"):
            path = self.home / script.relative_to(SAMPLES / host).with_suffix("")
            with closing(sqlite3.connect(path)) as database:
                database.executescript(script.read_text())

    def write(self, name, *lines):
        """Append records, or bytes as they are."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.writelines(line if isinstance(line, bytes) else as_line(line) for line in lines)
        return path

    def claude(self, session, *lines):
        return self.write(f".claude/projects/-work/{session}.jsonl", *lines)

    def codex(self, session, *lines, suffix=""):
        name = f"rollout-{DAY}T09-00-00-{session}.jsonl{suffix}"
        return self.write(f".codex/sessions/2026/03/09/{name}", *lines)

    def run(self, *words, **env):
        done = self.scratch.cli("logs", *words, **env)
        assert done.returncode == 0, done.stderr
        self.remarks = done.stderr
        return done.stdout

    def json(self, *words, **env):
        return json.loads(self.run(*words, "--json", **env))

    def texts(self, *words, **env):
        return [message["text"] for message in self.json("messages", *words, **env)]

    def said(self):
        return [(message["session"], message["text"]) for message in self.json("messages")]

    def tools(self):
        return [(call["name"], call["input"], call["ok"]) for call in self.json("tools")]


def as_line(record):
    return f"{json.dumps(record)}\n".encode()


def later():
    """Each call gives a later time, on the same day."""
    minutes, seconds = divmod(next(_seconds), 60)
    return f"{DAY}T{minutes // 60:02}:{minutes % 60:02}:{seconds:02}.000Z"


def user(content, **fields):
    record = {"type": "user", "uuid": str(uuid.uuid4()), "timestamp": later(), "cwd": "/work"}
    return record | {"message": {"role": "user", "content": content}} | fields


def tool_use(call, name, given, **fields):
    block = {"type": "tool_use", "id": call, "name": name, "input": given}
    return user([block], type="assistant", **fields)


def tool_result(call, **fields):
    return user([{"type": "tool_result", "tool_use_id": call, "content": "done"} | fields])


def item(kind, **payload):
    return {"timestamp": later(), "type": kind, "payload": payload}


def meta(session, **fields):
    return item("session_meta", **{"id": session, "cwd": "/work", "source": "cli"} | fields)


def user_item(*texts):
    content = [{"type": "input_text", "text": text} for text in texts]
    return {"type": "message", "role": "user", "content": content}


def turn(turn_id, text):
    return [
        item("event_msg", type="task_started", turn_id=turn_id),
        item("response_item", **user_item(text)),
        item("event_msg", type="user_message", message=text),
    ]
