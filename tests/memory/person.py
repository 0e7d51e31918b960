"""A person with a history of their own, and the agent that mines it by a script."""

import json
import re
import uuid

from tests.agent import Agent

DOMAINS = ("work", "design", "write", "video")
# Session, date and message. Each habit below is found wherever its quote stands.
HISTORY = [
    ("s-jan", "2026-01-12", "Add the export. Run the tests before you tell me it works."),
    ("s-jan", "2026-01-12", "Never use mocks for the database, start a real one."),
    ("s-feb", "2026-02-03", "Too loud. Keep the buttons flat and grey."),
    ("s-may", "2026-05-14", "Fix the parser. Run the tests before you tell me it works."),
    ("s-may", "2026-05-14", "Use plain words in the release note, no hype."),
]


def habit(slug, quote, text, implication, kind="explicit", domain="work", **more):
    said = {"slug": slug, "quote": quote, "text": text, "implication": implication}
    return said | {"kind": kind, "domain": domain} | more


TESTS = habit(
    "tests",
    "Run the tests before you tell me it works",
    "Run the tests before reporting success.",
    "Show the test output with each result.",
    kind="inferred",
)
MOCKS = habit(
    "mocks",
    "Never use mocks for the database",
    "Never mock the database.",
    "Start a real database in each test.",
)
BUTTONS = habit(
    "buttons",
    "Keep the buttons flat and grey",
    "Buttons are flat and grey.",
    "Leave out shadows and bright fills.",
    domain="design",
)
PLAIN = habit(
    "plain",
    "Use plain words in the release note",
    "Release notes take plain words.",
    "Cut each superlative from an announcement.",
    domain="write",
    register="professional",
)
HABITS = [TESTS, MOCKS, BUTTONS, PLAIN]


class Person:
    """`with Person(daemon) as person:`, on a private daemon that is running."""

    def __init__(self, daemon):
        self.daemon, self.habits = daemon, list(HABITS)
        self.agent = Agent(daemon)

    def __enter__(self):
        self.agent.__enter__()
        return self

    def __exit__(self, *exception):
        self.agent.__exit__(*exception)

    def types(self, session, date, text, project=None):
        """It goes into a Claude Code log in the daemon's scratch HOME."""
        log = self.daemon.user_home / ".claude/projects/-work" / f"{session}.jsonl"
        log.parent.mkdir(parents=True, exist_ok=True)
        line = {
            "type": "user",
            "uuid": str(uuid.uuid4()),
            "sessionId": session,
            "timestamp": f"{date}T10:00:00Z",
            "cwd": str(project or self.daemon.project),
            "origin": {"kind": "human"},
            "message": {"role": "user", "content": text},
        }
        with log.open("a") as file:
            print(json.dumps(line), file=file)
        return log

    def has_said(self, history=HISTORY):
        for message in history:
            self.types(*message)
        self.memory("ingest")
        return self

    def memory(self, action, **arguments):
        return self.agent.call("icc_memory", action=action, **arguments)

    def refused(self, action, **arguments):
        return self.agent.fails("icc_memory", action=action, **arguments)["error"]

    def approve_plan(self, mode="full"):
        return self.memory("approve", plan_hash=self.memory("plan", mode=mode)["plan_hash"])

    def report_on(self, segment_hash):
        """An honest report, which is not handed in yet."""
        first = self.memory("segment", segment_hash=segment_hash)
        text = first["text"] + "".join(
            self.memory("segment", segment_hash=segment_hash, page=page)["text"]
            for page in range(2, first["pages"] + 1)
        )
        evidence = [
            {
                "evidence_id": f"ev-{segment_hash[:8]}-{each['slug']}",
                "instruction": each["text"],
                "quotes": quotes,
                "contradictions": quotes_in(text, each["against"]) if "against" in each else [],
            }
            | {k: each[k] for k in ("domain", "kind", "implication", "register") if k in each}
            for each in self.habits
            if (quotes := quotes_in(text, each["quote"]))
        ]
        seen = {item["domain"] for item in evidence}
        return {
            "schema_version": "2",
            "segment_hash": segment_hash,
            "coverage": first["coverage"],
            "domain_coverage": {d: "evidence" if d in seen else "no-signal" for d in DOMAINS},
            "evidence": evidence,
        }

    def report_all(self, mode="full"):
        for segment_hash in self.approve_plan(mode)["to_read"]:
            self.memory("report", report=self.report_on(segment_hash))

    def claim(self, each, **changes):
        """The rule for a habit, citing all of its evidence."""
        ids = re.findall(rf'"(ev-\w+-{each["slug"]})"', self.memory("evidence")["text"])
        return (
            {k: each[k] for k in ("text", "implication", "kind")} | {"evidence_ids": ids} | changes
        )

    def mine(self, mode="full", habits=None):
        """The whole path, and what the reduction did."""
        if not (plan := self.memory("plan", mode=mode))["reductions"]:
            return self.post("/plan", plan_hash=plan["plan_hash"])["applied"]
        self.report_all(mode)
        claims = [self.claim(each) for each in (self.habits if habits is None else habits)]
        return self.memory("reduce", rules=[claim for claim in claims if claim["evidence_ids"]])

    def mine_again(self, *habits):
        """A new session that says nothing makes a new reduction due."""
        self.has_said([(f"s-{uuid.uuid4().hex[:8]}", "2026-06-01", "Carry on.")])
        return self.mine(habits=habits or None)

    def loaded(self, domain="work", **arguments):
        return self.agent.call("load_emulo_profile", domain=domain, **arguments)["text"]

    def get(self, path="", **query):
        return self.daemon.http.get(f"/api/profile{path}", params=query).raise_for_status().json()

    def post(self, path, **body):
        response = self.daemon.http.post(f"/api/profile{path}", json=body)
        assert response.is_success, response.text
        return response.json()

    def rules(self, **filters):
        return self.get("/rules", **filters)["rules"]

    def rule(self, text):
        """By its text, or by its habit."""
        wanted = text if isinstance(text, str) else text["text"]
        (found,) = [rule for rule in self.rules() if rule["text"] == wanted]
        return found

    def decides(self, decision, text):
        return self.post("/decide", rule_id=self.rule(text)["rule_id"], decision=decision)


def quotes_in(segment, words):
    quotes, session, date = [], None, None
    for line in segment.splitlines():
        if heading := re.fullmatch(r"===== session:(\S+) source:\w+ =====", line):
            session = heading[1]
        elif re.fullmatch(r"\[[\d-]{10}\]", line):
            date = line[1:-1]
        elif words in line:
            quotes.append({"session_id": session, "date": date, "text": words})
    return quotes
