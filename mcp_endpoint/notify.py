"""The tool that asks a person. Its reply has Emerge 0.3's fields, and says the rest in words."""

from pydantic import BaseModel, Field

from journal.errors import InvalidInputError
from mcp_endpoint.tool import Input, Tool
from runners import links, popups, routing
from runners.models.questions import QuestionState
from runners.places import Caller
from runners.popups import Answer, Spec
from runners.uploads import Attachment

_NO_CONSENT = "This is not consent, and nothing was chosen. Do not go ahead with what you asked."
_ENDINGS = {
    QuestionState.DISMISSED: "The person closed it without answering.",
    QuestionState.TIMED_OUT: "Nobody answered in time.",
    QuestionState.LOST: "No answer came.",
}


class NotifyInput(Input):
    runner_profile: str = Field(description="A profile or a runner id. `local` is the cockpit.")
    ui_spec: Spec


class NotifyReply(BaseModel):
    ok: bool
    outcome: str = ""
    value: str | None = None
    attachments: list[Attachment] = []
    popup_id: str = ""
    answered_by: str = ""
    in_cockpit: bool = False
    timed_out: bool = False
    error: str = ""
    note: str = ""


def runner_notify(given: NotifyInput, caller: Caller) -> NotifyReply:
    """Ask the person at a runner, and wait up to timeout_s. With no display there, it is asked in
    the cockpit. `value` is the option picked, the text typed, or "confirmed". A toast returns at
    once. Only outcome "answered" is an answer: a no, a closed window or a time-out is never
    consent."""
    try:
        runners = routing.runners_for(given.runner_profile)
    except InvalidInputError as error:
        return _reply_to(Answer(given.ui_spec, QuestionState.LOST, problem=str(error)))
    runner = max(runners, key=lambda each: (links.of(each).online, each.display), default=None)
    return _reply_to(popups.ask(runner, given.ui_spec, actor="agent"))


def _reply_to(answer: Answer) -> NotifyReply:
    state = answer.state
    reply = NotifyReply(ok=state not in _ENDINGS)
    if answer.in_cockpit:
        reply.in_cockpit = True
    if state == QuestionState.SHOWN:
        return reply
    reply.outcome, reply.value = state.value, answer.value if answer.answered_by else None
    if answer.popup_id:
        reply.popup_id = answer.popup_id
    if reply.ok:
        reply.attachments, reply.answered_by = answer.attachments, answer.answered_by
        if answer.declined or answer.problem:
            reply.note = answer.problem or "The person said no. Do not go ahead."
        return reply
    reply.note = " ".join(filter(None, [_ENDINGS[state], answer.problem, _NO_CONSENT]))
    if state == QuestionState.TIMED_OUT:
        reply.timed_out = True
    elif state == QuestionState.LOST:
        reply.error = "runner_disconnected" if answer.popup_id else "runner_not_connected"
    return reply


TOOLS = [Tool.of(runner_notify, "Ask the operator")]
