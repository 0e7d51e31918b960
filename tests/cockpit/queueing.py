"""What the tests of the action queue, of watchers and of connectors share."""

import json
import subprocess
import uuid

from tests.daemon import EMERGE, PATIENCE_S, wait_until

PIPELINE = "def run_read(metadata, args):\n    return [{'n': 1}]\n"


class Connector:
    """A connector folder that no other test uses."""

    def __init__(self, daemon, notes=None):
        self.daemon, self.name = daemon, f"q{uuid.uuid4().hex[:10]}"
        self.folder = daemon.home / "connectors" / self.name
        self.folder.mkdir()
        self.notes = self.folder / "NOTES.md"
        if notes is not None:
            self.notes.write_bytes(notes if isinstance(notes, bytes) else notes.encode())

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def intent(self, name):
        """One with a hand-written pipeline."""
        signature = f"{self.name}.read.{name}"
        self.write(f"pipelines/read/{name}.py", PIPELINE)
        self.write(
            f"pipelines/read/{name}.yaml",
            f"intent_signature: {signature}\nrollback_or_stop_policy: stop\n"
            "read_steps: [run_read]\nverify_steps: [verify_read]\n",
        )
        assert signature in self.intents()
        return signature

    def intents(self):
        report = self.daemon.http.get("/api/policy", params={"connector": self.name}).json()
        return {entry["key"]: entry for entry in report["intents"]}

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def read_notes(self):
        return self.daemon.http.get(f"/api/connectors/{self.name}/notes").json()

    def save_notes(self, content, revision):
        body = {"content": content, "revision": revision}
        return self.daemon.http.post(f"/api/connectors/{self.name}/notes", json=body)


class Watching:
    """`emerge watch` as a process, from its first heartbeat on."""

    def __init__(self, daemon, *args, stdout=None):
        self.daemon = daemon
        self._out = daemon.folder / f"watch-{uuid.uuid4().hex}.out"
        self._err = self._out.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                [EMERGE, "watch", *args], env=daemon.env, stdout=stdout or out, stderr=err
            )

    def __enter__(self):
        try:
            wait_until(self.entry)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        try:
            self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()

    @property
    def errors(self):
        return self._err.read_text()

    def entry(self):
        watchers = self.daemon.http.get("/api/control-plane/watchers").json()["watchers"]
        return next((each for each in watchers if each["pid"] == self.process.pid), None)

    def lines(self):
        whole, _, _ = self._out.read_bytes().rpartition(b"\n")
        return [json.loads(line) for line in whole.decode().splitlines()]

    def actions(self):
        return [action for line in self.lines() for action in line.get("actions", ())]

    def prompts(self):
        return [action.get("prompt") for action in self.actions()]

    def news(self):
        return [(line["type"], line["subject"]) for line in self.lines() if "subject" in line]


def prompt(text):
    return {"type": "core.prompt", "prompt": text}


def submit(daemon, *actions):
    return daemon.http.post("/api/submit", content=json.dumps({"actions": actions}))


def queue_prompt(daemon, text):
    return submit(daemon, prompt(text)).raise_for_status().json()["actions"][0]["action_id"]


def state_of(daemon, action_id):
    return daemon.http.get(f"/api/actions/{action_id}").json()["action"]["state"]


def withdraw_all(daemon):
    for action in daemon.http.get("/api/actions", params={"state": "queued"}).json()["actions"]:
        daemon.http.post(f"/api/actions/{action['action_id']}/withdraw").raise_for_status()
