"""One intent, and the pages of one of its versions and one of its runs."""

from dataclasses import dataclass
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest
from django.urls import path

from cockpit import decisions
from cockpit.pages.frame import Context, screen
from cockpit.pages.running import run_forms
from cockpit.scopes import CALL_COUNT, Scope
from connectors.catalog import entries_of
from connectors.hub.pipeline_sync import is_on_the_hub
from journal.errors import NotFoundError
from pipelines import edits, files
from pipelines.definitions import definition_of
from pipelines.models import Run, RunOutcome, Span, Version, VersionState
from policy import thresholds
from policy.lifecycle import Stage
from policy.models import Intent
from policy.signatures import Signature
from runners.models import LateResult

_RUNS, _SPANS, _MOVES, _VERSIONS, _UNKNOWN = 10, 5, 10, 8, 10
# How much of a version's source and YAML its intent's page shows. Its own page shows all.
_EXCERPT, _WHOLE = 4000, 2**20


@dataclass(frozen=True)
class Review:
    """A version, with what a person needs to judge it."""

    version: Version
    # What it would replace, or did.
    base: Version | None
    writes: str
    paths: dict[str, str]
    most: int

    @classmethod
    def of(cls, version: Version, most: int) -> "Review":
        others = version.intent.versions.exclude(pk=version.pk).exclude(state=VersionState.FAILED)
        others = (
            others.filter(place_key__in=[version.place_key, ""]) if version.place_key else others
        )
        if version.state == VersionState.ACTIVE:
            base = others.filter(replaced_by=version).order_by("pk").last()
        else:
            base = others.active().order_by("place_key").last()
        writes = version.observed_change or definition_of(version).change
        return cls(version, base, writes, files.paths_of(version), most)

    @property
    def text(self) -> str:
        return decisions.text_of(self.version)

    @property
    def base_text(self) -> str:
        return decisions.text_of(self.base) if self.base else ""

    @property
    def spans(self) -> list[Span]:
        """The latest of those that taught it."""
        return list(Span.objects.filter(pk__in=self.version.span_cases).order_by("-pk")[:_SPANS])

    @property
    def is_cut(self) -> bool:
        return max(len(self.version.source), len(self.version.metadata_text)) > self.most


@screen("cockpit/intent/page.html")
def intent(request: HttpRequest, name: str) -> Context:
    signature = Signature.parse(name)
    problems = edits.take_up(signature)
    found = Intent.objects.filter(signature=str(signature)).first()
    entries = entries_of(Intent.objects.filter(signature=str(signature)))
    if not (found and entries):
        raise NotFoundError(" ".join([f"There is no intent {signature}.", *problems]))
    current = list(found.versions.current().order_by("-state", "-pk")[:_VERSIONS])
    listed = Paginator(found.versions.order_by("-pk").defer("source", "template"), _VERSIONS)
    stages, stage = list(Stage), Stage(found.stage)
    children = Intent.objects.filter(part_of__composite=found).order_by("part_of__position")
    spans = Scope.of("").spans().filter(signature=found.signature).annotate(call_count=CALL_COUNT)
    return {
        "intent": entries[0],
        "on_the_hub": is_on_the_hub(found.parsed),
        "signature": signature,
        "problems": problems,
        "higher": next(iter(stages[stage.rank + 1 :]), None),
        "lower": stages[stage.rank - 1] if stage.proven else None,
        "progress": _progress(found),
        "children": entries_of(children) if found.composite else [],
        "parents": list(
            found.part_of.values_list("composite__signature", flat=True).distinct()[:20]
        ),
        "unknown": _unknown(found),
        "review": Review.of(current[0], _EXCERPT) if current else None,
        "page": listed.get_page(request.GET.get("page")),
        "run_forms": run_forms(found, current),
        "spans": list(spans.order_by("-pk")[:_SPANS]),
        "moves": list(found.transitions.order_by("-pk")[:_MOVES]),
        **_runs(found, request.GET.get("before", "")),
    }


def _unknown(intent: Intent) -> list[tuple[Run, LateResult | None]]:
    """Each with the last that its runner has reported of it since."""
    runs = list(intent.runs.filter(outcome=RunOutcome.UNKNOWN).order_by("pk")[:_UNKNOWN])
    late = LateResult.objects.filter(run_id__in=[run.pk for run in runs if run.runner])
    latest = {result.run_id: result for result in late.select_related("runner").order_by("pk")}
    return [(run, latest.get(run.pk)) for run in runs]


def _progress(intent: Intent) -> dict[str, int] | None:
    limits = thresholds.current()
    wanted = {Stage.EXPLORE: limits.promote_min_attempts, Stage.CANARY: limits.stable_min_attempts}
    if intent.composite or (attempts := wanted.get(Stage(intent.stage))) is None:
        return None
    return {"done": min(intent.counted_attempts, attempts), "wanted": attempts}


def _runs(intent: Intent, before: str) -> dict[str, Any]:
    """Paged by id, which needs no count and holds still while new runs arrive."""
    paged = before.isdecimal() and len(before) < 19
    found = intent.runs.filter(pk__lt=int(before)) if paged else intent.runs.all()
    runs = list(found.order_by("-pk").defer("reply", "prelude")[: _RUNS + 1])
    return {"runs": runs[:_RUNS], "older": len(runs) > _RUNS and runs[_RUNS - 1].pk, "paged": paged}


@screen("cockpit/intent/version_page.html")
def version(request: HttpRequest, version_id: int) -> Context:
    edits.take_up(decisions.version_with_id(version_id).intent.parsed)
    return {"review": Review.of(decisions.version_with_id(version_id), _WHOLE)}


@screen("cockpit/intent/run_page.html")
def run(request: HttpRequest, run_id: int) -> Context:
    found = Run.objects.select_related("intent", "version").filter(pk=run_id).first()
    if found is None:
        raise NotFoundError(f"There is no run {run_id}.")
    late = LateResult.objects.filter(run_id=run_id).select_related("runner").order_by("pk")
    return {"run": found, "late_results": list(late[:_UNKNOWN])}


urlpatterns = [
    path("intents/versions/<int:version_id>", version, name="version"),
    path("intents/runs/<int:run_id>", run, name="run"),
    path("intents/<path:name>", intent, name="intent"),
]
