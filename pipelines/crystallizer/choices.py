"""The words of a command that choose what is done: its program, subcommands and tasks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from pipelines.effects.arguments import start_of_program
from pipelines.effects.programs import READ_ONLY

_VERBS = (
    "add|apply|approve|backup|build|cancel|check|clean|clear|close|create|del|delete|deploy"
    "|describe|destroy|disable|down|drop|dump|enable|export|flush|get|import|init|install|kill"
    "|list|load|ls|merge|migrate|pause|plan|prune|publish|pull|purge|push|put|reject|reload|remove"
    "|reset|restart|restore|resume|revoke|rm|rollback|run|set|show|start|status|stop|sync|undo"
    "|uninstall|up|update|upgrade|verify|downgrade|wipe"
)
_VERB = re.compile(_VERBS, re.IGNORECASE)
_VERB_FIRST = re.compile(rf"(?:{_VERBS})(?:[:_-][a-z:_-]+)?", re.IGNORECASE)
_SCRIPT = re.compile(r".*\.(?:py|sh|[cm]?js|ts|rb|pl|php|R|lua|jar|ps1)")
_VERSIONED = re.compile(r"(python|pip|ruby|php|lua)[\d.]+")
# Options that take no value, in any program that has them. Another option may take one.
_FLAGS = re.compile(
    r"-[qy]|--(?:rm|user|quiet|silent|verbose|yes|raw|json|csv|tls|frozen|locked|no-[\w-]+)|-.*=.*"
)


@dataclass(frozen=True)
class _Program:
    # How many operands choose what it does.
    depth: int = 1
    # After one of these, so does the next.
    groups: str = ""
    # After one of these, or at once if it is "*", comes another command.
    launchers: str = ""
    # Its options that take a value, which may vary.
    valued: str = ""
    # How many operands that are values come first, as a host does.
    targets: int = 0


_EVERY = 1000
_CONTAINERS = _Program(
    groups="compose container image volume network system builder buildx context service stack",
    valued="-f --file -p --project-name --profile --env-file -H --context",
)
_PROGRAMS = {
    name: program
    for names, program in {
        "git": _Program(
            groups="stash remote worktree submodule notes reflog bisect lfs sparse-checkout",
            valued="-C --git-dir --work-tree",
        ),
        "docker podman nerdctl docker-compose": _CONTAINERS,
        "kubectl oc": _Program(
            groups="get delete describe create rollout config auth set top",
            valued="-n --namespace --context --kubeconfig -f -l",
        ),
        "helm": _Program(groups="repo get show dependency", valued="-n --namespace"),
        "terraform tofu": _Program(groups="state workspace"),
        "gh glab": _Program(2, valued="-R --repo"),
        "aws": _Program(2, valued="--profile --region"),
        "redis-cli valkey-cli keydb-cli": _Program(
            groups="config client acl script function cluster memory xgroup xinfo slowlog eval",
            valued="-h -p -n -a -u -s",
        ),
        "npm pnpm yarn bun deno composer": _Program(
            groups="run run-script task cache config",
            launchers="exec dlx x",
            valued="--prefix -C --cwd -w --workspace --filter",
        ),
        "uv poetry pipenv pdm hatch pipx conda bundle": _Program(
            groups="pip tool env cache", launchers="run exec", valued="-n --directory --project"
        ),
        "npx bunx uvx": _Program(0, launchers="*"),
        "sshpass": _Program(0, launchers="*", valued="-p -f"),
        "go cargo dotnet": _Program(groups="mod tool ef"),
        "rails artisan manage.py django-admin flask alembic dbt prisma mix ruff just task invoke"
        " tox nox heroku fly vercel systemctl supervisorctl launchctl pm2 etcdctl openssl pip apt"
        " apt-get dnf brew hg svn": _Program(groups="db services", valued="--app"),
        "service": _Program(targets=1),
        "make gradle gradlew mvn mvnw rake": _Program(_EVERY, valued="-C -j --jobs -pl"),
        "ssh": _Program(_EVERY, valued="-p -i -l -F -J", targets=1),
        "eval watch": _Program(_EVERY),
    }.items()
    for name in names.split()
}
_INTERPRETERS = {
    *("python", "node", "tsx", "ts-node", "ruby", "perl", "php", "lua", "Rscript", "java"),
    *("sh", "bash", "zsh", "dash", "source", ".", "pwsh", "osascript"),
}
# Their words choose what is done, up to a verb.
_CLOUDS = {"gcloud", "az", "doctl"}
# All their operands are data, however they read.
_PLAIN = READ_ONLY | {"rg", "sort", "mkdir", "touch", "cp", "mv", "rm", "ln"}
_CONTAINER_FLAGS = re.compile(r"-[ditTP]+|--(?:rm|init|detach|interactive|tty|no-deps)|-.*=.*")
_CONTAINER_VALUED = re.compile(
    r"-[ditT]*[eupvwlhm]|--(?:env|env-file|user|publish|volume|workdir|name|network|mount|platform)"
)


def name_of(word: str) -> str:
    name = word.rpartition("/")[2]
    return versioned[1] if (versioned := _VERSIONED.fullmatch(name)) else name


def chosen(words: Sequence[str]) -> set[int]:
    """The positions of the words that are known to choose."""
    found: set[int] = set()
    starts, seen = [0], set()
    while starts:
        start = starts.pop()
        start += start_of_program(words[start:])
        if start < len(words) and start not in seen:
            seen.add(start)
            found.add(start)
            for index, is_program in _after_program(words[start:]):
                found.add(start + index)
                starts += [start + index] * is_program
    return found


def guessed(words: Sequence[str]) -> set[int]:
    """Those that only read like a choice: `delete` may also be what a value is called."""
    start = start_of_program(words)
    name = name_of(words[start]) if start < len(words) else ""
    if name in _PLAIN:
        return set()
    # A branch or a package is often named after what it is for.
    verb = _VERB if name in _PROGRAMS else _VERB_FIRST
    values = (word.partition("=")[2] if word.startswith("-") else word for word in words)
    return {index for index, value in enumerate(values) if verb.fullmatch(value)}


def _after_program(words: Sequence[str]) -> Iterator[tuple[int, bool]]:
    """Each word that chooses, and whether a command of its own starts there."""
    name = name_of(words[0])
    if name in _INTERPRETERS:
        yield from _script(words)
    elif name in _PROGRAMS:
        yield from _subcommands(words, _PROGRAMS[name])
    elif name in _CLOUDS:
        path = takewhile(lambda word: word[:1] != "-" and not _VERB_FIRST.fullmatch(word), words)
        yield from ((index, False) for index in range(1, min(len([*path]) + 1, len(words))))
    elif name not in _PLAIN and words[2:] and words[1] in ("run", "exec") and words[2][:1] != "-":
        yield 2, True
    # After a package manager's `--` come the arguments of what it runs.
    passes_on = name in ("npm", "pnpm", "yarn", "bun", "cargo", "go", "dotnet", "gh", "git")
    if "--" in words[:-1] and not passes_on and name not in _PLAIN:
        end = words.index("--")
        if not {"run", "exec"}.isdisjoint(words[:end]):
            yield end + 1, True


def _operands(words: Sequence[str], start: int, valued: str) -> Iterator[tuple[int, bool]]:
    """Each with whether it is one for sure, and not the value of the option before it."""
    takes_value = valued.split()
    for index in range(start, len(words)):
        word, before = words[index], words[index - 1]
        if (word[:1] == "-" and word != "-") or before in takes_value or re.match(r"\w+=", word):
            continue
        after_option = before[:1] == "-" and before != "--" and not _FLAGS.fullmatch(before)
        yield index, not after_option or bool(_VERB.fullmatch(word) or _SCRIPT.fullmatch(word))


def _script(words: Sequence[str]) -> Iterator[tuple[int, bool]]:
    for index, is_sure in _operands(words, 1, ""):
        is_code = re.fullmatch(r"-[a-z]{0,3}[ce]|--eval|-Command", words[index - 1])
        yield index, not is_code
        if is_sure or is_code or words[index - 1] == "-m":
            return


def _command(words: Sequence[str], start: int, valued: str) -> Iterator[tuple[int, bool]]:
    for index, is_sure in _operands(words, start, valued):
        yield index, True
        if is_sure:
            return


def _subcommands(words: Sequence[str], program: _Program) -> Iterator[tuple[int, bool]]:
    if program.launchers == "*":
        yield from _command(words, 1, program.valued)
        return
    wanted, targets, groups = program.depth, program.targets, program.groups.split()
    for index, is_sure in _operands(words, 1, program.valued):
        word = words[index].lower()
        if targets and is_sure:
            targets -= 1
            continue
        yield index, False
        if program is _CONTAINERS and word in ("run", "exec"):
            yield from _in_container(words, index + 1)
            return
        if word in program.launchers.split():
            yield from _command(words, index + 1, program.valued)
            return
        wanted -= is_sure and word not in groups
        if not wanted:
            return


def _in_container(words: Sequence[str], index: int) -> Iterator[tuple[int, bool]]:
    """Past the options and the container or the image, which is a value."""
    while index < len(words) and words[index].startswith("-"):
        if _CONTAINER_FLAGS.fullmatch(words[index]):
            index += 1
        elif _CONTAINER_VALUED.fullmatch(words[index]):
            index += 2
        else:
            # Nothing tells where the image and the command are.
            yield from ((later, False) for later in range(index + 1, len(words)))
            return
    if index + 1 < len(words):
        yield index + 1, True
