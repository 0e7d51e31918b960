"""The command lines that are never a step: looks around, edits, and Emerge's own."""

import re

from memory.discovery.tools import Other
from pipelines.effects import change_in_shell
from pipelines.effects.arguments import program_name
from pipelines.effects.shell_syntax import Command, ShellSyntaxError, read_script

_LOOKERS = (
    "ls|cat|pwd|head|tail|wc|nl|grep|egrep|echo|which|type|stat|du|df|diff|whoami|uname|true|ps"
    "|printenv|realpath|basename|dirname"
)
_GIT_LOOKS = "git (?:--no-pager )?(?:status|diff|show|blame|grep|ls-files|rev-parse|log)"
_LOOK = re.compile(
    rf"(?:{_LOOKERS}|{_GIT_LOOKS}|rg|fd|find|tree|file|sed|sort|date|cd|printf|test"
    r"|git (?:branch|remote|stash))(?: |$)|\S+ --(?:version|help)$"
)
# Most looks are this plain, and need no parsing.
_PLAIN_LOOK = re.compile(
    rf"(?!.*--(?:output|open|pre\b))(?:{_LOOKERS}|{_GIT_LOOKS}|rg|sed -n '?\d+,\d+p'?(?= [^-]*$))"
    r"(?: [^<>|&;$`\n]*)?(?:\| *(?:head|tail|wc)[ \w-]*)?"
)
# A log that is cut to order is a report.
_REPORT = re.compile(r"git (?:--no-pager )?log .*--(?:format|pretty|since|until|author|no-merges)")
_EDIT = re.compile(r"(?:apply_?patch|patch|ed|vim?|nano|git apply)\b|(?:sed|perl) (?:.* )?-\w*i")
_TYPISTS = {"cat", "echo", "printf"}
_SHELL_STATE = {"cd", "pushd", "popd", "export", "unset", "source", ".", "alias", "set"}
_EMERGE = re.compile(
    r"(?:(?:uvx|uv run|pipx run|python3? -m) )?(?:\S*/)?emerge(?:_site\S*)?(?: |$)"
)
_LEAVES_STATE = re.compile(r"(?:^|[;&\n]\s*)(?:(?:cd|pushd|export|unset|source|\.) |\w+=\S*$)")


def is_plain_look(line: str) -> bool:
    return bool(_PLAIN_LOOK.fullmatch(line)) and not _REPORT.match(line)


def leaves_state(line: str) -> bool:
    """Whether a shell that lives on would run later lines differently."""
    return bool(_LEAVES_STATE.search(line))


def kind_of(line: str) -> Other | None:
    """None for a line that may be a step."""
    try:
        commands = [command for command in read_script(line).commands if command.argv]
    except ShellSyntaxError:
        return Other.BREAK
    argvs = [command.argv for command in commands]
    texts = [" ".join([program_name(argv[0]), *argv[1:]]) for argv in argvs]
    if any(_EDIT.match(text) or _EMERGE.match(text) for text in texts):
        return Other.BREAK
    if any(map(_types_a_file, commands)) or all(argv[0] in _SHELL_STATE for argv in argvs):
        return Other.BREAK
    only_looks = all(_LOOK.match(text) and not _REPORT.match(text) for text in texts)
    return Other.LOOK if only_looks and not change_in_shell(line) else None


def _types_a_file(command: Command) -> bool:
    if not command.outputs and not command.stdin:
        return False
    saves = any(not target.text.startswith("/dev/") for target in command.outputs)
    program = program_name(command.argv[0])
    return (saves and program in _TYPISTS) or program == "tee"
