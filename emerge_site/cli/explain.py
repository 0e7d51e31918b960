"""`emerge explain`: the evidence on one intent, for finding out why it stands where it does."""

from collections.abc import Iterator
from typing import Any

import click

from emerge_site.cli.client import DaemonClient
from emerge_site.cli.printing import as_text, json_option, say, say_json
from policy.signatures import Signature

_LATEST = 5
_LONGEST = 240


@click.command()
@click.argument("intent")
@json_option
def explain(intent: str, as_json: bool) -> None:
    """Show what an intent still needs, and its latest versions, moves, runs and spans."""
    signature, client = Signature.parse(intent), DaemonClient.find()
    name = str(signature)
    # This one takes up hand edits, and refuses an unknown intent.
    versions = client.get("/api/pipelines/versions", intent=name, limit=_LATEST)["versions"]
    history = client.get("/api/control-plane/intent-history", intent=name, limit=_LATEST)
    report = client.get("/api/policy", connector=signature.connector)

    def latest(route: str) -> dict[str, Any]:
        return client.get(f"/api/control-plane/{route}", intent=name, limit=_LATEST)

    facts = {
        "ok": True,
        "intent": next(entry for entry in report["intents"] if entry["key"] == name),
        "problems": report["problems"],
        "versions": versions,
        "moves": history["transition_history"][::-1],
        "code_runs": latest("exec-events")["events"],
        "pipeline_runs": latest("pipeline-events")["events"],
        "spans": latest("spans")["spans"],
    }
    if as_json:
        say_json(facts)
        return
    for line in _standing(facts["intent"], facts["problems"]):
        say(line)
    for part, describe in _PARTS.items():
        if facts[part]:
            say(f"{part.replace('_', ' ').capitalize()}, newest first:")
        for item in facts[part]:
            say(f"  {describe(item)}")


def _standing(intent: dict[str, Any], problems: list[str]) -> Iterator[str]:
    frozen = ", and frozen there" if intent["frozen"] else ""
    yield f"{intent['key']} is {intent['stage']}{frozen}."
    yield (
        f"Attempts: {intent['attempts']}, successes: {intent['successes']}, "
        f"human fixes: {intent['human_fixes']}"
    )
    if intent["composed_from"]:
        yield f"Its stage is the lowest of: {', '.join(intent['composed_from'])}"
    if intent["still_needed"]:
        yield f"Still needed: {'; '.join(intent['still_needed'])}"
    if intent["synthesis_skipped_reason"]:
        yield f"Synthesis job: {intent['synthesis_skipped_reason']}"
    for run in intent["unknown_writes"]:
        yield f"Unknown outcome: run {run}"
    for problem in problems:
        yield f"Problem: {problem}"


def _version(version: dict[str, Any]) -> str:
    kind = "writes" if version["writes"] else "reads"
    head = f"{version['version']} {version['state']}, {version['origin']}, {kind}"
    why = version["suspended_reason"] or " ".join(version["findings"])
    return _line(f"{head}, runs in {version['place'] or 'any project'}", why)


def _move(move: dict[str, Any]) -> str:
    return _line(f"{move['from_stage']} to {move['to_stage']}, {move['reason']}", move["detail"])


def _run(run: dict[str, Any]) -> str:
    error = " ".join([run["error_class"], run["error"].strip().rpartition("\n")[2]]).strip()
    shadow = " as a shadow" if run["kind"] == "shadow" else ""
    return _line(
        f"{run['id']} {run['outcome']}{shadow} in {run['folder']}",
        error or run["code"] or as_text(run["args"]),
    )


def _span(span: dict[str, Any]) -> str:
    return _line(span["outcome"], as_text(span["args"]))


def _line(head: str, detail: str) -> str:
    detail = " ".join(detail.split())
    if len(detail) > _LONGEST:
        detail = f"{detail[:_LONGEST]}…"
    return f"{head}: {detail}" if detail else head


_PARTS = {
    "versions": _version,
    "moves": _move,
    "code_runs": _run,
    "pipeline_runs": _run,
    "spans": _span,
}
