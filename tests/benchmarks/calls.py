"""The calls that are timed, over a bare connection: an SDK's own cost would flatter the ratios."""

import itertools
import json
import time
import uuid
from http.client import HTTPConnection

from tests.daemon import PATIENCE_S

PROTOCOL = "2025-11-25"
SIGNATURE = "bench.read.double"


class Caller:
    """Each call returns its milliseconds, once its answer has been checked."""

    def __init__(self, daemon, profile="", session="default"):
        self._place = {"target_profile": profile} if profile else {}
        self._connection = HTTPConnection("127.0.0.1", daemon.port, timeout=PATIENCE_S)
        self._headers = {
            "Authorization": f"Bearer {daemon.token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": PROTOCOL,
            "X-Emerge-Session": session,
        }
        self._numbers = itertools.count(3)
        self._tails = itertools.cycle(itertools.product([" + 0", " - 0", " * 1"], repeat=8))

    def close(self):
        self._connection.close()

    def teach(self):
        """Take the intent to stable, and learn what its pipeline calls its one argument."""
        for _ in range(15):
            _, reply = self._exec_line(intent_signature=SIGNATURE)
        assert reply["policy_status"] == "stable", reply
        (self._argument,) = reply["shortcut"]["args"]

    def ping(self):
        took, result = self.request("ping", {})
        assert result == {}, result
        return took

    def exec(self):
        took, reply = self._exec_line(intent_signature=SIGNATURE)
        assert "shortcut" in reply, reply
        return took

    def exec_unalike(self):
        """No two lines have the same form, so Emerge keeps looking for a pipeline in vain."""
        tail = "".join(next(self._tails))
        took, reply = self._exec_line(tail, intent_signature="bench.read.unalike")
        assert "shortcut" not in reply, reply
        return took

    def exec_unsigned(self):
        return self._exec_line()[0]

    def sleep(self, seconds):
        return self._tool(code=f"import time; time.sleep({seconds})")[0]

    def bridged(self):
        number = next(self._numbers)
        took, reply = self._tool(intent_signature=SIGNATURE, script_args={self._argument: number})
        assert (reply["bridge_promoted"], reply["rows"]) == (True, [{"double": number * 2}]), reply
        return took

    def _exec_line(self, tail="", **arguments):
        number = next(self._numbers)
        code = f'__result = [{{"double": {number} * 2{tail}}}]'
        took, reply = self._tool(code=code, **arguments)
        assert reply["result"] == [{"double": number * 2}], reply
        return took, reply

    def _tool(self, **arguments):
        meta = {"claudecode/toolUseId": uuid.uuid4().hex}
        params = {"name": "icc_exec", "arguments": arguments | self._place, "_meta": meta}
        took, result = self.request("tools/call", params)
        assert not result.get("isError"), result
        return took, result["structuredContent"]

    def request(self, method, params):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        started = time.perf_counter()
        self._connection.request("POST", "/mcp", body, self._headers)
        reply = self._connection.getresponse().read()
        return (time.perf_counter() - started) * 1000, json.loads(reply)["result"]
