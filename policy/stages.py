"""The stages of an intent. The `emerge` command needs them, and is spared pydantic."""

from enum import StrEnum


class Stage(StrEnum):
    """From the least trusted to the most."""

    ROLLBACK = "rollback"
    EXPLORE = "explore"
    CANARY = "canary"
    STABLE = "stable"

    @property
    def rank(self) -> int:
        return list(Stage).index(self)

    @property
    def proven(self) -> bool:
        return self in (Stage.CANARY, Stage.STABLE)

    @property
    def rollout_pct(self) -> int:
        return {Stage.CANARY: 20, Stage.STABLE: 100}.get(self, 0)
