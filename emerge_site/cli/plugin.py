"""The commands that set the Claude Code plugin up, and check it.

Some modules are imported where they are used, which keeps `emerge --help` quick.
"""

from dataclasses import asdict

import click

from emerge_site.claude_code.registry import PLUGIN_ID, Registry
from emerge_site.cli.client import current_folder
from emerge_site.cli.printing import json_option, say, say_json, say_table
from emerge_site.home import Home
from journal.errors import EmergeError


@click.group()
def plugin() -> None:
    """Install the Claude Code plugin, or remove it."""


@plugin.command()
@json_option
def install(as_json: bool) -> None:
    """Register the plugin with Claude Code, or bring it up to date. It is safe to repeat."""
    from emerge_site.claude_code.doctor import State, examine
    from emerge_site.claude_code.rendering import RenderedPlugin

    home, project, registry = Home.from_environment(), current_folder(), Registry()
    registry.refuse_rivals()
    rendered = RenderedPlugin(home)
    binding = rendered.write()
    registry.install(rendered.marketplace)
    problems = [found.detail for found in examine(home, project) if found.state == State.BROKEN]
    if as_json:
        place = {"path": str(rendered.folder), "url": binding.url}
        say_json({"ok": True, "plugin": PLUGIN_ID, **place, "problems": problems})
        return
    say(f"Installed {PLUGIN_ID}. New sessions use Emerge at {binding.url} (home: {home.path}).")
    say("Start `claude` in a project, and type /emerge:init. `emerge doctor` checks each link.")
    for problem in problems:
        say(f"Problem: {problem}", err=True)


@plugin.command()
@json_option
def uninstall(as_json: bool) -> None:
    """Take the plugin out of Claude Code. Emerge's home, and all that it has learned, stay."""
    home, registry = Home.from_environment(), Registry()
    removed = registry.uninstall()
    others = [entry.id for entry in registry.entries()]
    if as_json:
        say_json({"ok": True, "removed": removed, "home": str(home.path), "others": others})
        return
    if removed:
        say(f"Removed {PLUGIN_ID}. Your data stays in {home.path}; `emerge stop` ends the daemon.")
    else:
        say(f"{PLUGIN_ID} is not installed.")
    for other in others:
        say(f"{other} came from a marketplace. Remove it with `claude plugin uninstall {other}`.")


@plugin.command()
@json_option
def path(as_json: bool) -> None:
    """Print a folder for `claude --plugin-dir`, tied to this install, home and port."""
    from emerge_site.claude_code.rendering import RenderedPlugin

    rendered = RenderedPlugin(Home.from_environment())
    binding = rendered.write()
    if as_json:
        say_json({"ok": True, "path": str(rendered.folder), "url": binding.url})
    else:
        click.echo(rendered.folder)


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check each link from Claude Code to the daemon. Exits with 1 if one is broken."""
    from emerge_site.claude_code.doctor import State, examine

    findings = examine(Home.from_environment(), current_folder())
    broken = [found.check for found in findings if found.state == State.BROKEN]
    if as_json:
        say_json({"ok": not broken, "checks": [asdict(found) for found in findings]})
    else:
        say_table(["Check", "State", "Detail"], [[f.check, f.state, f.detail] for f in findings])
    if broken:
        advice = "Mend them in that order." if broken[1:] else "Its row says how to mend it."
        raise EmergeError(f"Broken: {', '.join(broken)}. {advice}")
