"""The errors that Emerge raises on purpose. Each door turns them into a reply, once."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_MOST_NAMED = 20


class EmergeError(Exception):
    """A failure whose message names the cause and, where there is one, the fix."""


class InvalidInputError(EmergeError):
    """What the caller sent, or a file that they saved, is not well formed."""

    @classmethod
    def about(cls, subject: str, error: "ValidationError") -> "InvalidInputError":
        """Name each field that pydantic refused, without echoing its value."""
        problems = []
        for problem in error.errors()[:_MOST_NAMED]:
            field = ".".join(str(part) for part in problem["loc"])
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "extra_forbidden":
                message = "this name is not known, so check its spelling"
            problems.append(f"{field}: {message}" if field else message)
        if more := error.error_count() - len(problems):
            problems.append(f"and {more:,} more")
        return cls(f"{subject}: {'; '.join(problems)}.")


class NotFoundError(EmergeError):
    """The thing that was named does not exist."""


class ConflictError(EmergeError):
    """The request is well formed, but the present state does not allow it."""


class UnavailableError(EmergeError):
    """The database cannot be used for now, and nothing was done."""
