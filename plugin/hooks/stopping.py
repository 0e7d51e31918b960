"""The hooks by which an agent is reminded, once, of a span that it has left open."""

from pipelines import span_log
from plugin import conversations, deltas
from plugin.hooks.payloads import Output, Payload
from plugin.prose import clipped
from runners import sessions


def stop(payload: Payload) -> Output | None:
    return None if payload.stop_hook_active else _block_once(payload, "stop", "stop")


def subagent_stop(payload: Payload) -> Output | None:
    # Compaction stops a helper of its own, which has no type.
    if not (payload.agent_id and payload.agent_type):
        return None
    if blocked := stop(payload):
        return blocked
    if span := span_log.open_span_of(payload.agent):
        span_log.abandon(span, "its subagent finished without closing it")
    sessions.end(payload.agent)
    return None


def task_completed(payload: Payload) -> Output | None:
    blocked = _block_once(payload, "task", "mark the task as completed")
    if payload.task_subject and not blocked:
        deltas.add_task(payload.agent, deltas.TASK_COMPLETED, payload.task_subject)
    return blocked


def stop_failure(payload: Payload) -> None:
    if span := span_log.open_span_of(payload.agent):
        span_log.abandon(span, f"the model's API failed ({clipped(payload.error, 60)})")


def _block_once(payload: Payload, occasion: str, then: str) -> Output | None:
    span = span_log.open_span_of(payload.agent)
    key = f"{conversations.EVER}{occasion}:{span}"
    if span is None or not conversations.is_news(payload.agent, key):
        return None
    reason = (
        f"Your Emerge span for {span.signature} is still open. If its task is over, call "
        f"icc_span_close with how it really went (success, failure or aborted). Then {then}."
    )
    return {"decision": "block", "reason": reason}
