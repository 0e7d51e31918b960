"""A whole step pipeline: what it needs, what it changes, and running it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from journal.errors import InvalidInputError
from pipelines.effects.unseen import first_reason
from pipelines.steps.checks import Expect
from pipelines.steps.host import Host, StepError
from pipelines.steps.kinds import RESULTS, Branch, Call, Step
from pipelines.steps.parsing import parse_steps
from pipelines.steps.templates import ENVIRONMENT, PROJECT, Context, as_flag, as_text
from pipelines.steps.tools import Bash, Files, Mcp, Python

MOST_STEPS = 2000


@dataclass(frozen=True)
class Inputs:
    """The names that are read before any step sets them. Only some runs read an optional one."""

    required: frozenset[str]
    optional: frozenset[str]


@dataclass
class Progress:
    """How far a run got, which is known however it ended."""

    finished: list[str] = field(default_factory=list)
    context: Context = field(default_factory=dict)
    # Whether all the steps that have started are known to change nothing.
    only_read: bool = True

    @property
    def results(self) -> list[dict[str, Any]]:
        return list(self.context.get(RESULTS, []))


@dataclass(frozen=True)
class StepPipeline:
    steps: tuple[Step, ...]
    verify_steps: tuple[Step, ...]
    rollback_steps: tuple[Step, ...]

    @classmethod
    def parse(cls, metadata: Mapping[str, Any]) -> "StepPipeline":
        if not metadata.get("steps"):
            raise InvalidInputError("steps: there are none. List at least one step.")
        try:
            made = cls(*(parse_steps(metadata.get(k), k) for k in ("steps", "verify", "rollback")))
        except RecursionError as error:
            raise InvalidInputError(
                "steps: they are nested too deeply, or a YAML alias contains itself. Flatten them."
            ) from error
        if sum(1 for _ in made._all()) > MOST_STEPS:
            raise InvalidInputError(
                f"steps: there are over {MOST_STEPS:,}, which is the limit. Each name that a "
                "`derive` sets counts as one. Split the pipeline."
            )
        return made

    @property
    def has_verify(self) -> bool:
        """Whether the verify steps look at anything, or choose a verdict by a condition."""
        branches = [step for step in self.verify_steps if isinstance(step, Branch)]
        decides = any("ok" in step.sets() for step in _flattened(branches))
        return decides or any(step.has_effect() for step in _flattened(self.verify_steps))

    @property
    def has_rollback(self) -> bool:
        return any(step.has_effect() for step in _flattened(self.rollback_steps))

    def inputs(self) -> Inputs:
        reads = _Reads()
        supplied = frozenset([PROJECT, ENVIRONMENT])
        surely, maybe = reads.follow(self.steps, supplied, supplied)
        reads.follow(self.verify_steps, surely, maybe)
        reads.follow(self.rollback_steps, surely, maybe)
        return Inputs(frozenset(reads.required), frozenset(reads.all - reads.required))

    def change(self) -> str:
        """Why the steps or verify count as a change, or "". Called pipelines are not counted."""
        return first_reason(step.change() for step in _flattened(self.steps + self.verify_steps))

    def calls(self) -> list[str | None]:
        """The signature of each call, rollback's included; None where it is templated."""
        signatures = [step.signature for step in self._all() if isinstance(step, Call)]
        return [None if signature.references else signature.source for signature in signatures]

    def tools(self) -> list[tuple[str, str]]:
        """The server and tool of each `mcp` step, rollback's included."""
        return [(step.server, step.tool) for step in self._all() if isinstance(step, Mcp)]

    def code(self) -> list[str]:
        return [step.code for step in self._all() if isinstance(step, Python)]

    def variables(self) -> set[str]:
        """The environment variables that the steps name."""
        paths = (reference.path for step in self._all() for reference in step.reads())
        return {path.split(".")[1] for path in paths if path.startswith(f"{ENVIRONMENT}.")}

    @property
    def uses_environment(self) -> bool:
        return bool(self.variables()) or any(isinstance(s, Bash | Mcp) for s in self._all())

    def _all(self) -> Iterator[Step]:
        return _flattened(self.steps + self.verify_steps + self.rollback_steps)

    def run(
        self, args: Mapping[str, Any], host: Host, progress: Progress | None = None
    ) -> dict[str, Any]:
        progress = progress or Progress()
        progress.context.update(args)
        _run(self.steps, progress.context, host, progress)
        return progress.context

    def verify(self, context: Mapping[str, Any], host: Host) -> dict[str, Any]:
        why = _failure(self.verify_steps, context, host)
        return {"ok": False, "why": why} if why else {"ok": True}

    def roll_back(self, context: Mapping[str, Any], host: Host) -> dict[str, Any]:
        if not self.has_rollback:
            return {
                "ok": False,
                "error": "no rollback step undoes anything. Add one to `rollback`.",
            }
        error = _failure(self.rollback_steps, context, host)
        return {"ok": False, "error": error} if error else {"ok": True}


def rows_of(context: Mapping[str, Any]) -> list[Any]:
    rows = context.get("__rows")
    return rows if isinstance(rows, list) else []


def action_result_of(context: Mapping[str, Any]) -> dict[str, Any]:
    public = {name: value for name, value in context.items() if not name.startswith("__")}
    return public | {"ok": as_flag(context.get("ok", True))}


def _run(steps: Sequence[Step], context: Context, host: Host, progress: Progress) -> list[str]:
    """Run the steps, and give the names that they set."""
    names: list[str] = []
    for step in steps:
        looks = isinstance(step, Bash | Files | Expect) and not step.change()
        progress.only_read &= looks or not step.has_effect()
        try:
            chosen = step.run(context, host)
        except StepError as error:
            # Changed in place, so that a host's own subclass reaches the caller.
            error.args, error.context = (f"{step.where}: {error}",), context
            raise
        if step.has_effect() and not isinstance(step, Expect):
            progress.finished.append(step.where)
        names += [*step.sets(), *_run(chosen, context, host, progress)]
    return names


def _failure(steps: Sequence[Step], start: Mapping[str, Any], host: Host) -> str:
    context = dict(start)
    try:
        names = _run(steps, context, host, Progress())
    except StepError as error:
        return str(error)
    if "ok" not in names or as_flag(context["ok"]):
        return ""
    return as_text(
        context["why"] if "why" in names and context["why"] else "a step set ok to false"
    )


def _flattened(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if isinstance(step, Branch):
            yield from _flattened(step.when + step.otherwise)


@dataclass
class _Reads:
    all: set[str] = field(default_factory=set)
    required: set[str] = field(default_factory=set)

    def follow(
        self,
        steps: Sequence[Step],
        surely: frozenset[str],
        maybe: frozenset[str],
        *,
        in_branch: bool = False,
    ) -> tuple[frozenset[str], frozenset[str]]:
        """Take and give the names that are set on every path, and on some path."""
        for step in steps:
            names = {reference.name for reference in step.reads()}
            self.all |= names - surely
            self.required |= set() if in_branch else names - maybe
            surely, maybe = surely.union(step.sets()), maybe.union(step.sets())
            if isinstance(step, Branch):
                one = self.follow(step.when, surely, maybe, in_branch=True)
                other = self.follow(step.otherwise, surely, maybe, in_branch=True)
                surely, maybe = one[0] & other[0], one[1] | other[1]
        return surely, maybe
