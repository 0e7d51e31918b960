"""Dialling the direct runners: a thread polls each for results and events, and callers post."""

import contextlib
import hashlib
import json
import logging
import threading
from typing import Any
from weakref import WeakValueDictionary

import httpx2
from django.conf import settings
from django.db import DatabaseError, connection
from django.dispatch import receiver
from pydantic import ValidationError

from journal import cluster
from journal.errors import ConflictError
from journal.signals import lead_changed
from runners import deliveries, fleet, links
from runners.errors import OfflineError
from runners.models import Runner
from runners.process import stopping
from runners.remote.protocol import COMMAND_PATH, POLL_PATH
from runners.route_map import RouteMap
from runners.signals import link_changed, map_taken_up

logger = logging.getLogger(__name__)

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.2, 15.0
_LONGEST_DIAL_S = 3.0


class _Polled(deliveries.Delivery):
    clock: float
    # Those of the files in its outbox, which it removes once the next poll repeats them.
    names: dict[str, list[str]]
    description: fleet.Description | None
    events: list[Any]


class _Dialler:
    def __init__(self, runner: Runner, token: str) -> None:
        self.runner, self.token, self._link = runner, token, links.of(runner)
        self._http = httpx2.Client(
            base_url=runner.url,
            headers={"Authorization": f"Bearer {token}".strip()},
            timeout=httpx2.Timeout(settings.EMERGE_RUNNER_TIMEOUT_S, connect=_LONGEST_DIAL_S),
            trust_env=False,
        )
        # Blank until it has answered, and again after any failure, so that the link starts over.
        self._instance = ""
        self._clock = 0.0
        self._received: dict[str, list[str]] = {}
        self._retired = False
        self._wake, self._tried = threading.Event(), threading.Event()
        self._link.dial = self._try_again
        threading.Thread(target=self._keep_polling, name="direct runner", daemon=True).start()

    def send_command(self, command: links.Message) -> None:
        try:
            given = {"instance": self._instance, "clock": self._clock, "command": command}
            self._post(COMMAND_PATH, given)
        except OfflineError:
            self.hang_up()

    def hang_up(self) -> None:
        self._instance = ""

    def retire(self) -> None:
        self._retired, self._link.dial = True, None
        self._wake.set()

    def _try_again(self) -> None:
        self._tried.clear()
        self._wake.set()
        if not self._link.online:
            self._tried.wait(_LONGEST_DIAL_S)

    def _keep_polling(self) -> None:
        pause_s = _FIRST_PAUSE_S
        while not (self._retired or stopping.is_set()):
            try:
                self._poll()
                pause_s = _FIRST_PAUSE_S
            except (ConflictError, DatabaseError) as error:
                self._link.trouble = str(error)
                self._go_offline()
                self._tried.set()
                self._wake.wait(pause_s)
                self._wake.clear()
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
        self._go_offline()
        self._http.close()

    def _poll(self) -> None:
        daemon = hashlib.sha256(f"daemon:{settings.EMERGE_TOKEN}".encode()).hexdigest()
        asked = {"daemon": daemon, "instance": self._instance, "received": self._received}
        try:
            polled = _Polled.model_validate(self._post(POLL_PATH, asked))
        except ValidationError:
            raise OfflineError(f"What answers at {self.runner.url} is not a runner.") from None
        if self._retired:
            return
        self._claim(polled.instance)
        self._clock = polled.clock
        # An earlier process's results come first, since attaching gives up on its work.
        if late := deliveries.hand_over(self.runner, polled):
            deliveries.record_late(self.runner, late)
        if polled.description and not (polled.results or polled.stopped):
            self._greet(polled.instance, polled.description)
        for refusal in deliveries.take_events(polled.events, self.runner):
            logger.warning("An event from %s was refused: %s", self.runner, refusal)
        self._received = polled.names

    def _claim(self, instance: str) -> None:
        """Two URLs of one runner would take each other's results, and end each other's kernels."""
        with _claiming:
            first = _claims.setdefault(instance, self)
            if first._retired:
                first = _claims[instance] = self
        if first is not self:
            raise OfflineError(
                f"{self.runner.url} is the same runner as {first.runner.url}. Write its URL one "
                "way in runner-map.json and the EMERGE_RUNNER_* variables."
            )

    def _greet(self, instance: str, description: fleet.Description) -> None:
        fleet.describe(self.runner, description)
        self._instance = instance
        self._link.attach(self, instance)
        if not self._instance:
            raise OfflineError(f"{self.runner.url} takes no commands.")
        self._tried.set()
        fleet.note_online(self.runner)

    def _go_offline(self) -> None:
        self._instance = ""
        if self._link.detach(self):
            with contextlib.suppress(DatabaseError):
                fleet.note_offline(self.runner)
        elif self._link.dial:
            link_changed.send(None, link=self._link)
        connection.close()

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        url = self.runner.url
        try:
            response = self._http.post(path, content=json.dumps(body).encode())
            answer = response.json()
        except (httpx2.HTTPError, RuntimeError, ValueError) as error:
            raise OfflineError(f"{url} gives no usable answer: {error}.") from None
        if response.status_code == httpx2.codes.NOT_FOUND:
            raise OfflineError(f"{url} is no runner, or one of Emerge 0.3. Install this one there.")
        if not response.is_success:
            raise OfflineError(str(answer.get("error") if isinstance(answer, dict) else answer))
        return answer


_diallers: dict[int, _Dialler] = {}
# The one that first met each process of a runner.
_claims: WeakValueDictionary[str, _Dialler] = WeakValueDictionary()
_claiming, _following = threading.Lock(), threading.Lock()
_map: tuple[RouteMap, list[Runner]] | None = None


@receiver(map_taken_up)
def _follow_the_map(routes: RouteMap, runners: list[Runner], **kwargs: object) -> None:
    global _map
    _map = routes, runners
    _dial_as_the_lead()


@receiver(lead_changed)
def _dial_as_the_lead(**kwargs: object) -> None:
    """A direct runner serves one daemon, through which the others reach it."""
    with _following:
        if _map is None:
            return
        routes, runners = _map
        wanted = {runner.pk: runner for runner in runners}
        for pk, dialler in _diallers.copy().items():
            if pk not in wanted or dialler.token != routes.token_of(dialler.runner.url):
                _diallers.pop(pk).retire()
                links.forget(dialler.runner, "left the map of direct runners")
            elif cluster.leads():
                dialler.runner.profile = wanted.pop(pk).profile
            else:
                _diallers.pop(pk).retire()
        for pk, runner in wanted.items() if cluster.leads() else ():
            _diallers[pk] = _Dialler(runner, routes.token_of(runner.url))
