"""Starting a kernel in a place: on the daemon's machine, or on a runner that is able and online."""

from collections.abc import Collection
from dataclasses import replace

from runners import links, routing
from runners.errors import OfflineError
from runners.models import Runner
from runners.places import DEFAULT_PROFILE, Place
from runners.process import KernelProcess
from runners.remote_kernel import RemoteKernel

Kernel = KernelProcess | RemoteKernel


def start(place: Place) -> Kernel:
    return RemoteKernel(ready(place)[0]) if place.runners else KernelProcess(place)


def able_in(place: Place, requires: Collection[str]) -> list[Runner]:
    """The runners that could be given this, whether or not they are online."""
    able = routing.with_tags(requires, place.runners) or routing.with_tags(requires, place.peers)
    if able or not requires or place.profile != DEFAULT_PROFILE:
        return able
    anywhere = routing.with_tags(requires, Runner.objects.in_service())
    return routing.in_order(anywhere, ", ".join(sorted(requires)))


def ready(place: Place, requires: Collection[str] = ()) -> list[Place]:
    """The place on each machine that could run this now, the first choice first."""
    if not (place.runners or requires):
        return [place]
    if not (able := able_in(place, requires)):
        among = "" if place.profile == DEFAULT_PROFILE else f" of the profile {place.profile}"
        raise OfflineError(
            f"Nothing ran: the pipeline requires {', '.join(sorted(requires))}, and no "
            f"runner{among} has those tags. `emerge runner-status` lists each one's."
        )
    first = links.of(able[0])
    # One that is known to be down is not waited for while another can stand in.
    if not (first.online or (first.trouble and _online(able))):
        first.try_again()
    for runner in able if place.under_way else ():
        if not _online(able):
            links.of(runner).wait_for_return()
    if not (online := _online(able)):
        raise first.offline_error()
    peers = place.peers or place.runners
    return [replace(place, runners=(runner,), peers=peers) for runner in online]


def _online(runners: list[Runner]) -> list[Runner]:
    return [runner for runner in runners if links.of(runner).online]
