"""A hooked session that does its tasks in spans, and the small world that it works in."""

import json
import subprocess
import sys
from pathlib import Path

import yaml

from tests.mcp_endpoint import wire
from tests.plugin.session import Session

DESK = {"command": sys.executable, "args": [str(Path(__file__).with_name("desk.py"))]}
SALES = "east,10\nwest,20\nnorth,30\nsouth,40\neast,5\nwest,7\nnew york,9\n"
REGIONS = [{"region": region} for region in ("east", "north", "south")]


def sh(folder, line):
    """Outside any span, as a person would."""
    git = 'git() { command git -c user.name=a -c user.email=a@example.com "$@"; }; '
    done = subprocess.run(["bash", "-ec", git + line], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.rstrip()


def printed(reply):
    """What each step of a pipeline's reply printed."""
    return [row["stdout"] for row in reply.get("rows") or reply["action_result"]["steps"]]


class Worker(Session):
    @property
    def folder(self):
        return self.daemon.home / "connectors" / self.connector

    def open(self, name, args=None):
        given = {"intent_signature": self.signature(name), "args": args}
        opened = self.attempt("icc_span_open", **given)
        return self.open(name, args) if opened.get("status") == "confirm_needed" else opened

    def long_way(self, name, work, args, outcome="success"):
        """Do the task in a span, passing over a canary's turn. Give the reply to its closing."""
        if self.open(name, args)["status"] != "opened":
            assert self.open(name, args)["status"] == "opened"
        work(**args)
        return self.call("icc_span_close", outcome=outcome)

    def teach(self, name, work, cases):
        """Give the reply to icc_crystallize after one span for each case."""
        for args in cases:
            self.long_way(name, work, args)
        return self.attempt("icc_crystallize", intent_signature=self.signature(name))

    def run(self, name, /, **args):
        return self.attempt("icc_run", intent_signature=self.signature(name), args=args)

    def file(self, name):
        return self.folder / "pipelines" / f"{name.replace('.', '/')}.yaml"

    def write(self, name, *steps, **metadata):
        self.file(name).parent.mkdir(parents=True, exist_ok=True)
        named = [{"save_as": f"step_{i}", **step} for i, step in enumerate(steps)]
        self.file(name).write_text(yaml.dump({"result_from": "steps", "steps": named, **metadata}))

    def declare(self, **servers):
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "mcp_servers.yaml").write_text(yaml.dump(servers))

    def stage(self, name, stage=None):
        key = self.signature(name)
        if stage:
            changed = self.daemon.http.post(
                "/api/control-plane/policy/set", json={"key": key, "stage": stage}
            )
            changed.raise_for_status()
        report = self.daemon.http.get("/api/policy", params={"connector": self.connector}).json()
        return next(entry for entry in report["intents"] if entry["key"] == key)

    def jobs(self):
        uri = f"connector://{self.connector}/synthesis"
        found = wire.post(self.daemon, "resources/read", {"uri": uri})["result"]
        return json.loads(found["contents"][0]["text"])["jobs"]
