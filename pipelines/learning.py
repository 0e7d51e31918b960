"""Turning an intent's recorded runs or spans into a version, whenever they may teach one."""

import contextlib
import logging

from django.db import DatabaseError
from django.dispatch import receiver

from journal import jobs, worker
from journal.errors import ConflictError
from journal.models import Job
from pipelines import crystallizer, edits, files, gate, scripts, span_lessons, synthesis, versions
from pipelines.definitions import definition_of
from pipelines.models import ANYWHERE, Origin, Run, RunKind, Span, SpanState, Version, VersionState
from pipelines.recording import sample_of
from pipelines.running import Call
from policy import registry
from policy.lifecycle import Stage
from policy.models import Intent
from policy.signatures import Signature
from runners.places import Place

logger = logging.getLogger(__name__)

JOB = "crystallize"
RECENT = 50
FROM_0_3 = "It was learned from runs that Emerge 0.3 recorded, and none of them was watched here."
_SAMPLE_FIELDS = ("code", "prelude", "script_args", "result_name", "shape", "obstacle", "change")


def learn(intent: Intent, place: Place, *, after: Run | None = None) -> str:
    """Give a proven intent a version in this place, or a better one. Else say why there is none."""
    if intent.composite or not Stage(intent.stage).proven:
        return ""
    try:
        return _learn(intent, place, after)
    except DatabaseError:
        raise
    except Exception:
        # The code that led here has run, and its caller must get the result.
        logger.exception("Crystallizing %s failed", intent)
        return "Emerge failed while it read the code. Its output has the details."


def review(span: Span, version: Version, call: Call) -> tuple[bool, bool | None]:
    """Hold a closed span against the version that spans taught. See `span_lessons.review`."""
    try:
        return span_lessons.review(span, version, call)
    except DatabaseError:
        raise
    except Exception:
        # The span must still count.
        logger.exception("Comparing a span with %s failed", version.intent)
        return False, None


def _learn(intent: Intent, place: Place, after: Run | None) -> str:
    # The job below may be learning the same. The lock waits until it has written its files.
    with files.lock:
        serving = versions.serving(intent, place.key)
    healthy = serving is not None and not serving.suspended_reason
    # Nothing learned replaces what someone wrote, and one piece of code is not all that spans do.
    if serving and (serving.origin != Origin.CRYSTALLIZED or (after and serving.span_cases)):
        return "" if healthy else synthesis.waiting_reason(intent)
    if after and not _may_teach(after) and (healthy or (known := synthesis.waiting_reason(intent))):
        return "" if healthy else known
    waiting = list(intent.versions.pending().filter(place_key__in=[place.key, ANYWHERE]))
    # What a person is about to review must not change under their eyes.
    if after and any(
        v.origin == Origin.CRYSTALLIZED and (v.span_cases or fits(v, sample_of(after)))
        for v in waiting
    ):
        return ""
    try:
        lesson = _lesson(intent, intent.parsed, place, serving)
    except crystallizer.NoPipelineError as reason:
        if serving:
            return "" if healthy else synthesis.waiting_reason(intent)
        if waiting:
            return ""
        synthesis.ask(intent, str(reason))
        return str(reason)
    if lesson:
        _submit(intent, lesson, serving, actor="emerge")
    return "" if lesson or healthy else synthesis.waiting_reason(intent)


def _may_teach(run: Run) -> bool:
    """A run changes nothing unless it has enough of its kind to make a family."""
    if not run.family:
        return False
    alike = Run.objects.filter(intent=run.intent_id, family=run.family).values_list("pk")
    return len(alike[: crystallizer.SMALLEST]) == crystallizer.SMALLEST


def crystallize_now(intent: Intent, target: Signature, place: Place, *, actor: str) -> Version:
    """Crystallize on request, at any stage, and perhaps under another signature."""
    edits.take_up(target)
    known = Intent.objects.filter(signature=str(target)).first()
    serving = versions.serving(known, place.key) if known else None
    if known and known.composite:
        raise ConflictError(f"{known} is a composite, which runs only its children.")
    if serving and serving.origin != Origin.CRYSTALLIZED:
        raise ConflictError(
            f"{target} has a pipeline that someone "
            "wrote, and a crystallized one never replaces that. Choose another pipeline_name."
        )
    lesson = _lesson(intent, target, place, serving)
    if lesson is None:
        assert serving
        return serving
    owner = registry.register(target, description=intent.description)
    return _submit(owner, lesson, serving, actor=actor)


