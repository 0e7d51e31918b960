"""The `emerge` command. Django and the MCP SDK are slow to import, so only `serve` loads them."""

from collections import UserDict
from functools import cached_property
from typing import Any

import click

from emerge_site.cli import listing, logs, printing
from journal.errors import EmergeError


class _BriefUsageError(click.ClickException):
    exit_code = click.UsageError.exit_code


class _OnDemand(UserDict[str, click.Command]):
    def __init__(self) -> None:
        pass

    @cached_property
    def data(self) -> dict[str, click.Command]:  # type: ignore[override]
        from emerge_site.cli.commands import COMMANDS

        return {str(command.name): command for command in COMMANDS}


class _Commands(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Importing the others would take as long as reading 100 MB of logs."""
        if cmd_name == "discover":
            from emerge_site.cli.discover import discover

            return discover
        return logs.logs if cmd_name == "logs" else super().get_command(ctx, cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        listing.write_commands(self.commands, formatter)

    def invoke(self, ctx: click.Context) -> Any:
        """Turn every failure, a usage error too, into one line."""
        try:
            return super().invoke(ctx)
        except EmergeError as error:
            raise click.ClickException(printing.failure(ctx, str(error))) from None
        except click.exceptions.NoArgsIsHelpError:
            # Its message is a group's whole help.
            raise
        except click.UsageError as error:
            command = (error.ctx or ctx).command_path
            message = f"{error.format_message()} See `{command} --help`."
            raise _BriefUsageError(printing.failure(ctx, message)) from None


@click.group(
    cls=_Commands,
    commands=_OnDemand(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="`emerge COMMAND --help` says more. Most commands need a running daemon.",
)
@click.version_option(package_name="emerge")
def main() -> None:
    """Turn a coding agent's repeated work into proven pipelines that run with no model."""
