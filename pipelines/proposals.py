"""Handing a pipeline that the agent wrote to the gate."""

import contextlib
from dataclasses import dataclass, replace
from typing import Any, Literal

from journal.errors import ConflictError
from pipelines import (
    crystallizer,
    definitions,
    edits,
    flaws,
    gate,
    learning,
    plans,
    synthesis,
    versions,
)
from pipelines.definitions import Definition, Text
from pipelines.models import VOUCHED_FOR, Origin, Version, VersionState
from pipelines.recording import sample_of
from pipelines.running import Call
from pipelines.yaml_text import dump_metadata
from policy import registry
from policy.models import Intent
from policy.signatures import Signature
from runners.places import LOCAL_PROFILE, Place


@dataclass(frozen=True)
class Verdict:
    state: Literal["active", "pending", "rejected"]
    reasons: list[str]
    # None if its text was not fit to be stored.
    version: Version | None = None


def propose(
    signature: Signature, source: str, metadata: dict[str, Any] | str, call: Call, *, actor: str
) -> Verdict:
    if isinstance(metadata, dict):
        metadata = dump_metadata({"intent_signature": str(signature), **metadata})
    text = Text.sent(source, metadata)
    definition = definitions.load(signature, text)
    if found := flaws.flaws_of(text) + flaws.ignored_arguments(definition):
        return Verdict("rejected", found)
    edits.take_up(signature)
    change = plans.change_of(definition, call.place)
    intent = registry.register(signature, description=definition.description)
    if intent.composite:
        raise ConflictError(f"{intent} is a composite, which runs only its children.")

    runs = list(intent.runs.samples(call.place.key)[: learning.RECENT])
    template, learned = "", {}
    with contextlib.suppress(crystallizer.NoPipelineError):
        pattern = crystallizer.generalise(signature, [sample_of(run) for run in runs])
        template, learned = pattern.template, pattern.cases
        # Runs outside the family may be other work under the same name.
        runs = [run for run in runs if run.pk in learned]
    cases = [] if change else gate.cases_for(definition, runs, learned)
    compared, failures = gate.trial(definition, cases, replace(call.within(signature), trial=True))
    place = None if definition.portable else call.place
    candidate = versions.Candidate(text, Origin.AGENT, place, template, findings=failures)
    if failures:
        return Verdict("rejected", failures, versions.turn_down(intent, candidate, actor=actor))

    with versions.changing(intent):
        serving = versions.serving(intent, call.place.key)
        withdrawn = intent.versions.filter(digest=text.digest, state=VersionState.REJECTED)
        if change:
            obstacle = f"It is never run to be tested, because {change}."
        elif not compared:
            obstacle = (
                "No recorded run could be compared with it. It needs an icc_exec of this intent "
                "that finds something, and whose script_args or variables have the names of its "
                "arguments."
            )
        elif serving and serving.origin in VOUCHED_FOR:
            obstacle = "It would replace a pipeline that a person wrote or approved."
        elif definition.portable:
            obstacle = "It is marked portable, but could be tested only in this project."
        elif serving and serving.digest == text.digest and serving.suspended_reason:
            obstacle = "This same text is suspended until it passes three shadow runs."
        elif withdrawn.exists():
            obstacle = "A person has rejected or rolled back this same text."
        else:
            obstacle = ""
        passed = [
            f"It agrees with the recorded code in {compared} of {compared} cases.",
            "Its verify rejects a corrupted result.",
        ]
        obstacles = list(filter(None, [obstacle, _about_trigger(definition, intent, place)]))
        reasons = [*(passed if compared else []), *obstacles]
        candidate = replace(candidate, findings=reasons)
        version = versions.submit(intent, candidate, trusted=not obstacles, actor=actor)
    if version.state == VersionState.ACTIVE and not version.suspended_reason:
        return Verdict("active", reasons, version)
    return Verdict(
        "pending", [*reasons, f"A person approves it with `emerge approve {intent}`."], version
    )


def _about_trigger(definition: Definition, intent: Intent, place: Place | None) -> str:
    if definition.trigger is None:
        return ""
    where, advice = "any machine", ""
    if place:
        where = f"the runner profile {place.profile}" if place.runner else "the daemon's machine"
        own = {runner.profile for runner in place.runners} or {LOCAL_PROFILE}
        if others := synthesis.profiles_seen(intent) - own:
            advice = (
                f" It would not answer {', '.join(sorted(others))}, where the pattern was seen, "
                "unless it is proposed with that target_profile."
            )
    return (
        f"It would run with no agent whenever {definition.trigger} on {where}. That event must "
        f"call for this work, and not report that the operator has done it.{advice}"
    )
