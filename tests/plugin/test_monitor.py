import json
import os
import pty
import re
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress

import psutil

from tests.cockpit.queueing import Connector, Watching, prompt, queue_prompt, submit, withdraw_all
from tests.daemon import EMERGE, PATIENCE_S, wait_until
from tests.emerge_site.processes import wait_until_gone
from tests.plugin.claude import on_model
from tests.plugin.scripted_model import ScriptedModel


@contextmanager
def in_a_terminal(claude, model):
    """Monitors run only in an interactive session, here one whose first questions are answered."""
    env = claude.env | on_model(model) | {"TERM": "xterm"}
    answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [env["ANTHROPIC_API_KEY"]]},
        "projects": {str(claude.project): {"hasTrustDialogAccepted": True}},
    }
    (claude.config / ".claude.json").write_text(json.dumps(answers))
    screen, terminal = pty.openpty()

    def drain():
        with suppress(OSError):
            while os.read(screen, 2**16):
                pass
        os.close(screen)

    with ExitStack() as cleanup:
        cleanup.callback(model.close)
        client = subprocess.Popen(
            [claude.program, "--plugin-dir", claude.plugin_dir, "--permission-mode", "manual"],
            cwd=claude.project,
            env=env,
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
            start_new_session=True,
        )
        cleanup.callback(client.wait)
        cleanup.callback(client.kill)
        os.close(terminal)
        threading.Thread(target=drain, daemon=True).start()
        yield psutil.Process(client.pid)


def test_an_action_wakes_an_idle_session_and_a_killed_one_leaves_no_orphan(claude, daemon):
    withdraw_all(daemon)
    with in_a_terminal(claude, model := ScriptedModel()) as client:
        queue_prompt(daemon, asked := "Is a < b && c > d?")

        wait_until(lambda: model.requests)

        line = re.search("<event>(.*)</event>", model.requests[0].text)[1]
        assert json.loads(line)["actions"][0]["prompt"] == asked
        children = client.children(recursive=True)
    assert children
    wait_until_gone(children)


def test_monitors_print_an_action_in_one_session_and_leave_the_news_to_a_watcher(daemon):
    withdraw_all(daemon)
    shop = Connector(daemon, "old")
    with Watching(daemon, "--actions-only") as one, Watching(daemon, "--actions-only") as two:
        shop.save_notes("new", shop.read_notes()["revision"]).raise_for_status()
        queue_prompt(daemon, "Check east.")

        wait_until(lambda: one.prompts() + two.prompts())
        assert {one.entry()["watcher_id"], two.entry()["watcher_id"]} == {"monitor", "monitor#2"}

    assert [line["type"] for line in one.lines() + two.lines()] == ["cockpit_action"]


def test_a_submission_too_long_for_a_monitors_line_is_read_with_a_command(daemon):
    withdraw_all(daemon)
    asked = [f"{number} {'é' * 200}" for number in range(3)]
    with Watching(daemon, "--actions-only") as monitor:
        submit(daemon, *map(prompt, asked)).raise_for_status()
        (line,) = wait_until(monitor.lines)

    shown = daemon.cli(*line["read_actions_with"].split()[1:])

    assert [action["prompt"] for action in json.loads(shown.stdout)["actions"]] == asked
    assert "No action" in daemon.cli("action-show", "cockpit-unknown").stderr


def test_a_monitor_waits_out_a_refusal_and_ends_with_its_reader(daemon, new_daemon):
    refused = new_daemon()
    refused.home.mkdir()
    (refused.home / "daemon.json").write_bytes((daemon.home / "daemon.json").read_bytes())
    (refused.home / "token").write_text("outdated")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([EMERGE, "watch", "--actions-only"], env=refused.env, **pipes) as monitor:
        try:
            assert monitor.stderr.readline().startswith("Waiting for Emerge. The bearer token")
            monitor.stdout.close()
            assert monitor.wait(PATIENCE_S) == 0
        finally:
            monitor.kill()
