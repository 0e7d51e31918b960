"""What comes up from a runner: heartbeats, results and operator events."""

import json
from collections.abc import Iterable
from typing import Any

from django.db import transaction
from pydantic import BaseModel, Field, ValidationError

from journal import events
from journal.errors import InvalidInputError
from journal.redaction import redact
from runners import links, relays
from runners.models import LateResult, Runner
from runners.operators import intake
from runners.remote_kernel import About, Answer

_LONGEST_SUMMARY = 2000
_MOST_PROBLEMS = 20


class Result(BaseModel):
    id: str = Field(max_length=64)
    about: About | None = None
    result: dict[str, Any]


class Delivery(BaseModel):
    """With no results it is a heartbeat."""

    instance: str = Field(max_length=64)
    problems: list[str] = []
    results: list[Result] = []
    # The process is ending, and has no more results.
    stopped: bool = False


def is_for_this_daemon(delivery: Delivery) -> bool:
    return not any(relays.is_for_another(each.id) for each in delivery.results)


def hand_over(runner: Runner, delivery: Delivery) -> list[Result]:
    """Give each result to whoever waits for it. Those that are late come back.

    It neither waits nor makes a query, unless some result is for another daemon.
    """
    link = links.of(runner)
    late = [each for each in delivery.results if not _is_taken(link, each)]
    problems = [_brief(problem) for problem in delivery.problems[:_MOST_PROBLEMS]]
    relays.hear.everywhere(link.pk, link.name, delivery.instance, problems, delivery.stopped)
    return late


def _is_taken(link: links.Link, given: Result) -> bool:
    if relays.is_for_another(given.id):
        return relays.pass_up(link, given.id, given.result)
    return link.answer(given.id, given.result)


def record_late(runner: Runner, results: Iterable[Result]) -> None:
    """Keep them for a person to read. No run, verdict or count of evidence changes."""
    for late in results:
        try:
            reply = Answer.model_validate(late.result).reply
        except ValidationError:
            continue
        if late.about is None or reply is None:
            continue
        if not late.about.trial:
            # The runner gave each an id, so it counts once however often the result comes.
            take_emitted(reply.events, runner)
        value = json.dumps(reply.value, ensure_ascii=False)
        told: dict[str, Any] = {
            "subject": late.about.subject[:200],
            "run_id": late.about.run_id,
            "part": late.about.part[:200],
            "ok": reply.failure is None,
            "summary": _brief(reply.failure.summary if reply.failure else value),
        }
        with transaction.atomic():
            if LateResult.objects.get_or_create(told, runner=runner, command_id=late.id)[1]:
                events.record("runner_result_late", runner=runner.name, actor=runner.name, **told)


def take_events(
    given: Iterable[Any], runner: Runner | None, origin: intake.Origin = "runner"
) -> list[str]:
    """One bad event costs the others nothing. Gives the reasons of those that were refused."""
    refusals = []
    for event in given:
        try:
            intake.take(event, runner=runner, origin=origin)
        except InvalidInputError as refusal:
            refusals.append(str(refusal))
    return refusals


def take_emitted(given: Iterable[Any], runner: Runner | None) -> list[str]:
    """The events of one run's `emit_event`. Gives a warning for each kind of refusal."""
    refusals = dict.fromkeys(take_events(given, runner, "pipeline"))
    return [f"emit_event: {refusal}" for refusal in refusals][:_MOST_PROBLEMS]


def _brief(text: str) -> str:
    # Redacting a longer stretch than is kept leaves no secret cut in half.
    kept = redact(text[: 2 * _LONGEST_SUMMARY])[:_LONGEST_SUMMARY]
    return kept.replace("\0", "\ufffd").encode(errors="backslashreplace").decode()
