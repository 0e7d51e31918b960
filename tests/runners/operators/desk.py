"""An operator at work in an application that no other test uses."""

import json
import time
import uuid

import yaml

from tests.daemon import wait_until
from tests.runner import enrol

MINUTE = 60_000
APPEND = """
from pathlib import Path

def run_write(metadata, args):
    with Path(metadata["ledger"]).open("a") as ledger:
        ledger.write(f"{args['order']!r}\\n")
    return {"ok": True}

def verify_write(metadata, args, action_result):
    return {"ok": repr(args["order"]) in Path(metadata["ledger"]).read_text()}
"""
UNSETTLED = ("waiting", "running")


def now_ms():
    return int(time.time() * 1000)


class Desk:
    def __init__(self, daemon, app=None):
        self.daemon, self.app = daemon, app or f"a{uuid.uuid4().hex[:10]}"
        self.folder = daemon.home / "connectors" / self.app
        self.signature = f"{self.app}.write.ship"
        self.ledger = daemon.folder / f"{self.app}.ledger"

    def get(self, path, **params):
        return self.daemon.http.get(f"/api/{path}", params=params).raise_for_status().json()

    def post(self, path, **body):
        reply = self.daemon.http.post(f"/api/{path}", json=body)
        assert reply.is_success, reply.text
        return reply.json()

    def event(self, event_type, **fields):
        return {"app": self.app, "event_type": event_type, **fields}

    def do(self, steps, **fields):
        """`do("open save")` on the daemon's own machine."""
        for step in steps.split():
            self.post("operator-events", **self.event(step, **fields))

    def machine(self):
        """A runner's credentials, with no process behind them."""
        return enrol(self.daemon, f"p{uuid.uuid4().hex[:10]}")

    def send(self, machine, event):
        headers = {"Authorization": f"Bearer {machine['token']}"}
        return self.daemon.http.post("/runner/event", content=json.dumps(event), headers=headers)

    def events(self, profile="local"):
        """Oldest first."""
        listed = self.get("control-plane/runner-events", profile=profile, limit=500)["events"]
        return sorted((e for e in listed if e["app"] == self.app), key=lambda e: e["id"])

    def patterns(self, **params):
        return [p for p in self.get("patterns", **params)["patterns"] if p["app"] == self.app]

    def names(self):
        return sorted(pattern["name"].removeprefix(f"{self.app}.") for pattern in self.patterns())

    def facts(self):
        found = self.get("audit", limit=200)["events"]
        ours = (e for e in found if e["subject"].startswith(self.app))
        return [event for event in ours if event["kind"].endswith("pattern_observed")]

    def write(self, path, text):
        path = self.folder / path
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(".draft")
        draft.write_text(text)
        draft.replace(path)

    def watch(self, *sources, **more):
        """Write its watcher profile, and give the daemon's problems with it."""
        self.write(
            "watcher_profile.yaml",
            yaml.safe_dump({"connector": self.app, "sources": [*sources], **more}),
        )
        return self.problems()

    def wait_until_followed_by(self, runner):
        saved = runner.home / "active_profiles.json"
        wait_until(lambda: saved.exists() and self.app in saved.read_text())

    def problems(self):
        return [each for each in self.get("watcher-profiles")["problems"] if self.app in each]

    def metadata(self, **trigger):
        return {
            "ledger": str(self.ledger),
            "args": {"properties": {"order": {"type": "integer"}}, "required": ["order"]},
            "trigger": {"app": self.app, "event_type": "paid", "args": {"order": "order"}}
            | trigger,
        }

    def automate(self, stage, source=APPEND, **trigger):
        """A pipeline written by hand, which notes each paid order in the ledger."""
        self.write("pipelines/write/ship.py", source)
        self.write("pipelines/write/ship.yaml", yaml.safe_dump(self.metadata(**trigger)))
        self.set_stage(stage)

    def set_stage(self, stage):
        self.post("control-plane/policy/set", key=self.signature, stage=stage)

    def intent(self):
        (intent,) = self.get("policy", connector=self.app)["intents"]
        return intent

    def shipped(self):
        return self.ledger.read_text().split() if self.ledger.exists() else []

    def reactions(self):
        """Oldest first."""
        return self.get("reactions", intent=self.signature)["reactions"][::-1]

    def states(self, count):
        """Once there are this many reactions, and none is about to run."""

        def settled():
            states = [reaction["state"] for reaction in self.reactions()]
            return len(states) >= count and not set(states) & set(UNSETTLED) and states

        return wait_until(settled)

    def questions(self):
        listed = self.get("questions", open=True)["questions"]
        return [q for q in listed if self.app in q["title"] + q["body"]]

    def answer(self, value):
        """Answer its one open question, or close it with None."""
        (question,) = wait_until(self.questions)
        self.post(f"questions/{question['popup_id']}", value=value, dismiss=value is None)
        return question
