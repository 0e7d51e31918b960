"""Going through the steps with a span's recorded results in place of doing anything."""

import os.path
from collections.abc import Sequence
from typing import Any

from pipelines.crystallizer import NoPipelineError
from pipelines.definitions import Definition
from pipelines.effects.shell_syntax import read_script
from pipelines.span_crystallizer.families import Reading
from pipelines.span_crystallizer.sources import all_equal
from pipelines.steps import StepError
from pipelines.steps.checks import Expect, Take
from pipelines.steps.kinds import Tool
from pipelines.steps.templates import ENVIRONMENT, PROJECT, Context
from pipelines.steps.tools import Bash, Files


def check(definition: Definition, reading: Reading, requests: Sequence[Any]) -> None:
    """Raise unless the steps, given this span's values, ask for exactly these calls."""
    assert definition.steps
    trace = reading.trace
    marks = {name: f"[REDACTED:env:{name}]" for name in definition.steps.variables()}
    context = {**trace.args, PROJECT: trace.folder, ENVIRONMENT: marks}
    recorded = iter(zip(reading.actions, requests, strict=True))
    try:
        if problems := definition.parameters.problems(trace.args):
            raise StepError(problems[0])
        for step in definition.steps.steps:
            if isinstance(step, Take | Expect):
                step.apply(context)
                continue
            assert isinstance(step, Tool) and step.name
            action, request = next(recorded)
            if not _asks_for(step, context, request):
                raise StepError(f"{step.where} would not be {action}")
            context[step.name] = action.result
    except StepError as error:
        raise NoPipelineError(
            f"The steps do not give back the calls of one of its spans: {str(error).rstrip('.')}. "
            "Write those calls more plainly, or propose a pipeline."
        ) from None


def is_held_back(definition: Definition, outline: Sequence[str], reading: Reading) -> bool:
    """Whether a guard would have stopped the steps before this span left their `outline`."""
    assert definition.steps
    context = {**reading.trace.args, PROJECT: reading.trace.folder}
    recorded = zip(reading.actions, outline, strict=False)
    for step in definition.steps.steps:
        if isinstance(step, Take | Expect):
            try:
                step.apply(context)
            except StepError:
                return True
            continue
        assert isinstance(step, Tool) and step.name
        action, wanted = next(recorded, (None, ""))
        if action is None or action.outline != wanted or action.result is None:
            break
        context[step.name] = action.result
    return False


def _asks_for(step: Tool, context: Context, recorded: Any) -> bool:
    request = step.request(context)
    if isinstance(step, Files) and "path" in request:
        request, recorded = (
            {**each, "path": _in_full(each["path"], context[PROJECT])}
            for each in (request, recorded)
        )
    if isinstance(step, Bash):
        # The values reach the shell as variables, and must make the same words that way.
        sent = _words(step.line.command, step.line.environment(context))
        if sent != _words(recorded["run"], {}):
            return False
    return all_equal([request, dict(recorded)])


def _in_full(path: str, folder: str) -> str:
    return os.path.normpath(path if path.startswith(("/", "~")) else f"{folder}/{path}")


def _words(line: str, variables: dict[str, str]) -> list[list[str]]:
    return [
        [word.text for word in command.all_words]
        for command in read_script(line, variables).commands
    ]
