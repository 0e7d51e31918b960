"""Eight clients read and write, while daemons, kernels and a runner are killed at random."""

import contextlib
import itertools
import json
import random
import re
import threading
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psutil

from tests.daemon import PATIENCE_S, wait_until
from tests.emerge_site.processes import is_alive
from tests.mcp_endpoint.wire import HEADERS
from tests.runner import Runner
from tests.runners.relay import Relay

CLIENTS = 8
PAY, DOUBLE, CODE, SPAN = "storm.write.pay", "storm.read.double", "storm.read.code", "spans.read.it"
# Each takes a moment, so that kills land inside them.
PIPELINES = {
    "write/pay": """
import time
def run_write(metadata, args):
    time.sleep(0.02)
    with open(metadata["ledger"], "a") as ledger:
        ledger.write(f"{args['n']}\\n")
    time.sleep(0.02)
    return {"ok": True, "n": args["n"]}
""",
    "read/double": """
import time
def run_read(metadata, args):
    time.sleep(0.02)
    return [{"double": 2 * args["n"]}]
""",
}
# It leaves a program running, which must not outlive whoever had the kernel.
LEAVING_A_CHILD = """
import subprocess
child = globals().get("child") or subprocess.Popen(["sleep", "3600"])
__result = -{n}
"""


