"""Which paths in a connector's folder can travel in a package, either way."""

from connectors import held
from pipelines import files

_LITTER = {"__macosx", ".ds_store", "thumbs.db", "desktop.ini", "__pycache__"}
_LOCAL = {
    files.PENDING: "It was still waiting for approval.",
    files.PLACES: "It belongs to one project on one machine.",
    files.SET_ASIDE: "It was set aside.",
}
# A file system takes 255 bytes, and setting a file aside adds to its name.
_LONGEST_PART, _LONGEST = 240, 600


def is_litter(name: str) -> bool:
    """Whether Finder, Explorer or Python left it there."""
    return any(part in _LITTER or part.startswith("._") for part in name.lower().split("/"))


def why_it_stays(name: str) -> str:
    """Why it is never shared, or nothing."""
    if any(part.startswith(".") for part in name.split("/")):
        return "It is a dotfile, where settings and secrets are kept."
    return next((_LOCAL[part] for part in held.folded(name) if part in _LOCAL), "")


def fault_in(name: str) -> str:
    if not name.isprintable() or "\\" in name:
        return "has a backslash or an unprintable character in its name"
    encoded = name.encode()
    if len(encoded) > _LONGEST or max(map(len, encoded.split(b"/"))) > _LONGEST_PART:
        return "has too long a name"
    return ""


class Taken:
    """The paths so far, as a system that ignores letter case sees them."""

    def __init__(self) -> None:
        self._files: dict[tuple[str, ...], str] = {}
        self._folders: dict[tuple[str, ...], str] = {}

    def add(self, name: str) -> str:
        """Take the path, or give the earlier one that is in its way."""
        parts = tuple(held.folded(name))
        above = [parts[:length] for length in range(1, len(parts))]
        rivals = [self._folders.get(parts), *map(self._files.get, [parts, *above])]
        if rival := next(filter(None, rivals), ""):
            return rival
        self._files[parts] = name
        self._folders.update(dict.fromkeys(above, name))
        return ""
