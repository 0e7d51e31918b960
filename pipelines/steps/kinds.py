"""What each kind of step does."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from journal.redaction import redact_json
from pipelines.effects.programs import change_in_http_method
from pipelines.steps.conditions import Condition, are_equal
from pipelines.steps.host import Host, HttpResult, ShellResult, StepError
from pipelines.steps.http_requests import Request
from pipelines.steps.shell_lines import ShellLine
from pipelines.steps.templates import Context, Reference, Template, Tree, as_flag, dig

# In the context: what each step with a `save_as` was asked and gave, in order.
RESULTS = "__steps"
_POLL_EVERY_S = 0.5
_SHORTEST_ATTEMPT_S = 1.0
_EXCERPT = 500


@dataclass(frozen=True)
class Step(ABC):
    where: str

    @abstractmethod
    def run(self, context: Context, host: Host) -> Sequence["Step"]:
        """Do the step, and give any steps that it chose to run next."""

    @abstractmethod
    def reads(self) -> Sequence[Reference]: ...

    @abstractmethod
    def sets(self) -> Sequence[str]: ...

    def change(self) -> str:
        return ""

    def has_effect(self) -> bool:
        """Whether the step reaches outside the context, so that it can check or undo something."""
        return True


@dataclass(frozen=True)
class Tool(Step):
    """A step that stands for one tool call. Its result is a mapping, kept under `name` if any."""

    name: str | None

    @abstractmethod
    def request(self, context: Context) -> dict[str, Any]:
        """What it would ask for, with its values filled in."""

    @abstractmethod
    def perform(self, context: Context, host: Host) -> dict[str, Any]: ...

    def run(self, context: Context, host: Host) -> Sequence[Step]:
        request = self.request(context)
        result = self.perform(context, host)
        if self.name:
            row = {"step": self.name, "call": redact_json(request), **result}
            context[self.name], context[RESULTS] = result, [*context.get(RESULTS, []), row]
        return ()

    def sets(self) -> Sequence[str]:
        return (self.name,) if self.name else ()


@dataclass(frozen=True)
class Derive(Step):
    name: str
    tree: Tree

    def run(self, context: Context, host: Host) -> Sequence[Step]:
        context[self.name] = self.tree.value(context)
        return ()

    def reads(self) -> Sequence[Reference]:
        return self.tree.references

    def sets(self) -> Sequence[str]:
        return (self.name,)

    def has_effect(self) -> bool:
        return False


@dataclass(frozen=True)
class Branch(Step):
    condition: Condition
    when: tuple[Step, ...]
    otherwise: tuple[Step, ...]

    def run(self, context: Context, host: Host) -> Sequence[Step]:
        return self.when if self.condition.holds(context) else self.otherwise

    def reads(self) -> Sequence[Reference]:
        return self.condition.references

    def sets(self) -> Sequence[str]:
        return ()

    def has_effect(self) -> bool:
        return False


@dataclass(frozen=True)
class Cli(Step):
    line: ShellLine
    stdout_name: str | None
    timeout_s: float | None

    def run(self, context: Context, host: Host) -> Sequence[Step]:
        result = self._finish(context, host)
        if self.stdout_name:
            context[self.stdout_name] = result.stdout.strip()
        return ()

    def _finish(self, context: Context, host: Host) -> ShellResult:
        env = self.line.environment(context)
        result = host.shell(self.line.command, env=env, timeout_s=self.timeout_s)
        if result.exit_code:
            raise StepError(exit_of(result))
        return result

    def reads(self) -> Sequence[Reference]:
        return self.line.references

    def sets(self) -> Sequence[str]:
        return (self.stdout_name,) if self.stdout_name else ()

    def change(self) -> str:
        return self.line.change

    def has_effect(self) -> bool:
        return self.line.can_fail


@dataclass(frozen=True)
class CliPoll(Cli):
    timeout_s: float
    until: Template | None

    def _finish(self, context: Context, host: Host) -> ShellResult:
        env = self.line.environment(context)
        wanted = self.until.text(context) if self.until else ""
        for remaining_s in _attempts(self.timeout_s, host):
            result = host.shell(self.line.command, env=env, timeout_s=remaining_s)
            if wanted in result.stdout if wanted else not result.exit_code:
                return result
        raise _gave_up(self.timeout_s, exit_of(result))

    def reads(self) -> Sequence[Reference]:
        return self.line.references + (self.until.references if self.until else ())

    def has_effect(self) -> bool:
        return self.line.can_fail or self.until is not None


@dataclass(frozen=True)
class Http(Step):
    request: Request
    statuses: tuple[int, ...]
    extracts: Mapping[str, str]
    timeout_s: float | None

    def run(self, context: Context, host: Host) -> Sequence[Step]:
        reply = self._finish(context, host)
        if self.extracts:
            _extract(self._json(reply), self.extracts, context)
        return ()

    def _finish(self, context: Context, host: Host) -> HttpResult:
        return self._expected(self.request.prepare(context, host)(self.timeout_s))

    def _expected(self, reply: HttpResult) -> HttpResult:
        if reply.status not in self.statuses:
            expected = " or ".join(map(str, self.statuses))
            problem = f"{self.request} answered {reply.status}, not {expected}"
            raise StepError(_with_excerpt(problem, reply.text[:_EXCERPT]))
        return reply

    def _json(self, reply: HttpResult) -> Any:
        try:
            return json.loads(reply.text)
        except (ValueError, RecursionError) as error:
            problem = f"the reply to {self.request} is not JSON"
            raise StepError(_with_excerpt(problem, reply.text[:_EXCERPT])) from error

    def reads(self) -> Sequence[Reference]:
        return self.request.references

    def sets(self) -> Sequence[str]:
        return tuple(self.extracts)

    def change(self) -> str:
        return change_in_http_method(self.request.method)


@dataclass(frozen=True)
class HttpPoll(Http):
    timeout_s: float
    until_key: str | None
    until_value: Tree | None

    def _finish(self, context: Context, host: Host) -> HttpResult:
        send = self.request.prepare(context, host)
        wanted = self.until_value.value(context) if self.until_value else None
        for remaining_s in _attempts(self.timeout_s, host):
            # A server that is still starting refuses, fails or leaves the key out.
            try:
                reply = self._expected(send(remaining_s))
                if not self.until_key:
                    return reply
                found = dig(self._json(reply), self.until_key, "the reply")
            except StepError as error:
                last = str(error)
                continue
            if are_equal(found, wanted) if self.until_value else as_flag(found):
                return reply
            last = _with_excerpt(f"`{self.until_key}` was", json.dumps(found)[:_EXCERPT])
        raise _gave_up(self.timeout_s, last)

    def reads(self) -> Sequence[Reference]:
        return self.request.references + (self.until_value.references if self.until_value else ())


@dataclass(frozen=True)
class Call(Tool):
    signature: Template
    args: Mapping[str, Tree]
    extracts: Mapping[str, str]

    def request(self, context: Context) -> dict[str, Any]:
        args = {name: tree.value(context) for name, tree in self.args.items()}
        return {"intent": self.signature.text(context), "args": args}

    def perform(self, context: Context, host: Host) -> dict[str, Any]:
        args = self.request(context)["args"]
        as_text = {
            name
            for name, value in args.items()
            if isinstance(value, str) and self.args[name].references
        }
        reply = host.call(self.signature.text(context), args, as_text=as_text)
        _extract(reply, self.extracts, context)
        return call_result(reply)

    def reads(self) -> Sequence[Reference]:
        in_args = (each for tree in self.args.values() for each in tree.references)
        return (*self.signature.references, *in_args)

    def sets(self) -> Sequence[str]:
        return (*super().sets(), *self.extracts)


def call_result(reply: Mapping[str, Any]) -> dict[str, Any]:
    """The answer in another pipeline's reply."""
    answer = next(
        (reply[key] for key in ("action_result", "rows", "children") if key in reply), None
    )
    return {"result": answer} | ({"stdout": reply["stdout"]} if reply.get("stdout") else {})


