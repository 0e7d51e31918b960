"""The real Claude Code, in a scratch home with an empty environment, on a scripted model.

    session = claude.run("Count the files.", [bash("ls | wc -l"), emerge("icc_find", query="x")])
    session.results[1].json, session.requests[0].text, session.id

`scripted_model` says how to write a script.
"""

import json
import os
import queue
import shutil
import socket
import subprocess
import tempfile
import threading
import uuid
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from emerge_site.home import Home
from tests.conftest import give_up
from tests.daemon import EMERGE, PATIENCE_S, REPOSITORY
from tests.emerge_site.processes import wait_until_gone
from tests.plugin.launching import kill_launched
from tests.plugin.scripted_model import (
    SERVER,
    TOOL_PREFIX,
    ScriptedModel,
    bash,
    call,
    emerge,
    subagent,
)

__all__ = ["SERVER", "TOOL_PREFIX", "Claude", "bash", "call", "emerge", "free_port", "subagent"]

ALLOWED = ("Bash", "Read", "Glob", "Grep", "Agent", TOOL_PREFIX.removesuffix("__"))
_PINNED = REPOSITORY / "tests/plugin/client/node_modules/.bin/claude"
_OFFLINE = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
    "DISABLE_AUTOUPDATER",
    "DISABLE_TELEMETRY",
)


def claude_program():
    """The copy that `make test` installs, or TEST_CLAUDE. Never the user's own, from PATH."""
    program = Path(os.environ.get("TEST_CLAUDE") or _PINNED)
    if not program.exists():
        give_up(f"This test needs Claude Code at {program}. `make test` installs it, with npm.")
    return program.absolute()


def on_model(model):
    """A key without this URL would send even `claude plugin` to the real API."""
    return {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "made-up-key"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Claude:
    """One user's Claude Code, with Emerge on a running test daemon or, without one, cold."""

    def __init__(self, folder, daemon=None, *, project=None):
        self.program = claude_program()
        self.folder = Path(folder).resolve()
        self.user_home = self.folder / "Zoë O'Neil"
        self.config = self.user_home / ".claude"
        self.project = project or self.folder / "my project"
        self.home = daemon.home if daemon else self.user_home / "emerge home"
        self.port = daemon.port if daemon else free_port()
        self._is_cold = daemon is None
        self._sessions = []
        # Short, since the client makes sockets in it.
        self._temporary = tempfile.mkdtemp(prefix="cc-")
        programs = self.folder / "programs"
        for made in (self.config, self.project, programs):
            made.mkdir(parents=True, exist_ok=True)
        (programs / "claude").symlink_to(self.program)
        self.env = dict.fromkeys(_OFFLINE, "1") | {
            "PATH": f"{programs}:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "HOME": str(self.user_home),
            "CLAUDE_CONFIG_DIR": str(self.config),
            "TMPDIR": self._temporary,
            "CLAUDE_CODE_TMPDIR": self._temporary,
        }

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for session in self._sessions:
            session.kill()
        if self._is_cold:
            kill_launched(self.home)
        shutil.rmtree(self._temporary, ignore_errors=True)

    @cached_property
    def plugin_dir(self):
        printed = self.emerge("plugin", "path")
        assert printed.returncode == 0, printed.stderr
        return Path(printed.stdout.removesuffix("\n"))

    @property
    def daemon_process(self):
        return Home(self.home).daemon_process()

    def kill_daemon(self):
        """Send SIGKILL to the home's daemon, whoever started it, and wait."""
        if process := self.daemon_process:
            process.kill()
            wait_until_gone([process])

    def emerge(self, *args, **env):
        """Run the `emerge` command as this user. Only here are the home and the port exported."""
        return self.execute(
            EMERGE, *args, **{"EMERGE_HOME": self.home, "EMERGE_PORT": self.port} | env
        )

    def cli(self, *args, **env):
        """Run `claude` with no model, as in `cli("plugin", "list")`."""
        return self.execute(self.program, *args, **env)

    def execute(self, *command, stdin="", **env):
        return subprocess.run(
            [str(word) for word in command],
            cwd=self.project,
            env=self.env | {name: str(value) for name, value in env.items()},
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE_S,
        )

    def run(self, prompt, script=(), **options):
        """A whole session of one prompt, or of a list of them. The options are those of `start`."""
        with self.start(script, **options) as session:
            for text in [prompt] if isinstance(prompt, str) else prompt:
                session.ask(text)
        return session

    def start(
        self, script=(), *, subagents=None, allowed=ALLOWED, flags=(), plugin=True, cwd=None, env=()
    ):
        """A session to `ask`, in a `with` block. `plugin=False` leaves out --plugin-dir."""
        command = [
            *(self.program, "-p", "--verbose", "--permission-mode", "manual"),
            *("--input-format", "stream-json", "--output-format", "stream-json"),
            *(("--plugin-dir", self.plugin_dir) if plugin else ()),
            *(("--allowedTools", ",".join(allowed)) if allowed else ()),
            *flags,
        ]
        session = Session(
            [str(word) for word in command],
            cwd or self.project,
            self.env | {name: str(value) for name, value in dict(env).items()},
            ScriptedModel(script, subagents),
            self.folder / f"stderr-{uuid.uuid4().hex[:8]}.log",
        )
        self._sessions.append(session)
        return session


class Session:
    """`requests` and `results` are what the model was sent, and `events` the stream-json output."""

    def __init__(self, command, cwd, env, model, log):
        self.model, self.requests, self.results = model, model.requests, model.results
        self.events = []
        self._log = log
        self._endings = queue.Queue()
        with log.open("wb") as stderr:
            self.process = subprocess.Popen(
                command,
                cwd=cwd,
                env=env | on_model(model),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, failure, *details):
        if failure is None:
            self.process.stdin.close()
            self.process.wait(PATIENCE_S)
            self._reader.join(PATIENCE_S)
            self._raise_script_failure()
            assert self.process.returncode == 0, (self.stderr, self.events[-1:])
        self.kill()

    @property
    def init(self):
        """The latest `init` event, with `tools`, `mcp_servers`, `plugins` and `slash_commands`."""
        return [event for event in self.events if event.get("subtype") == "init"][-1]

    @property
    def id(self):
        return self.init["session_id"]

    @property
    def stderr(self):
        return self._log.read_text()

    def ask(self, prompt):
        """Type a prompt, wait until the turn ends, and return its `result` event."""
        message = {"type": "user", "message": {"role": "user", "content": prompt}}
        with suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), json.dumps(message).encode() + b"\n")
        ending = self._endings.get(timeout=PATIENCE_S)
        self._raise_script_failure()
        assert ending, f"Claude Code exited: {self.stderr}"
        return ending

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        self.model.close()

    def _raise_script_failure(self):
        if self.model.failures:
            raise self.model.failures[0]

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self.events.append(event := json.loads(line))
                if event["type"] == "result":
                    self._endings.put(event)
        self._endings.put(None)
