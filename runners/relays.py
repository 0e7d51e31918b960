"""Reaching a runner that is connected to another daemon.

Every daemon has its own link to a runner, with its own waits and kernels. One holds the connection,
and passes the others' commands down. A result goes to the daemon that its id names.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from django.dispatch import receiver

from journal import cluster
from journal.cluster import calls
from journal.signals import catching_up, daemon_gone
from runners import links, routing
from runners.links import Link, Message
from runners.signals import link_changed, link_wanted

# Commands to one runner stay in order, and a slow runner holds up few others.
_LANES = 16


@dataclass(frozen=True, order=True)
class Relay:
    """A transport: one connection of a runner, held by another daemon."""

    daemon: int
    runner: int
    connection: int

    def send_command(self, command: Message) -> None:
        self._tell(command)

    def hang_up(self) -> None:
        self._tell(None)

    def _tell(self, command: Message | None) -> None:
        work = partial(_pass_down, self, command)
        calls.tell(work, to=self.daemon, lane=f"runner {self.runner % _LANES}")


def holds(link: Link) -> bool:
    """Whether the runner is connected to this very daemon."""
    return link.transport is not None and not isinstance(link.transport, Relay)


def let_go(link: Link) -> None:
    """Leave another daemon's connection open."""
    if isinstance(relay := link.transport, Relay):
        link.detach(relay, quietly=True)


def is_for_another(command_id: str) -> bool:
    return cluster.is_joined() and links.sender_of(command_id) not in (0, cluster.ID)


def pass_up(link: Link, command_id: str, result: Message) -> bool:
    """False if the result is late. A ConflictError says to send it again."""
    daemon = links.sender_of(command_id)
    return daemon in cluster.alive() and _answer.at(daemon, link.pk, link.name, command_id, result)


@cluster.shared
def hear(pk: int, name: str, instance: str, problems: Sequence[str], stopped: bool) -> None:
    link = links.numbered(pk, name)
    link.hear(instance)
    link.problems = list(problems)
    if stopped:
        link.note_stop(instance)


@cluster.shared
def _answer(pk: int, name: str, command_id: str, result: Message) -> bool:
    return links.numbered(pk, name).answer(command_id, result)


def _pass_down(relay: Relay, command: Message | None) -> None:
    link = links.known(relay.runner)
    transport = link.transport if link else None
    if link and transport and holds(link) and link.connection == relay.connection:
        if command:
            transport.send_command(command)
        else:
            transport.hang_up()


@receiver(link_changed)
def _announce(link: Link, **kwargs: object) -> None:
    if cluster.is_joined() and not isinstance(link.transport, Relay):
        # In turn, so that the last word is about the link as it is in the end.
        calls.in_turn(partial(_describe, link))


def _describe(link: Link) -> None:
    relay = Relay(cluster.ID, link.pk, link.connection)
    if holds(link):
        _connected.tell_others(relay, link.name, link.instance)
    else:
        _disconnected.tell_others(relay, link.name, link.trouble)


@cluster.shared
def _connected(relay: Relay, name: str, instance: str) -> None:
    link = links.numbered(relay.runner, name)
    if link.transport == relay:
        link.repeat()
    else:
        link.attach(relay, instance)


@cluster.shared
def _disconnected(relay: Relay, name: str, trouble: str) -> None:
    link = links.numbered(relay.runner, name)
    ours = link.transport
    if isinstance(ours, Relay) and ours.daemon == relay.daemon and ours <= relay:
        let_go(link)
    if not link.online:
        link.trouble = trouble


@receiver(link_wanted)
def _ask_around(link: Link, **kwargs: object) -> None:
    """It may have connected a moment ago, or be a direct runner that the lead has to dial."""
    if cluster.is_joined():
        _look_for.at_others(link.pk)
        calls.in_turn(lambda: None).result()


@cluster.shared
def _look_for(pk: int) -> None:
    routing.take_up_the_map()
    if (link := links.known(pk)) and (link.dial or holds(link)):
        if link.dial:
            link.dial()
        calls.in_turn(partial(_describe, link)).result()


@receiver(catching_up)
def _catch_up(**kwargs: object) -> None:
    for link in links.every():
        relay = link.transport
        if isinstance(relay, Relay):
            if not cluster.reachable(relay.daemon):
                let_go(link)
        elif relay or link.dial:
            _describe(link)


@receiver(daemon_gone)
def _end_its_kernels(**kwargs: object) -> None:
    for link in filter(holds, links.every()):
        link.repeat()
