"""A scratch home, and the sessions that were had in it."""

import itertools

from memory.discovery.finding import discover
from memory.logs.places import Places
from tests.benchmarks import host_logs
from tests.benchmarks.host_logs import Call

REGIONS = ["east", "west", "north"]
SALES = "sqlite3 shop.db \"SELECT sku, sum(amount) FROM sales WHERE region = '<>' GROUP BY sku\""
EXPORT = ["python export.py --region <> --out out/<>.csv", "gzip -k out/<>.csv"]


class Past:
    def __init__(self, home):
        self.home, self._numbers = home, itertools.count()
        home.mkdir()

    def session(self, *calls, host="claude", folder="/work/shop"):
        calls = [Call(call) if isinstance(call, str) else call for call in calls]
        host_logs.write(self.home, host, next(self._numbers), str(folder), calls)

    def repeat(self, *calls, values=REGIONS, **where):
        """A session for each value, which takes the place of `<>`."""
        calls = [Call(call) if isinstance(call, str) else call for call in calls]
        for value in values:
            filled = (call._replace(text=call.text.replace("<>", str(value))) for call in calls)
            self.session(*filled, **where)

    def discover(self, **options):
        return discover(Places(self.home), **{"environment": {}} | options)

    def routines(self, **options):
        return self.discover(**options).routines

    def steps(self):
        return [routine.steps for routine in self.routines()]
