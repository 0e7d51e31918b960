"""The hooks around a person's say: permission prompts, refusals and elicitations."""

from dataclasses import replace

from django.conf import settings

from journal import events
from journal.errors import EmergeError
from pipelines import edits, plans
from pipelines.changes import imports_unseen_code
from pipelines.models import Version
from plugin import consent, shells, tool_uses
from plugin.hooks import tool_calls
from plugin.hooks.payloads import PLUGIN_PREFIX, SERVER, Output, Payload
from plugin.models import Reconciled, UseState
from plugin.prose import clipped
from policy.lifecycle import Stage
from policy.models import Intent
from policy.signatures import Mode, Signature
from runners.places import DEFAULT_PROFILE, Place


def requested(payload: Payload) -> Output | None:
    if question := consent.question_before(payload.tool, payload.tool_input, payload.caller):
        tool_uses.note_prompt(payload.caller, question.digest)
    # The client suggests no rule to add where one of the user's own rules says to ask.
    if payload.permission_suggestions and _is_harmless(payload):
        return payload.output(decision={"behavior": "allow"})
    return None


def denied(payload: Payload) -> Output | None:
    tool_calls.note_end(payload, UseState.DENIED, f"It was refused: {payload.reason}")
    return payload.output(retry=_is_harmless(payload))


def elicitation(payload: Payload) -> Output | None:
    """With nobody there to answer, the answer is no."""
    if settings.EMERGE_CI and payload.mcp_server_name == SERVER:
        return payload.output(action="decline")
    return None


def elicitation_result(payload: Payload) -> None:
    if payload.mcp_server_name == SERVER:
        action = clipped(payload.action, 20)
        events.record("question_answered", subject=payload.session_id, actor="agent", action=action)


def _is_harmless(payload: Payload) -> bool:
    """Bookkeeping, or a call that can at most run a proven read."""
    # Any project may name a server of its own "emerge".
    if not payload.tool_name.startswith(PLUGIN_PREFIX):
        return False
    if payload.tool in ("icc_find", "icc_span_close", "load_emulo_profile"):
        return True
    if payload.tool == "icc_memory":
        # All but these need an approved plan, or show no message and change nothing.
        return payload.tool_input.get("action") not in ("ingest", "approve", "archive")
    if payload.tool == "icc_reconcile":
        # This form counts as one more success, and so could earn a stage.
        given = payload.tool_input
        return not (given.get("outcome") == Reconciled.CONFIRM and given.get("intent_signature"))
    if payload.tool not in ("icc_run", "icc_span_open"):
        return False
    try:
        signature = Signature.parse(str(payload.tool_input.get("intent_signature", "")))
        return signature.mode is Mode.READ and _only_reads(signature, payload)
    except EmergeError:
        return False


def _only_reads(signature: Signature, payload: Payload) -> bool:
    edits.take_up(signature)
    intent = Intent.objects.filter(signature=str(signature)).first()
    if intent is None or not Stage(intent.stage).proven:
        # No pipeline answers a span yet.
        return payload.tool == "icc_span_open"
    if not intent.composite and not Version.objects.active().filter(intent=intent).exists():
        return True
    caller = replace(payload.caller, shell=shells.shell_of(payload.session_id))
    profile = str(payload.tool_input.get("target_profile") or DEFAULT_PROFILE)
    place = caller.here() if payload.tool == "icc_span_open" else caller.place(profile)
    plan = plans.plan_for(signature, place)
    return not plan.change and _is_in_sight(plan, place)


def _is_in_sight(plan: plans.Plan, place: Place) -> bool:
    """A module of the project or of a third party may do anything with an argument."""
    for leaf in plan.leaves():
        steps = leaf.definition.steps
        if any(map(imports_unseen_code, steps.code() if steps else [leaf.definition.source])):
            return False
        for called in filter(None, steps.calls() if steps else []):
            if not _is_in_sight(plans.plan_for(Signature.parse(called), place), place):
                return False
    return True
