"""Reading recorded spans back as the plain data that the span crystallizer takes."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from journal.errors import InvalidInputError
from pipelines import crystallizer, mcp_servers, recording, versions
from pipelines.definitions import definition_of
from pipelines.models import Origin, Run, RunKind, Span, SpanCall, SpanState
from pipelines.span_crystallizer import Ending, Surroundings, ToolCall, Trace
from runners.mcp_clients import as_claude_names_it
from runners.places import Place


def surroundings_of(connector: str, place: Place) -> Surroundings:
    advice, servers = f"Declare it in {mcp_servers.path_of(connector)}", {}
    try:
        servers = mcp_servers.declared_by(connector)
    except InvalidInputError as error:
        advice = str(error).rstrip(".")
    reading = {
        name: frozenset(map(as_claude_names_it, server.read_only))
        for name, server in servers.items()
    }
    return Surroundings(reading, advice, place.environment)


def traces_of(spans: Iterable[Span]) -> list[Trace]:
    return [_trace(span) for span in spans]


def _trace(span: Span) -> Trace:
    recorded = list(span.calls.order_by("pk"))
    runs = list(code_runs_in(span)) if any(call.tool == "icc_exec" for call in recorded) else []
    return Trace(
        id=span.pk,
        folder=span.folder,
        calls=[_call(call, span, runs) for call in recorded],
        args=span.args,
        day=span.opened_at.date(),
        succeeded=span.state == SpanState.SUCCESS,
        gap=span.obstacle,
        shell=span.bash_program,
    )


def code_runs_in(span: Span) -> Iterable[Run]:
    during = Run.objects.filter(session=span.session, at__range=(span.opened_at, span.closed_at))
    return during.filter(kind=RunKind.CODE).select_related("intent").order_by("pk")


def _call(recorded: SpanCall, span: Span, runs: list[Run]) -> ToolCall:
    """Takes the call's own run out of `runs`."""
    moved = recorded.folder != span.folder and Path(recorded.folder).resolve() != Path(span.folder)
    folder, ending = recorded.folder if moved else "", Ending(recorded.state)
    call = ToolCall(recorded.tool, recorded.input, recorded.output, ending, folder)
    code = call.input.get("code") if call.tool == "icc_exec" else None
    if not isinstance(code, str):
        return call
    run = next((run for run in runs if run.code == code.removeprefix("\ufeff")), None)
    if run is None:
        return replace(call, sample=crystallizer.Sample(code, obstacle="its run was not recorded"))
    runs.remove(run)
    call = replace(call, sample=recording.sample_of(run))
    return _as_shortcut(call, run, span) or call


def _as_shortcut(call: ToolCall, run: Run, span: Span) -> ToolCall | None:
    """Code that is exactly a pipeline's, as the call that the agent will make in its place."""
    child = run.intent
    version = versions.serving(child, span.place_key) if child else None
    if not (child and version and call.sample and call.output) or child.signature == span.signature:
        return None
    if version.origin != Origin.CRYSTALLIZED or not version.template or run.obstacle:
        return None
    args, definition = crystallizer.fit(version.template, call.sample), definition_of(version)
    if args is None or definition.parameters.problems(args):
        return None
    reply: Any = json.loads(call.output) if isinstance(call.output, str) else call.output
    if not isinstance(reply, dict):
        return None
    stdout = reply.get("stdout", "")
    value = definition.answer(reply.get("result"), stdout)
    output = {"rows": value, "stdout": "" if definition.prints_its_result else stdout}
    given = {"intent_signature": child.signature, "args": args}
    return replace(call, tool="icc_run", input=given, output=output, sample=None)
