"""The calls through which Python code makes a change."""

import re

from pipelines.effects.builtin_calls import IN_MEMORY, word_lists
from pipelines.effects.programs import NOT_FILES, change_in_http_method
from pipelines.effects.shell import change_in_argv, change_in_shell
from pipelines.effects.sql import change_in_sql, reaches_a_file
from pipelines.effects.unseen import UNSEEN, first_reason
from pipelines.effects.values import NONE, Constant, Foreign, Given, Options, Table, texts_of
from runners.kernel import native

_ALWAYS = {
    "it changes files with {}": re.compile(
        r"os\.(remove|unlink|rmdir|removedirs|mkdir|makedirs|renames?|replace|link|symlink|utime"
        r"|[lf]?ch(mod|own)|f?truncate|mkfifo|mknod|(set|remove)xattr)"
        r"|shutil\.(copy|copy2|copyfile|copymode|copystat|copytree|move|rmtree|chown|\w+_archive)"
        r"|tempfile\.(mk[sd]temp|\w*Temporary\w+)|urllib\.request\.urlretrieve|shelve\.open"
        r"|logging\.(handlers\.)?\w*FileHandler|numpy\.save\w*|joblib\.dump"
    ),
    "it sends mail with {}": re.compile(r"smtplib\.[SL]MTP(_SSL)?"),
    "it opens a raw connection with {}": re.compile(
        r"socket\.(socket|create_connection|create_server)|asyncio\.open_(unix_)?connection"
        r"|ftplib\.FTP(_TLS)?|telnetlib\.Telnet|paramiko\.SSHClient"
    ),
    "it starts or signals a process with {}": re.compile(
        r"os\.(kill|killpg|startfile|exec[lv]\w*|spawn\w+|posix_spawnp?)|pty\.spawn"
    ),
    "it calls compiled code with {}": re.compile(rf"({'|'.join(sorted(native.OPAQUE))})\..+"),
    "it runs code that cannot be seen with {}": re.compile(r"exec|eval|runpy\.run_\w+"),
}
_PROGRAMS = re.compile(
    r"subprocess\.(run|call|check_call|check_output|Popen|getoutput|getstatusoutput)"
    r"|os\.(system|popen)|asyncio\.create_subprocess_shell"
)
_OPENERS = re.compile(
    r"open|(io|codecs|gzip|bz2|lzma|tarfile|wave|dbm|aiofiles)\.open|os\.fdopen|io\.FileIO"
    r"|zipfile\.ZipFile|tarfile\.TarFile|gzip\.GzipFile|h5py\.File"
)
# Function: the position and the names of the argument that it writes to.
_STREAM_WRITERS: dict[str, tuple[int | None, tuple[str, ...]]] = {
    "print": (None, ("file",)),
    "json.dump": (1, ("fp",)),
    "pickle.dump": (1, ("file",)),
    "yaml.dump": (1, ("stream",)),
    "yaml.safe_dump": (1, ("stream",)),
    "csv.writer": (0, ()),
    "csv.DictWriter": (0, ("f",)),
    "shutil.copyfileobj": (1, ("fdst",)),
    "logging.basicConfig": (None, ("filename",)),
    "pandas.ExcelWriter": (0, ("path",)),
}
_EXPORTS = re.compile(
    r"(to|write)_(csv|json|excel|parquet|pickle|feather|hdf|html|markdown|xml|latex)|savefig|tofile"
)
_EXPORT_TARGETS = ("path_or_buf", "path_or_buffer", "path", "buf", "excel_writer", "fname", "file")
_NOT_A_FILE = re.compile(
    r"(io\.)?(StringIO|BytesIO)\(\)|sys\.(__)?std(out|err)|os\.devnull|subprocess\.Popen\(\)\.stdin"
    r"|csv\.(writer|DictWriter)\(\)"
)
_SQL_METHODS = {
    "execute",
    "executemany",
    "executescript",
    "exec_driver_sql",
    "fetchrow",
    "fetchval",
}
_DATABASE_WRITERS = {
    *("callproc", "copy_from", "copy_expert", "execute_values", "execute_batch", "write_row"),
    *("write_database", "create_all", "drop_all"),
}
_MAPPERS = {"sqlalchemy", "sqlmodel"}
_FLUSHES = {"add", "add_all", "merge", "flush", "commit"}
_SQL_NAMES = ("sql", "query", "statement", "operation")
_FILE_METHODS = {
    *("write_text", "write_bytes", "unlink", "rmdir", "mkdir", "touch", "chmod", "symlink_to"),
    *("hardlink_to", "extractall", "writestr", "writerow", "writerows", "write", "writelines"),
}
_SENDING_METHODS = {"sendmail", "send_message", "sendall", "sendto"}
_STORE_METHODS = re.compile(r"(insert|update|delete|replace)_(one|many)|(put|delete)_object|save")
_HTTP_LIBRARIES = {"requests", "httpx", "aiohttp", "urllib3", "http"}
_HTTPX_BUILDERS = {"stream", "build_request"}
# Their `put`, `delete`, `rename` and the like work on memory.
_PURE_LIBRARIES = {"numpy", "pandas", "polars", "queue", "asyncio", "multiprocessing", "unittest"}


