"""Why a line would not do in a `bash` step what it did in Claude Code's Bash tool."""

import re
import shutil
from collections.abc import Iterator, Mapping

from pipelines.crystallizer import command_text, pieces, sql_text
from pipelines.effects.arguments import Arguments, program_name
from pipelines.effects.shell_syntax import Command, Script, ShellSyntaxError, read_script
from pipelines.effects.unseen import first_reason

_OF_THE_CLIENT = re.compile(r"\bCLAUDE(?:CODE\b|_[A-Z]\w*)|\$\{?(?:PPID|OLDPWD)\b")
_SET_BY_BASH = re.compile(
    r"PWD|RANDOM|SECONDS|LINENO|IFS|REPLY|PIPESTATUS|E?UID|HOSTNAME|OSTYPE|EPOCH\w+|BASH\w*|_"
    r"|[^A-Za-z_].*"
)
_BACKGROUND = re.compile(r"(?<![&>|<;])&(?![&>])")
_BODY = "\x01"
# A word in which the shell expands nothing, in each way that agents write one.
_MESSAGE = re.compile(
    r"""'(?P<single>[^']+)'|"(?P<double>[^"$`\\]+)"|"""
    r""""\$\(cat <<'EOF'\n(?P<document>(?:(?!EOF\n).*\n)+)EOF\n\s*\)\""""
)
_DETACHERS = {"nohup", "setsid", "disown", "coproc"}
_GREP_VALUED = "-e -f -m -A -B -C --regexp --file"
_GREP_WALKS = "-r -R -d --recursive --dereference-recursive --directories"


def tokens_of(line: str) -> Iterator[pieces.Token]:
    """As for any shell line, except that a here-document or a message holds no commands."""
    try:
        inner = sorted(_inner_texts(line, read_script(line)).items())
    except ShellSyntaxError:
        inner = []
    for (start, end), _ in reversed(inner):
        line = f"{line[:start]}{_BODY}{line[end:]}"
    for token in command_text.line_tokens(line):
        first, *others = token.split(_BODY) if isinstance(token, str) else [token]
        yield first
        for other in others:
            yield from inner.pop(0)[1] if inner else [_BODY]
            yield other


def _inner_texts(line: str, script: Script) -> dict[tuple[int, int], list[pieces.Token]]:
    bodies = [(document.body.start, document.body.end) for document in script.here_documents]
    found = {(start, end): list(_document_tokens(line[start:end])) for start, end in bodies}
    for command in script.commands:
        texts = [word.text for word in command.words]
        for index, word in enumerate(command.words):
            message = _MESSAGE.fullmatch(line, word.start, word.end)
            if message and message.lastgroup and command_text.takes_prose(texts[:index]):
                text = message[message.lastgroup]
                found[message.span(message.lastgroup)] = [pieces.Piece(pieces.Kind.FREE, text)]
    return found


def _document_tokens(text: str) -> Iterator[pieces.Token]:
    if "$" in text:
        return iter([text])
    if sql_text.LOOKS_LIKE_SQL.match(text):
        return sql_text.tokens(text)
    return pieces.split(text, pieces.PUNCTUATION, pieces.Kind.TEXT)


def variables_in(line: str) -> set[str]:
    """Those that it takes from its environment."""
    names = {*read_script(line).variables, *re.findall(r"\$\{[#!]?([A-Za-z_]\w*)[^\w}]", line)}
    return {name for name in names if not _SET_BY_BASH.fullmatch(name) and not _sets(line, name)}


def _sets(line: str, name: str) -> bool:
    # `X=$X:more` reads the variable before it sets it.
    first_use = re.search(rf"\$\{{?[#!]?{name}\b", line)
    before = line[: first_use.start()] if first_use else line
    assigned = rf"(?<![\w$-]){name}\+?=.*[;&\n]|\b(?:for|read|mapfile)\b[^;&|\n]*\s{name}\b"
    return bool(re.search(assigned, before, re.DOTALL))


