"""Which git commands only read."""

from collections.abc import Sequence

from pipelines.effects.arguments import Arguments
from pipelines.effects.unseen import UNSEEN

_READS = {
    *("annotate", "blame", "cat-file", "check-attr", "check-ignore", "check-ref-format", "cherry"),
    *("count-objects", "describe", "diff", "diff-files", "diff-index", "diff-tree", "for-each-ref"),
    *("grep", "help", "log", "ls-files", "ls-remote", "ls-tree", "merge-base", "name-rev"),
    *("range-diff", "rev-list", "rev-parse", "shortlog", "show", "show-branch", "show-ref"),
    *("status", "var", "verify-commit", "verify-tag", "version", "whatchanged"),
}
# "" stands for the command with no further word.
_LISTING_WORDS = {
    "remote": {"", "show", "get-url"},
    "stash": {"list", "show"},
    "worktree": {"list"},
    "submodule": {"", "status", "summary"},
    "notes": {"", "list", "show"},
}
_FILTERS = "-l --list --contains --no-contains --merged --no-merged --points-at"
_REF_WRITES = {
    "branch": "-d -D -m -M -c -C -u -f --delete --move --copy --force --set-upstream-to"
    " --unset-upstream --edit-description",
    "tag": "-d -a -s -m -F -f --delete --annotate --sign --message --force",
}
_CONFIG_READS = "-l --list --get --get-all --get-regexp --get-urlmatch"
_CONFIG_WRITES = (
    "-e --edit --add --unset --unset-all --replace-all --rename-section --remove-section"
)


def change_in_git(words: Sequence[str]) -> str:
    line = Arguments.read(words, "-C -c --git-dir --work-tree --namespace", mixed=False).operands
    if not line:
        return ""
    command, *rest = line
    if UNSEEN in command:
        return "it runs a git command that cannot be seen"
    if _only_reads(command, rest):
        return ""
    return f"it runs `git {command}` in a way that is not known to be read-only"


def _only_reads(command: str, words: Sequence[str]) -> bool:
    given = Arguments.read(words, "--sort --format --file --blob --type --default")
    first = given.operands[0] if given.operands else ""
    if command in _READS:
        return not given.find("--output --open-files-in-pager")
    if command in _LISTING_WORDS:
        return first in _LISTING_WORDS[command]
    if command in _REF_WRITES:
        lists = not given.operands or bool(given.find(_FILTERS))
        return lists and not given.find(_REF_WRITES[command])
    if command == "config":
        given = Arguments.read(words, "-f --file --blob --type --default")
        reads = given.find(_CONFIG_READS) or given.operands[:1] in (["get"], ["list"])
        names_a_key = len(given.operands) == 1 and given.operands != ["edit"]
        return bool(reads or names_a_key) and not given.find(_CONFIG_WRITES)
    if command == "symbolic-ref":
        return len(given.operands) == 1 and not given.find("-d --delete")
    return command == "reflog" and first not in {"expire", "delete", "drop", "write"}
