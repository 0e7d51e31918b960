"""Making a session's archive from its spans, tasks, deltas and risks."""

from collections.abc import Iterable, Iterator
from typing import Any

from memory import projects
from memory.evolution import notes, tasks
from memory.logs.typed import storable
from pipelines.models import Span, SpanState
from plugin import deltas
from plugin.models import Conversation, Delta, Level, Reconciled, Risk, Verification, agents_of
from plugin.prose import clipped
from policy.models import Intent

_LOOKED_AT, _MOST, _LONGEST = 500, 50, 1000
_FINDINGS = {Reconciled.CORRECT: "had to be fixed by a person", Reconciled.RETRACT: "proved wrong"}
# A shorter text in a span's summary is a value, such as "ok".
_SENTENCE = 4


def archive(session: str) -> None:
    """A session that did nothing of note, or that has no project, leaves none."""
    folder = Conversation.objects.filter(session=session).values_list("folder", flat=True).first()
    if not (project := projects.project_of(folder or "")):
        return
    state = _state_of(session)
    if any(value for name, value in state.items() if name != "goal"):
        tasks.hand_in(storable(project), state, session=session, whole=True, actor="emerge")


def _state_of(session: str) -> dict[str, Any]:
    own = Span.objects.filter(agents_of(session, "session")).exclude(state=SpanState.ASKED)
    spans = list(own.order_by("-pk")[:_LOOKED_AT])[::-1]
    noted = Delta.objects.filter(session=session).order_by("-pk")
    changes = list(
        noted.exclude(signature="").exclude(level=Level.PERIPHERAL, reconcile_outcome="")[
            :_LOOKED_AT
        ]
    )
    told = list(noted.filter(signature="").values_list("message", flat=True)[:_LOOKED_AT])[::-1]
    created, completed = (
        [message.removeprefix(start) for message in told if message.startswith(start)]
        for start in (deltas.TASK_CREATED, deltas.TASK_COMPLETED)
    )
    signatures = {each.signature for each in spans} | {each.signature for each in changes}
    about = dict(
        Intent.objects.filter(signature__in=signatures).values_list("signature", "description")
    )

    def task(signature: str) -> str:
        return f"{about[signature]} ({signature})" if about.get(signature) else signature

    # Without their values, so that a task that is done every day is one note.
    succeeded = [span for span in spans if span.state == SpanState.SUCCESS]
    done = [*completed, *(task(span.signature) for span in succeeded)]
    done += [task(d.signature) for d in changes if d.verification_state != Verification.DEGRADED]
    done += [said for span in succeeded for said in _sentences(span.result_summary)]
    done += [
        f"Lesson: {delta.message}, and that {_FINDINGS[Reconciled(delta.reconcile_outcome)]}"
        for delta in changes
        if delta.reconcile_outcome in _FINDINGS
    ]
    latest = {span.signature: span for span in spans}.values()
    blockers = [risk.text for risk in Risk.objects.filter(session=session).open().order_by("pk")]
    blockers += [
        f"{task(span.signature)} {notes.FAILED} {' '.join(_sentences(span.result_summary))}"
        for span in latest
        if span.state == SpanState.FAILURE
    ]
    unfinished = [
        task(s.signature) for s in latest if s.state in (SpanState.OPEN, SpanState.ABANDONED)
    ]
    return {
        "goal": next(iter([*created, *(task(span.signature) for span in spans[:1])]), ""),
        "done": _few(done),
        "in_progress": "".join(_few(unfinished)[-1:]),
        "next": _few(subject for subject in created if subject not in completed),
        "blockers": _few(blockers),
    }


def _sentences(summary: dict[str, Any]) -> Iterator[str]:
    """Under its key, which may say that it is a lesson."""
    for name, value in summary.items():
        for text in value if isinstance(value, list) else [value]:
            if isinstance(text, str) and len(text.split()) >= _SENTENCE:
                yield f"{name.replace('_', ' ').capitalize()}: {text}"


def _few(entries: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(clipped(entry, _LONGEST) for entry in entries))[-_MOST:]
