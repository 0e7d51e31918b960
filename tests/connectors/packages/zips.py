"""Packages to import, and a connector of a test's own to import them into."""

import io
import json
import uuid
import zipfile
from pathlib import Path

SAMPLE = Path(__file__).with_name("emerge-0.3-package.zip")
SECRET = "ghp_" + "a1B2" * 9


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in members.items() if isinstance(members, dict) else members:
            archive.writestr(name, data)
    return buffer.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def read(name, answer, folder="pipelines/read"):
    """The files of a pipeline that gives this answer."""
    return {
        f"{folder}/{name}.py": f"def run_read(metadata, args):\n    return [{answer!r}]\n",
        f"{folder}/{name}.yaml": "description: Gives an answer\n",
    }


def reasons(report):
    return {remark["name"]: remark["why"] for remark in report["left_out"]}


def outcomes(report):
    return {arrival["name"]: arrival["outcome"] for arrival in report["arrivals"]}


class Connector:
    def __init__(self, daemon, name=None):
        self.daemon, self.name = daemon, name or f"c{uuid.uuid4().hex[:8]}"
        self.folder = daemon.home / "connectors" / self.name
        self.route = f"/api/connectors/{self.name}"

    def members(self, files, intents=None):
        return {
            "manifest.json": json.dumps({"name": self.name, "emerge_version": "0.3.132"}),
            "intents.json": json.dumps({"intents": intents or {}}),
            **{f"connectors/{self.name}/{name}": data for name, data in files.items()},
        }

    def package(self, files, intents=None):
        return zipped(self.members(files, intents))

    def send(self, data, route="import", **query):
        return self.daemon.http.post(f"/api/packages/{route}", content=data, params=query)

    def receive(self, files, intents=None):
        reply = self.send(self.package(files, intents), overwrite=True)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def export(self):
        report = self.daemon.http.post("/api/packages/export", json={"connector": self.name}).json()
        assert report["ok"], report
        return report, self.daemon.http.get(report["download"]).content

    def write(self, files):
        for name, data in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(data.encode() if isinstance(data, str) else data)

    def on_disk(self):
        return {
            path.relative_to(self.folder).as_posix(): path.is_file() and path.read_bytes()
            for path in self.folder.rglob("*")
        }

    def waiting(self):
        found = self.daemon.http.get(f"{self.route}/waiting").json()["waiting"]
        return {each["name"]: each["key"] for each in found}

    def approve(self, keys=None):
        keys = self.waiting().values() if keys is None else keys
        return self.daemon.http.post(f"{self.route}/approve", json={"keys": list(keys)}).json()

    def answer(self, name, mode="read"):
        """What the pipeline gives, or None if none serves."""
        run = {"intent_signature": f"{self.name}.{mode}.{name}"}
        reply = self.daemon.http.post("/api/pipelines/run", json=run).json()
        return reply.get("rows", [reply["ok"]])[0] if reply["ok"] else None

    def intents(self):
        found = self.daemon.http.get("/api/control-plane/intents", params={"connector": self.name})
        return {each["key"]: each for each in found.json()["intents"]}
