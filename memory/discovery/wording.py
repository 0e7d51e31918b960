"""A routine's name, and what it does in everyday words. Both come from its fixed text."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from pipelines.effects.shell_syntax import ShellSyntaxError, read_script

_LONGEST_NAME = 32
_LONGEST_DESCRIPTION = 240
_GAP = "_0_"
# A command's start, the word for it in a name, and what it does. A group gives the subject.
_KNOWN = [
    (r"(?is)(?:sqlite3|psql|mysql|duckdb) .*?\binsert\s+into\s+(\w+)", "add-{}", "add to {}"),
    (r"(?is)(?:sqlite3|psql|mysql|duckdb) .*?\bupdate\s+(\w+)\s+set", "update-{}", "update {}"),
    (r"(?is)(?:sqlite3|psql|mysql|duckdb) .*?\bdelete\s+from\s+(\w+)", "delete-{}", "delete {}"),
    (r"(?is)(?:sqlite3|psql|mysql|duckdb) .*?\bfrom\s+(\w+)", "{}", "look up {} in the database"),
    (r"pg_dump|mysqldump", "dump", "dump the database"),
    (r"git add", "", "stage the changes"),
    (r"git commit", "commit", "commit"),
    (r"git push", "push", "push"),
    (r"git (?:fetch|pull)", "pull", "get the latest commits"),
    (r"git (?:checkout -b|switch -c)", "branch", "start a branch"),
    (r"git (?:checkout|switch)", "switch", "switch branch"),
    (r"git tag", "tag", "tag the release"),
    (r"git (?:--no-pager )?(?:log|shortlog)", "commits", "list commits"),
    (r"gh pr (checks|diff)", "pr-{}", "get a pull request's {}"),
    (r"gh release (\w+)", "{}-release", "{} a GitHub release"),
    (r"(?:npm|pnpm|yarn) (?:ci|install)|uv sync", "install", "install the dependencies"),
    (r"(?:npm|pnpm|yarn|cargo|go|make)(?: run)? build", "build", "build"),
    (r"docker[ -]compose (?:down|stop)", "stop", "stop the containers"),
    (r"docker[ -]compose (?:up|start)", "start", "start the containers"),
    (r"kubectl get ([a-z]+)", "{}", "list the {}"),
    (r"helm (?:upgrade|install)|kubectl apply", "deploy", "deploy"),
    (r"gzip|zip|tar -?\w*c", "compress", "compress the files"),
    (r"rsync|scp|cp |aws s3 (?:cp|sync)", "copy", "copy the files"),
    (r"gh pr (\w+)", "pr-{}", "{} a pull request"),
    (r"gh issue (\w+)", "issue-{}", "{} an issue"),
    (r"gh run (\w+)", "ci-{}", "{} a CI run"),
    (r"(?:kubectl|docker)\b.* logs\b|journalctl", "logs", "read the logs"),
    (r"docker (build|push|pull)", "{}-image", "{} the Docker image"),
    (r"pytest|jest|vitest|(?:npm|pnpm|yarn|go|cargo|make)(?: run)? test", "test", "run the tests"),
    (r"ruff format|black|prettier|gofmt|cargo fmt", "format", "format the code"),
    (r"ruff|eslint|flake8|cargo clippy", "lint", "lint the code"),
    (r"mypy|tsc|pyright", "types", "check the types"),
]
_RUNNERS = re.compile(r"(?:(?:uv|poetry|pipenv) run|npx|bundle exec|python[\d.]*(?: -m)?|bash|sh) ")
_FILLERS = {
    *("run", "api", "manage", "scripts", "bin", "tools", "http", "https", "www", "com", "json"),
    *("localhost", "npm", "pnpm", "yarn", "make", "node", "py", "sh", "js", "ts", "dev", "null"),
}
_PLUMBING = {"cd", "exit", "source", ".", "export", "set", "echo", "sleep", "mkdir", "cat"}


def name_of(lines: Sequence[str], parameters: Collection[str]) -> str:
    words = dict.fromkeys(w for name, _ in _doings(lines) for w in re.findall("[a-z0-9]+", name))
    name = ""
    for word in words:
        if len(name) + len(word) < _LONGEST_NAME and (name or word[0].isalpha()):
            name += f"-{word}" if name else word
    if len(lines) == len(words) == 1 and name and parameters:
        name += f"-by-{next(iter(parameters))}"[:_LONGEST_NAME]
    return re.sub("[^a-z0-9]+", "-", name) or "routine"


def connector_of(folder: str) -> str:
    name = re.sub("[^a-z0-9]+", "-", PurePosixPath(folder).name.lower())
    return re.sub("^[^a-z]+", "", name)[:_LONGEST_NAME].rstrip("-") or "project"


def description_of(lines: Sequence[str], parameters: Collection[str]) -> str:
    doings = list(dict.fromkeys(doing for _, doing in _doings(lines))) or ["run a command"]
    text = ", then ".join(doings)[:_LONGEST_DESCRIPTION]
    if parameters:
        *others, last = (name.replace("_", " ") for name in parameters)
        text += f", for a given {', '.join(others)}{' and ' * bool(others)}{last}"
    return f"{text[0].upper()}{text[1:]}."


def _doings(lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    for line in lines:
        try:
            commands = read_script(re.sub(r"\{\{ [\w.]+ \}\}", _GAP, line)).commands
        except ShellSyntaxError:
            continue
        for command in commands:
            if (argv := command.argv) and argv[0] not in _PLUMBING and not command.is_piped_into:
                stdin = [command.stdin.text] if command.stdin else []
                yield _doing([PurePosixPath(argv[0]).name, *argv[1:], *stdin])


def _doing(argv: Sequence[str]) -> tuple[str, str]:
    text = " ".join(argv)
    while runner := _RUNNERS.match(text):
        text = text[runner.end() :]
    for start, name, doing in _KNOWN:
        if known := re.match(start, text):
            subject = [group.lower().replace("_", " ") for group in known.groups()]
            return name.format(*subject), doing.format(*subject)
    if url := re.search(r"\w+://(?:[^/\s]*@)?([^/\s]*)([^\s?]*)", text):
        words = _words(url[2])[-2:] or _words(url[1])[:1]
        sends = re.search(r" (?:-d|--data\S*|--json|-X ?(?:POST|PUT|PATCH|DELETE))\b", text)
        verb = "send a request to" if sends else "fetch"
        return "-".join(words), f"{verb} {' '.join(words) or 'a page'}"
    operands = [word for word in text.split() if not word.startswith("-")][:3]
    stems = (re.sub(r"\.\w+$", "", operand.rpartition("/")[2]) for operand in operands)
    words = _words(" ".join(stems))[:4]
    if argv[0] in ("grep", "rg", "awk", "jq", "zgrep"):
        words = _words(" ".join(argv[1:]))[-3:]
        return "-".join(["search", *words[-2:]]), f"search {' '.join(words)}"
    return "-".join(words[:3]), f"run {' '.join(words) or 'a script'}"


def _words(text: str) -> list[str]:
    found = (word.lower() for word in re.findall("[A-Za-z]{2,}", text))
    return [word for word in dict.fromkeys(found) if word not in _FILLERS]
