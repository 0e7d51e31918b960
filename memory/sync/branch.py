"""The branch on the remote: the wrapped key, and the encrypted state."""

from dataclasses import dataclass

from connectors.hub.repository import DamagedCopyError, Repository
from journal.errors import ConflictError
from memory.sync import state
from memory.sync.keys import Key

_KEY, _STATE = "key.age", "profile.age"
_LARGEST = {_KEY: 4096, _STATE: state.MOST_PACKED + 2**20}
# The same for everybody, so that a commit tells nothing but its time.
_AUTHOR, _MESSAGE = "Emerge <emerge@invalid>", "Sync"


def repository_at(remote: str, branch: str) -> Repository:
    return Repository(remote, branch, folder_name="profile-sync.git", noun="The remote")


@dataclass(frozen=True)
class Tip:
    repository: Repository
    # Blank where the branch does not exist.
    commit: str = ""
    wrapped_key: bytes = b""
    sealed: bytes = b""

    @classmethod
    def fetch(cls, repository: Repository) -> "Tip":
        try:
            return cls._fetch(repository)
        except DamagedCopyError:
            repository.discard()
            return cls._fetch(repository)

    @classmethod
    def _fetch(cls, repository: Repository) -> "Tip":
        head, before = repository.remote_head(), repository.fetched()
        commit = repository.fetch(head)
        # A history that the remote is rid of may hold what was forgotten, and the key is here.
        if before and not repository.descends(commit, before):
            repository.discard()
            commit = repository.fetch(repository.remote_head())
        entries = repository.entries(commit)
        files = repository.contents(
            [e for e in entries if 0 < e.size <= _LARGEST.get(e.path, 0) and not e.is_link]
        )
        return cls(repository, commit, files.get(_KEY, b""), files.get(_STATE, b""))

    def read(self, key: Key) -> state.State:
        if not self.commit:
            return state.State()
        if (packed := key.open(self.sealed)) is None:
            raise ConflictError(
                f"The profile on the branch {self.repository.branch} was not written with your "
                "key, so it is refused. Undo the commit that changed it, or delete the branch and "
                "your machines write it again."
            )
        return state.unpack(packed)

    def push(self, key: Key, outgoing: state.State) -> None:
        """It fails if another machine has pushed since."""
        files = {_KEY: key.wrapped, _STATE: key.seal(state.pack(outgoing))}
        repository = self.repository
        repository.push(repository.commit(self.commit, files, author=_AUTHOR, message=_MESSAGE))
