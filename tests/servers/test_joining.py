"""A daemon joins the others, or says why it cannot."""

import shutil

import pytest

from tests import services
from tests.daemon import Daemon
from tests.pipelines.shop import SALES, rows_of
from tests.servers.pair import Pair


def refusal_of(daemon, **env):
    done = daemon.cli("serve", **env)
    assert done.returncode == 1, done
    (line,) = done.stderr.splitlines()
    return line


def test_a_daemon_with_a_home_of_its_own_uses_the_first_ones_files(tmp_path, postgresql, redis):
    with Pair(tmp_path, postgresql, redis, own_home=True) as pair:
        with pair.shops(tmp_path) as (a, b):
            a.write("read.sales", SALES)
            assert b.agent.run(a.sales, region="west")["rows"] == rows_of("west")
        assert pair.b.token == pair.a.token
        assert f"(home: {pair.a.home})" in pair.b.output
        assert pair.b.cli("stop").returncode == 0
        assert pair.a.process.poll() is None

        assert "every one has EMERGE_REDIS_URL" in refusal_of(pair.b, EMERGE_REDIS_URL="")
        elsewhere = tmp_path / "elsewhere"
        assert f"do not use {elsewhere}" in refusal_of(pair.b, EMERGE_CONNECTOR_ROOT=elsewhere)
        # As from a machine on which that home is not mounted.
        mark = shutil.move(pair.a.home / "home-mark", tmp_path)
        assert f"belongs with the home {pair.a.home}" in refusal_of(pair.b)
        shutil.move(mark, pair.a.home)


@pytest.mark.parametrize(
    ("database", "redis_url", "words"),
    [
        ("mysql://ann:hunter2@127.0.0.1/shop", "", "is not a PostgreSQL address"),
        ("postgresql://ann:hunter2@127.0.0.1:{closed}/shop", "", "cannot be used"),
        ("", "redis://127.0.0.1:{closed}", "need EMERGE_DATABASE_URL too"),
        ("{good}", "127.0.0.1:{closed}", "is not a Redis address"),
        ("{good}", "redis://:hunter2@127.0.0.1:{closed}", "Redis of EMERGE_REDIS_URL cannot be"),
    ],
)
def test_a_wrong_address_is_refused_by_name(tmp_path, postgresql, database, redis_url, words):
    known = {"closed": services.free_port(), "good": postgresql.new_database()}
    daemon = Daemon(tmp_path, EMERGE_DATABASE_URL=database.format(**known))

    refusal = refusal_of(daemon, EMERGE_REDIS_URL=redis_url.format(**known))

    assert words in refusal and "hunter2" not in refusal
