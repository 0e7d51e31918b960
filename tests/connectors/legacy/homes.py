"""Homes of Emerge 0.3: one that it really wrote, and small ones made to order."""

import hashlib
import json
import shutil
from pathlib import Path

SAMPLE_SESSION = "proj-1df31d3f0e-6fd0f9eecf"
COPY = "def run_read(metadata, args):\n    __args = args\n    return ['east']\n"


def copy_sample(folder):
    shutil.copytree(Path(__file__).parent / "home", folder)
    for path in folder.rglob("*.py.txt"):
        path.rename(path.with_suffix(""))
    (folder / "connectors/shop/.env").write_text("DEMO_SETTING=dummy\n")
    return folder


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def session_of(project):
    def short(text):
        return hashlib.sha1(text.encode()).hexdigest()[:10]

    name = f"{project.name}-{short(str(project))}"
    return f"{name.replace(' ', '_')[:56]}-{short(name)}"


def import_legacy(daemon, folder, *options, cwd=None):
    done = daemon.cli("import-legacy", folder, *options, "--json", cwd=cwd)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def lines_about(report, signature):
    return [line for line in report["pipelines"] if line["intent_signature"] == signature]


class OldHome:
    def __init__(self, path):
        self.path, self.intents, self._seq = path, {}, 0
        self.save()

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text if isinstance(text, str) else json.dumps(text))
        return path

    def save(self):
        return self.write("state/registry/intents.json", {"intents": self.intents})

    def intent(self, signature, **entry):
        self.intents[signature] = {"stage": "stable", "attempts": 15, "successes": 15, **entry}
        self.save()
        return signature

    def pipeline(self, signature, source, more=""):
        connector, mode, name = signature.split(".", 2)
        stem = f"connectors/{connector}/pipelines/{mode}/{name}"
        self.write(f"{stem}.py", source)
        return self.write(f"{stem}.yaml", f"intent_signature: {signature}\n{more}")

    def copied(self, signature):
        self.pipeline(self.intent(signature), COPY, "synthesized: true\nsynthesized_at: 1\n")
        return signature

    def wal(self, session):
        return self.path / "state/sessions" / session / "wal.jsonl"

    def ran(self, session, signature, *codes, status="success", **metadata):
        self.wal(session).parent.mkdir(parents=True, exist_ok=True)
        with self.wal(session).open("a") as wal:
            for code in codes:
                self._seq += 1
                started = 1_700_000_000_000 + self._seq * 1000
                row = {"seq": self._seq, "status": status, "code": code}
                row |= {"started_at_ms": started, "finished_at_ms": started + 5}
                row["metadata"] = {"intent_signature": signature, **metadata}
                wal.write(json.dumps(row) + "\n")
