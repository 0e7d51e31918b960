"""Step pipelines: YAML lists of shell, HTTP and pipeline calls, which a host carries out."""

from pipelines.steps.host import Host, HttpResult, ShellResult, StepError
from pipelines.steps.pipeline import Inputs, StepPipeline, action_result_of, rows_of

__all__ = [
    "Host",
    "HttpResult",
    "Inputs",
    "ShellResult",
    "StepError",
    "StepPipeline",
    "action_result_of",
    "rows_of",
]
