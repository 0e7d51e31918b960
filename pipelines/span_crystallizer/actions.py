"""Reading one recorded tool call as the step that would repeat it, or as the reason why not."""

import json
import os.path
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from journal.errors import InvalidInputError
from journal.redaction import ENVIRONMENT_MARK, MARK
from pipelines import crystallizer
from pipelines.crystallizer import Sample, families
from pipelines.effects import change_in_code, change_in_shell
from pipelines.span_crystallizer import bash_lines
from pipelines.span_crystallizer.line_values import LineValues, outline_of
from pipelines.span_crystallizer.traces import Ending, Surroundings, ToolCall, Trace
from pipelines.steps.kinds import call_result
from pipelines.steps.tools import mcp_result
from policy.signatures import Mode, Signature
from runners.kernel import files, patterns

BOOKKEEPING = {
    *("ToolSearch", "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"),
    *("ListAgents", "ListMcpResourcesTool", "RefreshMcpTools", "icc_find"),
}
# Under this name, code that gives no answer is a step too, and no table is ever a parameter.
ANY_CODE = Signature.parse("span.write.step")
_EDIT = "is an edit that the agent wrote afresh. Make the change with a command or with icc_exec"
_SUBAGENT = "hands work to a subagent, which needs a model. Do that work outside the span"
_ASKS = "asks the user. Ask before the span, and pass the answer in `args`"
_NEEDS_A_MODEL = {
    **dict.fromkeys(("Edit", "MultiEdit", "Write", "NotebookEdit"), _EDIT),
    **dict.fromkeys(("Agent", "Task", "Workflow"), _SUBAGENT),
    **dict.fromkeys(("AskUserQuestion", "ExitPlanMode"), _ASKS),
    "WebFetch": "has a model read the page. Fetch it with curl",
    "Skill": "loads a skill. Load it before you open the span",
}
_ENDINGS = {
    Ending.FAILED: "failed. A span teaches only if each of its calls succeeds",
    Ending.UNSEEN: "was denied or never finished. A span teaches only if each of its calls does",
}


class _UnrepeatableError(Exception):
    """The message reads on from the call's name."""


@dataclass(frozen=True)
class Action:
    call: ToolCall
    # A step's type. Empty where there is none for this tool.
    kind: str = ""
    # What the step must ask for, and what it would then give. None if that is not known.
    request: Mapping[str, Any] = field(default_factory=dict)
    result: Mapping[str, Any] | None = None
    # Equal for calls that differ only in their values.
    outline: str = ""
    changes: bool = True
    obstacle: str = ""

    def __str__(self) -> str:
        command = " ".join(str(self.call.input.get("command", "")).split())
        return f"`{command[:80]}`" if self.call.tool == "Bash" else self.call.tool


def actions_of(trace: Trace, around: Surroundings) -> list[Action]:
    calls = [call for call in trace.calls if call.tool not in BOOKKEEPING]
    return [_action(call, trace, around, last=call is calls[-1]) for call in calls]


def _action(call: ToolCall, trace: Trace, around: Surroundings, *, last: bool) -> Action:
    action = Action(call, outline=call.tool)
    try:
        reader = _mcp if call.tool.startswith("mcp__") else _READERS.get(call.tool, _no_step)
        action = reader(call, trace, around)
        if action.obstacle:
            return action
        if call.ending is not Ending.DONE:
            raise _UnrepeatableError(_ENDINGS[call.ending])
        if call.folder not in ("", trace.folder):
            raise _UnrepeatableError(
                "ran in another folder, after a `cd`. Write `(cd folder && …)` in each command"
            )
        if MARK.search(ENVIRONMENT_MARK.sub("", json.dumps(call.input))):
            raise _UnrepeatableError(
                "holds a secret. Put that in the environment where Emerge starts, and use $NAME"
            )
        if call.output is not None:
            action = replace(action, result=_RESULTS[action.kind](call.output))
        if action.result is None and trace.has_results and not last:
            raise _UnrepeatableError(
                "gave a result that was not recorded, and later calls may rest on it. Ask for less"
            )
    except _UnrepeatableError as error:
        return replace(action, obstacle=str(error))
    except (KeyError, TypeError, AttributeError, ValueError, InvalidInputError):
        return replace(action, obstacle="has an input or a result of a form that is not known")
    return action


