"""Carrying a plan out: one pipeline or a composite, with its record and its evidence."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.db import IntegrityError, transaction

from journal import events, rows
from journal.errors import EmergeError, NotFoundError
from pipelines import composites, engine, health, plans, recording, savings, writes
from pipelines.arguments import PREVIOUS_RESULT, digest_of
from pipelines.composites import Finished
from pipelines.executions import Execution
from pipelines.models import Run, RunKind, RunOutcome
from pipelines.plans import Plan
from pipelines.results import PipelineResult, result_of
from pipelines.steps import StepError
from policy import registry
from policy.lifecycle import Outcome
from policy.models import Intent
from policy.signatures import Signature
from runners import deliveries
from runners.errors import CannotStartError, OfflineError
from runners.places import Caller, Place
from runners.remote_kernel import RUNNER_LOST, on_behalf_of

_UNWATCHED = "it imports code that may make a change, and has never been seen to run without one"


@dataclass(frozen=True)
class Call:
    caller: Caller
    place: Place
    # The idempotency key that the caller chose.
    key: str = ""
    # Asked for by name, so that a failure is an attempt too. The bridge's failures are not.
    direct: bool = False
    # The pipelines and composites that this run is a part of.
    above: tuple[Signature, ...] = ()
    # The id of the outermost of those that is a write.
    part_of: int | None = None
    # A trial of a read, whose calls to other pipelines leave no record.
    trial: bool = False

    @property
    def evidence_id(self) -> str:
        return "" if self.above else self.caller.call_id

    @property
    def idempotency_key(self) -> str:
        return "" if self.above else self.key or self.caller.call_id

    def within(self, signature: Signature, run_id: int | None = None) -> "Call":
        return replace(self, above=(*self.above, signature), part_of=self.part_of or run_id)

    def child(
        self, signature: str, args: Mapping[str, Any], as_text: Collection[str]
    ) -> dict[str, Any]:
        """Run the pipeline that a step names."""
        try:
            plan = plans.plan_for(Signature.parse(signature), self.place, above=self.above)
            args = {**args, **plan.from_text({name: args[name] for name in as_text})}
            plan.check(args)
            result = carry_out(plan, args, self)
        except CannotStartError:
            raise
        except EmergeError as error:
            raise StepError(str(error)) from error
        cut_off = result.error_class == RUNNER_LOST
        if result.outcome == "unknown":
            raise (engine.ChildCutOffError if cut_off else engine.LostError)(result.error)
        if not result.ok and result.wrote:
            raise (engine.ChildStrandedError if cut_off else engine.ChildWroteError)(result.error)
        if not result.ok:
            raise StepError(result.error)
        return result.sent()


def run_pipeline(signature: Signature, args: Mapping[str, Any], call: Call) -> PipelineResult:
    """Run the active version at any stage. An EmergeError means that nothing ran."""
    if repeat := repeat_of(signature, args, call):
        return repeat
    plan = plans.plan_for(signature, call.place)
    result = checked(plan, args, call)
    if not result.ok and not result.wrote:
        result.error += f" {_no_change(plan)} Send code with icc_exec for the answer."
    return result


def _no_change(plan: Plan) -> str:
    return "No change was seen." if plan.hides_code else "Nothing was changed."


def repeat_of(signature: Signature, args: Mapping[str, Any], call: Call) -> PipelineResult | None:
    digest = digest_of(str(signature), args)
    return writes.earlier_reply(call.idempotency_key, digest, call.place.key)


def checked(plan: Plan, args: Mapping[str, Any], call: Call) -> PipelineResult:
    plan.check(args)
    result = carry_out(plan, args, call)
    if plan.warnings:
        result.warnings = [*result.warnings, *plan.warnings]
    return result


def try_out(plan: Plan, args: Mapping[str, Any], call: Call) -> Execution:
    """Run a read with no record, to check it."""
    trial = replace(call.within(plan.intent.parsed), trial=True)
    with on_behalf_of(plan.intent.signature, trial=True):
        execution = engine.execute(plan.definition, args, call.place, trial.child)
    if not execution.change:
        execution.raise_if_cut_off()
    return execution


def carry_out(
    plan: Plan, args: Mapping[str, Any], call: Call, finished: list[Finished] | None = None
) -> PipelineResult:
    places = plans.places_of(plan, call.place)
    run = recording.new_run(RunKind.PIPELINE, plan.intent, call.caller, places[0])
    own = {name: value for name, value in args.items() if name != PREVIOUS_RESULT}
    # A child's previous result differs each time, and would hide that it is the same write.
    recording.note_arguments(run, plan.version, own if call.above else args)
    run.change, run.part_of_id = plan.change, call.part_of
    given = dict(args) if plan.reads_previous else own
    attempt = _Attempt(plan, given, call, places, run, finished)
    if not plan.change:
        if _may_repeat_a_change(plan, places[0]) and not call.key:
            writes.refuse_if_unknown(
                plan.intent.parsed, own if call.above else args, call.place, *places
            )
        return attempt.make()
    run.idempotency_key = call.idempotency_key
    return writes.once(run, attempt.make, [call.place, *places], overrides=bool(call.key))


def _may_repeat_a_change(plan: Plan, place: Place) -> bool:
    """Whether an earlier run of this read may have been lost while it hid a change.

    Locally that counted as a failure, so a read that is well needs no query.
    """
    version = plan.version
    return bool(version and (place.runner or version.failures_in_a_row) and plan.hides_code)


@dataclass
class _Attempt:
    plan: Plan
    args: dict[str, Any]
    call: Call
    # Where it may run. Only a read ever gets to a second one.
    places: list[Place]
    run: Run
    # Shared by a composite and all below it.
    finished: list[Finished] | None
    inner: Call = field(init=False)
    warnings: list[str] = field(default_factory=list)

    def make(self) -> PipelineResult:
        run, started = self.run, time.monotonic()
        self._move_to(self.places[0])
        with on_behalf_of(self.plan.intent.signature, run.pk, trial=self.call.trial):
            result, execution = self._single() if self.plan.version else (self._composite(), None)
        run.duration_ms, run.outcome = (time.monotonic() - started) * 1000, RunOutcome.SUCCESS
        if not result.ok:
            recording.note_failure(run, result.error_class, result.error)
        if result.outcome == "unknown":
            run.outcome = RunOutcome.UNKNOWN
        if self.call.trial:
            return result
        if self.warnings:
            result.warnings = [*result.warnings, *self.warnings]
        try:
            with transaction.atomic():
                if run.pk and (verdict := writes.verdict_on(run)):
                    return verdict
                self._count(result, execution)
        except (IntegrityError, NotFoundError, ObjectDoesNotExist):
            # An intent may be deleted during a read, whose answer is no worse for that.
            if Intent.objects.filter(pk=self.plan.intent.pk).exists():
                raise
        return result

    def _move_to(self, place: Place) -> None:
        self.run.runner = str(place.runner or "")
        inner = self.call.within(self.plan.intent.parsed, self.run.pk)
        # What it calls stays on its runner. One that only its tags led to is no place of theirs.
        theirs = place if self.call.place.runners else self.call.place
        self.inner = replace(inner, place=replace(theirs, under_way=True))

    def _execute(self) -> Execution:
        """A read whose runner fails it goes on to the next. A write has only the first."""
        for place in self.places[:-1] if not self.plan.change else ():
            try:
                return self._execute_in(place)
            except CannotStartError as error:
                self.warnings.append(f"{error} The read went on to another runner.")
        return self._execute_in(self.places[0 if self.plan.change else -1])

    def _execute_in(self, place: Place) -> Execution:
        plan = self.plan
        assert plan.version
        self._move_to(place)
        execution = engine.execute(plan.definition, self.args, place, self.inner.child)
        if execution.events and not self.call.trial:
            self.warnings += deliveries.take_emitted(execution.events, execution.runner)
        if plan.change or execution.change or execution.doubt:
            return execution
        unwatched = execution.unheard and plans.runs_unseen_code(plan.definition)
        if unwatched and not health.has_run_cleanly(plan.version):
            execution.doubt, execution.lost = _UNWATCHED, True
            execution.error = f"{_UNWATCHED}. {execution.error}"
        elif execution.cut_off:
            raise OfflineError(f"{execution.cut_off} {_no_change(plan)}")
        return execution

    def _single(self) -> tuple[PipelineResult, Execution]:
        plan, version = self.plan, self.plan.version
        assert version
        execution = self._execute()
        if plan.change and execution.held_back:
            raise writes.HeldBackError(
                f"{plan.intent} stopped before it changed anything: {execution.error} Take the "
                "long way, and look at why."
            )
        failure = RUNNER_LOST if execution.cut_off else health.BROKEN
        error_class = failure if execution.error else ""
        if execution.change and not plan.change:
            self.run.change = execution.change
            health.note_change(version, execution.change)
        self.run.change = self.run.change or execution.doubt
        # The same arguments may rightly give anything after another previous result.
        comparable = PREVIOUS_RESULT not in self.args
        if comparable and not self.run.change:
            error_class = health.judge(
                version, self.call.place.key, self.args, execution, self._probe
            )
        shape = execution.shape if execution.finished and comparable else None
        recording.note_output(
            self.run, stdout=execution.stdout.text, value=execution.value, shape=shape
        )
        result = result_of(plan, execution, error_class)
        if result.ok and result.wrote and self.finished is not None:
            self.finished.append(Finished(plan, self.args, execution, result, self.inner.child))
        return result, execution

    def _probe(self, args: Mapping[str, Any]) -> Execution:
        execution = try_out(self.plan, args, replace(self.call, place=self.inner.place))
        if execution.change and self.plan.version:
            health.note_change(self.plan.version, execution.change)
        return execution

    def _count(self, result: PipelineResult, execution: Execution | None) -> None:
        intent, version = self.plan.intent, self.plan.version
        if self.run.pk:
            self.run.save()
        else:
            rows.insert(self.run)
        if result.ok:
            savings.count_shortcut(self.run, self.args, outermost=not self.call.above)
        # An empty result may yet prove true, and is then no failure of anything.
        attempted = self.call.direct and result.error_class != health.SILENT_EMPTY
        if version and execution and result.ok:
            health.note_success(version, execution)
        elif result.error_class == RUNNER_LOST:
            attempted = False
        elif version and health.note_failure(
            version, result.error_class, result.error, runner=self.run.runner, attempted=attempted
        ):
            # The demotion has counted it.
            attempted = False
        if result.ok or attempted:
            verified = None
            if execution and execution.verify_result is not None and self.plan.definition.checks:
                verified = not execution.verify_failed
            outcome = Outcome(result.ok, verified)
            intent = registry.record_outcome(intent, outcome, evidence_id=self.call.evidence_id)
        else:
            intent.refresh_from_db()
        result.policy_status = intent.stage
        if result.wrote:
            writes.settle(self.run, result, self.call.idempotency_key)
        events.record(
            "pipeline_ran", subject=intent.signature, actor=self.run.session, ok=result.ok
        )

    def _composite(self) -> PipelineResult:
        finished = [] if self.finished is None else self.finished
        if self.plan.change and not self.call.key:
            composites.refuse_if_unknown(self.plan, self.args, self.call.place)
        result = composites.run(
            self.plan, self.args, lambda child, args: carry_out(child, args, self.inner, finished)
        )
        if not result.ok and self.finished is None:
            composites.undo(finished, self.call.place, result)
        return result
