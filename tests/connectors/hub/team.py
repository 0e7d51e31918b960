"""Teammates with a real daemon each, and a bare repository that they share."""

import itertools
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

BRANCH = "emerge-hub"
_numbers = itertools.count()


def git(folder, *words, given=None):
    settings = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
    who = ["-c", "user.name=Someone", "-c", "user.email=someone@example.com"]
    done = subprocess.run(
        ["git", *who, *words],
        cwd=folder,
        env={"PATH": os.environ["PATH"], **settings},
        input=given,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def pipeline(signature, answer):
    """A pair whose two files both name the answer, so that a mixture of two pairs would show."""
    return {
        ".py": f"def run_read(metadata, args):\n    return [{{'answer': {answer!r}}}]\n",
        ".yaml": f"intent_signature: {signature}\ndescription: Says {answer}\n",
    }


class Remote:
    def __init__(self, folder):
        self.path = Path(folder, "team hub.git")
        self.path.mkdir(parents=True)
        git(self.path, "init", "--bare", "-q")

    @property
    def head(self):
        return git(self.path, "rev-parse", BRANCH).strip()

    def paths(self):
        return git(self.path, "ls-tree", "-r", "--name-only", BRANCH).splitlines()

    def text(self, name):
        path = f"connectors/{name}"
        return git(self.path, "show", f"{BRANCH}:{path}") if path in self.paths() else None

    def everything(self):
        return git(self.path, "log", "--all", "-p")

    def put(self, files):
        """Commit as someone without Emerge would. None deletes, and a Path makes a link."""
        with tempfile.TemporaryDirectory() as clone:
            git(clone, "init", "-q", "-b", BRANCH)
            if git(self.path, "branch", "--list", BRANCH):
                git(clone, "pull", "-q", self.path, BRANCH)
            for name, content in files.items():
                path = Path(clone, "connectors", name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.unlink(missing_ok=True)
                if isinstance(content, Path):
                    path.symlink_to(content)
                elif content is not None:
                    path.write_bytes(content if isinstance(content, bytes) else content.encode())
            git(clone, "add", "-A")
            git(clone, "commit", "-q", "-m", "By hand")
            git(clone, "push", "-q", self.path, BRANCH)

    def hook(self, name, script):
        path = self.path / "hooks" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path


class Mate:
    """Reaches the remote through a link of their own, so that they alone can go offline."""

    def __init__(self, daemon, name, remote, connector):
        self.daemon, self.remote, self.connector = daemon, remote, connector
        self.author = f"{name} <{name.lower()}@example.com>"
        self.link = remote.path.with_name(f"{name}-{next(_numbers)}.git")
        self.link.symlink_to(remote.path)

    @property
    def folder(self):
        return self.daemon.home / "connectors" / self.connector

    def attempt(self, route, **body):
        return self.daemon.http.post(f"/api/{route}", json=body).json()

    def post(self, route, **body):
        reply = self.attempt(route, **body)
        assert reply["ok"], reply
        return reply

    def join(self, **more):
        given = {"remote": str(self.link), "author": self.author}
        return self.post("hub/configure", **given | {"selected_verticals": [self.connector]} | more)

    def sync(self):
        return self.post("hub/sync")

    def status(self):
        return self.daemon.http.get("/api/hub").json()

    def conflict(self):
        (only,) = self.sync()["conflicts"]
        return only

    def resolve(self, resolution, conflict=None, **merged):
        conflict_id = (conflict or self.conflict())["conflict_id"]
        return self.post("hub/resolve", conflict_id=conflict_id, resolution=resolution, **merged)

    @contextmanager
    def offline(self):
        self.link.unlink()
        # This waits for a sync that had already begun.
        self.attempt("hub/sync")
        try:
            yield
        finally:
            self.link.symlink_to(self.remote.path)

    @property
    def notes(self):
        path = self.folder / "NOTES.md"
        return path.read_text() if path.exists() else None

    @notes.setter
    def notes(self, text):
        if text is None:
            (self.folder / "NOTES.md").unlink()
        else:
            self.save("NOTES.md", text)

    def save(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(".draft")
        draft.write_bytes(content if isinstance(content, bytes) else content.encode())
        draft.replace(path)

    def set_aside(self):
        kept = (path for path in self.folder.rglob("*") if "_set_aside" in path.parts)
        return "".join(path.read_text() for path in kept if path.is_file())

    def signature(self, name="sales"):
        return f"{self.connector}.read.{name}"

    def write(self, answer, name="sales", *, stable=True):
        # Or a sync could take the new .py with the old .yaml for a version of its own.
        (self.folder / f"pipelines/read/{name}.yaml").unlink(missing_ok=True)
        for suffix, text in pipeline(self.signature(name), answer).items():
            self.save(f"pipelines/read/{name}{suffix}", text)
        self.set_stage("stable" if stable else "explore", name)

    def set_stage(self, stage, name="sales"):
        self.post("control-plane/policy/set", key=self.signature(name), stage=stage)

    def decide(self, verb, name="sales"):
        return self.post(f"pipelines/{verb}", intent_signature=self.signature(name))

    def delete(self, name="sales"):
        self.post("control-plane/policy/delete", key=self.signature(name))

    def run(self, name="sales"):
        return self.attempt("pipelines/run", intent_signature=self.signature(name))

    def answer(self, name="sales"):
        """None where nothing serves."""
        reply = self.run(name)
        return reply["rows"][0]["answer"] if reply["ok"] else None

    def intent(self, name="sales"):
        report = self.daemon.http.get("/api/policy", params={"connector": self.connector}).json()
        return next((e for e in report["intents"] if e["key"] == self.signature(name)), None)

    def states(self, name="sales"):
        return [version["state"] for version in (self.intent(name) or {"versions": []})["versions"]]


def sharing(first, second, answer="first", name="sales"):
    """Both end up serving the same pipeline, as stable."""
    first.write(answer, name)
    first.sync()
    second.sync()
    second.decide("approve", name)
    second.set_stage("stable", name)
    second.sync()
