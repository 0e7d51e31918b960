"""Emerge 0.3 never ran a watcher profile's commands, so none starts just because Emerge does."""

import contextlib
import logging

from django.conf import settings

from connectors import folders, held
from connectors.legacy import home
from journal.errors import ConflictError, InvalidInputError
from pipelines import edits, files, mcp_servers
from policy.signatures import CONNECTOR

logger = logging.getLogger(__name__)

# Scripts stay where they are, since only these or an approved pipeline could start one.
_RUN_BY_THEMSELVES = ("watcher_profile.yaml", mcp_servers.FILE, "cockpit/*.html")


def hold_what_could_run() -> None:
    """Call this before the pipelines are taken up, which ends the first start."""
    if not edits.is_first_start_after_0_3():
        return
    root = settings.EMERGE_CONNECTOR_ROOT
    found = (path for name in _RUN_BY_THEMSELVES for path in root.glob(f"*/{name}"))
    for path in sorted(filter(lambda path: path.is_file(), found)):
        connector, _, name = path.relative_to(root).as_posix().partition("/")
        if not CONNECTOR.fullmatch(connector):
            continue
        try:
            home.back_up(path, home.backed_up_connectors() / connector / name)
            folders.replace_file(held.path_of(connector, name), path.read_bytes())
            path.unlink()
        except OSError as error:
            raise ConflictError(
                f"{path} is from Emerge 0.3 and must wait for your approval, but it cannot be "
                f"moved: {error.strerror}. Make its folder writable, or take the file away."
            ) from None
    _back_up_sound_pipelines()
    logger.warning(
        "This was the home of Emerge 0.3. Its pipelines, watcher profiles and panels wait for your "
        "approval. `emerge import-legacy %s` brings in the rest.",
        settings.EMERGE_HOME,
    )


def _back_up_sound_pipelines() -> None:
    """They become versions, whose files move when another takes over. The rest stay put."""
    for stem in edits.stems_in(settings.EMERGE_CONNECTOR_ROOT):
        with contextlib.suppress(InvalidInputError):
            edits.refuse_if_unsound(edits.signature_of(stem), files.read(stem))
            try:
                home.back_up_pair(stem)
            except OSError as error:
                raise ConflictError(
                    f"Emerge 0.3's pipelines cannot be copied to {home.backups()}: "
                    f"{error.strerror}. Put that right and start again."
                ) from None
