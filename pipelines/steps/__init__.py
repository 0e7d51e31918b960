"""Step pipelines: YAML lists of commands, requests and tool calls, which a host carries out."""

from pipelines.steps.host import Host, HttpResult, ShellResult, StepError
from pipelines.steps.pipeline import Inputs, Progress, StepPipeline, action_result_of, rows_of

__all__ = [
    "Host",
    "HttpResult",
    "Inputs",
    "Progress",
    "ShellResult",
    "StepError",
    "StepPipeline",
    "action_result_of",
    "rows_of",
]
