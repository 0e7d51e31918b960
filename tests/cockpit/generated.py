"""What a generated request may carry, so that it keeps the daemon inside its scratch folder."""

import subprocess

from tests.connectors.packages.zips import Connector, read
from tests.memory.evolution.project import Project
from tests.memory.person import TESTS, Person
from tests.memory.suggestions.past import Past
from tests.plugin.session import Session
from tests.runners.operators.desk import Desk

LEFT_OUT = {
    "POST /api/profile/sync/init": "It takes a git remote, and a second to stretch a passphrase.",
    "POST /api/profile/sync/join": "The same.",
}

# Text that is only stored, compared or looked up. It never names a host, a program or a path.
# A connector and a signature become folders only once they have matched their patterns. No runner
# is enrolled, so a profile leads nowhere, and the pipelines here give their arguments back at most.
_HARMLESS = """
    about action action_id actions actor app archive_id args author before branch conflict_id
    connector content delta_id description event_id event_type expect generation host html id
    idempotency_key implication instance intent intent_prefix intent_signature key keys kind
    machine_id message_id name note origin panel password payload plan_hash policy popup_id profile
    prompt q query reason revision risk_id rule_id runner runner_profile seen selected_verticals
    session session_id session_role signature since source state subject tags target target_profile
    task_id text text_args type until value version watcher_id
"""
# `path` only labels a text that is sent with it, and is never opened.
HARMLESS = {*_HARMLESS.split(), "path"}


def pins(daemon):
    """The value that each of the other fields is held to, wherever it stands."""
    return {
        "remote": str(daemon.folder / "hub.git"),
        "home": str(daemon.user_home),
        **dict.fromkeys(["folder", "project", "cwd"], str(daemon.project)),
        "environment": {},
        "merged": {"NOTES.md": "Merged"},
        "file": "scripts/tool.py",
        "filename": "injected-panel.html",
        "package_id": "0" * 32,
    }


def pinned(value, held):
    if isinstance(value, list):
        return [pinned(item, held) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        # A `file` that is an object is a text with its label.
        name: held[name]
        if name in held and not (name == "file" and isinstance(item, dict))
        else pinned(item, held)
        for name, item in value.items()
    }


def text_fields(schema, document, name=""):
    """The name of each field in which the schema lets free text through."""
    if isinstance(schema, list):
        return {field for each in schema for field in text_fields(each, document, name)}
    if not isinstance(schema, dict) or schema.keys() & {"enum", "const"}:
        return set()
    if "$ref" in schema:
        named = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        return text_fields(named, document, name)
    is_free = not schema or schema.get("type") == "string" or schema.get("additionalProperties")
    inner = [schema.get(key) for key in ("anyOf", "oneOf", "allOf", "items", "schema")]
    found = text_fields(inner, document, schema.get("name", name))
    for field, each in schema.get("properties", {}).items():
        found |= text_fields(each, document, field)
    return found | ({name} if is_free and name else set())


def give_a_history(daemon):
    """One of most things, so that replies have rows. Gives the values that name them."""
    subprocess.run(["git", "init", "-q", "--bare", pins(daemon)["remote"]], check=True)
    shop, desk = Connector(daemon, "shop"), Desk(daemon, "shop")
    shop.receive(read("held", 1) | {"scripts/tool.py": "print(1)\n"})
    shop.write(read("sales", {"total": 5}) | {"NOTES.md": "Totals are in cents.\n"})
    shop.answer("sales")
    desk.post("inject-component", connector="shop", html="<p>Hello</p>", id="panel")
    desk.do("open edit save " * 4)
    queued = desk.post("submit", actions=[{"type": "core.prompt", "prompt": "Look at the totals"}])
    with Session(daemon, daemon.project) as session:
        session.prompt("What are the shop's sales?")
        session.call("icc_exec", code="__action = {'ok': True}", intent_signature="shop.write.pay")
        session.call("icc_span_open", intent_signature="depot.read.stock")
        session.bash("echo 3")
        session.call("icc_span_close", outcome="success")
    risk = desk.post("control-plane/risk/add", text="The totals may be stale")["risk"]
    with Person(daemon) as person:
        person.has_said().mine()
        rule = person.rule(TESTS["text"])
    task = Project(daemon, daemon.project).take(done=["Lesson: totals are in cents."])
    suggestion = Past(daemon).found()
    return {
        **dict.fromkeys(["intent", "intent_signature", "key"], "shop.read.sales"),
        **dict.fromkeys(["job_id", "pattern_id", "version_id", "note_id", "enrolment_id"], 1),
        "connector": "shop",
        "target_profile": "default",
        "session_id": session.id,
        "action_id": queued["actions"][0]["action_id"],
        "delta_id": "d1",
        "risk_id": risk["risk_id"],
        "rule_id": rule["rule_id"],
        "task_id": task["task_id"],
        "name": suggestion["id"],
        "seen": suggestion["seen"],
        "author": "Ann <ann@example.com>",
    }
