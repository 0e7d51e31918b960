"""Answering a question that no runner could show."""

from django.http import HttpRequest, HttpResponse
from django.urls import path

from cockpit.api.conventions import actor_of
from cockpit.api.questions import QuestionEntry
from cockpit.pages.frame import Context, change, done, screen
from journal.errors import InvalidInputError, NotFoundError
from runners import popups
from runners.models.questions import Question


@screen("cockpit/monitors/question_page.html")
def question(request: HttpRequest, popup_id: str) -> Context:
    found = Question.objects.select_related("runner").filter(popup_id=popup_id).first()
    if found is None:
        raise NotFoundError("There is no such question.")
    return {
        "question": found,
        "answer": QuestionEntry.of(found).value,
        "is_open": Question.objects.for_cockpit().filter(pk=found.pk).exists(),
    }


@change
def answer(request: HttpRequest, popup_id: str) -> HttpResponse:
    sent, actor = request.POST, actor_of(request)
    if "dismiss" in sent:
        popups.dismiss_in_cockpit(popup_id, actor=actor)
        return done("Closed, with no answer.")
    if (option := sent.get("option", "")).isdecimal() and len(option) < 3:
        popups.pick_in_cockpit(popup_id, int(option), actor=actor)
    elif "value" in sent:
        popups.answer_in_cockpit(popup_id, str(sent["value"]).replace("\r\n", "\n"), actor=actor)
    else:
        raise InvalidInputError("Nothing was answered. Press one of the question's buttons.")
    return done("Answered.")


urlpatterns = [
    path("monitors/questions/<slug:popup_id>", question, name="question"),
    path("monitors/questions/<slug:popup_id>/answer", answer, name="answer_question"),
]
