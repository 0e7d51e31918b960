"""Emerge 0.3's thresholds, runner map and hub. Nothing that is set here is changed."""

import shlex
from pathlib import Path

from django.conf import settings

from connectors import folders
from connectors.legacy import home, notebook
from connectors.legacy.home import OldHome
from connectors.legacy.records import HubConfig, Settings
from connectors.legacy.report import Report
from journal.errors import InvalidInputError
from journal.redaction import redact
from pipelines.models import Run
from policy import registry, thresholds
from policy.lifecycle import Thresholds
from policy.models import Intent
from runners import route_map, routing
from runners.models import Runner

_OLD_RUNNERS = (
    "Emerge 0.3's runner program is not supported. Replace it on each machine with a direct "
    "runner, and add its `token` to runner-map.json."
)


def take_thresholds(old: OldHome, report: Report, *, actor: str) -> None:
    path = old.path / "settings.json"
    saved, now = home.read(path, Settings).policy, thresholds.current()
    if unknown := sorted(saved.keys() - Thresholds.model_fields.keys()):
        report.problems.append(f"{path} names thresholds that are unknown: {', '.join(unknown)}.")
    wanted = {name: value for name, value in saved.items() if name not in unknown}
    changes = {name: value for name, value in wanted.items() if getattr(now, name) != value}
    words = [f"{name}={value}" for name, value in (changes or wanted).items()]
    is_ours = home.is_same(path, settings.EMERGE_SETTINGS_PATH)
    # New thresholds would move the intents that have evidence here.
    in_use = now.model_fields_set or Intent.objects.filter(counted_attempts__gt=0).exists()
    if changes and (in_use or is_ours):
        command = shlex.join(["emerge", "threshold-set", *words])
        report.settings.append(f"The thresholds here stay. For those of 0.3, run: {command}")
    elif words:
        if changes:
            registry.set_thresholds(changes, actor=actor)
        report.settings.append(
            f"These thresholds, which 0.3 saved but ignored, are in force: {', '.join(words)}."
        )


def take_runner_map(old: OldHome, report: Report) -> None:
    path, own = old.path / "runner-map.json", Path(settings.EMERGE_RUNNER_CONFIG_PATH)
    theirs = _map_in(path)
    if not theirs.labels:
        return
    ours = _map_in(own)
    earlier = notebook.recall("runner map") or []
    new = {k: url for k, url in theirs.labels.items() if f"{k} {url}" not in earlier}
    enrolled = set(Runner.objects.filter(url="").values_list("profile", flat=True))
    merged = ours.model_copy(deep=True)
    # The default's place is where this home's own code has run so far.
    default_is_free = not (ours.fallback or Run.objects.filter(legacy_key="").exists())
    for profile, url in theirs.map.items():
        taken = profile in enrolled or (profile == "default" and not default_is_free)
        if f"map:{profile}" in new and not taken:
            merged.map.setdefault(profile, url)
    if default_is_free and any(not label.startswith("map:") for label in new):
        merged.default_url, merged.pool = theirs.default_url, theirs.pool
    if merged != ours:
        if own.exists():
            home.back_up(own, home.backups() / own.name)
        text = merged.model_dump_json(indent=2, exclude_defaults=True)
        folders.replace_file(own, f"{text}\n".encode())
        routing.take_up(route_map.current())
    taken_in = {k: url for k, url in theirs.labels.items() if merged.labels.get(k) == url}
    notebook.note("runner map", sorted({*earlier, *(f"{k} {url}" for k, url in taken_in.items())}))
    if taken_in:
        report.settings.append(f"The runner map has {_listed(taken_in)}. {_OLD_RUNNERS}")
    if left := {label: url for label, url in new.items() if label not in taken_in}:
        report.settings.append(
            f"Not put in {own}, since calls here already go elsewhere: {_listed(left)}."
        )


def name_the_hub(old: OldHome, report: Report) -> None:
    hub = home.read(old.path / "hub-config.json", HubConfig)
    if hub.remote:
        words = ["--remote", redact(hub.remote), "--author", hub.author, "--branch", hub.branch]
        words += [word for name in hub.selected_verticals for word in ("--connector", name)]
        report.hub_command = shlex.join(["emerge", "hub", "configure", *words])


def _map_in(path: Path) -> route_map.RouteMap:
    try:
        return route_map.in_file(str(path), path.read_bytes() if path.exists() else b"{}")
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be read: {error.strerror}.") from None


def _listed(urls: dict[str, str]) -> str:
    return ", ".join(f"{label.removeprefix('map:')} at {url}" for label, url in urls.items())