def _no_step(call: ToolCall, trace: Trace, around: Surroundings) -> Action:
    fallback = "is a tool that no step can repeat. Use it outside the span"
    raise _UnrepeatableError(_NEEDS_A_MODEL.get(call.tool, fallback))


def _unknown_options(call: ToolCall, known: str) -> str:
    extra = sorted(name for name in call.input.keys() - set(known.split()) if call.input[name])
    return f"uses `{extra[0]}`, which no step reproduces. Leave that out" if extra else ""


def _bash(call: ToolCall, trace: Trace, around: Surroundings) -> Action:
    line = call.input["command"].strip()
    anywhere = line.replace(trace.folder, "/project")
    outline = outline_of(anywhere, LineValues.of(anywhere).pieces)
    obstacle = _unknown_options(call, "command description timeout") or bash_lines.obstacle_in(
        line, trace.folder, around.environment
    )
    changes = bool(change_in_shell(line))
    return Action(call, "bash", {"run": line}, None, f"bash {outline}", changes, obstacle)


def _bash_result(output: Any) -> dict[str, Any]:
    if output.get("interrupted") or output.get("backgroundTaskId"):
        raise _UnrepeatableError("was interrupted or went to the background. Let it finish")
    if output.get("persistedOutputPath") or output.get("isImage"):
        raise _UnrepeatableError("printed more than was shown, or an image. Make it print less")
    # The client takes exit code 1 of grep, diff and test for a success, and says so.
    meant = output.get("returnCodeInterpretation") or output.get("exitMeaning")
    return {"stdout": output["stdout"]} | ({"exit_code": 1} if meant else {})


def _file_action(call: ToolCall, trace: Trace, kind: str, known: str, **given: Any) -> Action:
    request = {name: value for name, value in given.items() if value is not None}
    if "path" in request and not request["path"].startswith("~"):
        request["path"] = os.path.normpath(f"{trace.folder}/{request['path']}")
        request["path"] = given["path"] if given["path"].startswith("/") else request["path"]
    if kind != "read_file" and request.get("path") == trace.folder:
        del request["path"]
    obstacle = _unknown_options(call, known)
    try:
        if kind == "grep":
            patterns.regex(request["pattern"])
        if kind == "glob" or "glob" in request:
            patterns.glob(request["pattern" if kind == "glob" else "glob"])
    except patterns.InexactError as error:
        obstacle = f"cannot be repeated exactly: {error}. Write it more plainly"
    chosen = {name: value for name, value in request.items() if isinstance(value, bool)}
    outline = json.dumps([kind, sorted(request), chosen, request.get("output_mode")])
    return Action(call, kind, request, None, outline, False, obstacle)


def _read(call: ToolCall, trace: Trace, around: Surroundings) -> Action:
    given = {name: call.input.get(name) or None for name in ("offset", "limit")}
    known = "file_path offset limit"
    return _file_action(call, trace, "read_file", known, path=call.input["file_path"], **given)


def _read_result(output: Any) -> dict[str, Any] | None:
    if output["type"] == "file_unchanged":
        return None
    if output["type"] != "text" or output["file"].get("notText"):
        raise _UnrepeatableError("read a file that is not UTF-8 text. Convert it with a command")
    if output["file"].get("truncatedByTokenCap"):
        raise _UnrepeatableError("showed only the start of a long file. Give it a `limit`")
    return {"content": output["file"]["content"]}


def _glob(call: ToolCall, trace: Trace, around: Surroundings) -> Action:
    given = {name: call.input.get(name) or None for name in ("pattern", "path")}
    return _file_action(call, trace, "glob", "pattern path", **given)


def _grep(call: ToolCall, trace: Trace, around: Surroundings) -> Action:
    sent = call.input
    given = {name: sent.get(name) or None for name in ("pattern", "path", "glob", "output_mode")}
    given |= {"ignore_case": sent.get("-i") or None, "head_limit": sent.get("head_limit")}
    if given["output_mode"] == "files_with_matches":
        del given["output_mode"]
    elif given["output_mode"] == "content":
        both = sent.get("context") or sent.get("-C")
        if both and (sent.get("-A") or sent.get("-B")):
            raise _UnrepeatableError("gives both -C and -A or -B. Give one or the other")
        given |= {"before": both or sent.get("-B") or None, "after": both or sent.get("-A") or None}
        given["line_numbers"] = False if sent.get("-n") is False else None
    known = "pattern path glob output_mode head_limit context -C -i -n -A -B"
    return _file_action(call, trace, "grep", known, **given)


