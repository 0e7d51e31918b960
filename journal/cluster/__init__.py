"""Several daemons that serve as one. For a lone daemon, all of this costs next to nothing.

PostgreSQL says who is alive and who leads, and holds the locks. The channel layer carries what
lives in one daemon's memory. docs/reference/servers.md has the whole picture.
"""

from journal.cluster.calls import CutOffError, Shared, UnreachableError, shared
from journal.cluster.locks import Lock
from journal.cluster.membership import (
    alive,
    hears_all,
    is_joined,
    leader,
    leads,
    me,
    members,
    orphaned,
    others,
    reachable,
    trouble,
)
from journal.cluster.roster import ID

__all__ = [
    "ID",
    "CutOffError",
    "Lock",
    "Shared",
    "UnreachableError",
    "alive",
    "hears_all",
    "is_joined",
    "leader",
    "leads",
    "me",
    "members",
    "orphaned",
    "others",
    "reachable",
    "shared",
    "trouble",
]