def obstacle_in(line: str, folder: str, environment: Mapping[str, str]) -> str:
    try:
        script = read_script(line)
    except ShellSyntaxError as error:
        return f"cannot be read as a shell line: {error}. Write it more plainly"
    if found := _OF_THE_CLIENT.search(line):
        return f"uses {found[0]}, which only Claude Code's own shell has. Pass its value in `args`"
    if unset := sorted(variables_in(line) - environment.keys()):
        return (
            f"uses ${unset[0]}, which the session's environment lacks. Set it where the session "
            "starts, or pass its value in `args`"
        )
    words = [word for command in script.commands for word in command.all_words]
    between = list(line)
    for word in words:
        between[word.start : word.end] = " " * (word.end - word.start)
    if _BACKGROUND.search("".join(between)):
        return "leaves a command running with `&`. Run it in the foreground"
    if any(folder in word.text and folder not in line[word.start : word.end] for word in words):
        return "spells the project's folder with escapes. Quote the whole path, or make it relative"
    return first_reason(_in_commands(script, environment))


def _in_commands(script: Script, environment: Mapping[str, str]) -> Iterator[str]:
    """In the Bash tool, `grep`, `find` and `rg` may be the client's own programs of those names."""
    for index, command in enumerate(script.commands):
        if not command.words:
            continue
        first, *rest = (word.text for word in command.words)
        if first in _DETACHERS:
            yield f"leaves a command running with `{first}`. Run it in the foreground"
        elif first in ("env", "printenv", "set", "export") and not rest:
            yield f"prints the shell's environment with `{first}`, and a step has another"
        elif first == "grep" and Arguments.read(rest, _GREP_VALUED).find(_GREP_WALKS):
            yield (
                "runs `grep -r`, which in Claude Code is another program that skips ignored "
                "files. Use `git grep`, or `command grep -r`"
            )
        elif first == "grep" and _is_read_otherwise(rest):
            yield (
                "gives `grep` a pattern that Claude Code's own grep reads in another way. "
                "Use `grep -P`, or `command grep`"
            )
        elif first == "find" and not _is_put_in_order(script.commands[index + 1 :], rest):
            yield (
                "runs `find`, which in Claude Code is another program that lists in another "
                "order. Pipe it into `sort`, or use `command find`"
            )
        elif first == "rg" and not shutil.which("rg", path=environment.get("PATH", "")):
            yield "runs `rg`, which only Claude Code has here. Install ripgrep, or use `git grep`"


def _is_read_otherwise(words: list[str]) -> bool:
    literal = Arguments.read(words, _GREP_VALUED).find("-P -F --perl-regexp --fixed-strings")
    return not literal and any(re.search(r"\\[dDthxp]|\(\?|[*+]\?", word) for word in words)


def shell_in(environment: Mapping[str, str]) -> str:
    """The one that Claude Code's Bash tool runs, which is zsh unless the user's is bash."""
    wants_bash = "bash" in program_name(environment.get("SHELL", ""))
    has_zsh = shutil.which("zsh", path=environment.get("PATH", ""))
    return "zsh" if has_zsh and not wants_bash else "bash"


def _is_put_in_order(later: list[Command], words: list[str]) -> bool:
    if {"-regex", "-iregex", "-quit", "-exec", "-execdir"} & set(words):
        return False
    reader = later[0].argv if later and later[0].is_piped_into else []
    return bool(reader) and program_name(reader[0]) in ("sort", "wc")


def is_expanded_again(line: str, start: int, end: int) -> bool:
    """Whether bash reads this stretch in a way that it would not read a variable's value."""
    before, after = re.split(r"\s", line[:start])[-1], re.split(r"\s", line[end:])[0]
    if re.search(r"""["']""", before):
        return False
    in_brackets = re.search(r"[{\[][^}\]]*$", before) or re.fullmatch(r"~[^/]*", before)
    return bool(in_brackets or "=~" in line[:start] or re.match("[<>]", after))
