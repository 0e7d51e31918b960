"""The commands that set the Claude Code plugin up."""

import click

from emerge_site.claude_code.rendering import RenderedPlugin
from emerge_site.cli.printing import json_option, say_json
from emerge_site.home import Home


@click.group()
def plugin() -> None:
    """Install the Claude Code plugin, or remove it."""


@plugin.command()
@json_option
def path(as_json: bool) -> None:
    """Print a folder for `claude --plugin-dir`, tied to this install, home and port."""
    rendered = RenderedPlugin(Home.from_environment())
    binding = rendered.write()
    if as_json:
        say_json({"ok": True, "path": str(rendered.folder), "url": binding.url})
    else:
        click.echo(rendered.folder)
