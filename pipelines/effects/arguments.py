"""Reads a program's arguments the way getopt does, and sees through programs that run others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "ash"}

# Each with its options that take a value.
_WRAPPERS = {
    "env": "-u -C --unset --chdir",
    "time": "-f --format",
    "timeout": "-s -k --signal --kill-after",
    "nice": "-n --adjustment",
    "nohup": "",
    "command": "",
    "builtin": "",
    "exec": "-a",
    "stdbuf": "-i -o -e",
    "sudo": "-u -g -D --user --group",
    "xargs": "-I -n -P -L -d -s -a -E --max-args --max-procs --delimiter --arg-file",
}


@dataclass(frozen=True)
class Arguments:
    options: list[tuple[str, str]]
    operands: list[str]
    operand_indexes: list[int]

    @classmethod
    def read(cls, words: Sequence[str], valued: str = "", *, mixed: bool = True) -> "Arguments":
        """`valued` lists the options that take a value. Unless `mixed`, an operand ends them."""
        takes_value = valued.split()
        options, indexes = [], []
        rest = iter(enumerate(words))
        for index, word in rest:
            if word == "--":
                indexes += [later for later, _ in rest]
            elif word.startswith("--"):
                name, equals, value = word.partition("=")
                if name in takes_value and not equals:
                    _, value = next(rest, (0, ""))
                options.append((name, value))
            elif word.startswith("-") and word != "-":
                for after, letter in enumerate(word[1:], start=2):
                    if f"-{letter}" in takes_value:
                        options.append((f"-{letter}", word[after:] or next(rest, (0, ""))[1]))
                        break
                    options.append((f"-{letter}", ""))
            else:
                indexes.append(index)
                if not mixed:
                    indexes += [later for later, _ in rest]
        return cls(options, [words[index] for index in indexes], indexes)

    def find(self, names: str) -> str:
        """The first of these options that is present, or ""."""
        wanted = names.split()
        return next((name for name, _ in self.options if name in wanted), "")

    def values(self, names: str) -> list[str]:
        wanted = names.split()
        return [value for name, value in self.options if name in wanted]


def program_name(word: str) -> str:
    """`/usr/bin/git` is git, but `./git` is somebody's script."""
    path = PurePosixPath(word)
    return path.name if path.is_absolute() and path.parent.name in {"bin", "sbin"} else word


def start_of_program(argv: Sequence[str]) -> int:
    """The index of the program that really runs, past `env`, `timeout` and their like."""
    start = 0
    while start < len(argv) and (name := program_name(argv[start])) in _WRAPPERS:
        given = Arguments.read(argv[start + 1 :], _WRAPPERS[name], mixed=False)
        if given.find("-v -V") and name == "command":
            return len(argv)
        if name in {"env", "time"} and given.find("-S --split-string -o --output"):
            return start
        start = len(argv) - len(given.operands) + (name == "timeout")
        while start < len(argv) and re.match(r"\w+=", argv[start]):
            start += 1
    return min(start, len(argv))
