"""The hooks of a session's start, prompts, compaction and end."""

from django.db import transaction
from django.db.models import F

from journal import events
from memory.signals import session_ended
from pipelines import span_log
from plugin import archiving, capture, context, conversations, deltas, shells, state
from plugin.hooks.payloads import Output, Payload
from plugin.models import Conversation
from plugin.prose import clipped

# Only this tells a monitor's line or a subagent's report from what a person typed.
_INJECTED_TURN = "<task-notification>"


def set_up(payload: Payload) -> Output:
    return {"systemMessage": "Emerge is running. `emerge doctor` checks its set-up."}


def start(payload: Payload) -> Output | None:
    conversation = conversations.seen(payload.session_id, payload.cwd)
    if payload.environment:
        shells.remember(payload.session_id, payload.environment)
        capture.note_start(payload.session_id, payload.environment)
    if payload.source != "compact":
        conversations.abandon_spans(payload.session_id, "its session was left and started again")
        return None
    conversations.forget(payload.agent)
    if payload.agent_id:
        return payload.output(additionalContext=state.recovery_token(payload.agent))
    restored = context.after_compaction(conversation)
    context.mark_as_told(conversation, restored)
    return payload.output(additionalContext=restored.text)


def end(payload: Payload) -> None:
    shells.forget(payload.session_id)
    conversations.end(payload.session_id, clipped(payload.reason, 100))
    session_ended.send(Conversation)
    archiving.archive(payload.session_id)


def prompt(payload: Payload) -> Output | None:
    if span := span_log.open_span_of(payload.agent):
        span_log.note_gap(span, "a new prompt came in the middle of it")
    if payload.agent_id or payload.prompt.lstrip().startswith(_INJECTED_TURN):
        return None
    conversation = conversations.seen(payload.session_id, payload.cwd)
    capture.directives_of(conversation, payload.prompt)
    made = context.for_prompt(conversation, payload.prompt)
    with transaction.atomic():
        Conversation.objects.filter(pk=conversation.pk).update(prompts=F("prompts") + 1)
        context.mark_as_told(conversation, made)
    return payload.output(additionalContext=made.text)


def before_compaction(payload: Payload) -> None:
    """Any output would join the summariser's instructions, so SessionStart does the restoring.

    Should that hook be lost, the next prompt does.
    """
    conversations.forget(payload.agent)
    archiving.archive(payload.session_id)


@transaction.atomic
def after_compaction(payload: Payload) -> None:
    conversation = conversations.seen(payload.session_id, payload.cwd)
    Conversation.objects.filter(pk=conversation.pk).update(compactions=F("compactions") + 1)
    trigger = clipped(payload.trigger, 100)
    events.record("session_compacted", subject=payload.session_id, actor="agent", trigger=trigger)


def instructions_loaded(payload: Payload) -> Output | None:
    span = span_log.open_span_of(payload.agent)
    if span and conversations.is_news(payload.agent, f"instructions:{span}"):
        return {"systemMessage": f"Emerge is recording a span for {span.signature}."}
    return None


def subagent_start(payload: Payload) -> Output | None:
    if not (span := span_log.open_span_of(payload.session_id)):
        return None
    return payload.output(
        additionalContext=f"Emerge: the span for {span.signature} is your parent's. "
        "Leave it open. A span that you open is your own."
    )


def task_created(payload: Payload) -> None:
    deltas.add_task(payload.agent, deltas.TASK_CREATED, payload.task_subject)
