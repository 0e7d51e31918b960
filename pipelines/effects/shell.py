"""Which shell lines and argument lists show a change."""

from collections.abc import Mapping, Sequence

from pipelines.effects.arguments import SHELLS, Arguments, program_name, start_of_program
from pipelines.effects.programs import NOT_FILES, change_in_program
from pipelines.effects.shell_syntax import ShellSyntaxError, read_script
from pipelines.effects.unseen import UNSEEN, first_reason

_MAX_DEPTH = 8
_FIND_WRITES = {"-delete", "-fprint", "-fprint0", "-fprintf", "-fls"}
_FIND_RUNS = {"-exec", "-execdir", "-ok", "-okdir"}


def change_in_shell(line: str, variables: Mapping[str, str] | None = None) -> str:
    """Why this line counts as a change, or "". `variables` are those whose values are known."""
    return _in_line(line, variables, depth=0)


def change_in_argv(argv: Sequence[str], stdin: str | None = None) -> str:
    """Why running this program, fed `stdin` if that is known, counts as a change, or ""."""
    return _in_argv(argv, stdin, depth=0)


def _in_line(line: str, variables: Mapping[str, str] | None, depth: int) -> str:
    try:
        script = read_script(line, variables)
    except ShellSyntaxError as error:
        return f"it runs a shell line that cannot be read: {error}"
    for command in script.commands:
        if any(target.text not in NOT_FILES for target in command.outputs):
            return "it redirects output to a file"
        stdin = command.stdin.text if command.stdin else None
        if reason := _in_argv([word.text for word in command.words], stdin, depth):
            return reason
    return ""


def _in_argv(argv: Sequence[str], stdin: str | None, depth: int) -> str:
    if depth > _MAX_DEPTH:
        return "it runs programs that are nested too deeply to check"
    start = start_of_program(argv)
    if start == len(argv):
        return ""
    name, words = program_name(argv[start]), list(argv[start + 1 :])
    if "xargs" in map(program_name, argv[:start]):
        words.append(UNSEEN)
    if name in SHELLS:
        given = Arguments.read(words, "-o", mixed=False)
        if given.find("-c") and given.operands:
            return _in_line(given.operands[0], None, depth + 1)
        if stdin is not None and not given.operands:
            return _in_line(stdin, None, depth + 1)
    if name == "find":
        return _in_find(words, depth)
    return change_in_program(name, words, stdin)


def _in_find(words: Sequence[str], depth: int) -> str:
    commands: list[list[str]] = []
    is_open = False
    for word in words:
        if is_open:
            is_open = word not in {";", "+"}
            commands[-1] += [word.replace("{}", UNSEEN)] if is_open else []
        elif word in _FIND_WRITES:
            return f"it runs `find` with {word}"
        elif word in _FIND_RUNS:
            commands.append([])
            is_open = True
    return first_reason(_in_argv(command, None, depth + 1) for command in commands)
