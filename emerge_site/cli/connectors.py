"""The commands that list connectors, and start one."""

import click

from emerge_site.cli.client import DaemonClient
from emerge_site.cli.printing import json_option, say, say_json, say_table


@click.command("connectors")
@json_option
def list_connectors(as_json: bool) -> None:
    """List the connectors, their folders, and how many pipelines wait to be written."""
    reply = DaemonClient.find().get("/api/connectors")
    if as_json:
        say_json(reply)
    elif found := reply["connectors"]:
        rows = [[each["connector"], each["synthesis_jobs"], each["folder"]] for each in found]
        say_table(["CONNECTOR", "JOBS", "FOLDER"], rows)
    else:
        say("No connectors yet. `emerge connector-init NAME` starts one.")


@click.command("connector-init")
@click.argument("name")
@click.option("--about", default="", metavar="TEXT", help="One line for the top of its notes.")
@json_option
def init_connector(name: str, about: str, as_json: bool) -> None:
    """Start a connector from the template. No file is ever replaced."""
    reply = DaemonClient.find().post("/api/connectors", {"connector": name, "about": about})
    if as_json:
        say_json(reply)
        return
    say(f"The connector {reply['connector']} is in {reply['folder']}")
    if reply["created"]:
        say(f"Created: {', '.join(reply['created'])}")
    if reply["kept"]:
        say(f"Already there, and left alone: {', '.join(reply['kept'])}")
