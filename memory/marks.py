"""How our own output is told from what a person typed, and how a message is named."""

import hashlib
import re

SEGMENT_HEADING = "Emerge history segment"
PROFILE_HEADING = "How this user works (Emerge profile)"
# Emulo's, so that a block that it installed is replaced and not doubled.
BLOCK_START, BLOCK_END = "<!-- emulo profile:start -->", "<!-- emulo profile:end -->"

_SESSION_HEADING = re.compile(r"===== session:\S+ source:\S+ =====")


def session_heading(host: str, session: str) -> str:
    return f"===== session:{session} source:{host} ====="


def is_our_output(text: str) -> bool:
    """Mining it would make the profile its own evidence."""
    if any(mark in text for mark in (SEGMENT_HEADING, PROFILE_HEADING, BLOCK_START)):
        return True
    return bool(_SESSION_HEADING.search(text))


def mark_of(host: str, session: str, date: str, text: str) -> str:
    """The same whether a hook or a log brought the message, and on each machine."""
    return digest_of("\0".join((host, session, date, text)))[:32]


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
