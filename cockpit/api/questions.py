from typing import Self

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, model_validator

from cockpit.api.conventions import Body, Limit, Offset, Success, actor_of, epoch_ms
from runners import popups
from runners.models.questions import Question, QuestionState
from runners.uploads import Attachment

router = Router(tags=["questions"])


class QuestionEntry(BaseModel):
    popup_id: str
    runner_id: str | None
    in_cockpit: bool
    type: str
    title: str
    body: str
    options: list[str]
    prefill: str
    state: QuestionState
    value: str
    attachments: list[Attachment]
    answered_by: str
    asked_at_ms: int
    due_ms: int

    @classmethod
    def of(cls, question: Question) -> "QuestionEntry":
        picked = question.picked
        derived = {
            "runner_id": question.runner.name if question.runner else None,
            "value": question.value if picked is None else question.options[picked],
            "asked_at_ms": epoch_ms(question.asked_at),
            "due_ms": epoch_ms(question.due),
        }
        return cls.model_validate(vars(question) | derived)


class QuestionList(Success):
    question_count: int
    questions: list[QuestionEntry]


class OneQuestion(Success):
    question: QuestionEntry


class Reply(Body):
    value: str | None = None
    dismiss: bool = False

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if self.dismiss == (self.value is not None):
            raise ValueError("send either value or dismiss")
        return self


@router.get("/questions", response=QuestionList)
def list_questions(
    request: HttpRequest, open: bool = False, offset: Offset = 0, limit: Limit = 100
) -> QuestionList:
    """What people were asked, newest first. `open` keeps those that can still be answered."""
    found = Question.objects.open() if open else Question.objects.all()
    page = found.select_related("runner").order_by("-pk")[offset : offset + limit]
    return QuestionList(question_count=found.count(), questions=[*map(QuestionEntry.of, page)])


@router.post("/questions/{popup_id}", response=OneQuestion)
def answer_question(request: HttpRequest, popup_id: str, reply: Reply) -> OneQuestion:
    """Answer one that is in the cockpit: an option, the text, or "confirmed" ("" says no)."""
    if reply.value is None:
        question = popups.dismiss_in_cockpit(popup_id, actor=actor_of(request))
    else:
        question = popups.answer_in_cockpit(popup_id, reply.value, actor=actor_of(request))
    return OneQuestion(question=QuestionEntry.of(question))
