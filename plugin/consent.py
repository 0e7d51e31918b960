"""The calls that only a person may allow, and the proof that one did.

A yes is for one question, which names exactly what will happen. The proof is that question's
digest: a hook puts it on the call that it had the client ask about, or an elicitation returns it.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from connectors.models import Conflict, Hub
from journal.errors import ConflictError, EmergeError
from memory.mining import plans
from pipelines import edits, files, versions
from pipelines.definitions import definition_of
from pipelines.models import Version
from plugin.prose import clipped
from policy.lifecycle import Stage
from policy.models import Intent
from policy.signatures import Signature
from runners.places import Caller


@dataclass(frozen=True)
class Question:
    text: str
    # How a person does the same without an agent.
    by_hand: str = ""

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode(errors="backslashreplace")).hexdigest()


ABOUT_INGESTING = Question(
    "Read the logs of your coding agents on this machine? Emerge keeps the messages that you "
    "typed, with secrets taken out, until you forget them. This sends nothing anywhere.",
    "The user can run `emerge logs ingest`.",
)


class ConsentNeededError(ConflictError):
    def __init__(self, question: Question) -> None:
        super().__init__(
            f"Nothing was done: this needs a person's yes, and none was given. {question.by_hand}"
        )
        self.question = question


def require(question: Question, caller: Caller) -> None:
    if caller.consent != question.digest:
        raise ConsentNeededError(question)


def question_before(tool: str, given: Mapping[str, Any], caller: Caller) -> Question | None:
    """What the client must ask before this call to one of our tools."""
    if tool == "icc_hub" and given.get("action") == "resolve":
        choice, named = (clipped(str(given.get(k)), 60) for k in ("resolution", "conflict_id"))
        conflict = Conflict.objects.without_texts().filter(conflict_id=named).first()
        about = f" It is in {conflict.name}. {conflict.summary}" if conflict else ""
        return Question(f"Resolve the hub's conflict {named} as {choice}?{about}")
    if tool == "icc_hub" and given.get("action") == "configure" and given.get("auto_approve"):
        return about_auto_approve(given)
    if tool == "icc_memory":
        return _about_memory(given)
    if tool != "icc_span_approve":
        return None
    try:
        signature = Signature.parse(str(given.get("intent_signature", "")))
        return about_approving(awaiting_approval(signature, caller))
    except EmergeError as refusal:
        return Question(f"Approve a pipeline? As things stand this will be refused: {refusal}")


def awaiting_approval(signature: Signature, caller: Caller) -> Version:
    edits.take_up(signature)
    intent = Intent.objects.named(signature)
    if intent.stage != Stage.STABLE:
        raise ConflictError(
            f"{intent} is {intent.stage}, not stable. "
            f"A person can approve its pipeline at any stage with `emerge approve {intent}`."
        )
    return versions.next_pending(intent, caller.place())


def about_auto_approve(given: Mapping[str, Any]) -> Question:
    remote = given.get("remote") or Hub.objects.values_list("remote", flat=True).first()
    return Question(
        f"Approve every pipeline that comes from {clipped(str(remote), 300)}, from now on and "
        "unread? Whoever can push there can then run code as you.",
        "The user can run `emerge hub configure --auto-approve`.",
    )


def about_approving(version: Version) -> Question:
    change = version.observed_change or definition_of(version).change
    where = " and ".join(files.paths_of(version).values()) or "the cockpit"
    return Question(
        f"Approve version {version} of {version.intent}? It will run with no model, and "
        f"{f'it can make changes ({change})' if change else 'its text shows no change'}. "
        f"Read it in {where}.",
        f"The user can run `emerge approve {version.intent} --version {version}`.",
    )


def about_mining(plan: plans.Plan) -> Question:
    return Question(
        f"Mine your profile by the {plan.mode} plan {plan.plan_hash}? Your agent's model reads "
        f"the messages that you typed. It costs {plan.cost}.",
        f"The user can run `emerge profile plan --approve {plan.plan_hash}`.",
    )


def _about_memory(given: Mapping[str, Any]) -> Question | None:
    if given.get("action") != "approve":
        return ABOUT_INGESTING if given.get("action") == "ingest" else None
    try:
        plan = plans.named(str(given.get("plan_hash", "")))
    except EmergeError:
        # The tool refuses it too, and says why.
        return None
    return about_mining(plan) if plan.needs_a_yes else None
