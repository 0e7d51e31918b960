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


def ready(place: Place, requires: Collection[str] = ()) -> list[Place]:
    """The place on each machine that could run this now, the first choice first."""
    if not (place.runners or requires):
        return [place]
    able, tags = routing.with_tags(requires, place.runners), ", ".join(sorted(requires))
    if not able and place.profile == DEFAULT_PROFILE:
        able = routing.in_order(routing.with_tags(requires, Runner.objects.in_service()), tags)
    if not able:
        among = "" if place.profile == DEFAULT_PROFILE else f" of the profile {place.profile}"
        raise OfflineError(
            f"Nothing ran: the pipeline requires {tags}, and no runner{among} has those tags. "
            "`emerge runner-status` lists each one's."
        )
    first = links.of(able[0])
    # One that is known to be down is not waited for while another can stand in.
    if not (first.online or (first.trouble and _online(able))):
        first.try_again()
    if not (online := _online(able)):
        raise first.offline_error()
    return [replace(place, runners=(runner,)) for runner in online]


def _online(runners: list[Runner]) -> list[Runner]:
    return [runner for runner in runners if links.of(runner).online]