def _extract(reply: Any, extracts: Mapping[str, str], context: Context) -> None:
    """Keep every value that is there before failing, since a rollback may need one."""
    failures = []
    for name, path in extracts.items():
        try:
            context[name] = dig(reply, path, "the reply")
        except StepError as error:
            failures.append(error)
    if failures:
        raise failures[0]


def _attempts(timeout_s: float, host: Host) -> Iterator[float]:
    """Yield each attempt's own time limit, with a pause between them, until time is up."""
    started, paused_s = time.monotonic(), 0.0
    yield max(timeout_s, _SHORTEST_ATTEMPT_S)
    while (remaining_s := timeout_s - max(time.monotonic() - started, paused_s)) > 0:
        pause_s = min(_POLL_EVERY_S, remaining_s)
        host.pause(pause_s)
        paused_s += _POLL_EVERY_S
        yield max(remaining_s - pause_s, _SHORTEST_ATTEMPT_S)


def _gave_up(timeout_s: float, last: str) -> StepError:
    return StepError(f"still waiting after {timeout_s:g} s (timeout_s). On the last try, {last}")


def exit_of(result: ShellResult) -> str:
    output = result.stderr.strip() or result.stdout
    return _with_excerpt(f"the command exited with {result.exit_code}", output[-_EXCERPT:])


def _with_excerpt(problem: str, text: str) -> str:
    return f"{problem}: {text.strip()}" if text.strip() else f"{problem}."
