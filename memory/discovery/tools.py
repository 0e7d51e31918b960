"""Reading any host's tool call as a command line, a look around, or the end of a sequence."""

import posixpath
import re
import shlex
from enum import Enum
from typing import Any, NamedTuple

from memory.logs.records import ToolCall

_SHELL_TOOLS = {
    *("Bash", "bash", "shell", "shell_command", "local_shell", "exec_command", "container.exec"),
    "run_command",
}
_LOOKING_TOOLS = {
    *("read", "glob", "grep", "ls", "list", "view", "rg", "lsp", "notebookread", "toolsearch"),
    *("read_file", "list_dir", "grep_files", "view_image", "view_file", "view_file_outline"),
    *("view_code_item", "grep_search", "find_by_name", "codebase_search", "codesearch"),
    *("webfetch", "websearch", "web_fetch", "web_search", "search_web", "read_url_content"),
    *("todowrite", "todoread", "update_plan", "update_todo", "report_intent", "task_boundary"),
    *("taskcreate", "taskget", "tasklist", "taskupdate", "command_status"),
}
# With one of these, the call did something that its line does not show.
_UNREPEATABLE = ("run_in_background", "background", "detach", "async", "env", "tty", "user")
_SHELL = re.compile(r"(?:.*/)?(?:ba|z|da)?sh")
_OTHER_SHELL = re.compile(r"(?:powershell|pwsh|cmd|fish)(?:\.exe)?$", re.IGNORECASE)
_LEADING_CD = re.compile(
    r"""cd +(?:([\w./@+][\w./@+-]*)|'([^'\n]+)'|"([^"$`\\\n]+)") *&&\s*(?=\S)"""
)
_GOES_ON_REGARDLESS = re.compile(r"[;\n]|\|\|")
_LONGEST_LINE = 4000


class Other(Enum):
    LOOK = "look"
    # An edit, a failure, or anything else that steps could neither repeat nor leave out.
    BREAK = "break"


class Command(NamedTuple):
    line: str
    # Where the line starts, after any leading `cd`. Not absolute if that is not known.
    folder: str


def read(call: ToolCall, standing: str) -> Command | Other:
    """`standing` is where the agent's shell stood."""
    if call.name not in _SHELL_TOOLS:
        return Other.LOOK if call.ok and call.name.lower() in _LOOKING_TOOLS else Other.BREAK
    given = call.input
    line = _line(given.get("command") or given.get("cmd") or given.get("CommandLine")).strip()
    if not 0 < len(line) <= _LONGEST_LINE or (len(given) > 1 and _is_unrepeatable(given)):
        return Other.BREAK
    named = given.get("workdir") or given.get("working_directory") or given.get("Cwd")
    if named and named != standing:
        standing = posixpath.normpath(posixpath.join(standing, str(named)))
    while line.startswith("cd ") and (cd := _LEADING_CD.match(line)):
        standing = posixpath.normpath(posixpath.join(standing, cd[1] or cd[2] or cd[3]))
        line = line[cd.end() :]
    return Command(line, standing)


def from_folder(command: Command, folder: str) -> str:
    """The line that does the same from this folder, which holds the command's own."""
    if command.folder == folder:
        return command.line
    inner = command.folder[len(folder) + 1 :]
    joint = " || exit\n" if _GOES_ON_REGARDLESS.search(command.line) else " && "
    return f"cd {shlex.quote(f'./{inner}' if inner[0] == '-' else inner)}{joint}{command.line}"


def _line(command: object) -> str:
    if isinstance(command, str):
        return command
    if not (isinstance(command, list) and command and all(isinstance(w, str) for w in command)):
        return ""
    if len(command) == 3 and command[1] in ("-c", "-lc") and _SHELL.fullmatch(command[0]):
        return str(command[2])
    return "" if _OTHER_SHELL.search(command[0]) else shlex.join(command)


def _is_unrepeatable(given: dict[str, Any]) -> bool:
    if any(map(given.get, _UNREPEATABLE)) or given.get("mode") in ("async", "detached"):
        return True
    return "shell" in given and bool(_OTHER_SHELL.search(str(given["shell"])))
