"""The values in a command. The program, its subcommand and its options are never values."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from pipelines.crystallizer import sql_text
from pipelines.crystallizer.pieces import PUNCTUATION, Kind, Token, split

_BARE, _QUOTED = PUNCTUATION.strip(), PUNCTUATION
_WORD = re.compile(r"""(?:'[^']*'?|"(?:\\.|[^"\\])*"?|\\.|[^\s'"|&;()`<>])+|.""", re.DOTALL)
_STRETCH = re.compile(r"""'[^']*'?|"(?:\\.|[^"\\])*"?|\$\{?\w+|[^'"$]+|.""", re.DOTALL)
_OPTION = re.compile(r"(--[\w-]+=|-[A-Za-z]?(?=[0-9]+$))(.*)", re.DOTALL)
# How many words after each program choose what it does.
_SUBCOMMANDS = {
    **dict.fromkeys(["git", "hg", "svn", "kubectl", "helm", "terraform", "systemctl", "make"], 1),
    **dict.fromkeys(["npm", "pnpm", "yarn", "pip", "uv", "cargo", "go", "apt", "brew"], 1),
    **dict.fromkeys(
        ["docker", "podman", "redis-cli", "python", "python3", "node", "sh", "bash"], 1
    ),
    **dict.fromkeys(["gh", "glab", "aws", "gcloud", "az"], 2),
}
_NESTED = {
    "stash",
    "remote",
    "worktree",
    "submodule",
    "notes",
    "reflog",
    "compose",
    "container",
    "image",
}
_WRAPPERS = {"sudo", "env", "xargs", "time", "nohup", "exec", "then", "do", "else", "if"}
_TAKE_A_VALUE = {"-C", "-n", "--git-dir", "--namespace", "--context", "--profile", "--repo"}
_CHOOSE_AN_ACTION = {"-X", "--request", "--method", "-exec"}
_SEPARATORS = set("|&;()`\n")
_FORMAT_OPTIONS = ("--format=", "--pretty=")
_PROSE_OPTIONS = {"--message", "--title", "--body", "--notes", "--description"}
_TAKE_A_MESSAGE = {"commit", "tag", "merge", "stash", "notes"}


def takes_prose(words: Sequence[str | None]) -> bool:
    """Whether the program stores the word after these as it is, like a commit's message."""
    last = words[-1] if words else None
    return last in _PROSE_OPTIONS or (last in ("-m", "-am") and bool(_TAKE_A_MESSAGE & set(words)))


def fixed_words(words: Sequence[str], *, program_known: bool = True) -> set[int]:
    """The positions of the words that say what a command does, as opposed to what with."""
    fixed, wanted, named = set(), 1, not program_known
    for index, word in enumerate(words):
        previous = words[index - 1] if index else ""
        if previous in _CHOOSE_AN_ACTION:
            fixed.add(index)
        # The script comes from standard input, so what follows are its arguments.
        if word == "-" and named:
            wanted = 0
        if (
            not wanted
            or word.startswith("-")
            or previous in _TAKE_A_VALUE
            or re.match(r"\w+=", word)
        ):
            continue
        fixed.add(index)
        program = PurePosixPath(word).name
        if not named and program not in _WRAPPERS:
            wanted, named = _SUBCOMMANDS.get(program, 0), True
        elif named and word not in _NESTED:
            wanted -= 1
    return fixed


def word_tokens(word: str, *, previous: str = "", names: bool = False) -> Iterator[Token]:
    """One argument of a program, as the program receives it."""
    if sql_text.LOOKS_LIKE_SQL.match(word):
        yield from sql_text.tokens(word, names=names)
    elif word.startswith(_FORMAT_OPTIONS):
        yield word
    elif option := _OPTION.fullmatch(word):
        yield option[1]
        yield from _values(
            option[2], _QUOTED, option[1].rstrip("=") if len(option[1]) > 1 else "-n"
        )
    elif word.startswith("-"):
        yield word
    else:
        yield from _values(word, _QUOTED, previous)


def line_tokens(
    line: str, *, quote: str = "", later: bool = False, names: bool = False
) -> Iterator[Token]:
    """A shell line, or a stretch that comes `later` in one, with `quote` open where it starts."""
    for is_separator, group in itertools.groupby(
        _WORD.findall(quote + line), _SEPARATORS.__contains__
    ):
        parts = list(group)
        if is_separator:
            yield from parts
            later = False
            continue
        words = [part for part in parts if not part.isspace()]
        fixed, index = set() if later else fixed_words(words), 0
        for part in parts:
            if part.isspace() or index in fixed:
                yield part[len(quote) :]
            else:
                yield from _shell_word(part, words[index - 1] if index else "", len(quote), names)
            index, quote = index + (not part.isspace()), ""


def _shell_word(word: str, previous: str, skip: int, names: bool) -> Iterator[Token]:
    if not word.startswith(_FORMAT_OPTIONS) and (option := _OPTION.fullmatch(word)):
        yield option[1]
        word, previous = option[2], option[1].rstrip("=") if len(option[1]) > 1 else "-n"
    elif word.startswith("-"):
        yield word
        return
    for stretch in _STRETCH.findall(word):
        if stretch[0] == "$":
            yield stretch
        elif stretch[0] not in "'\"":
            yield from _values(stretch, _BARE, previous)
        else:
            closed = len(stretch) > 1 and stretch[-1] == stretch[0]
            inside = stretch[1 : -1 if closed else None]
            yield stretch[skip:1]
            yield from (
                [inside] if "$" in inside else word_tokens(inside, previous=previous, names=names)
            )
            yield stretch[-1] if closed else ""
        skip = 0


def _values(text: str, punctuation: str, option: str) -> Iterator[Token]:
    label = option.lstrip("-") if option.startswith("-") else ""
    label = {"n": "count", "m": "message"}.get(label, label if len(label) > 1 else "")
    if "://" in text:
        yield from url_tokens(text)
    else:
        yield from split(text, punctuation, Kind.WORD, label)


def url_tokens(url: str) -> Iterator[Token]:
    """The scheme, the host and the query's keys are fixed."""
    origin = re.match(r"[\w+.-]+://[^/?#]*|", url)
    assert origin
    yield origin[0]
    label = ""
    for key, value, separator in re.findall(
        r"([\w.\[\]-]*=)?([^/?&#]*)([/?&#]?)", url[origin.end() :]
    ):
        yield key
        if key:
            yield from split(value, ".,:@+~-", Kind.WORD, key.strip("=[]"))
        else:
            own = f"{label}_id" if label and value.isdigit() else label
            yield from split(value, ".,:@+~-", Kind.PATH, own)
            label = value.removesuffix("s")
        yield separator
