"""Which Python source changes rows through a DB-API driver, and never commits them.

sqlite3 is not judged here, since kernels see its transactions as they run.
"""

import ast
import re

from pipelines.effects.code import Walker
from pipelines.effects.sinks import Sinks
from pipelines.effects.sql import changes_rows
from pipelines.effects.values import Foreign, Given, Options, Scope, texts_of

# Those that start with autocommit off.
_DRIVERS = (
    "psycopg2?|pg8000|pymysql|MySQLdb|mysql|mariadb|pyodbc|pymssql|pytds|oracledb|cx_Oracle"
    "|ibm_db_dbi|redshift_connector|pysqlite3|sqlcipher3"
)
_NAMES_A_DRIVER = re.compile(rf"\b(?:{_DRIVERS})\b")
_CONNECTION = re.compile(rf"(?:{_DRIVERS})(?:\.\w+)*\.(?:[cC]onnect|Connection)\(\)")
_COMMITS = re.compile(r"(?:\w*_)?(?:auto)?commit|(?:set_)?isolation_level|transaction", re.I)
_COMMITS_IN_TEXT = re.compile(r"(?:^|;)\s*(?:commit|end)\b|autocommit", re.I)
_BATCHES = {"execute_values", "execute_batch"}


def uncommitted_in_code(source: str) -> str:
    """The driver whose changes this source has no way to commit, or ""."""
    if not _NAMES_A_DRIVER.search(source):
        return ""
    try:
        tree = ast.parse(source)
        if any(map(_may_commit, ast.walk(tree))):
            return ""
        walker = _Transactions()
        walker.walk(tree)
    except (SyntaxError, RecursionError):
        return ""
    return "" if walker.calls.may_commit else walker.calls.driver


def _may_commit(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(attr=name) | ast.keyword(arg=str(name)):
            return bool(_COMMITS.fullmatch(name))
        case ast.Constant(str(text)):
            return bool(_COMMITS_IN_TEXT.search(text))
    return False


def _connections(options: Options) -> list[Foreign]:
    """Those of the values that are a connection, or come from one."""
    return [v for v in options if isinstance(v, Foreign) and _CONNECTION.match(v.path)]


class _Calls(Sinks):
    def __init__(self) -> None:
        super().__init__()
        self.driver, self.may_commit = "", False

    def change_in_call(self, function: Foreign, given: Given) -> str:
        method = function.path.rpartition(".")[2]
        if method in {"execute", "executemany"}:
            through, sql = _connections((function,)), given.get(0, "query", "operation", "sql")
        elif method in _BATCHES:
            through, sql = _connections(given.get(0, "cur")), given.get(1, "sql")
        else:
            handed = (
                v for o in [*given.positional, *given.named.values()] for v in _connections(o)
            )
            # Code that cannot be seen may commit a connection that it is given.
            self.may_commit |= method != "closing" and any(
                _CONNECTION.fullmatch(value.path) for value in handed
            )
            return ""
        if through and any(map(changes_rows, texts_of(sql))):
            self.driver = through[0].root
        return ""


class _Transactions(Walker):
    def __init__(self) -> None:
        super().__init__()
        self.sinks = self.calls = _Calls()

    def report(self, reason: str) -> None:
        """A change does not end this walk. Only its size does."""
        if self.exhausted:
            raise RecursionError(reason)

    def enter_context(self, node: ast.expr, scope: Scope) -> Options:
        options = super().enter_context(node, scope)
        closes = isinstance(node, ast.Call) and ast.unparse(node.func).endswith("closing")
        # Only pyodbc commits at the end of a cursor's block too.
        self.calls.may_commit |= not closes and any(
            _CONNECTION.fullmatch(value.path) or value.root == "pyodbc"
            for value in _connections(options)
        )
        return options
