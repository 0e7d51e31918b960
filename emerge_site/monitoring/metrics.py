"""The figures behind /metrics. Only a scrape imports this.

Those named `emerge_shared_…` come from the database, so each daemon that uses it gives the same.
"""

import functools
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from itertools import accumulate

import psutil
from django.conf import settings
from django.db import Error, connection
from django.db.models import Count, Sum
from django.utils import timezone
from prometheus_client import CollectorRegistry, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from emerge_site.monitoring import log_output, traffic
from emerge_site.monitoring.attempts import Attempt
from emerge_site.monitoring.run_counts import runs
from journal import cluster, worker
from journal.models import Job, JobState
from journal.timings import BOUNDS, Timings
from mcp_endpoint.server import tool_calls
from pipelines.models import Run, RunOutcome, Tally, Version
from policy.models import Intent
from runners import capacity, links, sessions
from runners.models import Runner

# Half of Prometheus's default time-out, so the daemon's own figures arrive whatever happens.
_PATIENCE_S = 5
_SIZE = {
    "sqlite": "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
    "postgresql": "SELECT pg_database_size(current_database())",
}


def scrape(accept: str) -> tuple[bytes, str]:
    """The text and its content type, in the format that this Accept header asks for."""
    encode, content_type = choose_encoder(accept)
    registry = CollectorRegistry()
    registry.register(_Figures())
    return encode(registry), content_type


class _Figures(Collector):
    def collect(self) -> Iterator[Metric]:
        reading, stored = _reading.start(), []
        with suppress(Error, TimeoutError):
            stored = reading.result(_PATIENCE_S)
        yield _gauge("database_up", "Whether the database answered this scrape.", bool(stored))
        yield from stored
        yield from _of_this_daemon()
        yield from _of_this_process()


def _of_this_daemon() -> Iterator[Metric]:
    about = GaugeMetricFamily("emerge_daemon_info", "This daemon.", labels=["version", "daemon"])
    about.add_metric([_version(), cluster.me()], 1)
    yield about
    yield from _timed("http_request", "HTTP requests", "route", "status", traffic.requests)
    yield from _timed("mcp_call", "Calls of MCP tools", "tool", "outcome", tool_calls)
    yield _gauge("mcp_calls_in_flight", "Calls that await their reply.", tool_calls.in_flight)
    yield _gauge("kernels", "Sessions' live kernels, here or on runners.", sessions.live_count())
    yield _gauge("kernel_processes", "Kernels and workers on this machine.", len(capacity.live()))
    yield _gauge("kernel_processes_limit", "EMERGE_MAX_KERNELS.", settings.EMERGE_MAX_KERNELS)
    yield _gauge("job_worker_up", "Whether jobs are being taken.", not worker.trouble())
    yield _gauge("daemons", "The live daemons that it knows of.", len(cluster.members()) or 1)
    yield _gauge("leader", "Whether it does the work that only one may do.", cluster.leads())
    yield _gauge("cluster_up", "Whether it hears every other daemon.", not cluster.trouble())
    with suppress(OSError):
        free = shutil.disk_usage(settings.EMERGE_HOME).free
        yield _gauge("home_free_bytes", "Free space on the home's disk.", free)
    yield _counters("log_messages", "Logged warnings and errors.", "level", log_output.complaints)
    lost = log_output.LogFile.lost
    yield CounterMetricFamily("emerge_log_lines_lost", "Those that could not be written.", lost)


def _of_this_process() -> Iterator[Metric]:
    """Under the usual names. The library's own collector works only on Linux."""
    own = psutil.Process()
    with own.oneshot():
        cpu_s = sum(own.cpu_times()[:2])
        yield CounterMetricFamily("process_cpu_seconds", "CPU time, without kernels.", cpu_s)
        yield GaugeMetricFamily("process_resident_memory_bytes", "RSS.", own.memory_info().rss)
        yield GaugeMetricFamily("process_start_time_seconds", "Unix time.", own.create_time())
        yield GaugeMetricFamily("process_threads", "Live threads.", own.num_threads())
    if psutil.POSIX:
        import resource

        allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        yield GaugeMetricFamily("process_open_fds", "Open files and sockets.", own.num_fds())
        yield GaugeMetricFamily("process_max_fds", "How many it may open.", allowed)


def _of_the_database() -> Iterator[Metric]:
    """Each query reads an index, a small table, or only the newest runs."""
    ended = CounterMetricFamily(
        "emerge_shared_runs", "Runs since this daemon started.", labels=["kind", "outcome"]
    )
    for labels, count in runs.look().items():
        ended.add_metric(labels, count)
    yield ended
    totals = Tally.objects.aggregate(
        bridged=Sum("without_model", default=0),
        long_way=Sum("with_model", default=0),
    )
    yield _counters("shared_calls", "Calls ever, by how they were answered.", "way", totals)
    yield _gauges("shared_intents", "Intents.", "stage", Intent.objects.stage_counts())
    pending = Version.objects.pending().count()
    waiting = {"pending": pending, "suspended": max(Version.objects.waiting().count() - pending, 0)}
    yield _gauges("shared_versions_waiting", "Versions that wait for a person.", "state", waiting)
    unknown = Run.objects.filter(outcome=RunOutcome.UNKNOWN).exclude(intent=None).count()
    yield _gauge("shared_unknown_writes", "Writes whose outcome a person must check.", unknown)
    jobs = dict.fromkeys(JobState.values, 0)
    jobs |= dict(Job.objects.values_list("state").annotate(Count("pk")))
    yield _gauges("shared_jobs", "Jobs, those that wait for the agent included.", "state", jobs)
    now = timezone.now()
    late = (now - min(worker.next_due() or now, now)).total_seconds()
    yield _gauge("shared_job_delay_seconds", "How overdue the daemons' oldest job is.", late)
    with connection.cursor() as cursor:
        cursor.execute(_SIZE[connection.vendor])
        yield _gauge("shared_database_size_bytes", "Without its log.", cursor.fetchone()[0])
    online = [links.of(runner).online for runner in Runner.objects.in_service()]
    runners = {"online": sum(online), "offline": online.count(False)}
    yield _gauges("runners", "Runners, as this daemon reaches them.", "state", runners)


_reading = Attempt(lambda: list(_of_the_database()))


def _timed(name: str, what: str, by: str, ending: str, timings: Timings) -> Iterator[Metric]:
    counts = CounterMetricFamily(f"emerge_{name}s", f"{what}.", labels=[by, ending])
    for labels, count in timings.outcomes.copy().items():
        counts.add_metric(labels, count)
    yield counts
    durations = HistogramMetricFamily(
        f"emerge_{name}_duration_seconds", f"{what}, by the time to their reply.", labels=[by]
    )
    bounds = [*map(floatToGoString, BOUNDS), "+Inf"]
    for label, buckets in timings.buckets.copy().items():
        below = list(zip(bounds, accumulate(buckets.copy()), strict=True))
        durations.add_metric([label], below, timings.seconds[label])
    yield durations


def _gauge(name: str, about: str, value: float) -> Metric:
    return GaugeMetricFamily(f"emerge_{name}", about, value)


def _gauges(name: str, about: str, label: str, values: Mapping[str, int]) -> Metric:
    return _filled(GaugeMetricFamily(f"emerge_{name}", about, labels=[label]), values)


def _counters(name: str, about: str, label: str, values: Mapping[str, int]) -> Metric:
    return _filled(CounterMetricFamily(f"emerge_{name}", about, labels=[label]), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[str, int]) -> Metric:
    for label, value in values.items():
        family.add_metric([label], value)
    return family


@functools.cache
def _version() -> str:
    return version("emerge")
