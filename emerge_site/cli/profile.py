"""`emerge profile`: its state, its generations, the mining plan, and forgetting."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from emerge_site.cli import profile_rules
from emerge_site.cli.client import DaemonClient
from emerge_site.cli.printing import json_option, say, say_json, say_table, say_text
from emerge_site.cli.profile_rules import DOMAINS, REGISTERS

Reply = Mapping[str, Any]


@click.group(commands=profile_rules.COMMANDS)
def profile() -> None:
    """How you work, as rules that your agents are given."""


@profile.command()
@json_option
def status(as_json: bool) -> None:
    """Show what is held, what is served and what waits for you."""
    (say_json if as_json else _say_status)(DaemonClient.find().get("/api/profile"))


@profile.command()
@click.option("--domain", type=DOMAINS, default="work")
@click.option("--register", "voice", type=REGISTERS, help="For write.")
@json_option
def show(domain: str, voice: str | None, as_json: bool) -> None:
    """Print what an agent in this folder is given."""
    query = {"voice": voice} if voice else {}
    reply = DaemonClient.find().get("/api/profile/text", domain=domain, **query)
    if as_json:
        say_json(reply)
    else:
        say_text(reply["text"])


@profile.command()
@click.option("--capture/--no-capture", default=None, help="Queue the directives that you type.")
@click.option("--auto-approve/--no-auto-approve", default=None, help="Serve the safe ones unasked.")
@json_option
def configure(as_json: bool, **given: bool | None) -> None:
    """Choose whether your prompts are searched for rules. What you leave out stays as it is."""
    reply = DaemonClient.find().post("/api/profile/settings", given, timeout=None)
    (say_json if as_json else _say_status)(reply)


@profile.command()
@click.option("--approve", "plan_hash", metavar="HASH", help="Let your agent mine by this plan.")
@click.option(
    "--discard", type=click.Choice(["reductions", "reports"]), help="Have these done again."
)
@json_option
def plan(plan_hash: str | None, discard: str | None, as_json: bool) -> None:
    """Show what mining would cost, or approve a plan."""
    if discard and plan_hash:
        raise click.UsageError("Discard first, and approve once you have seen the new cost.")
    client = DaemonClient.find()
    if discard:
        client.post("/api/profile/plan/discard", {"what": discard})
    if plan_hash is None:
        (say_json if as_json else _say_plans)(client.get("/api/profile/plan"))
        return
    reply = client.post("/api/profile/plan", {"plan_hash": plan_hash})
    if as_json:
        say_json(reply)
    elif reply["applied"]:
        say("It was all cached, so its rules were applied with no model work.")
    else:
        say("Approved. Type /emerge:mine in Claude Code, or ask your agent to mine your profile.")


@profile.command()
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True)
@json_option
def generations(limit: int, as_json: bool) -> None:
    """List the generations, the newest first, with what each changed."""
    reply = DaemonClient.find().get("/api/profile/generations", limit=limit)
    if as_json:
        say_json(reply)
        return
    for entry in reply["generations"]:
        about = entry["problem"] or f"{entry['made_at'][:16].replace('T', ' ')}  {entry['reason']}"
        say(f"{entry['generation']}  {about}{'  (current)' if entry['current'] else ''}")
        for change in entry["changes"]:
            before, after = change["before"], change["after"]
            sign = "~" if before and after else "-" if before else "+"
            say(f"  {sign} {(after or before)['text']}")
    if not reply["total"]:
        say("There is no generation yet.")


@profile.command()
@click.argument("generation", default="")
@json_option
def rollback(generation: str, as_json: bool) -> None:
    """Serve an earlier generation's rules again, by default the previous one's."""
    reply = DaemonClient.find().post("/api/profile/rollback", {"generation": generation})
    if as_json:
        say_json(reply)
        return
    done = "Rolled back" if reply["changed"] else "Nothing changed"
    say(f"{done}. Generation {reply['generation']} is served.")
    if reply["kept_out"]:
        say(f"Kept out, as rejected, forgotten or in doubt: {', '.join(reply['kept_out'])}")


@profile.command()
@click.option("--session", default="", metavar="ID")
@click.option("--host", default="", help="claude, codex, copilot, opencode or antigravity.")
@click.option("--project", type=click.Path(path_type=Path), metavar="DIR")
@click.option("--before", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE")
@click.option("--all", "everything", is_flag=True, help="With every rule that you did not refuse.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@json_option
def forget(
    project: Path | None, before: datetime | None, yes: bool, as_json: bool, **given: str | bool
) -> None:
    """Delete the messages that match, their quotes, and the rules that rested on them alone."""
    client = DaemonClient.find()
    if not (yes or given["session"]) and (project or before or any(given.values())):
        what = "every message, rule and generation" if given["everything"] else "all that match"
        where = " on every synced machine" if client.get("/api/profile/sync")["configured"] else ""
        click.confirm(f"Forget {what}{where}?", abort=True, err=True)
    more = {
        "project": str(project.absolute()) if project else "",
        "before": before and before.date().isoformat(),
    }
    reply = client.post("/api/profile/forget", given | more, timeout=None)
    if as_json:
        say_json(reply)
        return
    say(f"Forgot {reply['messages']:,} messages and {reply['quotes']:,} quotes.")
    if reply["rules_ended"]:
        say(f"These rules ended with them: {', '.join(reply['rules_ended'])}")


def _say_status(reply: Reply) -> None:
    served = ", ".join(f"{count} {domain}" for domain, count in reply["domains"].items() if count)
    if reply["generation"]:
        say(reply["problem"] or f"Generation {reply['generation']} serves: {served or 'nothing'}.")
    else:
        say("There is no profile yet. Type /emerge:mine in Claude Code to make one.")
    say("Rules: " + ", ".join(f"{count} {name}" for name, count in reply["statuses"].items()))
    say(
        f"Messages: {reply['messages']:,} in {reply['sessions']:,} sessions, "
        f"{reply['unmined_messages']:,} not mined"
    )
    if mining := reply["mining"]:
        total = len(mining["segments"])
        say(f"Mining: {total - mining['workers']} of {total} segments reported")
    capture, auto = ("on" if reply[name] else "off" for name in ("capture", "auto_approve"))
    say(f"Capturing directives is {capture}. Approving safe ones unasked is {auto}.")


def _say_plans(reply: Reply) -> None:
    if not reply["full"]["segments"]:
        say("There are no messages to mine. Run `emerge logs ingest` first.")
        return
    rows = [
        [p["mode"], p["plan_hash"], len(p["segments"]), p["workers"], p["reductions"], p["tokens"]]
        for p in (reply["full"], reply["preview"])
    ]
    say_table(["Plan", "Hash", "Segments", "To read", "Reductions", "Tokens"], rows)
    say("Approve one with `emerge profile plan --approve HASH`.")
