"""Carrying a plan out: one pipeline or a composite, with its record and its evidence."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction

from journal import events
from journal.errors import EmergeError
from pipelines import engine, health, plans, recording, writes
from pipelines.arguments import PREVIOUS_RESULT, digest_of
from pipelines.models import Run, RunKind, RunOutcome
from pipelines.plans import Plan
from pipelines.results import ChildResult, PipelineResult, note_rollback, result_of
from pipelines.steps import StepError
from policy import registry
from policy.lifecycle import Outcome
from policy.signatures import Signature
from runners.places import Caller, Place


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
    # A trial of a read, whose calls to other pipelines leave no record.
    trial: bool = False

    @property
    def idempotency_key(self) -> str:
        return "" if self.above else self.key or self.caller.call_id

    def within(self, signature: Signature) -> "Call":
        return replace(self, above=(*self.above, signature))

    def child(
        self, signature: str, args: Mapping[str, Any], as_text: Collection[str]
    ) -> dict[str, Any]:
        """Run the pipeline that a step names."""
        try:
            plan = plans.plan_for(Signature.parse(signature), self.place, above=self.above)
            args = {**args, **plan.from_text({name: args[name] for name in as_text})}
            plan.check(args)
            result = carry_out(plan, args, self)
        except EmergeError as error:
            raise StepError(str(error)) from error
        if result.outcome == "unknown":
            raise engine.LostError(result.error)
        if not result.ok:
            raise StepError(result.error)
        return result.sent()


@dataclass
class _Finished:
    """A write of a composite that went well, as it is needed to undo it."""

    plan: Plan
    args: dict[str, Any]
    execution: engine.Execution
    result: PipelineResult


def run_pipeline(signature: Signature, args: Mapping[str, Any], call: Call) -> PipelineResult:
    """Run the active version at any stage. An EmergeError means that nothing ran."""
    return repeat_of(signature, args, call) or checked(
        plans.plan_for(signature, call.place), args, call
    )


def repeat_of(signature: Signature, args: Mapping[str, Any], call: Call) -> PipelineResult | None:
    return writes.earlier_reply(call.idempotency_key, digest_of(str(signature), args))


def checked(plan: Plan, args: Mapping[str, Any], call: Call) -> PipelineResult:
    plan.check(args)
    result = carry_out(plan, args, call)
    if plan.warnings:
        result.warnings = [*result.warnings, *plan.warnings]
    return result


def try_out(plan: Plan, args: Mapping[str, Any], call: Call) -> engine.Execution:
    """Run a read with no record, to check it."""
    trial = replace(call.within(plan.intent.parsed), trial=True)
    return engine.execute(plan.definition, args, call.place, trial.child)


def carry_out(
    plan: Plan, args: Mapping[str, Any], call: Call, finished: list[_Finished] | None = None
) -> PipelineResult:
    run = recording.new_run(RunKind.PIPELINE, plan.intent, call.caller, call.place)
    own = {name: value for name, value in args.items() if name != PREVIOUS_RESULT}
    recording.note_arguments(run, plan.version, own)
    run.change = plan.change
    attempt = _Attempt(plan, dict(args) if plan.reads_previous else own, call, run, finished)
    if not plan.change:
        return attempt.make()
    run.idempotency_key = call.idempotency_key
    return writes.once(run, attempt.make, overrides=bool(call.key))


@dataclass
class _Attempt:
    plan: Plan
    args: dict[str, Any]
    call: Call
    run: Run
    # Shared by a composite and all below it.
    finished: list[_Finished] | None
    inner: Call = field(init=False)

    def make(self) -> PipelineResult:
        started, self.inner = time.monotonic(), self.call.within(self.plan.intent.parsed)
        result, execution = self._single() if self.plan.version else (self._composite(), None)
        run = self.run
        run.duration_ms, run.outcome = (time.monotonic() - started) * 1000, RunOutcome.SUCCESS
        if not result.ok:
            recording.note_failure(run, result.error_class, result.error)
        if result.outcome == "unknown":
            run.outcome = RunOutcome.UNKNOWN
        if not self.call.trial:
            self._count(result, execution)
        return result

    def _single(self) -> tuple[PipelineResult, engine.Execution]:
        plan, version = self.plan, self.plan.version
        assert version
        execution = engine.execute(plan.definition, self.args, self.call.place, self.inner.child)
        error_class = health.BROKEN if execution.error else ""
        if execution.change and not plan.change:
            self.run.change = execution.change
            health.note_change(version, execution.change)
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
            self.finished.append(_Finished(plan, self.args, execution, result))
        return result, execution

    def _probe(self, args: Mapping[str, Any]) -> engine.Execution:
        return try_out(self.plan, args, self.call)

    @transaction.atomic
    def _count(self, result: PipelineResult, execution: engine.Execution | None) -> None:
        intent, version = self.plan.intent, self.plan.version
        self.run.save()
        demoted = False
        if version and execution and result.ok:
            health.note_success(version, execution)
        elif version:
            demoted = health.note_failure(
                version, result.error_class, result.error, attempted=self.call.direct
            )
        # An empty result may yet prove true, and is then no failure of anything.
        doubtful = result.error_class == health.SILENT_EMPTY
        if result.ok or (self.call.direct and not demoted and not doubtful):
            checked = execution is not None and execution.verify_result is not None
            verified = (
                not execution.verify_failed
                if execution and checked and self.plan.definition.checks
                else None
            )
            intent = registry.record_outcome(intent, Outcome(result.ok, verified))
        else:
            intent.refresh_from_db()
        result.policy_status = intent.stage
        if result.wrote:
            writes.settle(self.run, result, self.call.idempotency_key)
        events.record(
            "pipeline_ran", subject=intent.signature, actor=self.run.session, ok=result.ok
        )

    def _composite(self) -> PipelineResult:
        plan, name = self.plan, self.plan.intent.signature
        finished = [] if self.finished is None else self.finished
        if not self.call.key:
            for leaf in plan.leaves():
                digest = digest_of(leaf.intent.signature, leaf.select(self.args))
                writes.refuse_if_unknown(leaf.intent, digest, self.call.place.key)
        children: list[ChildResult] = []
        previous = {key: value for key, value in self.args.items() if key == PREVIOUS_RESULT}
        error = ""
        for child in plan.children:
            try:
                outcome = carry_out(child, child.select(self.args) | previous, self.inner, finished)
            except EmergeError as refusal:
                error = str(refusal)
                break
            children.append(ChildResult(intent=child.intent.signature, result=outcome))
            previous = {PREVIOUS_RESULT: outcome.sent()}
            if error := outcome.error:
                break
        states = {child.result.verification_state for child in children}
        result = PipelineResult(
            ok=not error,
            intent_signature=name,
            pipeline_id=name,
            verification_state="degraded"
            if error
            else "verified"
            if states == {"verified"}
            else "unverified",
            composite=True,
            composite_id=name,
            children=children,
        )
        outcomes = {child.result.outcome for child in children} - {""}
        if outcomes or plan.change:
            result.outcome = (
                "unknown" if "unknown" in outcomes else "failure" if error else "success"
            )
        if error:
            result.error, result.error_class = f"{name} stopped. {error}", health.BROKEN
            result.not_run = [child.intent.signature for child in plan.children[len(children) :]]
            if self.finished is None:
                self._undo(finished, result)
        return result

    def _undo(self, finished: list[_Finished], result: PipelineResult) -> None:
        result.rolled_back, result.not_rolled_back = [], []
        for done in reversed(finished):
            definition = done.plan.definition
            if definition.policy == "rollback":
                engine.undo(
                    definition, done.args, self.call.place, self.inner.child, done.execution
                )
                note_rollback(done.result, done.execution)
            undone = (done.execution.rollback_result or {}).get("ok")
            (result.rolled_back if undone else result.not_rolled_back).append(str(done.plan.intent))
        for words, names in (
            ("Rolled back", result.rolled_back),
            ("Still in effect", result.not_rolled_back),
        ):
            if names:
                result.error += f" {words}: {', '.join(names)}."
