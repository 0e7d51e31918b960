"""The single operations of step pipelines."""

from __future__ import annotations

import os
import subprocess
import sys
from typing import Any

from . import failures
from .values import LARGEST_RESULT, ResultError

# With the options that Claude Code sets.
SHELLS = {"bash": ["bash"], "zsh": ["zsh", "-o", "nobareglobqual", "-o", "noequals"]}
# A line is quoted for a POSIX shell, so cmd.exe must never get it.
_SH = "sh" if sys.platform == "win32" else "/bin/sh"


def shell(command: str, env: dict[str, str]) -> dict[str, Any]:
    try:
        done = subprocess.run([_SH, "-c", command], env={**os.environ, **env}, capture_output=True)
        value = {"stdout": _text(done.stdout), "stderr": _text(done.stderr)}
    except (OSError, ValueError, ResultError) as error:
        return {"failure": failures.describe(error, "")}
    return {"value": {"exit_code": done.returncode, **value}}


def variables(names: list[str]) -> dict[str, Any]:
    return {"value": {name: os.environ[name] for name in names if name in os.environ}}


def bash(
    command: str, env: dict[str, str], shell: str = "bash", inherit: bool = False
) -> dict[str, Any]:
    """As Claude Code runs a command: both streams in one, and no editor that would wait.

    Without `inherit`, `env` is its whole environment, apart from the mark by which the daemon
    finds its processes.
    """
    import tempfile

    own = {name: os.environ[name] for name in ("PWD", "EMERGE_PROCESS_MARK") if name in os.environ}
    environment = {**(os.environ if inherit else {}), **env, **own, "GIT_EDITOR": "true"}
    try:
        # A pipe would stay open for as long as anything that the command left running.
        with tempfile.TemporaryFile() as output:
            done = subprocess.run(
                [*SHELLS[shell], "-c", command], env=environment, stdout=output, stderr=output
            )
            output.seek(0)
            text = _text(output.read(LARGEST_RESULT + 1))
    except (OSError, ValueError, ResultError) as error:
        return {"failure": failures.describe(error, "")}
    return {"value": {"exit_code": done.returncode, "stdout": text, "stderr": ""}}


def http(method: str, url: str, headers: dict[str, str], body: str | None) -> dict[str, Any]:
    # Imported here because it would double every kernel's start-up time.
    import urllib.error
    import urllib.request
    from http.client import HTTPException

    try:
        data = None if body is None else body.encode()
        try:
            response = urllib.request.urlopen(
                urllib.request.Request(url, data, headers, method=method)
            )
        except urllib.error.HTTPError as error_response:
            response = error_response
        with response:
            text = _text(response.read(LARGEST_RESULT + 1), response.headers.get_content_charset())
    except (OSError, ValueError, LookupError, HTTPException, ResultError) as error:
        return {"failure": failures.describe(error, "")}
    return {"value": {"status": response.status, "text": text}}


def _text(data: bytes, charset: str | None = None) -> str:
    if len(data) > LARGEST_RESULT:
        raise ResultError("The step's output is over 16 MiB.")
    return data.decode(charset or "utf-8", "replace")
