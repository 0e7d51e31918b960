"""Running one pipeline once in a worker: the run, its verify, then its stop or rollback."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from django.conf import settings

from journal.errors import EmergeError
from pipelines import mcp_servers, steps
from pipelines.changes import change_seen_in, never_commits
from pipelines.definitions import Definition
from pipelines.executions import Execution
from pipelines.steps.host import GuardError
from pipelines.steps.templates import ENVIRONMENT, PROJECT
from pipelines.steps.tools import mcp_result
from runners import kernels, mcp_clients, upkeep, workers
from runners.errors import CannotStartError, OfflineError
from runners.kernel.databases import LOST
from runners.places import Place
from runners.remote_kernel import RemoteKernel
from runners.replies import Output, Reply

# Runs the pipeline that a step names: (signature, args, the names of those given as text).
CallChild = Callable[[str, Mapping[str, Any], Collection[str]], dict[str, Any]]
_AS_RUN = object()
_UNCOMMITTED = "it left changes to a SQLite database uncommitted, so they are lost. Call commit()"


class LostError(EmergeError):
    """A worker died or was killed, so nobody knows how far it got."""


class ChildCutOffError(LostError):
    """The runner was lost on which a pipeline that a step called was writing."""


class ChildWroteError(steps.StepError):
    """A pipeline that a step called has failed, after it had started to write."""


class ChildStrandedError(ChildWroteError):
    """It stopped halfway because a runner was offline."""


class _RaisedError(Exception):
    """The pipeline's own code failed."""