def change_in_reference(function: Foreign) -> str:
    """For a function that makes a change whatever it is given."""
    path = function.path
    return first_reason(
        reason.format(f"`{path}`") for reason, names in _ALWAYS.items() if names.fullmatch(path)
    )


def change_in_attribute(owner: Foreign, name: str, value: Options) -> str:
    """For `request.method = ...` and its like."""
    if owner.path != "urllib.request.Request()":
        return ""
    if name in {"method", "get_method"}:
        return _http_method(value)
    return change_in_http_method("POST") if name == "data" and value != NONE else ""


class Sinks:
    """Judges the calls of one source, in the order that they are made."""

    def __init__(self) -> None:
        self._memory_reaches_a_file = False

    def change_in_call(self, function: Foreign, given: Given) -> str:
        return (
            change_in_reference(function)
            or self._sql(function, given)
            or _program(function.path, given)
            or _file(function, given)
            or _network(function, given)
        )

    def _sql(self, function: Foreign, given: Given) -> str:
        method = function.path.rpartition(".")[2]
        database: Options = (function,)
        if method in {"to_sql", "backup"}:
            target = given.get(1, "con") if method == "to_sql" else given.get(0, "target")
            is_kept = _is_in_memory(target) and not self._memory_reaches_a_file
            return "" if is_kept else f"it writes to a database with `{method}`"
        if method in _DATABASE_WRITERS or (function.root in _MAPPERS and method in _FLUSHES):
            return f"it writes to a database with `{method}`"
        if function.path in {"pandas.read_sql", "pandas.read_sql_query"}:
            database = given.get(1, "con")
        elif method in {"sql", "query"}:
            if function.root not in {"duckdb", IN_MEMORY.root}:
                return ""
        elif method not in _SQL_METHODS or "." not in function.path:
            return ""
        texts = texts_of(given.get(0, *_SQL_NAMES))
        if _is_in_memory(database):
            self._memory_reaches_a_file |= any(map(reaches_a_file, texts))
            if not self._memory_reaches_a_file:
                return ""
        in_sqlite = function.root == "sqlite3"
        return first_reason(change_in_sql(text, in_sqlite=in_sqlite) for text in texts)


def _is_in_memory(options: Options) -> bool:
    roots = {value.root if isinstance(value, Foreign) else "" for value in options}
    return roots == {IN_MEMORY.root}


def _program(path: str, given: Given) -> str:
    if path == "asyncio.create_subprocess_exec":
        return change_in_argv([texts_of(word)[0] for word in given.positional])
    if not _PROGRAMS.fullmatch(path):
        return ""
    fed = texts_of(given.get(None, "input"))
    stdin = fed[0] if len(fed) == 1 else None
    through_shell = given.get(None, "shell") not in {(), (Constant(False),)}
    for command in given.get(0, "args", "cmd", "command"):
        if isinstance(command, str):
            reasons = [change_in_shell(command)]
        elif through_shell:
            reasons = [change_in_shell(" ".join(argv)) for argv in word_lists(command)]
        else:
            reasons = [change_in_argv(argv, stdin) for argv in word_lists(command)]
        if any(reasons):
            return first_reason(reasons)
    return ""


