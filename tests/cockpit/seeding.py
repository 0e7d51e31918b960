"""Giving a running daemon a history, through the same functions that its own doors call."""

from textwrap import dedent

_PRELUDE = """
from django.db import transaction
from journal import events, jobs
from policy import registry
from policy.lifecycle import Outcome
from policy.signatures import Signature

def attempt(name, outcomes, description=""):
    intent = registry.register(Signature.parse(name), description=description)
    for outcome in outcomes:
        registry.record_outcome(intent, Outcome(outcome == "+"))
"""


def seed(daemon, code):
    """Run code in the daemon's Django shell. `attempt("a.read.b", "++-")` records outcomes."""
    shell = daemon.manage("shell", "-v0", "-c", f"exec({_PRELUDE + dedent(code)!r}, {{}})")
    assert shell.returncode == 0, shell.stderr


def set_thresholds(daemon, **policy):
    """Change a setting in the daemon itself, which announces one event."""
    daemon.http.post("/api/settings", json={"policy": policy}).raise_for_status()
