"""The `emerge` command. Django and the MCP SDK are slow to import, so only `serve` loads them."""

from typing import Any

import click

from emerge_site.cli import (
    connectors,
    daemon,
    demo,
    explain,
    hub,
    intents,
    legacy,
    logs,
    operators,
    packages,
    persona,
    pipelines,
    plugin,
    printing,
    profile,
    profile_files,
    profile_sync,
    runners,
    thresholds,
    users,
    watch,
)
from journal.errors import EmergeError


class _BriefUsageError(click.ClickException):
    exit_code = click.UsageError.exit_code


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Turn every failure, a usage error too, into one line."""
        try:
            return super().invoke(ctx)
        except EmergeError as error:
            raise click.ClickException(printing.failure(ctx, str(error))) from None
        except click.UsageError as error:
            command = (error.ctx or ctx).command_path
            message = f"{error.format_message()} See `{command} --help`."
            raise _BriefUsageError(printing.failure(ctx, message)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="emerge")
def main() -> None:
    """Turn a coding agent's repeated work into proven pipelines that run with no model."""


for _command in (
    *(daemon.serve, daemon.status, daemon.stop, daemon.open_cockpit, demo.demo),
    *(intents.list_intents, intents.set_intent, intents.delete_intent),
    *(pipelines.run, pipelines.approve, pipelines.reject, pipelines.rollback, pipelines.resolve),
    *(explain.explain, thresholds.list_thresholds, thresholds.set_thresholds),
    *(connectors.list_connectors, connectors.init_connector),
    *(watch.watch, watch.action_show, watch.action_done),
    *runners.COMMANDS,
    *operators.COMMANDS,
    *(*hub.COMMANDS, *packages.COMMANDS, *legacy.COMMANDS),
    *(*logs.COMMANDS, profile.profile),
    users.user,
    *(plugin.plugin, plugin.doctor),
):
    main.add_command(_command)
plugin.plugin.add_command(persona.persona)
for _command in (*profile_files.COMMANDS, *profile_sync.COMMANDS):
    profile.profile.add_command(_command)
