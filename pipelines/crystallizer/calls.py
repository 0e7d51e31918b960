"""What well-known functions do with each of their arguments."""

import ast
import re
from enum import Enum, auto


class Role(Enum):
    """What a value is used as."""

    SQL = auto()
    SHELL = auto()
    # One word of a command that no shell reads.
    WORD = auto()
    PATH = auto()
    URL = auto()
    # It decides what the code does, as an HTTP method or a file's mode does.
    FIXED = auto()
    # It goes whole, or as part of longer text, to a function that is not known here.
    UNKNOWN = auto()
    SPLICED = auto()
    # That function is the project's or a third party's, and may well build a statement from it.
    FOREIGN = auto()
    # The first of a helper's `*args`, which is a subcommand if they make a command.
    FIRST_WORD = auto()


class Effect(Enum):
    # The result holds the argument.
    PASSES = auto()
    # The argument is treated as data, or is escaped.
    ABSORBS = auto()
    UNKNOWN = auto()


def _names(text: str) -> re.Pattern[str]:
    return re.compile(rf"(?:.*\.)?(?:{'|'.join(text.split())})")


_SQL = _names(
    "execute executemany executescript exec_driver_sql read_sql read_sql_query sql sqlalchemy.text"
)
_SHELL = _names("os.system os.popen getoutput getstatusoutput shlex.split create_subprocess_shell")
_COMMAND = _names(r"subprocess\.\w+ create_subprocess_exec os.exec\w+ os.spawn\w+")
_URL = _names(r"urlopen Request urljoin (?:requests|httpx2?)\.(?:get|post|put|patch|delete|head)")
_OPEN = _names("open ZipFile")
_ONE_PATH = _names(
    r"sqlite3.connect duckdb.connect r?glob iglob (?:read|to)_(?:csv|json|excel|parquet)"
    r" os.(?:listdir|scandir|walk|stat|remove|unlink|mkdir|makedirs|rmdir|chdir|chmod)"
    r" rename with_name with_suffix extractall"
)
_ALL_PATHS = _names(
    r"(?:Pure)?(?:Posix)?Path joinpath os.path.\w+ shutil.\w+ os.(?:rename|replace|symlink|link)"
)
_PASSES = _names(
    "str repr list tuple set frozenset dict sorted reversed enumerate zip map filter iter next min"
    " max abs round int float dedent cleandoc deepcopy copy Template get loads"
)
_ABSORBS = _names(
    r"print pprint len bool sum any all range isinstance __return__ quote quote_plus urlencode"
    r" shlex.join escape dumps dump write write_text write_bytes writelines writerows?"
    r" startswith endswith count index find Decimal fromisoformat strptime strftime Counter"
    r" sha\d+ md5 b64encode debug info warning error \w*(?:Error|Exception|Exit) exit"
)
_DATA_KEYWORDS = {"params", "parameters", "json", "data", "input", "body", "content"}
_FIXED_KEYWORDS = {"method", "shell", "executable", "uri"}
_FIXED_ARGUMENTS = {"getattr": 1, "setattr": 1, "import_module": 0, "request": 0}


def effect_of(name: str, call: ast.Call, position: int | str | None) -> Role | Effect:
    """`name` is the function's dotted name, and `position` the argument's index or keyword."""
    last = name.rpartition(".")[2]
    first = position == 0 or position in ("sql", "url", "args", "file", "path", "database")
    if position in _FIXED_KEYWORDS or position == _FIXED_ARGUMENTS.get(last, -1):
        return Role.FIXED
    if position == "cwd":
        return Role.PATH
    if _SQL.fullmatch(name):
        return Role.SQL if first else Effect.ABSORBS
    if _SHELL.fullmatch(name):
        return Role.SHELL
    if _COMMAND.fullmatch(name) and (first or isinstance(position, int)):
        return Role.SHELL if any(map(_asks_for_a_shell, call.keywords)) else Role.WORD
    if position in _DATA_KEYWORDS and last != "dict":
        return Effect.ABSORBS
    if _URL.fullmatch(name) or last == "request":
        located = first or last == "urljoin" or (last == "request" and position == 1)
        return Role.URL if located else Effect.UNKNOWN if position == "headers" else Effect.ABSORBS
    if _OPEN.fullmatch(name):
        # `path.open("w")` takes the mode first.
        is_method = last == "open" and not re.fullmatch(
            r"(?:(?:io|os|gzip|bz2|lzma|codecs|tarfile|Image)\.)?open", name
        )
        return Role.PATH if first and not is_method else Role.FIXED
    if _ALL_PATHS.fullmatch(name) or (first and _ONE_PATH.fullmatch(name)):
        return Role.PATH
    if _ABSORBS.fullmatch(name):
        return Effect.ABSORBS
    if last == "get" and position == 0:
        # A key of a mapping, or the URL of an HTTP client.
        return Effect.UNKNOWN
    return Effect.PASSES if _PASSES.fullmatch(name) else Effect.UNKNOWN


def _asks_for_a_shell(keyword: ast.keyword) -> bool:
    return keyword.arg == "shell" and getattr(keyword.value, "value", True) is not False
