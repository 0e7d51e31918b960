"""A change to the profile happens whole or not at all, wherever it fails."""

import datetime
import itertools

import pytest
from django.apps import apps
from django.db import OperationalError, connection

from journal.models import Event
from memory import marks
from memory.mining import plans, reducing, reporting
from memory.models.messages import Message
from memory.models.profile import Domain
from memory.profile import decisions, forgetting, restoring, serving, wording

pytestmark = pytest.mark.django_db(transaction=True)

TEXTS = ("Never mock the database.", "Sort the imports by name.")
FIRST = wording.id_of(TEXTS[0])


def reported(session):
    """The rules to hand in, once a new session that says both has its report."""
    said = {"session_id": session, "date": "2026-01-12"}
    for text in TEXTS:
        mark = marks.mark_of("claude", *said.values(), text)
        day = datetime.date(2026, 1, 12)
        Message.objects.create(
            host="claude", session=session, key=mark, mark=mark, date=day, text=text
        )
    plan = plans.approve(plans.both()[plans.Mode.FULL].plan_hash, actor="test").plan
    (digest,) = [each.segment_hash for each in plan.segments if not each.reported]
    common = {"kind": "explicit", "implication": f"Hold to it as in {session}, each time."}
    ids = [f"ev-{digest[:8]}-{n}" for n in range(2)]
    report = {
        "schema_version": "2",
        "segment_hash": digest,
        "coverage": reporting.read(digest).coverage.model_dump(mode="json"),
        "domain_coverage": dict.fromkeys(Domain.values, "no-signal") | {"work": "evidence"},
        "evidence": [
            common
            | {
                "evidence_id": name,
                "domain": "work",
                "instruction": text,
                "quotes": [said | {"text": text}],
            }
            for name, text in zip(ids, TEXTS, strict=True)
        ],
    }
    reporting.hand_in(report, actor="test")
    return [
        common | {"text": t, "evidence_ids": [name]} for name, t in zip(ids, TEXTS, strict=True)
    ]


def everything():
    models = [*apps.get_app_config("memory").get_models(include_auto_created=True), Event]
    return [list(model.objects.order_by("pk").values()) for model in models]


@pytest.mark.parametrize("change", ["mine", "edit", "reject", "rollback", "forget"])
def test_a_failure_at_any_statement_leaves_the_old_generation_served(change):
    reducing.hand_in(reported("s-1"), actor="test")
    reducing.hand_in(reported("s-2"), actor="test")
    rules = reported("s-3")
    act = {
        "mine": lambda: reducing.hand_in(rules[1:], actor="test"),
        "edit": lambda: decisions.edit(FIRST, decisions.Edit(text="Mock no store."), actor="test"),
        "reject": lambda: decisions.reject(FIRST, actor="test"),
        "rollback": lambda: restoring.roll_back(actor="test"),
        "forget": lambda: forgetting.forget(forgetting.Selection(session="s-1"), actor="test"),
    }[change]
    before, served = everything(), serving.load(Domain.WORK, "")

    for fails_at in itertools.count():
        statements = itertools.count()

        def failing(execute, sql, *rest, fails_at=fails_at, statements=statements):
            result = execute(sql, *rest)
            if (
                sql.startswith(("SELECT", "INSERT", "UPDATE", "DELETE"))
                and next(statements) == fails_at
            ):
                raise OperationalError("disk I/O error")
            return result

        try:
            with connection.execute_wrapper(failing):
                act()
        except OperationalError:
            assert (everything(), serving.load(Domain.WORK, "")) == (before, served)
        else:
            break

    assert fails_at > 10
    assert serving.load(Domain.WORK, "").text != served.text
