"""A project, and the sessions in which an agent repeated itself there."""

import json
import uuid

from tests.memory.logs.homes import Logs, tool_result, tool_use, user

TRACE = ["grep order={} payments.log | cut -c 1-80", "tac shipping.log | grep order={}"]
ARCHIVE = ["mkdir -p archive/{}", "cp payments.log archive/{}/payments.log"]


class Past:
    """With no `folder`, it lies in the daemon's own home and project."""

    def __init__(self, daemon, folder=None):
        self.daemon, self.logs, self.project = daemon, Logs(daemon), daemon.project
        if folder:
            self.logs.home, self.project = folder / "user", folder / "shop"
            self.logs.home.mkdir()
            self.project.mkdir()
        self.connector = f"c{uuid.uuid4().hex[:10]}"
        for name in ("payments", "shipping"):
            lines = (f"order={order} {name}\n" for order in range(1000, 1100))
            (self.project / f"{name}.log").write_text("".join(lines))

    def repeat(self, commands=TRACE, orders=(1001, 1012, 1023, 1034)):
        """One session for each order. Gives their logs."""
        return [self.session(*(line.format(order) for line in commands)) for order in orders]

    def session(self, *commands):
        name = str(uuid.uuid4())
        common = {"cwd": str(self.project), "sessionId": name}
        records = [user("Look into it", **common)]
        for command in commands:
            call = uuid.uuid4().hex
            records += [tool_use(call, "Bash", {"command": command}, **common), tool_result(call)]
        return self.logs.claude(name, *records)

    def cli(self, *words):
        return self.daemon.cli("discover", *words, cwd=self.logs.home)

    def json(self, *words):
        done = self.cli(*words, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def discover(self):
        reply = self.daemon.http.post(
            "/api/suggestions/discover", json={"home": str(self.logs.home)}
        )
        return reply.raise_for_status().json()["suggestions"]

    def found(self, commands=TRACE):
        self.repeat(commands)
        (suggestion,) = self.discover()
        return suggestion

    def now(self, suggestion):
        return self.daemon.http.get(f"/api/suggestions/{suggestion['id']}").json()["suggestion"]

    def adopt(self, suggestion, name="read.trace-order", **fields):
        body = {"seen": suggestion["seen"], "signature": f"{self.connector}.{name}"} | fields
        return self.daemon.http.post(f"/api/suggestions/{suggestion['id']}/adopt", json=body).json()


def args_for(suggestion, order):
    """Those of its first example, for another order."""
    example = suggestion["examples"][0]
    old = next(str(n) for n in range(1000, 1100) if str(n) in example["calls"][0])
    return json.loads(json.dumps(example["args"]).replace(old, str(order)))
