"""Every command. They are slow to import together, so `main` does so only when it must."""

import click

from emerge_site.cli import (
    connectors,
    daemon,
    data,
    demo,
    discover,
    evolve,
    explain,
    hub,
    intents,
    legacy,
    logs,
    operators,
    packages,
    persona,
    pipelines,
    plugin,
    profile,
    profile_files,
    profile_sync,
    runners,
    thresholds,
    users,
    watch,
)

COMMANDS: list[click.Command] = [
    *(daemon.serve, daemon.status, daemon.stop, daemon.open_cockpit, demo.demo),
    *(intents.list_intents, intents.set_intent, intents.delete_intent),
    *(pipelines.run, pipelines.approve, pipelines.reject, pipelines.rollback, pipelines.resolve),
    *(explain.explain, thresholds.list_thresholds, thresholds.set_thresholds),
    *(connectors.list_connectors, connectors.init_connector),
    *(watch.watch, watch.action_show, watch.action_done),
    *runners.COMMANDS,
    *operators.COMMANDS,
    *(*hub.COMMANDS, *packages.COMMANDS, *legacy.COMMANDS),
    *(*logs.COMMANDS, profile.profile, *evolve.COMMANDS, *discover.COMMANDS),
    *data.COMMANDS,
    users.user,
    *(plugin.plugin, plugin.doctor),
]
plugin.plugin.add_command(persona.persona)
for _command in (*profile_files.COMMANDS, *profile_sync.COMMANDS):
    profile.profile.add_command(_command)
