"""Reading and writing single rows on the path of every call.

The ORM takes several times as long to build such a statement as the database takes to run it.
These use the same fields, converters and `post_save` signal, and build each statement once.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model
from django.db.models.signals import post_save

M = TypeVar("M", bound=Model)


def first(model: type[M], where: str, *values: str | int) -> M | None:
    """`where` is SQL, with `%s` for each value. It may end in an ORDER BY."""
    connection = connections[DEFAULT_DB_ALIAS]
    with connection.cursor() as cursor:
        cursor.execute(f"{_select(model)} WHERE {where} LIMIT 1", values)
        found = cursor.fetchone()
    if found is None:
        return None
    row = list(found)
    for index, column, convert in _converters(model):
        row[index] = convert(row[index], column, connection)
    return model.from_db(DEFAULT_DB_ALIAS, _names(model), row)


def insert(instance: Model, *, unless_there: bool = False) -> bool:
    """Save a new row. With `unless_there`, one that breaks a unique constraint gives False."""
    model = type(instance)
    statement, fields = _insert(model, unless_there)
    returned = _run(statement, instance, fields)
    if returned is None:
        return False
    instance.pk, instance._state.adding, instance._state.db = returned[0], False, DEFAULT_DB_ALIAS
    _announce(instance, created=True, update_fields=None)
    return True


def update(instance: Model, names: tuple[str, ...]) -> None:
    statement, fields = _update(type(instance), names)
    _run(statement, instance, fields)
    _announce(instance, created=False, update_fields=frozenset(names))


def _run(statement: str, instance: Model, fields: Sequence[Any]) -> Any:
    connection, adding = connections[DEFAULT_DB_ALIAS], instance._state.adding
    values = [
        field.get_db_prep_save(field.pre_save(instance, adding), connection) for field in fields
    ]
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchone() if cursor.description else None


def _announce(instance: Model, **how: object) -> None:
    post_save.send(type(instance), instance=instance, raw=False, using=DEFAULT_DB_ALIAS, **how)


def _fields(model: type[Model]) -> Sequence[Any]:
    return model._meta.concrete_fields


@functools.cache
def _names(model: type[Model]) -> list[str]:
    return [field.attname for field in _fields(model)]


@functools.cache
def _select(model: type[Model]) -> str:
    return f"SELECT {_columns(_fields(model))} FROM {model._meta.db_table}"


@functools.cache
def _insert(model: type[Model], unless_there: bool) -> tuple[str, Sequence[Any]]:
    fields = [field for field in _fields(model) if not field.primary_key]
    marks = ", ".join(["%s"] * len(fields))
    conflict = "ON CONFLICT DO NOTHING " if unless_there else ""
    into = f"{model._meta.db_table} ({_columns(fields)})"
    return f"INSERT INTO {into} VALUES ({marks}) {conflict}RETURNING id", fields


@functools.cache
def _update(model: type[Model], names: tuple[str, ...]) -> tuple[str, Sequence[Any]]:
    fields = [field for field in _fields(model) if field.name in names]
    changes = ", ".join(f'"{field.column}" = %s' for field in fields)
    return f"UPDATE {model._meta.db_table} SET {changes} WHERE id = %s", [*fields, model._meta.pk]


@functools.cache
def _converters(model: type[Model]) -> list[tuple[int, Any, Callable[..., object]]]:
    connection = connections[DEFAULT_DB_ALIAS]
    columns = [field.get_col(model._meta.db_table) for field in _fields(model)]
    return [
        (index, column, convert)
        for index, column in enumerate(columns)
        for convert in (
            *connection.ops.get_db_converters(column),
            *column.get_db_converters(connection),
        )
    ]


def _columns(fields: Sequence[Any]) -> str:
    return ", ".join(f'"{field.column}"' for field in fields)
