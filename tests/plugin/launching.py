"""`emerge-hook` as a client runs it, and a program of the test's own on the daemon's port."""

import json
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil

from tests.daemon import EMERGE, PATIENCE_S
from tests.emerge_site.processes import wait_until_gone

LAUNCHER = EMERGE.with_name("emerge-hook")


def launch(home, *args, stdin=b"", **env):
    return subprocess.run(
        [LAUNCHER, "--home", home, *map(str, args)],
        env={name: str(value) for name, value in ({"HOME": home.parent} | env).items()},
        input=stdin,
        capture_output=True,
        timeout=PATIENCE_S,
    )


def kill_launched(home):
    """The daemon that a launcher started for a scratch home, even one that has no address yet."""
    workspace = str(home.resolve() / "workspace")
    launched = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == workspace]
    for process in launched:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until_gone(launched)


class Listener(ThreadingHTTPServer):
    """Answers /health with `instance`, and a POST with `reply`: a status and a body, or never."""

    def __init__(self, instance="its own", reply=(404, b"")):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.instance, self.reply, self.port = instance, reply, self.server_port
        self.tokens, self.bodies = [], []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(200, json.dumps({"instance": self.server.instance}).encode())

    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.reply is None:
            self.server.closing.wait()
        else:
            self._answer(*self.server.reply)

    def _answer(self, status, body):
        self.server.tokens += self.headers.get_all("Authorization", [])
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