class Program:
    """A pipeline with its arguments, in a worker of its own."""

    def __init__(
        self,
        definition: Definition,
        args: Mapping[str, Any],
        worker: kernels.Kernel,
        call: CallChild,
        place: Place,
    ) -> None:
        self._place = place
        # The steps of one run share a session with each MCP server, as the agent's calls did.
        self._connections: dict[str, mcp_clients.Connection] = {}
        self.execution = Execution(place=place)
        self._definition, self._args, self._worker, self._call = (
            definition,
            dict(args),
            worker,
            call,
        )
        # Whether a SQLite transaction with changes is open, which its verify may yet commit.
        self.in_transaction = False

    def can_go_on(self) -> bool:
        if isinstance(self._worker, RemoteKernel):
            self._worker.wait_for_return()
        return self._worker.usable

    def run(self) -> None:
        execution, definition = self.execution, self._definition
        sources = definition.steps.code() if definition.steps else [definition.source]
        if flaw := next(filter(None, map(never_commits, sources)), ""):
            execution.error, execution.refused = f"{flaw}. Call commit()", True
            return
        try:
            value = self._run_steps() if definition.steps else self._run_python()
        except (_RaisedError, steps.StepError, LostError) as error:
            execution.error, execution.lost = str(error), isinstance(error, LostError)
            execution.held_back = isinstance(error, GuardError) and execution.progress.only_read
            return
        execution.finished, execution.printed = True, definition.prints_its_result
        execution.value = definition.answer(value, execution.stdout.text)
        if definition.acts and not execution.value.get("ok", True):
            execution.error = "its action_result says that it did not succeed"

    def verify(self, instead: Any = _AS_RUN) -> dict[str, Any] | None:
        """The verdict on the run's result, or on another. None if there is no verify."""
        definition = self._definition
        try:
            if definition.steps:
                context = self.execution.context if instead is _AS_RUN else instead
                return (
                    definition.steps.verify(context, self)
                    if definition.steps.verify_steps
                    else None
                )
            if definition.function("verify") not in definition.functions:
                return None
            verdict = self._call_with_result("verify", instead)
        except (_RaisedError, LostError) as error:
            return {"ok": False, "why": f"verify raised {error}"}
        if isinstance(verdict, dict) and "ok" in verdict:
            return verdict
        if isinstance(verdict, bool):
            return {"ok": verdict}
        return {"ok": False, "why": 'verify must return a dict with "ok"'}

    def roll_back(self, done: Execution) -> None:
        """Undo a finished run: this program's own, or one whose worker has gone."""
        definition = self._definition
        try:
            if definition.steps:
                done.rollback_executed = definition.steps.has_rollback
                result = definition.steps.roll_back(done.context, self)
            elif "rollback_write" not in definition.functions:
                result = {"ok": False, "error": "the pipeline defines no rollback_write"}
            else:
                done.rollback_executed = True
                if done is not self.execution:
                    self._load()
                result = self._call_with_result(
                    "rollback", _AS_RUN if done is self.execution else done.value
                )
                if self.in_transaction:
                    result = {"ok": False, "error": _UNCOMMITTED}
        except (_RaisedError, LostError) as error:
            result, done.lost = {"ok": False, "error": str(error)}, isinstance(error, LostError)
        done.rollback_result = (
            {"ok": True, **result} if isinstance(result, dict) else {"ok": result is not False}
        )

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    def _run_steps(self) -> Any:
        definition, execution = self._definition, self.execution
        assert definition.steps
        variables = self._variables(definition.steps.variables())
        start = self._args | {PROJECT: self._worker.folder, ENVIRONMENT: variables}
        context = execution.context = definition.steps.run(start, self, execution.progress)
        if definition.lists_its_steps:
            execution.lists_steps, results = True, execution.progress.results
            return {"ok": True, "steps": results} if definition.acts else results
        return steps.action_result_of(context) if definition.acts else steps.rows_of(context)

    def _variables(self, names: Collection[str]) -> dict[str, str]:
        """On a runner they are that machine's, and none of the daemon's is sent there."""
        if not (self._place.runner and names):
            return {name: value for name, value in self._place.environment.items() if name in names}
        reply = self._worker.request("variables", names=sorted(names))
        if reply.failure:
            raise OfflineError(f"{reply.failure.summary} Nothing ran.")
        if unset := sorted(set(names) - reply.value.keys()):
            raise CannotStartError(
                f"Nothing ran: {self._definition.signature} needs ${', $'.join(unset)}, which the "
                f"runner {self._place.runner} lacks. Set that where the runner starts."
            )
        return dict(reply.value)

    def _run_python(self) -> Any:
        self._load()
        return self._request("call", function=self._definition.function("run")).value

    def _load(self) -> None:
        signature = self._definition.signature
        self._request(
            "load",
            source=self._definition.source,
            filename=f"<pipeline {signature}>",
            metadata=self._definition.metadata,
            args=self._args,
            context={
                "connector": signature.connector,
                "pipeline": signature.name,
                "intent_signature": str(signature),
            },
        )

    def _call_with_result(self, verb: str, instead: Any) -> Any:
        as_json = self.execution.printed or self._definition.metadata.get("verify_on") == "json"
        if instead is _AS_RUN and as_json:
            instead = self.execution.value
        return self._request(
            "call",
            function=self._definition.function(verb),
            result_as="action_result" if self._definition.acts or verb == "rollback" else "rows",
            **({} if instead is _AS_RUN else {"result": instead}),
        ).value

    def _request(self, op: str, **fields: Any) -> Reply:
        reply = self._worker.request(op, **fields)
        # A shell step's line was judged when it was loaded, and a file step only reads.
        if op not in ("shell", "bash", "files"):
            self.execution.change = self.execution.change or change_seen_in(reply)
        if op == "call" and "result_as" not in fields:
            self.execution.stdout = reply.stdout
        self._add_to_stderr(reply.stderr)
        self.execution.events += reply.events
        if reply.cut_off and reply.failure:
            self.execution.cut_off = reply.failure.summary
        self.in_transaction = bool(reply.uncommitted)
        raised = steps.StepError if self._definition.steps else _RaisedError
        if reply.failure is None:
            if reply.uncommitted == LOST:
                raise raised(_UNCOMMITTED)
            return reply
        self.execution.traceback = self.execution.traceback or reply.failure.traceback
        if reply.died:
            self.execution.unheard |= reply.ran
            raise LostError(reply.failure.summary)
        raise raised(reply.failure.summary)

    def _add_to_stderr(self, more: Output) -> None:
        if more.size:
            before, limit = self.execution.stderr, settings.EMERGE_EXEC_STDERR_BYTES
            text = (before.text + more.text).encode()[:limit].decode(errors="ignore")
            self.execution.stderr = Output(text=text, size=before.size + more.size, limit=limit)

    # What step pipelines ask of their host.

    def shell(
        self, command: str, *, env: Mapping[str, str], timeout_s: float | None
    ) -> steps.ShellResult:
        reply = self._request("shell", command=command, env=dict(env), timeout_s=timeout_s)
        result = steps.ShellResult(**reply.value)
        self._add_to_stderr(Output(text=result.stderr, size=len(result.stderr.encode())))
        return result

    def bash(
        self, command: str, *, shell: str, env: Mapping[str, str], timeout_s: float | None
    ) -> steps.ShellResult:
        given = {"env": dict(env), "inherit": True}
        if not self._place.runner:
            given = {"env": {**self._place.environment, **env}}
        reply = self._request("bash", command=command, shell=shell, timeout_s=timeout_s, **given)
        return steps.ShellResult(**reply.value)

    def files(self, action: str, fields: Mapping[str, Any]) -> dict[str, Any]:
        return dict(self._request("files", action=action, fields=dict(fields)).value)

    def python(
        self, code: str, args: Mapping[str, Any], *, timeout_s: float | None
    ) -> dict[str, Any]:
        filename = f"<step of {self._definition.signature}>"
        reply = self._request(
            "script", source=code, filename=filename, args=dict(args), timeout_s=timeout_s
        )
        if self.in_transaction:
            raise steps.StepError(_UNCOMMITTED)
        if reply.declares_failure:
            raise steps.StepError("its __action says that it did not succeed")
        cut = {"truncated": True} if reply.stdout.truncated else {}
        return {"result": reply.value, "stdout": reply.stdout.text} | cut

    def mcp(
        self, server: str, tool: str, args: Mapping[str, Any], *, timeout_s: float | None
    ) -> dict[str, Any]:
        timeout_s, before = timeout_s or settings.EMERGE_EXEC_TIMEOUT_S, self.execution.change
        try:
            declared = mcp_servers.named(self._definition.signature.connector, server)
            if server not in self._connections:
                address = declared.address(self._place.environment)
                self._connections[server] = mcp_clients.Connection(
                    server, address, self._place.folder, timeout_s=timeout_s
                )
            if not declared.only_reads(tool):
                self.execution.change = before or f"it called {tool} of {server}"
            reply = self._connections[server].call(tool, args, timeout_s)
        except mcp_clients.NoReplyError as error:
            raise (steps.StepError if declared.only_reads(tool) else LostError)(
                str(error)
            ) from error
        except EmergeError as error:
            raise steps.StepError(str(error)) from error
        blocks = [
            b.model_dump(mode="json", by_alias=True, exclude_none=True) for b in reply.content
        ]
        if reply.is_error:
            raise steps.StepError(
                f"{tool} failed: {mcp_result(None, blocks).get('text', '')[:500]}"
            )
        return mcp_result(reply.structured_content, blocks)

    def http(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str],
        body: str | None,
        timeout_s: float | None,
    ) -> steps.HttpResult:
        request = {"method": method, "url": url, "headers": dict(headers), "body": body}
        return steps.HttpResult(**self._request("http", timeout_s=timeout_s, **request).value)

    def call(
        self, signature: str, args: Mapping[str, Any], *, as_text: Collection[str]
    ) -> dict[str, Any]:
        change = self.execution.change or f"it called {signature}, which made a change"
        try:
            reply = self._call(signature, args, as_text)
        except (ChildWroteError, LostError) as error:
            if isinstance(error, LostError):
                self.execution.doubt = f"it called {signature}, whose outcome is unknown"
            else:
                self.execution.change = change
            if isinstance(error, ChildCutOffError | ChildStrandedError):
                self.execution.cut_off = str(error)
            raise
        except CannotStartError as error:
            self.execution.cut_off = str(error)
            raise steps.StepError(str(error)) from error
        if reply.get("outcome"):
            self.execution.change = change
        if printed := reply.get("stderr"):
            self._add_to_stderr(Output(text=printed, size=len(printed.encode())))
        return reply

    def pause(self, seconds: float) -> None:
        if upkeep.stopping.wait(seconds):
            raise LostError("Emerge is stopping.")


