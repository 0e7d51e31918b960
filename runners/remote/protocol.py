"""What the daemon and a runner agree on. See docs/reference/runner-protocol.md."""

from __future__ import annotations

import re

ONLINE_PATH = "/runner/online"
STREAM_PATH = "/runner/sse"
RESULT_PATH = "/runner/result"
EVENT_PATH = "/runner/event"
UPLOAD_PATH = "/runner/upload"
# On a direct runner.
POLL_PATH = "/link/poll"
COMMAND_PATH = "/link/command"

# A result may be 16 MiB, and its output and its session's saved names come with it.
LARGEST_DELIVERY = 256 * 2**20
LARGEST_EVENT = 2**20
# Whoever waits for the other side hears from it this many times in a lease.
BEATS_PER_LEASE = 3
# The ids of the daemon's kernels start with this.
DAEMONS_KERNEL = "daemon/"

DEFAULT_PROFILE = "default"
# The daemon's own machine, even where `default` leads to a direct runner.
LOCAL_PROFILE = "local"
NAME = r"[A-Za-z0-9_.-]{1,64}"


def is_name(text: object) -> bool:
    """Whether it can be a profile, a runner id or a tag."""
    return isinstance(text, str) and re.fullmatch(NAME, text) is not None