def _is_file(target: Options) -> bool:
    for value in target:
        if isinstance(value, Foreign):
            if not _NOT_A_FILE.match(value.path):
                return True
        elif not isinstance(value, Constant) and value not in NOT_FILES:
            return True
    return False


def _opened(mode: Options) -> str:
    for text in texts_of(mode) if mode else []:
        letters = re.split("[:|]", text)[0]
        if UNSEEN in letters:
            return "it opens a file in a mode that cannot be seen"
        if re.fullmatch("[rwaxbtcn+]{1,3}", letters) and set(letters) - set("rbt"):
            return "it opens a file for writing"
    return ""


def _file(function: Foreign, given: Given) -> str:
    path = function.path
    owner, _, method = path.rpartition(".")
    if _OPENERS.fullmatch(path):
        target = given.get(0, "file", "filename", "name", "fileobj")
        return _opened(given.get(1, "mode", "flag")) if _is_file(target) else ""
    if path == "os.open":
        return "" if given.get(1) == (Foreign("os.O_RDONLY"),) else "it opens a file for writing"
    if path == "fileinput.input":
        writes = bool(given.get(1, "inplace"))
    elif path in _STREAM_WRITERS:
        index, names = _STREAM_WRITERS[path]
        writes = _is_file(given.get(index, *names))
    elif not owner:
        writes = False
    elif _EXPORTS.fullmatch(method):
        writes = _is_file(given.get(0, *_EXPORT_TARGETS))
    elif native.WRITERS.fullmatch(method):
        writes = True
    elif method == "open":
        mode = given.get(0, "mode")
        is_mode = function.root == "pathlib" or "mode" in given.named
        return _opened(mode if is_mode else tuple(m for m in mode if UNSEEN not in texts_of((m,))))
    elif function.root in _PURE_LIBRARIES or owner.endswith(".str"):
        writes = False
    elif method in {"rename", "replace"}:
        # Text is replaced with two arguments, a date with named ones, a frame with a dict.
        target = given.get(0, "target") if len(given.positional) + len(given.named) == 1 else ()
        writes = bool(target) and not isinstance(target[0], Table)
    elif method == "extract":
        writes = function.root in {"zipfile", "tarfile"}
    elif function.root == "zipfile":
        # Where an archive is written to was judged when it was opened.
        writes = method == "extractall"
    elif method == "write" and function.root == "configparser":
        writes = _is_file(given.get(0))
    else:
        writes = method in _FILE_METHODS and _is_file((Foreign(owner),))
    return f"it changes files with `{method}`" if writes else ""


def _http_method(method: Options) -> str:
    return first_reason(map(change_in_http_method, texts_of(method)))


def _network(function: Foreign, given: Given) -> str:
    owner, _, method = function.path.rpartition(".")
    if function.root == "urllib" and method in {"Request", "urlopen", "open"}:
        chosen = given.get(5, "method") if method == "Request" else ()
        if chosen not in {(), NONE}:
            return _http_method(chosen)
        return change_in_http_method("POST") if given.get(1, "data") not in {(), NONE} else ""
    if not owner or function.root in _PURE_LIBRARIES:
        return ""
    is_client = function.root in _HTTP_LIBRARIES
    is_builder = method == "Request" or (function.root == "httpx" and method in _HTTPX_BUILDERS)
    if method in {"request", "putrequest"} or (is_client and is_builder):
        return _http_method(given.get(0, "method"))
    if method in {"post", "put", "patch", "delete"} or (is_client and method == "options"):
        is_http = is_client or method in {"post", "patch"}
        return change_in_http_method(method) if is_http else f"it calls `{method}`"
    if is_client and method == UNSEEN:
        return change_in_http_method(method)
    if method in _SENDING_METHODS or _STORE_METHODS.fullmatch(method):
        return f"it calls `{method}`"
    return ""
