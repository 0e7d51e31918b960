"""A copy of the bundle in the home, tied to this install, this home and one port."""

import json
import os
import shlex
import sys
import sysconfig
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from string import Template
from typing import Any

import plugin
from emerge_site import environment
from emerge_site.home import Home
from journal.errors import EmergeError, InvalidInputError
from plugin.launcher.programs import COMMAND, LAUNCHER, program_in
from plugin.launcher.running import DEFAULT_PORT, LOOPBACK

BUNDLE = Path(plugin.__file__).parent / "bundle"
_TEMPLATES = Path(__file__).parent / "templates"
_SHIM = Path("plugin/bin", COMMAND)
_BINDING = Path("binding.json")
# Claude Code fills in ${...} wherever it stands, and cmd.exe %...% even between quotes.
_UNQUOTABLE = ("${", "%") if sys.platform == "win32" else ("${",)


@dataclass(frozen=True)
class Binding:
    launcher: str
    home: str
    port: int
    version: str

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/mcp"

    @property
    def options(self) -> list[str]:
        return ["--home", self.home, "--port", str(self.port)]


class RenderedPlugin:
    """`marketplace` is a marketplace of one plugin, and `folder` that plugin."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self.marketplace = home.path / "claude-code"
        self.folder = self.marketplace / "plugin"

    def binding(self) -> Binding | None:
        """What the copy was last written for."""
        try:
            note = json.loads((self.marketplace / _BINDING).read_bytes())
            launcher, home, port = str(note["launcher"]), str(note["home"]), int(note["port"])
            return Binding(launcher, home, port, str(note["version"]))
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def write(self, port: int | None = None) -> Binding:
        """Change only what differs, a file at a time, since sessions run from this folder."""
        from filelock import FileLock

        binding = self._binding_for(port or self._usual_port())
        files = _files(binding)
        self._home.prepare()
        try:
            with FileLock(self._home.path / "claude-code.lock"):
                for name in self._differences(files):
                    self._replace(name, files.get(name))
        except OSError as error:
            raise EmergeError(f"{self.marketplace} cannot be written: {error}.") from None
        return binding

    def refresh(self, port: int) -> None:
        """Follow an upgrade or a new port, unless the copy is that of another live install."""
        was = self.binding()
        if was and (was.launcher == str(our_launcher()) or not Path(was.launcher).exists()):
            self.write(port)

    def is_current(self) -> bool:
        was = self.binding()
        return was is not None and not self._differences(_files(self._binding_for(was.port)))

    def _usual_port(self) -> int:
        """EMERGE_PORT, else the running daemon's, else the one that the copy has."""
        if chosen := environment.port("EMERGE_PORT", 0):
            return chosen
        if self._home.daemon_process() and (address := self._home.address()):
            return address.port
        was = self.binding()
        return was.port if was else DEFAULT_PORT

    def _binding_for(self, port: int) -> Binding:
        binding = Binding(str(our_launcher()), str(self._home.path), port, version("emerge"))
        for path in (binding.launcher, binding.home):
            if mark := next((mark for mark in _UNQUOTABLE if mark in path), None):
                raise InvalidInputError(
                    f"Claude Code cannot be given the path {path}, because of its {mark!r}. "
                    "Use a folder without it."
                )
        return binding

    def _differences(self, files: dict[Path, bytes]) -> list[Path]:
        found = _read_all(self.marketplace)
        return sorted(name for name in {*found, *files} if found.get(name) != files.get(name))

    def _replace(self, name: Path, content: bytes | None) -> None:
        target = self.marketplace / name
        if content is None:
            target.unlink()
            return
        draft = self._home.path / "claude-code.draft"
        draft.write_bytes(content)
        draft.chmod(0o755 if name == _SHIM else 0o644)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)


def our_launcher() -> Path:
    """Beside the `emerge` that is running, else where this Python keeps its scripts."""
    folders = [Path(sys.argv[0]).resolve().parent, Path(sysconfig.get_path("scripts")).resolve()]
    for folder in folders:
        if (launcher := program_in(folder, LAUNCHER)).exists():
            return launcher
    raise EmergeError(f"{LAUNCHER} is missing from {folders[0]}. Install Emerge again.")


def _files(binding: Binding) -> dict[Path, bytes]:
    files = {"plugin" / name: content for name, content in _read_all(BUNDLE).items()}
    for name, bind in _BINDERS.items():
        if (path := Path("plugin", name)) in files:
            document = json.loads(files[path])
            bind(document, binding)
            files[path] = _as_json(document)
    shim = Template((_TEMPLATES / "emerge.sh").read_text(encoding="utf-8")).substitute(
        home=shlex.quote(binding.home),
        port=binding.port,
        emerge=shlex.quote(program_in(Path(binding.launcher).parent, COMMAND).as_posix()),
    )
    return files | {
        _SHIM: os.fsencode(shim),
        _BINDING: _as_json(asdict(binding)),
        Path(".claude-plugin/marketplace.json"): (_TEMPLATES / "marketplace.json").read_bytes(),
    }


def _bind_server(document: Any, binding: Binding) -> None:
    server = document["mcpServers"]["emerge"]
    arguments = server["headersHelper"].removeprefix(LAUNCHER)
    server["url"] = binding.url
    server["headersHelper"] = f"{_for_shell([binding.launcher, *binding.options])}{arguments}"


def _bind_hooks(document: Any, binding: Binding) -> None:
    groups = (group for event in document["hooks"].values() for group in event)
    for hook in (hook for group in groups for hook in group["hooks"]):
        if hook.get("command") == LAUNCHER:
            hook.update(command=binding.launcher, args=[*binding.options, *hook["args"]])


def _bind_monitors(document: Any, binding: Binding) -> None:
    shim = shlex.quote((RenderedPlugin(Home(Path(binding.home))).marketplace / _SHIM).as_posix())
    for monitor in document:
        monitor["command"] = shim + monitor["command"].removeprefix(COMMAND)


_BINDERS = {
    ".mcp.json": _bind_server,
    "hooks/hooks.json": _bind_hooks,
    "monitors/monitors.json": _bind_monitors,
}


def _for_shell(words: list[str]) -> str:
    if sys.platform == "win32":
        # Quoted even without a space, for the sake of & and ^. No path there holds a quote.
        return " ".join(f'"{word}"' for word in words)
    return shlex.join(words)


def _read_all(folder: Path) -> dict[Path, bytes]:
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def _as_json(document: object) -> bytes:
    return f"{json.dumps(document, indent=2)}\n".encode()
