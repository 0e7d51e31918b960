"""What a person approves must look like what it is."""

import re
import unicodedata

# Controls, format characters, private ones, and separators of lines and paragraphs.
_UNSEEN = ("Cc", "Cf", "Co", "Zl", "Zp")


def visible(text: str) -> str:
    """Spell out the characters that would hide or reorder text."""

    def spelled(match: re.Match[str]) -> str:
        hidden = unicodedata.category(match[0]) in _UNSEEN or match[0] >= "\U000e0000"
        return ascii(match[0])[1:-1] if hidden else match[0]

    return re.sub(r"[^\n\t -~]", spelled, text)