def _search_result(output: Any) -> dict[str, Any]:
    cut = output.get("timedOut") or output.get("truncated")
    if cut or ("mode" not in output and len(output["filenames"]) > files.MOST_NAMES):
        raise _UnrepeatableError("found too much to show all of it. Narrow the search")
    name = "content" if output.get("mode") in ("content", "count") else "filenames"
    if re.search(r"\[Omitted long \w+ line\]", output.get("content", "")):
        raise _UnrepeatableError("met a line that was too long to show. Narrow the search")
    return {name: output[name]} | ({"truncated": True} if output.get("appliedLimit") else {})


def _mcp(call: ToolCall, trace: Trace, around: Surroundings) -> Action:
    named = call.tool.removeprefix("mcp__")
    declared = [server for server in around.servers if named.startswith(f"{server}__")]
    server = max(declared, key=len, default=named.partition("__")[0])
    tool, obstacle = named.removeprefix(f"{server}__"), ""
    if not declared:
        obstacle = f"is a tool of the MCP server {server}, which is not declared. "
        obstacle += around.how_to_declare
    request = {"server": server, "tool": tool, "args": dict(call.input)}
    outline = json.dumps([call.tool, sorted(call.input)])
    changes = tool not in around.servers.get(server, ())
    return Action(call, "mcp", request, None, outline, changes, obstacle)


def _mcp_result(output: Any) -> dict[str, Any]:
    result = mcp_result(json.loads(output), []) if isinstance(output, str) else None
    result = result or mcp_result(None, output)
    if "blocks" in result:
        raise _UnrepeatableError("returned an image or a file, which only a model can look at")
    return result


def _emerge(call: ToolCall, trace: Trace, around: Surroundings) -> Action:
    sent = call.input
    if sent.get("idempotency_key") or sent.get("script_ref") or sent.get("runner_id"):
        raise _UnrepeatableError(
            "has an idempotency_key, a script_ref or a runner_id of its own. Leave that out"
        )
    if sent.get("target_profile", "default") != "default":
        raise _UnrepeatableError("ran on another machine. Give that work an intent of its own")
    bridged = call.output is not None and _reply(call.output).get("bridge_promoted")
    if call.tool == "icc_exec" and sent.get("code", "").strip() and not bridged:
        return _code(call)
    child = Signature.parse(sent.get("base_pipeline_id") or sent["intent_signature"])
    args = sent.get("args") or sent.get("script_args") or {}
    request, outline = {"intent": str(child), "args": args}, json.dumps([str(child), sorted(args)])
    return Action(call, "connector_call", request, None, outline, child.mode is not Mode.READ)


def sample_in(call: ToolCall) -> Sample:
    sent = call.input
    return call.sample or Sample(
        sent["code"],
        script_args=sent.get("script_args") or {},
        result_name=sent.get("result_var")
        or next((name for name in ("__result", "__action") if name in sent["code"]), ""),
    )


def _code(call: ToolCall) -> Action:
    sample, obstacle = sample_in(call), ""
    try:
        families.learnable_form(sample, ANY_CODE)
    except crystallizer.NoPipelineError as reason:
        obstacle = f"ran code that cannot run on its own: {reason}"
    outline = f"python {crystallizer.family_of(sample, ANY_CODE)}"
    changes = bool(change_in_code("\n".join([*sample.prelude, sample.code])))
    return Action(call, "python", {}, None, outline, changes, obstacle)


def _reply(output: Any) -> Any:
    return json.loads(output) if isinstance(output, str) else output


def _code_result(output: Any) -> dict[str, Any]:
    return {name: _reply(output)[name] for name in ("result", "stdout")}


_READERS = {
    "Bash": _bash,
    "Read": _read,
    "Glob": _glob,
    "Grep": _grep,
    "icc_exec": _emerge,
    "icc_run": _emerge,
}
_RESULTS: dict[str, Callable[[Any], dict[str, Any] | None]] = {
    "bash": _bash_result,
    "read_file": _read_result,
    "glob": _search_result,
    "grep": _search_result,
    "mcp": _mcp_result,
    "python": _code_result,
    "connector_call": lambda output: call_result(_reply(output)),
}
