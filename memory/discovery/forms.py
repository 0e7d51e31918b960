"""What a command line does, apart from the values that it does it with."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from pipelines.crystallizer import command_text
from pipelines.crystallizer.pieces import Kind, Piece
from pipelines.span_crystallizer import bash_lines

HOLE = "\0"
# Stands for the project's folder. It is fixed text wherever it is.
_PROJECT = "/\x02"
_NEVER_VALUES = {Kind.TEXTS, Kind.NUMBERS, Kind.MARKS, Kind.NAME}
_VERBS = (
    "add|apply|approve|backup|build|cancel|check|clean|clear|close|create|del|delete|deploy"
    "|describe|destroy|disable|down|drop|dump|enable|export|flush|get|import|init|install|kill"
    "|list|load|ls|merge|migrate|pause|plan|prune|publish|pull|purge|push|put|reject|reload|remove"
    "|reset|restart|restore|resume|revoke|rm|rollback|run|set|show|start|status|stop|sync|undo"
    "|uninstall|up|update|upgrade|verify|downgrade|wipe"
)
VERB = re.compile(rf"(?:{_VERBS})(?:[:_-][a-z:_-]+)?", re.IGNORECASE)
# The next operand of these names a task, a program or a kind of thing.
_DISPATCHES = re.compile(
    r"run|run-script|exec|dlx|npx|bunx|uvx|manage\.py|django-admin|artisan|rails|rake|just|task"
    r"|gradlew?|mvnw?|tox|nox|invoke|flask|alembic|dbt|poetry|pipenv|pdm|hatch|bundle|composer|mix"
    r"|dotnet|bun|deno|tsx|ts-node|ruby|perl|php|zsh|source|ruff|prisma|heroku|fly|vercel|rollout"
    r"|compose|docker-compose|--|python[\d.]+"
)
# Every operand of these is a task, or a part of another command.
_ALL_TASKS = {"make", "gradle", "gradlew", "mvn", "mvnw", "rake", "ssh", "eval", "watch"}
_IN_CONTAINER = {"docker", "podman", "docker-compose"}
# Their subcommand may follow any option.
_KEY_STORES = {"redis-cli", "valkey-cli", "etcdctl"}
# Their words choose what is done, up to a verb.
_CLOUDS = {"gcloud", "az", "doctl"}
_SQL_CLIENTS = {"sqlite3", "psql", "mysql", "mariadb", "duckdb"}
_STATEMENT_START = re.compile(r"""['"][\s.\\]*\w|\.\w""")
# What follows their `--` goes to a test runner.
_TESTS = {("npm", "test"), ("pnpm", "test"), ("yarn", "test"), ("cargo", "test")}
_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|[^\s'"|&;()`])+|[|&;()`\n]""")
_SEPARATORS = set("|&;()`\n")
_MAY_HOLD_PROSE = re.compile(r"<<|-\w+[\s\\]+['\"]")
_FILTERS = {"jq", "yq", "sed", "awk", "gawk"}
_BARE_NAME = re.compile(r"[a-z][a-z_:-]*")
_NUMBER = re.compile(r"\d+[smh]?")


class Form(NamedTuple):
    # The crystallizer's outline, with more words held fixed.
    outline: str
    changes: bool


class Parsed(NamedTuple):
    form: Form
    # One for each hole of the outline.
    pieces: tuple[Piece, ...]


def parse(line: str, folder: str, *, changes: bool) -> Parsed:
    text = re.sub(rf"{re.escape(folder)}(?![\w.-])", _PROJECT, line) if folder in line else line
    chosen = list(_choices(text))
    parts, pieces, position = [], [], 0
    # The two agree on any other line, and the second is twice as fast.
    tokens_of = bash_lines.tokens_of if _MAY_HOLD_PROSE.search(text) else command_text.line_tokens
    for token in tokens_of(text):
        written = token if isinstance(token, str) else token.spelling or token.text
        if isinstance(token, str) or _is_fixed(token, position, chosen):
            parts.append(written)
        else:
            parts.append(HOLE)
            pieces.append(token)
        position += len(written)
    return Parsed(Form("".join(parts), changes), tuple(pieces))


def _is_fixed(piece: Piece, position: int, chosen: Sequence[tuple[int, int]]) -> bool:
    if piece.kind is Kind.FREE:
        return False
    if piece.kind in _NEVER_VALUES or piece.text.startswith("REDACTED:"):
        return True
    return any(start <= position < end for start, end in chosen)


def _choices(line: str) -> Iterator[tuple[int, int]]:
    """The words that choose what is done. In a span, the agent's `args` tell them from values."""
    command: list[re.Match[str]] = []
    for word in [*_WORD.finditer(line), None]:
        if word and word[0] not in _SEPARATORS:
            command.append(word)
        elif command:
            words = [each[0] for each in command]
            yield from (command[i].span() for i in _choosing(words))
            if not _SQL_CLIENTS.isdisjoint(each.rpartition("/")[2] for each in words):
                starts = (_STATEMENT_START.match(line, each.start()) for each in command)
                yield from (start.span() for start in starts if start)
            command = []


def _choosing(words: Sequence[str]) -> Iterator[int]:
    names = [word.rpartition("/")[2] for word in words]
    awaited, everything = False, False
    # Among a container's options, nothing tells where its image and its command are.
    in_container = names[0] in _IN_CONTAINER and not {"exec", "run"}.isdisjoint(words)
    in_store, is_test = not _KEY_STORES.isdisjoint(names), tuple(names[:2]) in _TESTS
    if names[0] in _CLOUDS:
        path = takewhile(lambda word: word[0] != "-" and not VERB.fullmatch(word), words)
        yield from range(len([*path]))
    if names[0] in _FILTERS:
        yield from [index for index, word in enumerate(words) if word[0] in "'\"."][:1]
    for index, word in enumerate(words):
        if word.startswith("-") and (word != "--" or is_test):
            if VERB.fullmatch(word.partition("=")[2]):
                yield index
            continue
        if (
            everything
            or VERB.fullmatch(word.strip("'\""))
            or (in_container and _BARE_NAME.fullmatch(word))
            or (in_store and word.strip("'\"").isalpha())
        ):
            yield from () if "=" in word else [index]
            awaited = awaited and words[index - 1][0] == "-"
        elif awaited and not _NUMBER.fullmatch(word):
            yield from (index + inner for inner in command_text.fixed_words(words[index:]))
            # What follows an option may be its value, with the program still to come.
            awaited = words[index - 1][0] == "-" and words[index - 1] != "--"
            yield index
        if index == 0 or words[index - 1] == "sudo":
            everything = everything or names[index] in _ALL_TASKS
        is_kind = names[0] == "kubectl" and word in ("get", "delete", "describe", "create")
        is_listing = names[0] in ("gh", "git")
        if not is_listing and (is_kind or word == "timeout" or _DISPATCHES.fullmatch(names[index])):
            awaited = True
