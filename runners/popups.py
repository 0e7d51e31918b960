"""Asking a person, in a window on a runner or else in the cockpit.

Only a person's own act is an answer. Every other ending has its own state, and no value.
"""

import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Literal, Self

from django.conf import settings
from django.db import connection, transaction
from django.dispatch import receiver
from django.utils import timezone
from pydantic import (
    Base64Bytes,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from journal import cluster, events
from journal.errors import ConflictError, EmergeError, InvalidInputError, NotFoundError
from journal.redaction import redact
from journal.signals import daemon_gone, daemon_starting, daemon_stopping
from runners import links, uploads
from runners.models import Runner
from runners.models.questions import Question, QuestionState
from runners.uploads import Attachment, Claim

CONFIRMED = "confirmed"
LONGEST_TEXT = 20_000
MOST_ATTACHMENTS = 10
# A runner closes its own window on time. These are for the answer's way back, and its files'.
_GRACE_S, _UPLOAD_GRACE_S = 10, 120
# Nobody would see a toast that the cockpit showed for a few seconds.
_TOAST_IN_COCKPIT = timedelta(hours=1)
# An answer that another server process took is found by looking.
_LOOK_S = 1.0

Option = Annotated[str, Field(min_length=1, max_length=200)]


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    type: Literal["choice", "input", "confirm", "info", "toast"]
    title: str = Field("", max_length=200)
    body: str = Field("", max_length=LONGEST_TEXT)
    options: list[Option] = Field([], max_length=12)
    prefill: str = Field("", max_length=LONGEST_TEXT)
    timeout_s: float = Field(30, gt=0, le=3600)

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not (self.title.strip() or self.body.strip()):
            raise ValueError("give a title or a body")
        if (self.type == "choice") != bool(self.options):
            raise ValueError("a choice needs options, and no other type takes them")
        if len({option.strip() for option in self.options} - {""}) != len(self.options):
            raise ValueError("the options must differ from each other, and none may be blank")
        return self


@dataclass(frozen=True)
class Answer:
    spec: Spec
    state: QuestionState
    # Empty if it was never asked, because the runner was offline.
    popup_id: str = ""
    value: str = ""
    attachments: list[Attachment] = field(default_factory=list)
    answered_by: str = ""
    in_cockpit: bool = False
    # Why it was lost, or which files could not be attached.
    problem: str = ""

    @property
    def consented(self) -> bool:
        return self.spec.type == "confirm" and self.state == QuestionState.ANSWERED

    @property
    def declined(self) -> bool:
        """The person said no, which is more than not saying yes."""
        return self.state == QuestionState.DECLINED


@dataclass
class _Asker:
    """A call that waits in this process. What it is handed is never stored unredacted."""

    spec: Spec
    settled: threading.Event = field(default_factory=threading.Event)
    value: str | None = None
    problem: str = ""


_askers: dict[str, _Asker] = {}


def ask(runner: Runner | None, spec: Spec, *, actor: str = "emerge") -> Answer:
    """Block until it is settled, unless it is a toast. With no runner, ask in the cockpit."""
    if runner and not links.of(runner).online:
        return Answer(spec, QuestionState.LOST, problem=f"The runner {runner.name} is offline.")
    popup_id = uuid.uuid4().hex
    asker = _askers[popup_id] = _Asker(spec)
    try:
        question = _open(popup_id, runner, spec, actor)
        if runner and not question.in_cockpit:
            threading.Thread(target=_show, args=[popup_id, runner, spec], daemon=True).start()
        while question.state == QuestionState.ASKED:
            left_s = (question.due - timezone.now()).total_seconds()
            if left_s <= 0:
                _settle(question, QuestionState.TIMED_OUT)
            else:
                asker.settled.wait(min(left_s, _LOOK_S))
            question.refresh_from_db()
    finally:
        del _askers[popup_id]
    return _collect(question, asker)


def answer_in_cockpit(popup_id: str, value: str, *, actor: str) -> Question:
    """`value` is an option, the text, or for a confirmation "confirmed" or ""."""
    question = _in_cockpit(popup_id)
    return _or_too_late(question, _answer(question, value, actor))


def pick_in_cockpit(popup_id: str, index: int, *, actor: str) -> Question:
    question = _in_cockpit(popup_id)
    if not 0 <= index < len(question.options):
        raise InvalidInputError("The question has no such option.")
    return _or_too_late(question, _settle(question, QuestionState.ANSWERED, actor, picked=index))


def dismiss_in_cockpit(popup_id: str, *, actor: str) -> Question:
    question = _in_cockpit(popup_id)
    return _or_too_late(question, _settle(question, QuestionState.DISMISSED, actor))


def answer_from(runner: Runner, popup_id: str, value: str, claims: Sequence[Claim]) -> None:
    """As Emerge 0.3's runner answers, for which an empty value is a closed window."""
    question = Question.objects.filter(popup_id=popup_id, runner=runner, in_cockpit=False).first()
    if question is None:
        raise NotFoundError("This runner was asked no question with that popup_id.")
    if value or claims:
        attachments = [uploads.claimed_by(runner, claim) for claim in claims]
        settled = _answer(question, value, _operator_of(runner), attachments)
    else:
        settled = _settle(question, QuestionState.DISMISSED, _operator_of(runner))
    _or_too_late(question, settled)


@transaction.atomic
def _open(popup_id: str, runner: Runner | None, spec: Spec, actor: str) -> Question:
    in_cockpit = runner is None or not runner.display
    lasts = _time_in_cockpit(spec) if in_cockpit else timedelta(seconds=_time_on_runner_s(spec))
    question = Question.objects.create(
        popup_id=popup_id,
        runner=runner,
        daemon=cluster.ID,
        in_cockpit=in_cockpit,
        type=spec.type,
        title=redact(spec.title),
        body=redact(spec.body),
        options=[redact(option) for option in spec.options],
        prefill=redact(spec.prefill),
        due=timezone.now() + lasts,
        state=QuestionState.SHOWN if spec.type == "toast" else QuestionState.ASKED,
    )
    _record("popup_shown", question, actor, in_cockpit=in_cockpit)
    return question


def _time_in_cockpit(spec: Spec) -> timedelta:
    return _TOAST_IN_COCKPIT if spec.type == "toast" else timedelta(seconds=spec.timeout_s)


def _time_on_runner_s(spec: Spec) -> float:
    return spec.timeout_s + (_UPLOAD_GRACE_S if spec.type == "input" else _GRACE_S)


class _File(BaseModel):
    name: str
    data: Base64Bytes


class _Result(BaseModel):
    """What runners/remote/popups.py returns. Its errors have only `error`."""

    action: Literal["answered", "dismissed", "timed_out", "unshown"] = "unshown"
    value: str = ""
    attachments: list[Claim] = Field([], max_length=MOST_ATTACHMENTS)
    # A direct runner has no way to upload.
    files: list[_File] = Field([], max_length=MOST_ATTACHMENTS)
    error: str = ""


def _show(popup_id: str, runner: Runner, spec: Spec) -> None:
    command = {
        "type": "notify",
        "popup_id": popup_id,
        "ui_spec": spec.model_dump(),
        "upload_max_bytes": settings.EMERGE_UPLOAD_MAX_BYTES,
    }
    question = Question.objects.select_related("runner").get(popup_id=popup_id)
    try:
        # A little longer than the question lasts, so that silence counts as a time-out.
        reply = links.of(runner).call(command, timeout_s=_time_on_runner_s(spec) + _GRACE_S)
        _take(question, runner, spec, _Result.model_validate(reply))
    except ValidationError as error:
        problem = InvalidInputError.about("The runner's answer is not valid", error)
        _settle(question, QuestionState.LOST, problem=str(problem))
    except (EmergeError, OSError) as error:
        _settle(question, QuestionState.LOST, problem=str(error))
    finally:
        connection.close()


def _take(question: Question, runner: Runner, spec: Spec, result: _Result) -> None:
    operator = _operator_of(runner)
    if result.action == "unshown":
        _move_to_cockpit(question, spec, result.error)
    elif spec.type == "toast":
        return
    elif result.action == "timed_out":
        _settle(question, QuestionState.TIMED_OUT)
    elif result.action == "dismissed":
        _settle(question, QuestionState.DISMISSED, operator)
    else:
        attachments = [uploads.claimed_by(runner, claim) for claim in result.attachments]
        attachments += [uploads.store(runner, f.name, len(f.data), [f.data]) for f in result.files]
        _answer(question, result.value, operator, attachments, result.error)


@transaction.atomic
def _move_to_cockpit(question: Question, spec: Spec, reason: str) -> None:
    due = question.asked_at + _time_in_cockpit(spec)
    if Question.objects.open().filter(pk=question.pk).update(in_cockpit=True, due=due):
        _record("popup_moved", question, "emerge", reason=reason[:500])


def _answer(
    question: Question,
    value: str,
    actor: str,
    attachments: Sequence[Attachment] = (),
    problem: str = "",
) -> bool:
    if question.type == "input":
        if len(value) > LONGEST_TEXT or value != value.encode(errors="replace").decode():
            raise InvalidInputError(f"An answer is text of up to {LONGEST_TEXT} characters.")
        return _settle(question, QuestionState.ANSWERED, actor, value, attachments, problem)
    if attachments:
        raise InvalidInputError("Only the answer to an input popup can have attachments.")
    if question.type == "choice":
        asker = _askers.get(question.popup_id)
        for options in (asker.spec.options if asker else [], question.options):
            if options.count(value) == 1:
                return _settle(question, QuestionState.ANSWERED, actor, picked=options.index(value))
        raise InvalidInputError(f"The answer is none of the options: {question.options}.")
    if question.type != "confirm":
        return _settle(question, QuestionState.ANSWERED, actor)
    if value not in (CONFIRMED, ""):
        raise InvalidInputError(f'The answer to a confirmation is "{CONFIRMED}", or "" for no.')
    state = QuestionState.ANSWERED if value else QuestionState.DECLINED
    return _settle(question, state, actor, value)


@transaction.atomic
def _settle(
    question: Question,
    state: QuestionState,
    actor: str = "",
    value: str = "",
    attachments: Sequence[Attachment] = (),
    problem: str = "",
    picked: int | None = None,
) -> bool:
    """False if it was settled already, or if a person's answer comes after its time."""
    rows = Question.objects.open() if actor else Question.objects.filter(state=QuestionState.ASKED)
    asker = _askers.get(question.popup_id)
    if not rows.filter(pk=question.pk).update(
        state=state,
        # An asker in another process redacts it, once it has read it.
        value=redact(value) if asker else value,
        picked=picked,
        attachments=[attachment.model_dump() for attachment in attachments],
        answered_by=actor,
    ):
        return False
    _record("popup_settled", question, actor or "emerge", state=state.value, problem=problem[:500])
    if asker:
        asker.value, asker.problem = value, problem
        transaction.on_commit(asker.settled.set)
    return True


def _collect(question: Question, asker: _Asker) -> Answer:
    value = asker.value
    if value is None:
        value = question.value
        Question.objects.filter(pk=question.pk).exclude(value="").update(value=redact(value))
    return Answer(
        asker.spec,
        QuestionState(question.state),
        question.popup_id,
        value if question.picked is None else asker.spec.options[question.picked],
        [Attachment.model_validate(attachment) for attachment in question.attachments],
        question.answered_by,
        question.in_cockpit,
        asker.problem,
    )


def _in_cockpit(popup_id: str) -> Question:
    question = Question.objects.filter(popup_id=popup_id).first()
    if question is None:
        raise NotFoundError("There is no such question. /api/questions lists them.")
    if not question.in_cockpit:
        raise ConflictError("That question is for the operator, on the runner's own screen.")
    return question


def _or_too_late(question: Question, settled: bool) -> Question:
    question.refresh_from_db()
    if not settled:
        raise ConflictError("That question is no longer open, so this answer changed nothing.")
    return question


def _operator_of(runner: Runner) -> str:
    return f"operator of {runner.name}"


def _record(kind: str, question: Question, actor: str, **data: object) -> None:
    events.record(
        kind,
        subject=question.runner.name if question.runner else "",
        actor=actor,
        popup_id=question.popup_id,
        type=question.type,
        title=question.caption,
        **data,
    )


@receiver([daemon_starting, daemon_gone])
def _lose_the_last_daemons(**kwargs: object) -> None:
    for question in cluster.orphaned(Question.objects.filter(state=QuestionState.ASKED)):
        _settle(question, QuestionState.LOST, problem="The daemon was restarted.")


@receiver(daemon_stopping)
def _lose_ours(**kwargs: object) -> None:
    for question in Question.objects.filter(popup_id__in=list(_askers)):
        _settle(question, QuestionState.LOST, problem="The daemon is stopping.")
