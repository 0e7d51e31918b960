"""The project that a folder belongs to, which is what a rule can be scoped to."""

from pathlib import Path

from runners.places import in_main_worktree, top_of_repository


def project_of(folder: str | Path) -> str:
    """The top of its repository's main worktree, or the folder. Blank for a home or no folder."""
    path = Path(folder)
    if not path.is_absolute():
        return ""
    try:
        path = path.resolve()
        top = top_of_repository(path)
        # A home that is kept in git is not the project of everything in it.
        if top and not Path.home().is_relative_to(top):
            path = in_main_worktree(top)
    except (OSError, ValueError):
        # A log may name a folder that this user cannot look into.
        path = Path(folder)
    return "" if Path.home().is_relative_to(path) else str(path)


def applies(scope: str, project: str) -> bool:
    return not scope or (bool(project) and Path(project).is_relative_to(scope))
