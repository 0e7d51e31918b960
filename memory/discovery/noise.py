"""The command lines that are never a step: looks around, edits, servers and Emerge's own."""

import re

from memory.discovery.tools import Other
from pipelines.effects import change_in_argv, change_in_shell
from pipelines.effects.arguments import program_name, start_of_program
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
# One command, whose words are what stands between its spaces.
_PLAIN = re.compile(r"[\w./-]+(?: [\w ./:=@,+-]*)?")
# A log that is cut to order is a report.
_REPORT = re.compile(r"git (?:--no-pager )?log .*--(?:format|pretty|since|until|author|no-merges)")
_EDIT = re.compile(
    r"(?:apply_?patch|patch|ed|vim?|nano|git apply)(?:\s|$)|(?:sed|perl) (?:-\S+ )*-\w*i|cat >"
)
_TYPISTS = {"cat", "echo", "printf"}
_SHELL_STATE = {"cd", "pushd", "popd", "export", "unset", "source", ".", "alias", "set"}
_EMERGE = re.compile(
    r"(?:(?:uvx|uv run|pipx run|python3? -m) )?(?:\S*/)?emerge(?:_site\S*)?(?: |$)"
)
# A server or a watcher, which some hosts log as done while it still runs.
_NEVER_ENDS = re.compile(
    r"(?:npm|pnpm|yarn|bun)(?: run)? (?:dev|start|serve|watch)\b|(?:uvicorn|gunicorn|watch) "
    r"|.* (?:runserver|http\.server|port-forward|--watch|--follow|logs (?:.* )?-f)(?: |$)"
    r"|(?:tail|journalctl) (?:.* )?-[fF]\b"
)
_MOVES = re.compile(r"(?:^|[;&\n]\s*)(?:cd|pushd|popd)\b")
_SETS = re.compile(r"(?:^|[;&\n]\s*)(?:(?:export|unset|source|\.) |\w+=\S*$)")


def is_plain_look(line: str) -> bool:
    return bool(_PLAIN_LOOK.fullmatch(line)) and not _REPORT.match(line)


def moves_the_shell(line: str) -> bool:
    return bool(_MOVES.search(line))


def sets_variables(line: str) -> bool:
    return bool(_SETS.search(line))


def judge(line: str) -> Other | bool:
    """Whether the line changes something, if it may be a step."""
    if _EDIT.match(line):
        return Other.BREAK
    if is_plain := _PLAIN.fullmatch(line):
        words = line.split()
        argvs = [words[start_of_program(words) :] or words]
    else:
        try:
            commands = read_script(line).commands
        except ShellSyntaxError:
            return Other.BREAK
        if any(map(_types_a_file, commands)):
            return Other.BREAK
        argvs = [argv for command in commands if (argv := command.argv)]
    texts = [" ".join([argv[0].rpartition("/")[2], *argv[1:]]) for argv in argvs]
    if any(_EDIT.match(text) or _EMERGE.match(text) or _NEVER_ENDS.match(text) for text in texts):
        return Other.BREAK
    if all(argv[0] in _SHELL_STATE for argv in argvs):
        return Other.BREAK
    changes = bool(change_in_argv(line.split()) if is_plain else change_in_shell(line))
    only_looks = all(_LOOK.match(text) and not _REPORT.match(text) for text in texts)
    return Other.LOOK if only_looks and not changes else changes


def _types_a_file(command: Command) -> bool:
    if not (command.outputs or command.stdin) or not command.argv:
        return False
    saves = any(not target.text.startswith("/dev/") for target in command.outputs)
    program = program_name(command.argv[0])
    return (saves and program in _TYPISTS) or program == "tee"
