"""A project with archives, in which a person runs `emerge evolve`."""

import json
from pathlib import Path

from tests.daemon import wait_until

SAMPLE = Path(__file__).parent / "sample"


class Project:
    def __init__(self, daemon, folder):
        self.daemon, self.folder = daemon, folder.resolve()
        self.memory = self.folder / ".agent/memory"
        self.archives = self.folder / ".agent/runtime-continuity/archives"
        self._count = 0

    def archive(self, data=None, **state):
        """Its file, with a copy as latest.json."""
        self._count += 1
        name = f"RC-20260310_171500_{self._count:03}"
        self.archives.mkdir(parents=True, exist_ok=True)
        for stem in ("latest", name):
            document = json.dumps({"archive_id": name, "state": state}).encode()
            (self.archives / f"{stem}.json").write_bytes(data or document)
        return self.archives / f"{name}.json"

    def attempt(self, *words):
        return self.daemon.cli("evolve", *words, cwd=self.folder)

    def evolve(self, *words):
        done = self.attempt(*words, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def call(self, path, body=None, **query):
        options = {"headers": {"X-Emerge-Project": str(self.folder)}, "params": query}
        method = "GET" if body is None else "POST"
        response = self.daemon.http.request(method, f"/api{path}", json=body, **options)
        assert response.is_success, response.text
        return response.json()

    def take(self, data=None, **state):
        """The task of a new archive, once it has ended and the files are written."""
        self.archive(data, **state)
        (task,) = self.call("/evolve/enqueue", {})["tasks"]
        self.settle()
        self.write()
        return next(each for each in self.tasks() if each["task_id"] == task["task_id"])

    def settle(self):
        wait_until(lambda: not {t["status"] for t in self.tasks()} & {"pending", "running"})

    def write(self):
        return self.call("/evolve/files", {})["problems"]

    def tasks(self):
        return self.call("/evolve/tasks")["tasks"]

    def notes(self):
        return {note["text"]: note for note in self.call("/notes", project=self.folder)["notes"]}

    def file_of(self, text):
        note = self.notes()[text]
        return self.memory / note["scope"] / f"{note['name']}.md"

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}
