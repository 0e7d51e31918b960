"""An invented past for the shop: its own logs, and the Claude Code sessions that searched them."""

import json
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

# The orders that were traced in each session.
_SESSIONS = [[1042], [1057, 1063], [1088], [1101, 1119], [1124]]
_OTHER_WORK = ["ls", "pwd", "ls logs", "git status", "cat README.md"]


def write(user_home: Path, project: Path) -> None:
    orders = range(1000, 1200)
    (project / "logs").mkdir()
    for name, event in (("payments", "paid"), ("shipping", "shipped")):
        lines = (f"order={order} {event} on day {order % 28 + 1}\n" for order in orders)
        (project / f"logs/{name}.log").write_text("".join(lines))
    logs = user_home / ".claude/projects/shop"
    logs.mkdir(parents=True)
    for number, traced in enumerate(_SESSIONS):
        session = str(uuid.uuid4())
        start = datetime.now(UTC) - timedelta(days=len(_SESSIONS) - number)
        with (logs / f"{session}.jsonl").open("w") as log:
            for turn, (kind, content) in enumerate(_turns(traced, _OTHER_WORK[number])):
                record = {
                    "type": kind,
                    "uuid": str(uuid.uuid4()),
                    "sessionId": session,
                    "cwd": str(project),
                    "timestamp": (start + timedelta(seconds=5 * turn)).isoformat(),
                    "message": {"role": kind, "content": content},
                }
                print(json.dumps(record), file=log)


def _turns(orders: list[int], other_work: str) -> Iterator[tuple[str, object]]:
    yield from _call(other_work, "Look around")
    for order in orders:
        yield "user", f"What happened to order {order}?"
        payment = f"grep order={order} logs/payments.log | cut -d ' ' -f 2-"
        yield from _call(payment, "Find the order's payment")
        shipment = f"sort -r logs/shipping.log | grep -m 1 order={order} | cut -d ' ' -f 2-"
        yield from _call(shipment, "Find the order's last shipment")


def _call(command: str, description: str) -> Iterator[tuple[str, object]]:
    call, given = f"toolu_{uuid.uuid4().hex}", {"command": command, "description": description}
    yield "assistant", [{"type": "tool_use", "id": call, "name": "Bash", "input": given}]
    yield "user", [{"type": "tool_result", "tool_use_id": call, "content": ""}]
