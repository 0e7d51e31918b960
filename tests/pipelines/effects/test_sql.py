import psycopg
import pytest

from pipelines.effects import change_in_code, change_in_sql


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
        "select count(*) filter (where paid), round(avg(total)::numeric(10, 2), 1) from t",
        "select rank() over (partition by a order by b), cast(c as varchar(9)) from t",
        "select percentile_cont(0.5) within group (order by a) from t group by rollup (b)",
        "select strftime('%Y', at), group_concat(sku) from t where a in (1) and not (b or c)",
        "with a(n) as (values (1)), b(m) as (select 2) select * from a join b using (n)",
        "select * from generate_series(1, 3) g(n), (values (1)) as v(m), json_each(x)",
        "select pg_size_pretty(pg_catalog.pg_database_size(current_database()))",
        "select date_format(now(), '%Y'), [Price (EUR)] from t where a = %(a)s",
        "select distinct on (a) lower(b) from t where exists (select 1)",
        "select 'cancel_order(1)' -- refund(2)",
        "explain (format json) select cancel_order(1)",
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
        ("select pg_terminate_backend(7), setval('ids', 1)", "pg_terminate_backend"),
        ("select cancel_order(7)", "it calls the SQL function cancel_order"),
        ("select id, Refund (id) from orders where due < now()", "refund"),
        ("select * from orders, archive(7) as (id int)", "archive"),
        ("select count(*) from t where pg_try_advisory_lock(id)", "pg_try_advisory_lock"),
        ("select distinct on (a) refund(a) from t", "refund"),
        ("select array[refund(1)]", "refund"),
        ("select shop.round(1)", "round"),
        ('select "Refund"(1)', "a SQL function"),
        ("set @id = new_order()", "new_order"),
        ("select next value for ids", "sequence"),
        ("select ids.nextval from dual", "sequence"),
        ("explain (analyze) select refund(1)", "refund"),
        ("select refund(1); delete from t", "DELETE"),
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


def test_no_function_that_postgresql_calls_volatile_is_a_read_unless_it_only_looks(postgresql):
    with psycopg.connect(postgresql.url) as server:
        volatile = server.execute("select proname from pg_proc where provolatile = 'v'").fetchall()

    reads = {name for (name,) in volatile if not change_in_sql(f"select {name}()")}

    looks = ("_size", "_lsn", "_timestamp", "random", "_uuid", "timeofday", "currval", "lastval")
    others = {"pg_sleep", "pg_blocking_pids", "pg_is_in_recovery", "system", "bernoulli"}
    assert {name for name in reads if not name.endswith(looks)} <= others


def test_a_function_that_python_gives_to_sqlite_is_judged_by_its_code():
    code = "import os, sqlite3\ncon = sqlite3.connect('a.db')\ncon.create_function('f', 1, {})\n"
    code += "con.execute('select f(name) from t')"

    assert change_in_code(code.format("lambda name: name.title()")) == ""
    assert change_in_code(code.format("lambda name: os.remove(name)"))