@contextlib.contextmanager
def program(
    definition: Definition, args: Mapping[str, Any], place: Place, call: CallChild
) -> Iterator[Program]:
    place = kernels.ready(place, definition.requires)[0]
    with (
        workers.borrow(place) as worker,
        contextlib.closing(Program(definition, args, worker, call, place)) as running,
    ):
        yield running


def execute(
    definition: Definition, args: Mapping[str, Any], place: Place, call: CallChild
) -> Execution:
    with program(definition, args, place, call) as running:
        execution = running.execution
        running.run()
        if execution.finished:
            execution.verify_result = running.verify()
            if execution.cut_off:
                # The verify gave no verdict, so there is no ground for a rollback or a second try.
                execution.verify_result, execution.lost = None, True
                execution.error = f"it ran, but its verify was cut off. {execution.cut_off}"
        if not execution.verify_failed:
            if running.in_transaction and not execution.error:
                execution.error = _UNCOMMITTED
            return execution
        assert execution.verify_result
        why = execution.verify_result.get("why")
        execution.error = f"its verify failed: {why}" if why else "its verify failed"
        if definition.policy == "rollback" and (definition.change or execution.change):
            if running.can_go_on():
                running.roll_back(execution)
            else:
                undo(definition, args, place, call, execution)
    return execution


def undo(
    definition: Definition, args: Mapping[str, Any], place: Place, call: CallChild, done: Execution
) -> None:
    """Roll a finished write back where it ran, in a fresh namespace, and note that in `done`."""
    try:
        place = replace(done.place or place, under_way=True)
        with program(definition, args, place, call) as undoing:
            undoing.roll_back(done)
            done.events += undoing.execution.events
    except EmergeError as error:
        done.rollback_result = {"ok": False, "error": str(error)}
