"""The lines of JSON in which a watcher tells the agent of actions and news."""

import json
import re
from collections.abc import Sequence
from typing import Any

# What JSON leaves as it is, but a terminal obeys or a reader takes for a line's end.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# Claude Code would turn these into &lt; and the like, and cuts a monitor's line at this length.
_MARKUP = re.compile("[<>&]")
_LONGEST_MONITOR_LINE = 500


def as_line(document: dict[str, Any]) -> str:
    return _UNSAFE.sub(_escape, json.dumps(document, ensure_ascii=False))


def submission(actions: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """In the shape that Emerge 0.3 gave one."""
    first = actions[0]
    return {
        "type": "cockpit_action",
        "event_id": first["event_id"],
        "ts_ms": first["ts_ms"],
        "actor": first["owner"],
        **({"repeat": True} if any(action["repeat"] for action in actions) else {}),
        "actions": [
            {"action_id": action["action_id"], "type": action["type"]} | action["payload"]
            for action in actions
        ],
    }


def for_monitor(actions: Sequence[dict[str, Any]]) -> str:
    """One line, which reaches the model exactly: the actions, or else how to read them."""
    whole = submission(actions)
    line = _MARKUP.sub(_escape, as_line(whole))
    if len(line.encode("utf-16-le")) // 2 <= _LONGEST_MONITOR_LINE:
        return line
    del whole["actions"]
    return as_line(whole | {"read_actions_with": f"emerge action-show {whole['event_id']}"})


def _escape(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"
