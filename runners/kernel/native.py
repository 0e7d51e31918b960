"""Compiled code, which can make a change with no event that Python could watch."""

from __future__ import annotations

import ast
import functools
import re
import sys
from collections.abc import Collection
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from . import project, statements

# What these are told to do can be read, if it stands in the run's own text.
SQL_DRIVERS = {
    *("psycopg", "psycopg2", "MySQLdb", "mysql", "mariadb", "pyodbc", "pymssql", "oracledb"),
    *("cx_Oracle", "ibm_db", "ibm_db_dbi", "duckdb", "apsw", "pysqlite3", "sqlcipher3"),
}
# What these do cannot be told at all.
OPAQUE = {
    *("ctypes", "cffi", "grpc", "zmq", "pycurl", "confluent_kafka", "pylibmc", "ldap", "pygit2"),
    *("lmdb", "plyvel", "rocksdb", "uvloop", "curl_cffi"),
}
_FILE_STORES = {"dbm", "shelve", "h5py", "tables", "netCDF4"}
_OVER_DRIVERS = {"sqlalchemy", "sqlmodel", "django", "peewee", "psycopg_pool", "pandas", "polars"}
WRITERS = re.compile(
    r"(write|sink)_(parquet|csv|ipc|ndjson|json|avro|delta|table|feather|(to_)?dataset)"
    r"|to_(parquet|feather|hdf|netcdf)|ParquetWriter|imwrite"
)


def reached_from(packages: Collection[str]) -> str:
    """Why code that imports these may have made a change through the project's own modules."""
    pending, seen = [package for package in packages if project.is_own(package)], set()
    if pending and (drivers := SQL_DRIVERS.intersection(packages)):
        return f"`{min(pending)}` may use its `{min(drivers)}` connection, which cannot be watched"
    while pending:
        if (package := pending.pop()) in seen:
            continue
        seen.add(package)
        for name in [name for name in list(sys.modules) if name.partition(".")[0] == package]:
            origin = project.origin_of(sys.modules.get(name))
            if origin.endswith(tuple(EXTENSION_SUFFIXES)):
                return f"it uses the compiled module `{name}`, whose changes cannot be watched"
            imported, writers = _named_in(origin)
            used = writers | (imported & (SQL_DRIVERS | OPAQUE | _FILE_STORES))
            if imported & _OVER_DRIVERS:
                used |= SQL_DRIVERS & sys.modules.keys()
            if used:
                return f"`{name}` uses `{min(used)}`, whose changes cannot be watched"
            pending += filter(project.is_own, imported)
    return ""


def _named_in(origin: str) -> tuple[frozenset[str], frozenset[str]]:
    """The packages that a module imports, and the compiled writers that it calls."""
    try:
        return _read(origin, Path(origin).stat().st_mtime_ns)
    except (OSError, SyntaxError, ValueError):
        return frozenset(), frozenset()


@functools.lru_cache(maxsize=1024)
def _read(origin: str, modified: int) -> tuple[frozenset[str], frozenset[str]]:
    tree = ast.parse(Path(origin).read_bytes())
    attributes = (node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    imported = frozenset(statements.packages_in(tree).values())
    return imported, frozenset(filter(WRITERS.fullmatch, attributes))