def _lesson(
    intent: Intent, target: Signature, place: Place, serving: Version | None
) -> versions.Candidate | None:
    """None if the serving version already does all that a new one would."""
    if serving:
        teacher = span_lessons.lesson if serving.span_cases else _code_lesson
        return teacher(intent, target, place, serving)
    used = span_lessons.tools_of_recent_spans(intent.signature, place.key)
    has_code = intent.runs.samples(place.key).exists()
    if not used or (has_code and not span_lessons.do_more_than_code(used)):
        return _code_lesson(intent, target, place, None)
    try:
        return span_lessons.lesson(intent, target, place, None)
    except crystallizer.NoPipelineError:
        # Code that ran inside its spans is only a part of the work.
        if has_code and not any("icc_exec" in tools for tools in used):
            with contextlib.suppress(crystallizer.NoPipelineError):
                return _code_lesson(intent, target, place, None)
        raise


def _code_lesson(
    intent: Intent, target: Signature, place: Place, serving: Version | None
) -> versions.Candidate | None:
    after = serving.suspended_after if serving and serving.suspended_reason else 0
    runs = intent.runs.only("intent", "at", "script", *_SAMPLE_FIELDS)
    recent = list(runs.samples(place.key).filter(pk__gt=after)[:RECENT])
    if serving:
        # Of the imported runs, only those that a person approved with this version have a say.
        approved = runs.imported().filter(pk__in=serving.cases, pk__gt=after, place_key=place.key)
        recent = [*recent, *approved.order_by("-pk")][:RECENT]
    recent = scripts.without_outdated(recent, serving.script if serving else "")
    # The serving version's cases keep a value a parameter after it has stopped varying.
    earlier = list(runs.filter(pk__in=serving.cases, place_key=place.key)) if serving else []
    pattern = crystallizer.generalise(
        target, [sample_of(run) for run in recent], earlier=[sample_of(run) for run in earlier]
    )
    if serving and not after and all(fits(serving, sample) for sample in pattern.samples):
        return None
    crystal = pattern.crystal(description=intent.description, shapes_after=after)
    findings = gate.check_crystallized(target, crystal, pattern.samples)
    changes = (run.change for run in recent if run.pk in crystal.cases and run.change)
    change = next(changes, "")
    if serving and after and change and crystal.template == serving.template:
        # The same code again would bring a suspended write back without a person.
        return None
    return versions.Candidate(
        crystal.text,
        Origin.CRYSTALLIZED,
        place,
        crystal.template,
        crystal.cases,
        findings,
        change,
        scripts.shared_by([run for run in [*recent, *earlier] if run.pk in crystal.cases]),
    )


def fits(version: Version, sample: crystallizer.Sample) -> bool:
    args = crystallizer.fit(version.template, sample)
    return args is not None and not definition_of(version).parameters.problems(args)


def _submit(
    intent: Intent, candidate: versions.Candidate, before: Version | None, *, actor: str
) -> Version:
    """`before` is the version that was serving when the runs were read."""
    assert candidate.place
    own = intent.versions.filter(place_key=candidate.place.key).exclude(state=VersionState.RETIRED)
    with files.lock:
        if same := own.filter(digest=candidate.text.digest).first():
            return same
    with versions.changing(intent):
        serving = versions.serving(intent, candidate.place.key)
        if serving and serving != before:
            return serving
        # Once a person has turned one down, its successors wait for a person too.
        vetoed = own.filter(
            origin=Origin.CRYSTALLIZED,
            state=VersionState.REJECTED,
            pk__gt=serving.pk if serving else 0,
        ).exists()
        return versions.submit(intent, candidate, trusted=not vetoed, actor=actor)


@receiver(registry.stage_changed)
def _learn_later(intent: Intent, **kwargs: object) -> None:
    """A move made by a person or by new thresholds has no run after it to learn from."""
    if (
        Stage(intent.stage).proven
        and not intent.composite
        and not intent.versions.current().exists()
    ):
        jobs.enqueue(JOB, key=intent.signature)


@worker.handles(JOB)
def _learn_in_each_place(job: Job) -> None:
    if intent := Intent.objects.filter(signature=job.key).first():
        edits.take_up(intent.parsed)
        runs = intent.runs.successful().filter(kind=RunKind.CODE, legacy_key="").order_by("-pk")
        spans = Span.objects.filter(signature=job.key, state=SpanState.SUCCESS).order_by("-pk")
        # An imported span has no place.
        spans = spans.exclude(place_key=ANYWHERE)
        places = {run.place_key: run.place for run in runs[:RECENT]}
        places |= {span.place_key: span.place for span in spans[:RECENT]}
        for place in places.values():
            learn(intent, place)