class Storm:
    """`Storm(daemons, seed).rage(kills)` gives the tallies, once every promise was seen to hold."""

    def __init__(self, daemons, seed):
        self.daemons, self.folder = daemons, daemons[0].folder
        self.seed, self.mark = seed, uuid.uuid4().hex
        self.ledger = self.folder / "ledger"
        self.numbers, self.over = itertools.count(1), threading.Event()
        # The numbers of the calls that were answered with a success, by intent.
        self.acknowledged = {signature: [] for signature in (PAY, DOUBLE, CODE, SPAN)}
        self.unknown, self.refused, self.wrong = [], [], []

    def rage(self, kills):
        with contextlib.ExitStack() as stack:
            self._set_up(stack)
            with ThreadPoolExecutor(CLIENTS) as pool:
                self.clients = [pool.submit(self._be_a_client, each) for each in range(CLIENTS)]
                try:
                    killed = self._kill(kills)
                finally:
                    self.over.set()
            for client in self.clients:
                client.result()
            self._check_what_is_stored()
            for owner in (*self.daemons, self.runner):
                owner.kill()
            wait_until(lambda: not self._processes())
        done = {signature: len(numbers) for signature, numbers in self.acknowledged.items()}
        return {"killed": dict(killed), "acknowledged": done, "unknown": len(self.unknown)}

    def _set_up(self, stack):
        for daemon in self.daemons:
            stack.callback(daemon.stop)
            daemon.start(STORM=self.mark)
        first = self.daemons[0]
        for stem, source in PIPELINES.items():
            path = first.home / f"connectors/storm/pipelines/{stem}.py"
            path.parent.mkdir(parents=True)
            path.write_text(source)
            path.with_suffix(".yaml").write_text(json.dumps({"ledger": str(self.ledger)}))
        self.ledger.touch()
        # Or two kills in a row would suspend a pipeline, and end the writes.
        lenient = {"policy": {"bridge_broken_threshold": 10_000}}
        first.http.post("/api/settings", json=lenient).raise_for_status()
        self.url = stack.enter_context(Relay(*(daemon.port for daemon in self.daemons))).url
        self.token = first.token
        self.runner = Runner(first, self.folder, STORM=self.mark)
        self.runner.config["team_lead_url"] = self.url
        stack.enter_context(self.runner)

    def _kill(self, kills):
        chance, killed = random.Random(self.seed), Counter()
        victims = [*itertools.islice(itertools.cycle(["daemon", "kernels", "runner"]), kills)]
        chance.shuffle(victims)
        for victim in victims:
            self._let_them_work(chance.randint(8, 40))
            killed[victim] += 1
            if victim == "kernels":
                kernels = wait_until(self._kernels)
                for kernel in chance.sample(kernels, chance.randint(1, len(kernels))):
                    with contextlib.suppress(psutil.NoSuchProcess):
                        kernel.kill()
                continue
            owner = self.runner if victim == "runner" else chance.choice(self.daemons)
            family = psutil.Process(owner.process.pid).children(recursive=True)
            owner.kill()
            wait_until(lambda family=family: not any(map(is_alive, family)))
            if owner is self.runner:
                owner.start()
            else:
                owner.start(command=(*owner.process.args[:-1], str(owner.port)))
                wait_until(lambda: self.runner.entry["connected"])
        self._let_them_work(CLIENTS)
        return killed

    def _let_them_work(self, calls):
        def done():
            for client in self.clients:
                assert not client.done(), client.result()
            return sum(map(len, self.acknowledged.values()))

        goal = done() + calls
        wait_until(lambda: done() >= goal)

    def _processes(self):
        marked = psutil.process_iter(["environ"])
        return [each for each in marked if (each.info["environ"] or {}).get("STORM") == self.mark]

    def _kernels(self):
        with contextlib.suppress(psutil.Error):
            return [p for p in self._processes() if "kernel/__main__.py" in " ".join(p.cmdline())]
        return []

    def _be_a_client(self, index):
        chance = random.Random(f"{self.seed}/{index}")
        headers = {"Authorization": f"Bearer {self.token}", "X-Emerge-Session": f"client-{index}"}
        options = {"timeout": PATIENCE_S, "trust_env": False, "verify": False}
        # A new connection for each call, so that the balancer spreads them.
        limits = httpx2.Limits(max_keepalive_connections=0)
        with httpx2.Client(headers=HEADERS | headers, limits=limits, **options) as http:
            while not self.over.is_set():
                act = chance.choice([self._write, self._write, self._read, self._code, self._span])
                act(http, next(self.numbers), chance.choice(["default", self.runner.profile]))

    def _write(self, http, n, profile):
        """As a careful agent does: again with the same key, until some daemon has answered."""
        given = {"args": {"n": n}, "idempotency_key": f"pay-{n}", "target_profile": profile}
        reply = self._insist(http, "icc_run", intent_signature=PAY, **given)
        if reply["ok"]:
            self._note(PAY, n, reply["action_result"]["n"] == n)
        elif "nothing ran" in reply["error"].lower():
            self.refused.append(n)
        else:
            self.unknown.append(n)
        again = self._insist(http, "icc_run", intent_signature=PAY, **given)
        if n in self.refused and "nothing ran" not in again.get("error", "").lower():
            self.refused.remove(n)
            self._note(PAY, n, True) if again["ok"] else self.unknown.append(n)
        elif again["ok"] != reply["ok"]:
            self.wrong.append((n, reply.get("error"), again.get("error")))

    def _read(self, http, n, profile):
        given = {"intent_signature": DOUBLE, "args": {"n": n}, "target_profile": profile}
        if (reply := self._insist(http, "icc_run", **given))["ok"]:
            self._note(DOUBLE, n, reply["rows"] == [{"double": 2 * n}])

    def _code(self, http, n, profile):
        given = {"code": LEAVING_A_CHILD.format(n=n), "target_profile": profile}
        if (reply := self._insist(http, "icc_exec", intent_signature=CODE, **given))["ok"]:
            self._note(CODE, n, reply["result"] == -n)

    def _span(self, http, n, profile):
        self._insist(http, "icc_span_open", intent_signature=SPAN)
        closed = self._insist(http, "icc_span_close", outcome="success", result_summary={"n": n})
        if closed.get("ok", True):
            self._note(SPAN, n, True)

    def _note(self, signature, n, right):
        self.acknowledged[signature].append(n)
        if not right:
            self.wrong.append((signature, n))

    def _insist(self, http, tool, **arguments):
        params = {"name": tool, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}

        def answer():
            try:
                result = http.post(f"{self.url}/mcp", json=message).json()["result"]
            except (httpx2.NetworkError, httpx2.RemoteProtocolError):
                return None
            return json.loads(result["content"][0]["text"])

        reply = wait_until(answer)
        if re.search("Emerge itself failed|Emerge's database", reply.get("error", "")):
            self.wrong.append(reply)
        return reply

    def _check_what_is_stored(self):
        sql = self.daemons[0].sql
        assert not self.wrong, self.wrong

        written = Counter(map(int, self.ledger.read_text().split()))
        assert max(written.values()) == 1, "A write happened twice."
        paid = set(self.acknowledged[PAY])
        assert paid <= written.keys() <= paid | set(self.unknown)

        for table, column in [("pipelines_run", "outcome"), ("journal_job", "state")]:
            running = f"SELECT id FROM {table} WHERE {column} = 'running'"
            wait_until(lambda running=running: not sql(running))

        counted = dict(sql("SELECT signature, successes FROM policy_intent"))
        for signature, numbers in self.acknowledged.items():
            stored = self._stored_successes(signature)
            assert numbers and set(numbers) <= set(stored), f"Evidence of {signature} was lost."
            assert counted[signature] == len(stored), f"{signature} was not counted exactly."
        assert counted[PAY] == len(paid)

    def _stored_successes(self, signature):
        sql = self.daemons[0].sql
        if signature == SPAN:
            spans = sql("SELECT result_summary FROM pipelines_span WHERE state = 'success'")
            return [json.loads(summary)["n"] for (summary,) in spans]
        runs = sql(
            "SELECT args, code FROM pipelines_run r JOIN policy_intent i ON i.id = r.intent_id "
            "WHERE signature = ? AND outcome = 'success' AND kind <> 'shadow'",
            signature,
        )
        return [
            int(code.rpartition("-")[2]) if code else json.loads(args)["n"] for args, code in runs
        ]
