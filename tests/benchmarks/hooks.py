"""What the plugin's hooks cost, against starting a bare Python."""

import json
import random
import statistics
import subprocess
import tempfile
import time
import uuid
import venv
from collections import defaultdict
from contextlib import closing

import click

from emerge_site.cli.printing import say_table
from tests.benchmarks import history
from tests.benchmarks.calls import Caller
from tests.daemon import Daemon
from tests.plugin.session import HOOKS, Session, context_in, hook_input

BARE = "python -c pass"
WARM_UP_ROUNDS = 10
EVENTS = ("PreToolUse", "PostToolUse", "PostToolBatch")
CALL = {"tool_name": "Bash", "tool_input": {"command": "git log --oneline -n 20 -- src/app.py"}}
OUTPUT = {"stdout": "1a2b3c4 Mend the report's totals\n" * 20, "stderr": "", "interrupted": False}


class Hooks:
    """Each method returns its milliseconds, once its answer has been checked."""

    def __init__(self, daemon, caller, wanted):
        self._daemon, self._caller, self._wanted = daemon, caller, wanted
        self._plain, self._recording = (Session(daemon, daemon.project) for _ in range(2))
        # Installed packages slow a Python's start, which would flatter the ratios.
        venv.create(daemon.folder / "bare", symlinks=True)
        self._python = daemon.folder / "bare/bin/python"

    def python(self):
        started = time.perf_counter()
        subprocess.run([self._python, "-c", "pass"], check=True, env=self._daemon.env)
        return (time.perf_counter() - started) * 1000

    def tool_call(self, session=None):
        call = CALL | {"tool_use_id": uuid.uuid4().hex, "tool_response": OUTPUT}
        session_id = (session or self._plain).id
        fired = [self._fire(event, session_id, call) for event in EVENTS]
        assert [output for _, output in fired] == [{}] * len(EVENTS)
        return sum(took for took, _ in fired)

    def tool_call_in_a_span(self):
        self._recording.call("icc_span_open", intent_signature="bench.read.log")
        took = self.tool_call(self._recording)
        self._recording.call("icc_span_close", outcome="aborted")
        return took

    def first_prompt(self):
        """Every intent has two of its words, so the whole index is ranked."""
        prompt = {"prompt": f"Please run the task number {self._wanted} for me"}
        took, output = self._fire("UserPromptSubmit", uuid.uuid4().hex, prompt)
        best = context_in(output).partition("its args:\n- ")[2]
        assert best.startswith(f"c{self._wanted % 100}.read.task{self._wanted} "), output
        return took

    def _fire(self, event, session_id, fields):
        payload = fields | {"session_id": session_id, "cwd": str(self._daemon.project)}
        arguments = hook_input(HOOKS[event][0]["hooks"][0], payload)
        took, result = self._caller.request("tools/call", {"name": "hook", "arguments": arguments})
        return took, json.loads(result["content"][0]["text"] or "{}")


def hook_checks(intents, rounds):
    times, shuffler = defaultdict(list), random.Random(0)
    with tempfile.TemporaryDirectory(prefix="emerge-bench-") as folder:
        history.fill(daemon := Daemon(folder), intents)
        with daemon, closing(Caller(daemon)) as caller:
            history.make_all_stable(daemon)
            hooks = Hooks(daemon, caller, wanted=intents // 2)
            turns = {
                BARE: (hooks.python, None),
                "Hooks of a tool call": (hooks.tool_call, 1),
                "Hooks of a tool call in a span": (hooks.tool_call_in_a_span, 1),
                f"First prompt, {intents:,} intents": (hooks.first_prompt, 2),
            }
            for number in range(-WARM_UP_ROUNDS, rounds):
                for name in shuffler.sample(list(turns), len(turns)):
                    took = turns[name][0]()
                    times[name] += [took] if number >= 0 else []
            assert "Traceback" not in daemon.output, daemon.output
    medians = {name: statistics.median(times[name]) for name in turns}
    click.echo(f"\n{rounds} interleaved rounds")
    say_table(["Hook", "Median"], [[name, f"{ms:.2f} ms"] for name, ms in medians.items()])
    return [
        (f"{name}: against {BARE}", medians[name] / medians[BARE], limit, "x")
        for name, (_, limit) in turns.items()
        if limit
    ]
