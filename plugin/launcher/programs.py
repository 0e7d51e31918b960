"""Emerge's two commands, which every installer puts side by side."""

import sys
from pathlib import Path

COMMAND, LAUNCHER = "emerge", "emerge-hook"


def program_in(folder: Path, name: str) -> Path:
    return folder / (f"{name}.exe" if sys.platform == "win32" else name)
