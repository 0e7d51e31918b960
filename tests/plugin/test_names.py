"""Whatever the model is told to use exists. New files in these places are checked by themselves."""

import ast
import re
import shlex

import click
import pytest
import yaml

from emerge_site.cli import main
from tests.daemon import REPOSITORY
from tests.mcp_endpoint import wire
from tests.plugin.scripted_model import SERVER, TOOL_PREFIX

BUNDLE = REPOSITORY / "plugin/bundle"
COMMANDS = {path.stem: path for path in BUNDLE.glob("commands/*.md")}
SKILLS = {path.parent.name: path for path in BUNDLE.glob("skills/*/SKILL.md")}
AGENTS = {path.stem: path for path in BUNDLE.glob("agents/*.md")}
CLIENT_COMMANDS = {"/mcp"}
TEXTS = [
    "plugin/bundle/**/*.md",
    "plugin/templates/**/*.*",
    "connectors/templates/**/*.*",
    "mcp_endpoint/templates/**/*.*",
    "plugin/**/*.py",
    "docs/reference/skills.md",
]


def front_matter(path):
    return yaml.safe_load(path.read_text().split("---\n")[1])


def prose_of(path):
    """Of Python, the strings that are sentences, with X for each value that is filled in."""
    if path.suffix != ".py":
        return path.read_text()
    nodes = list(ast.walk(ast.parse(path.read_text())))
    formats = [node for node in nodes if isinstance(node, ast.JoinedStr)]
    # Docstrings, and the pieces of f-strings.
    skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
    skipped |= {part for node in formats for part in node.values}
    texts = [n.value for n in nodes if isinstance(n, ast.Constant) and n not in skipped]
    texts += [
        "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
        for node in formats
    ]
    return "\n".join(text for text in texts if isinstance(text, str) and " " in text)


class Product:
    def __init__(self, daemon):
        def listed(method, kind, field):
            return {each[field] for each in wire.post(daemon, method, {})["result"][kind]}

        self.tools = listed("tools/list", "tools", "name")
        self.tools |= listed("prompts/list", "prompts", "name")
        uris = listed("resources/templates/list", "resourceTemplates", "uriTemplate")
        uris |= listed("resources/list", "resources", "uri")
        self.resources = [re.sub(r"\\\{\w+\\\}", "[^/]+", re.escape(uri)) for uri in uris]
        self.actions = {
            each["type"] for each in daemon.http.get("/api/action-types").json()["types"]
        }
        sources = (p for app in REPOSITORY.glob("*/__init__.py") for p in app.parent.rglob("*.py"))
        self.words = {
            word
            for path in sources
            if not path.is_relative_to(REPOSITORY / "tests")
            for word in re.findall(r"\w+_\w+", path.read_text())
        }

    def unknown_in(self, text):
        text = re.sub(r"\{\{.*?\}\}", "X", text).replace(SERVER, "")
        spans = [" ".join(span.split()) for span in re.findall(r"(?<!`)`([^`]+)`(?!`)", text)]
        return [
            *self._tools(text),
            *self._resources(text),
            *self._actions(text),
            *self._parts(text, spans),
            *self._commands(text, spans),
            *(s for s in spans if re.fullmatch(r"[a-z]+(_[a-z]+)+", s) and s not in self.words),
        ]

    def _tools(self, text):
        for name in re.findall(r"\b(?:icc_|runner_noti|mcp__\w*emerge)\w+", text):
            if name.removeprefix(TOOL_PREFIX) not in self.tools:
                yield name

    def _resources(self, text):
        for uri in re.findall(r"\b(?!https?:)[a-z]+://[\w/<>{}-]+", text):
            if not any(re.fullmatch(pattern, uri) for pattern in self.resources):
                yield uri

    def _actions(self, text):
        families = "|".join({name.partition(".")[0] for name in self.actions})
        named = re.findall(rf"[`\"']((?:{families})\.[a-z_-]+)[`\"']", text)
        named += re.findall(r"""\btype["']?: ["'](\w+\.[\w-]+)""", text)
        return set(named) - self.actions

    def _parts(self, text, spans):
        for slash, name in re.findall(r"(/?)\bemerge:([\w-]+)", text):
            if name not in COMMANDS | SKILLS | ({} if slash else AGENTS):
                yield f"{slash}emerge:{name}"
        for span in spans:
            word = span.partition(" ")[0]
            if re.fullmatch(r"/[a-z-]+", word) and word not in CLIENT_COMMANDS:
                yield word
        for path in re.findall(r"\$\{CLAUDE_PLUGIN_ROOT\}/([\w./-]+\w)", text):
            if not (BUNDLE / path).exists():
                yield path

    def _commands(self, text, spans):
        lines = [span for span in spans if span.startswith("emerge ")]
        lines += re.findall(r"Bash\((emerge [^:)]*)", text)
        lines += re.findall(r"^(?:\$ )?(emerge .*)", text, re.MULTILINE)
        for line in lines:
            command = main
            for word in shlex.split(re.sub(r"[\[\]]|\\\|", " ", line), comments=True)[1:]:
                options = {o for p in command.params for o in (*p.opts, *p.secondary_opts)}
                if word.startswith("-"):
                    if word not in {*options, "--help"}:
                        yield f"{word} in {line}"
                elif isinstance(command, click.Group):
                    command = command.commands.get(word)
                if command is None:
                    yield line
                    break


@pytest.fixture(scope="module")
def product(daemon):
    return Product(daemon)


def test_everything_that_the_model_is_told_to_use_exists(product):
    files = [path for pattern in TEXTS for path in REPOSITORY.glob(pattern)]
    unknown = {str(path): product.unknown_in(prose_of(path)) for path in files}

    assert {*COMMANDS.values(), *SKILLS.values(), *AGENTS.values()} < set(files)
    assert {path: names for path, names in unknown.items() if names} == {}


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("Call icc_span_open.", "open", "opne"),
        (f"tools: Read, {TOOL_PREFIX}icc_run", "plugin_", "plugins_"),
        ("Read `connector://NAME/synthesis`.", "synthesis", "syntesis"),
        ("Read state://deltas.", "state", "stat"),
        ("Run `emerge\n   connector-init NAME`.", "init", "new"),
        ("Run `emerge plugin persona shop`.", "persona", "personas"),
        ("Run `emerge action-done ID [--failed]`.", "failed", "fail"),
        ("allowed-tools: Bash(emerge status:*)", "status", "state"),
        ("Type `/emerge:cockpit`.", "cockpit", "pipeline-writer"),
        ("Type `/emerge:init`.", "emerge:", ""),
        ("Use the skill emerge:forward-synthesis:", "forward", "foreward"),
        ("Start `emerge:pipeline-writer`.", "writer", "author"),
        ("For `core.crystallize`, keep it.", "llize", "lize"),
        ('enqueue({type: "core.prompt"})', "core", "kore"),
        ("Lower `stable_min_attempts`.", "attempts", "attemps"),
        ("Read ${CLAUDE_PLUGIN_ROOT}/agents/pipeline-writer.md.", "agents", "agent"),
    ],
)
def test_a_misspelt_name_is_caught(product, text, right, wrong):
    assert product.unknown_in(text) == []
    assert product.unknown_in(text.replace(right, wrong))


def test_the_texts_that_hooks_inject_are_among_those_checked():
    assert "emerge:forward-synthesis" in prose_of(REPOSITORY / "plugin/context.py")
    assert "connector://X/notes" in prose_of(REPOSITORY / "plugin/hooks/tool_calls.py")
