"""Deciding what a call would run. Every refusal comes from here, before anything has run."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings

from journal.errors import ConflictError, InvalidInputError, NotFoundError
from pipelines import edits, mcp_servers, scripts, synthesis, versions
from pipelines.arguments import PREVIOUS_RESULT
from pipelines.changes import imports_unseen_code
from pipelines.definitions import Definition, definition_of
from pipelines.models import Version
from policy.models import Intent
from policy.signatures import Mode, Signature
from runners import kernels
from runners.places import LOST_SHELL, Place

DEEPEST, MOST_PARTS = 16, 500


@dataclass(frozen=True)
class Plan:
    """One version to run, or a composite's children."""

    intent: Intent
    # Why it counts as a write.
    change: str
    version: Version | None = None
    children: tuple["Plan", ...] = ()
    warnings: list[str] = field(default_factory=list)
    # The pipelines that its steps call by name.
    called: tuple["Plan", ...] = ()

    @property
    def definition(self) -> Definition:
        assert self.version
        return definition_of(self.version)

    @property
    def reads_previous(self) -> bool:
        texts = [
            leaf.version.source + leaf.version.metadata_text
            for leaf in self.leaves()
            if leaf.version
        ]
        return any(PREVIOUS_RESULT in text for text in texts)

    def leaves(self) -> Iterator["Plan"]:
        if self.version:
            yield self
        for child in self.children:
            yield from child.leaves()

    def parts(self) -> Iterator["Plan"]:
        """Every version that it may run, its own first."""
        for leaf in self.leaves():
            yield leaf
            for called in leaf.called:
                yield from called.parts()

    @property
    def hides_code(self) -> bool:
        """Whether it may do more than its text shows."""
        return any(runs_unseen_code(part.definition) for part in self.parts())

    def select(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """This plan's share of a composite's arguments."""
        shares = [leaf.definition.parameters.select(args) for leaf in self.leaves()]
        return {n: value for share in shares for n, value in share.items() if n != PREVIOUS_RESULT}

    def from_text(self, texts: Mapping[str, str]) -> dict[str, Any]:
        """Typed values for arguments that could only be given as text."""
        values: dict[str, Any] = dict(texts)
        for leaf in self.leaves():
            parameters = leaf.definition.parameters
            values |= {
                n: parameters.from_text(n, t) for n, t in texts.items() if n in parameters.names
            }
        return values

    def check(self, args: Mapping[str, Any]) -> None:
        problems = []
        if PREVIOUS_RESULT in args and not self.reads_previous:
            problems.append(f"`{PREVIOUS_RESULT}` is unknown")
        elif PREVIOUS_RESULT not in args and next(self.leaves()).definition.needs_previous:
            problems.append(f"`{PREVIOUS_RESULT}` is missing, which a composite would supply")
        if self.version:
            problems += self.definition.parameters.problems(args)
        else:
            unknown = args.keys() - self.select(args).keys() - {PREVIOUS_RESULT}
            problems += [f"`{name}` is unknown" for name in sorted(unknown)]
            for leaf in self.leaves():
                own = leaf.definition.parameters.problems(leaf.select(args))
                problems += [f"{problem} (for {leaf.intent})" for problem in own]
        if problems:
            names = {
                name: None for leaf in self.leaves() for name in leaf.definition.parameters.names
            }
            raise InvalidInputError(
                f"{self.intent} refused its arguments, and nothing ran: "
                f"{'; '.join(problems[:10])}. "
                f"It takes {', '.join(names) or 'no arguments'}. For any other case, send code."
            )


def plan_for(signature: Signature, place: Place, *, above: tuple[Signature, ...] = ()) -> Plan:
    """`above` lists the pipelines that are calling this one."""
    if signature in above or len(above) >= DEEPEST:
        path = " → ".join(map(str, [*above, signature]))
        raise InvalidInputError(f"A pipeline calls itself, or over {DEEPEST} deep: {path}.")
    above = (*above, signature)
    problems = edits.take_up(signature)
    try:
        intent = Intent.objects.named(signature)
    except NotFoundError:
        if problems:
            raise InvalidInputError(" ".join(problems)) from None
        raise
    if intent.composite:
        children = _plans_for((child.parsed for child in intent.children()), place, above)
        change = next(
            (f"its child {child.intent} writes" for child in children if child.change), ""
        )
        labelled = "" if signature.mode is Mode.READ else f"it is a {signature.mode}"
        warnings = [warning for child in children for warning in child.warnings]
        return Plan(intent, change or labelled, children=children, warnings=warnings)
    version = versions.serving(intent, place.key)
    if version is None:
        raise NotFoundError(" ".join([_why_none(intent), *problems]))
    if version.suspended_reason:
        raise ConflictError(
            f"Version {version} of {intent} is suspended ({version.suspended_reason}) "
            f"Send code, or have a person run `emerge approve {intent}`."
        )
    scripts.refuse_if_edited(version)
    if version.team_warning:
        problems.append(f"{intent}: {version.team_warning}")
    return plan_of(version, place, above=above, warnings=problems)


def plan_of(
    version: Version,
    place: Place,
    *,
    above: tuple[Signature, ...] = (),
    warnings: list[str] | None = None,
) -> Plan:
    intent = version.intent
    moved = version.place_key and not version.on_runner and version.folder != str(place.folder)
    if moved and _names_its_folder(version):
        raise ConflictError(
            f"The pipeline of {intent} names its own folder, {version.folder}, so it cannot run "
            "in another worktree. Send code."
        )
    definition = definition_of(version)
    _refuse_if_unready(definition, place)
    called = _called_by(definition, place, above)
    change = version.observed_change or _change_of(definition, called)
    return Plan(intent, change, version, warnings=warnings or [], called=called)


def runs_unseen_code(definition: Definition) -> bool:
    sources = definition.steps.code() if definition.steps else [definition.source]
    return any(map(imports_unseen_code, sources))


def places_of(plan: Plan, place: Place) -> list[Place]:
    """The place on each machine that could carry the plan out now, the best first.

    No part's runner may be found missing halfway, and the parts keep to one machine if they can.
    """
    needs = [part.definition.requires for part in plan.parts()]
    leading = needs[0] if plan.version else min(needs, key=len)
    own = kernels.ready(place, leading)
    others = [kernels.ready(place, tags) for tags in dict.fromkeys(needs) if tags - leading]
    if not (plan.version or (plan.change and place.runners)):
        # Each child finds its own.
        return [place]
    return sorted(own, key=lambda one: sum(one not in able for able in others))


def change_of(definition: Definition, place: Place) -> str:
    """Why a pipeline counts as a write. Each that it calls by name must be ready to run."""
    return _change_of(definition, _called_by(definition, place, ()))


def _called_by(
    definition: Definition, place: Place, above: tuple[Signature, ...]
) -> tuple[Plan, ...]:
    names = filter(None, definition.steps.calls() if definition.steps else [])
    above = above or (definition.signature,)
    return _plans_for(map(Signature.parse, names), place, above)


def _plans_for(
    signatures: Iterable[Signature], place: Place, above: tuple[Signature, ...]
) -> tuple[Plan, ...]:
    """Six levels of ten children would be a million plans, so they are counted as they are made."""
    found, count = [], 0
    for signature in signatures:
        found.append(plan_for(signature, place, above=above))
        if (count := count + sum(1 for _ in found[-1].parts())) > MOST_PARTS:
            raise InvalidInputError(
                f"{above[-1]} would run over {MOST_PARTS} pipelines, which is the limit. Split it."
            )
    return tuple(found)


def _change_of(definition: Definition, called: tuple[Plan, ...]) -> str:
    change = definition.change
    if definition.steps and None in definition.steps.calls():
        change = change or "it calls a pipeline that is chosen as it runs"
    for plan in called:
        if plan.change:
            change = change or f"it calls {plan.intent}, which writes"
    for server, tool in definition.steps.tools() if definition.steps else []:
        if not mcp_servers.named(definition.signature.connector, server).only_reads(tool):
            change = change or f"it calls {tool} of {server}, which is not declared `read_only`"
    return change


def _names_its_folder(version: Version) -> bool:
    home, spellings = settings.EMERGE_USER_ENVIRONMENT.get("HOME"), [version.folder]
    if home and version.folder.startswith(f"{home}/"):
        spellings += [start + version.folder.removeprefix(home) for start in ("~", "HOME", "HOME}")]
    return any(spelling in version.source + version.metadata_text for spelling in spellings)


def _refuse_if_unready(definition: Definition, place: Place) -> None:
    """Found only by its step, what is missing would stop a write halfway."""
    if not definition.steps:
        return
    # A runner's variables are its own, and the engine asks for them before the first step.
    local = not (place.runners or definition.requires)
    if local and place.shell is LOST_SHELL and definition.steps.uses_environment:
        raise ConflictError(
            f"Nothing ran: {definition.signature} runs in your session's environment, which "
            "Emerge missed while it was down. Take the long way until the session is resumed."
        )
    if local and (unset := sorted(definition.steps.variables() - place.environment.keys())):
        raise ConflictError(
            f"Nothing ran: {definition.signature} needs ${', $'.join(unset)}, which the caller's "
            "environment lacks. Set that where the session, or else Emerge, starts."
        )
    for server in {server for server, _ in definition.steps.tools()}:
        mcp_servers.named(definition.signature.connector, server).address(place.environment)


def _why_none(intent: Intent) -> str:
    current = list(intent.versions.current())
    active = [version for version in current if version.state == "active"]
    if profiles := sorted({version.profile for version in active if version.on_runner}):
        return (
            f"The pipeline of {intent} belongs to the runner profile {', '.join(profiles)}. "
            "Pass that as target_profile, or send code."
        )
    if folders := sorted({version.folder for version in active}):
        return (
            f"The pipeline of {intent} belongs to {', '.join(folders)}, with that folder's Python. "
            "Call it from there, or send code. With `portable: true` in its YAML it runs anywhere."
        )
    if current:
        return f"The pipeline of {intent} waits for a person to run `emerge approve {intent}`."
    reason = synthesis.waiting_reason(intent) or "Emerge writes one after about five similar runs."
    return f"{intent} has no pipeline yet, so send code with icc_exec. {reason}"
