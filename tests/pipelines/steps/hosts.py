"""A small real host, and a loopback server that echoes what it is sent."""

import json
import os
import subprocess
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler

from pipelines.steps import HttpResult, ShellResult, StepError, StepPipeline


def parse(*steps, **lists):
    return StepPipeline.parse({"steps": list(steps), **lists})


class LocalHost:
    def __init__(self, folder):
        self.folder = folder
        self.replies = {}
        self.calls = []
        self.pauses = []

    def shell(self, command, *, env, timeout_s):
        try:
            done = subprocess.run(
                ["/bin/sh", "-c", command],
                env={**os.environ, **env},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=timeout_s,
            )
        except subprocess.TimeoutExpired as error:
            raise StepError("the command timed out.") from error
        return ShellResult(done.returncode, done.stdout.decode(), done.stderr.decode())

    def http(self, method, url, *, headers, body, timeout_s):
        data = None if body is None else body.encode()
        request = urllib.request.Request(url, data, dict(headers), method=method)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            reply = opener.open(request, timeout=timeout_s)
        except urllib.error.HTTPError as error:
            reply = error
        except OSError as error:
            raise StepError(str(error)) from error
        with reply:
            return HttpResult(reply.status, reply.read().decode())

    def call(self, signature, args, *, as_text):
        self.calls.append((signature, dict(args), set(as_text)))
        if signature not in self.replies:
            raise StepError(f"{signature} failed.")
        return self.replies[signature]

    def pause(self, seconds):
        self.pauses.append(seconds)


class Echo(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        seen = self.server.seen
        seen.append(
            {"method": self.command, "path": self.path, "body": body, "headers": dict(self.headers)}
        )
        is_starting = self.path == "/job" and len(seen) == 1
        reply = json.dumps({"items": [{"id": 7}], "job": {"done": len(seen) > 2}})
        self.send_response(404 if self.path == "/missing" or is_starting else 200)
        self.end_headers()
        self.wfile.write(b"plain" if self.path == "/plain" else reply.encode())

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *args):
        pass
