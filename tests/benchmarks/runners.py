"""What a runner adds to a call, and what many idle ones cost everybody else."""

import asyncio
import json
import multiprocessing
import random
import resource
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing

import click
import psutil

from emerge_site.cli.printing import say_table
from tests.benchmarks.calls import Caller
from tests.daemon import Daemon, wait_until
from tests.runner import DirectRunner, Runner, enrol

STREAMS, BEAT_S, WARM_UP_ROUNDS = 1000, 20, 30
MOST_REMOTE, MOST_SLOWDOWN, MOST_MB = 3, 1.2, 60
CALLS = {"icc_exec": Caller.exec, "bridged call": Caller.bridged}


def runner_checks(rounds):
    return [*remote_checks(rounds), *stream_checks(rounds)]


def remote_checks(rounds):
    with ExitStack() as stack:
        daemon = started(stack)
        enrolled = stack.enter_context(Runner(daemon, daemon.folder))
        direct = stack.enter_context(DirectRunner(daemon.folder))
        routes = {"map": {direct.profile: direct.url}, "token": direct.token}
        (daemon.home / "runner-map.json").write_text(json.dumps(routes))
        profiles = {"local": "", "enrolled": enrolled.profile, "direct": direct.profile}
        callers = {name: Caller(daemon, profile) for name, profile in profiles.items()}
        medians = medians_of(callers, CALLS, rounds)
    for machine in ("enrolled", "direct"):
        for call in CALLS:
            ratio = medians[machine, call] / medians["local", call]
            yield f"{call}: {machine} runner against local", ratio, MOST_REMOTE, "x"


def stream_checks(rounds):
    with ExitStack() as stack:
        daemons = {"no streams": started(stack), f"{STREAMS:,} streams": started(stack)}
        quiet, crowded = daemons.values()
        tokens = [enrol(crowded, f"idle-{number}")["token"] for number in range(STREAMS)]
        crowd = multiprocessing.Process(target=hold_streams, args=[crowded.port, tokens])
        crowd.start()
        stack.callback(crowd.kill)
        wait_until(lambda: time.sleep(1) or connected(crowded) == STREAMS)
        # By now each has sent a heartbeat, and holds its second connection.
        time.sleep(BEAT_S)
        calls = {"ping": Caller.ping, **CALLS}
        medians = medians_of({name: Caller(each) for name, each in daemons.items()}, calls, rounds)
        few, many = (psutil.Process(each.pid).memory_info().rss for each in (quiet, crowded))
        assert connected(crowded) == STREAMS
    without, among = daemons
    slowdown = max(medians[among, call] / medians[without, call] for call in calls)
    yield f"MCP calls: {among} against none", slowdown, MOST_SLOWDOWN, "x"
    yield f"More memory with {among}", (many - few) / 1e6, MOST_MB, " MB"


def started(stack):
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="emerge-bench-"))
    return stack.enter_context(Daemon(folder))


def connected(daemon):
    return sum(entry["connected"] for entry in daemon.http.get("/api/runners").json()["runners"])


def medians_of(callers, calls, rounds):
    """Each round makes every call once for every caller, in a new order."""
    times, shuffler = defaultdict(list), random.Random(0)
    turns = [(who, call) for who in callers for call in calls]
    with ExitStack() as stack:
        for caller in callers.values():
            stack.enter_context(closing(caller)).teach()
        for number in range(-WARM_UP_ROUNDS, rounds):
            for who, call in shuffler.sample(turns, len(turns)):
                took = calls[call](callers[who])
                if number >= 0:
                    times[who, call].append(took)
    medians = {turn: statistics.median(times[turn]) for turn in turns}
    click.echo(f"\n{rounds} interleaved rounds")
    rows = [[call, who, f"{median:.2f} ms"] for (who, call), median in medians.items()]
    say_table(["Call", "With", "Median"], rows)
    return medians


def hold_streams(port, tokens):
    """As idle runners do: each keeps a stream open, and posts heartbeats."""

    async def ask(method, route, token, body=b""):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        head = f"{method} /runner/{route} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        head += f"Authorization: Bearer {token}\r\nContent-Length: {len(body)}\r\n\r\n"
        return reader, writer, head.encode() + body

    async def idle(number, token):
        _stream, writer, request = await ask("GET", "sse?instance=idle", token)
        writer.write(request)
        await asyncio.sleep(BEAT_S * number / STREAMS)
        replies, beats, beat = await ask("POST", "result", token, b'{"instance": "idle"}')
        while True:
            beats.write(beat)
            assert (await replies.readuntil(b"}")).startswith(b"HTTP/1.1 200")
            await asyncio.sleep(BEAT_S)

    async def crowd():
        await asyncio.gather(*(idle(*numbered) for numbered in enumerate(tokens)))

    resource.setrlimit(resource.RLIMIT_NOFILE, (3 * STREAMS, 3 * STREAMS))
    asyncio.run(crowd())
