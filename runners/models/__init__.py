from runners.models import enrolments, operators, questions
from runners.models.machines import LateResult, Runner
from runners.models.sessions import SavedName, Session

__all__ = ["LateResult", "Runner", "SavedName", "Session", "enrolments", "operators", "questions"]
