"""Two daemons on one PostgreSQL database and one Redis."""

import uuid
from contextlib import ExitStack, contextmanager

from tests import services
from tests.agent import Agent
from tests.daemon import Daemon, migrated_postgresql, wait_until
from tests.pipelines.shop import Shop


class Pair:
    """`a` starts first, and so leads. They have one home, unless `b` is to have its own."""

    def __init__(self, folder, postgresql, redis, *, own_home=False, **env):
        database = services.new_database(migrated_postgresql(postgresql.url), copy=True)
        self.env = {"EMERGE_DATABASE_URL": database, "EMERGE_REDIS_URL": redis.url, **env}
        self.a, self.b = Daemon(folder / "a", **self.env), Daemon(folder / "b", **self.env)
        if not own_home:
            self.b.home, self.b.env["EMERGE_HOME"] = self.a.home, str(self.a.home)

    def __iter__(self):
        return iter((self.a, self.b))

    def __enter__(self):
        with ExitStack() as stack:
            for daemon in self:
                stack.enter_context(daemon)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.close()

    @contextmanager
    def shops(self, project):
        """One session with one connector, calling each daemon."""
        session = uuid.uuid4().hex
        with (
            Agent(self.a, project, session=session) as first,
            Agent(self.b, project, session=session) as second,
        ):
            second.connector = first.connector
            yield Shop(first), Shop(second)

    def wait_until_whole(self):
        wait_until(lambda: all(is_whole(daemon, 2) for daemon in self))


def is_whole(daemon, count):
    reply = daemon.http.get("/api/status")
    return reply.is_success and (len(reply.json()["daemons"]), reply.json()["problems"]) == (
        count,
        [],
    )
