import pytest

from pipelines.effects import change_in_sql


@pytest.mark.parametrize(
    "sql",
    [
        "",
        "select * from orders where note = 'delete from x; drop table y'",
        "-- insert later\nSELECT 1; /* ; update t set a = 1 */ select 2;",
        "select replace(name, 'a', 'b'), \"update\", [delete], updated_at from t",
        "select 'it''s; delete from t'",
        "with recent as (select * from t) select * from recent",
        "(select 1) union (select 2)",
        "select * from t for update",
        "explain query plan delete from t",
        "pragma table_info(orders)",
        "PRAGMA main.user_version",
        "pragma foreign_keys = on",
        "begin; select 1; commit",
    ],
)
def test_a_query_is_no_change(sql):
    assert change_in_sql(sql) == ""


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("insert into t values (1)", "it runs the SQL statement INSERT"),
        ("/* tidy */ Delete from t", "DELETE"),
        ("select 1; drop table t", "DROP"),
        ("with old as (select 1) insert into t select * from old", "INSERT"),
        ("with gone as (delete from t returning *) select * from gone", "DELETE"),
        ("with a as (select 1) replace into t select * from a", "REPLACE"),
        ("select * into copy from t", "SELECT INTO"),
        ("select nextval('ids')", "nextval"),
        ("explain analyze update t set a = 1", "UPDATE"),
        ("pragma user_version = 3", "PRAGMA user_version"),
        ("pragma journal_mode(wal)", "PRAGMA journal_mode"),
        ("pragma wal_checkpoint", "PRAGMA wal_checkpoint"),
        ("vacuum", "VACUUM"),
        ("call tidy()", "CALL"),
    ],
)
def test_a_writing_statement_is_named(sql, named):
    assert named in change_in_sql(sql)
