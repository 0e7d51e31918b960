"""How `emerge --help` lists the commands: by subject, each with its whole first sentence."""

from collections.abc import Mapping

import click

_SUBJECTS = {
    "Start here": "demo serve open plugin doctor",
    "The daemon": "status stop backup restore user",
    "Intents and pipelines": "intents explain run approve reject rollback resolve intent-set "
    "intent-delete thresholds threshold-set",
    "Connectors and sharing": "connectors connector-init connector-export connector-import "
    "connector-approve hub import-legacy",
    "Runners": "runner-install-url runner-status runner-logs runner-deploy runner-revoke",
    "Operators' work": "emit patterns pattern-accept pattern-dismiss pattern-reopen reactions",
    "Memory": "profile logs discover evolve",
    "For the agent": "watch action-show action-done",
}
_LONGEST_SUMMARY = 200


def write_commands(commands: Mapping[str, click.Command], formatter: click.HelpFormatter) -> None:
    left = {name: command for name, command in commands.items() if not command.hidden}
    width = max(map(len, left))

    def write(subject: str, names: list[str]) -> None:
        rows = [(n.ljust(width), left.pop(n).get_short_help_str(_LONGEST_SUMMARY)) for n in names]
        with formatter.section(subject):
            formatter.write_dl(rows)

    for subject, names in _SUBJECTS.items():
        write(subject, names.split())
    if left:
        write("Other", sorted(left))
