"""The programs that are known to be read-only, and the arguments that make them write."""

import re
from collections.abc import Callable, Sequence

from pipelines.effects.arguments import Arguments
from pipelines.effects.git import change_in_git
from pipelines.effects.sql import UNSEEN_SQL, change_in_sql, reaches_a_file
from pipelines.effects.unseen import UNSEEN, first_reason

NOT_FILES = {"/dev/null", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2"}
AWKS = {"awk", "gawk", "mawk", "nawk"}
AWK_VALUED = "-F -v -f -i --field-separator --assign --file --include"

READ_ONLY = {
    *(":", "[", "[[", "test", "true", "false", "echo", "printf", "cd", "pwd", "export", "set"),
    *("unset", "local", "read", "shift", "exit", "return", "break", "continue", "wait", "sleep"),
    *("type", "which", "whereis", "ls", "cat", "tac", "head", "tail", "wc", "nl", "cut", "tr"),
    *("paste", "join", "comm", "column", "fold", "fmt", "rev", "expand", "seq", "expr", "bc"),
    *("grep", "egrep", "fgrep", "zgrep", "zcat", "bzcat", "xzcat", "diff", "cmp", "jq", "od"),
    *("hexdump", "strings", "stat", "du", "df", "basename", "dirname", "realpath", "readlink"),
    *("md5sum", "sha1sum", "sha256sum", "sha512sum", "shasum", "cksum", "numfmt", "printenv"),
    *("id", "whoami", "groups", "who", "uname", "arch", "nproc", "uptime", "free", "ps", "pgrep"),
    *("lsof", "lsblk", "lscpu", "netstat", "getent", "getconf", "locale", "dig", "nslookup"),
}
# Program: (its options that write, its options that take a value).
_WRITING_OPTIONS = {
    "sort": ("-o --output --compress-program", "-k -t -S -T"),
    "shuf": ("-o --output", "-n -i"),
    "base64": ("-o --output", "-w"),
    "iconv": ("-o --output", "-f -t"),
    "tree": ("-o", "-L -I -P"),
    "file": ("-C --compile", ""),
    "date": ("-s --set", "-d -r -f -I"),
    "rg": ("--pre", "-e"),
    "fd": ("-x -X --exec --exec-batch", "-e -t -E"),
    "yq": ("-i -s --inplace --in-place --split-exp", "-o -p"),
    "ss": ("-K --kill", ""),
}
# Program: (how many operands it reads, its options that take a value). One more is written to.
_OPERAND_LIMITS = {"uniq": (1, "-f -s -w"), "xxd": (1, "-l -s -c -g"), "hostname": (0, "")}
# Program: (its commands that read, its options that take a value).
_READING_COMMANDS = {
    "docker": (
        "ps|images|inspect|logs|info|version|stats|top|port|history"
        "|(container|image|volume|network|compose) (ls|ps|inspect|logs)",
        "-H -c --host --context",
    ),
    "kubectl": (
        "get|describe|logs|top|version|explain|api-resources|config (view|current-context)",
        "-n --namespace --context --kubeconfig",
    ),
    "gh": (
        "search|status|(pr|issue|repo|run|release|workflow|auth) (list|view|status|diff|checks)",
        "-R --repo",
    ),
    "systemctl": (r"status|show|cat|is-\w+|list-[\w-]+", ""),
    "pip": ("list|show|freeze|check", ""),
    "pip3": ("list|show|freeze|check", ""),
    "npm": ("ls|list|view|outdated", ""),
}
_REPORT_A_VERSION = {"python", "python3", "node", "java", "ruby", "cargo", "gcc", "make", "uv"}
_CURL_SENDS = (
    "-d -F -T --data --data-raw --data-binary --data-ascii --data-urlencode --json --form"
    " --form-string --upload-file"
)
_CURL_SAVES = "-o -D -c --output --dump-header --cookie-jar --trace --trace-ascii --stderr"
_CURL_VALUED = (
    f"{_CURL_SENDS} {_CURL_SAVES} -X --request -H --header -u -A -e -b -m -w -x -r -E -K -Q -z"
)
_SED_ADDRESS = r"(?:[\d$~+\0]+|/(?:[^/\\]|\\.)*/[IM]?)"
_SED_READ = re.compile(
    rf"""[\s;{{}}]* (?:{_SED_ADDRESS} (?:\s*,\s*{_SED_ADDRESS})?)? [\s!]*
    (?: [sy] (?P<mark>[^\\\n]) (?:(?:(?!(?P=mark))[^\\]|\\.)* (?P=mark)){{2}} [gpiImM\d]*
      | [pPdDnNgGhHxz={{}}] | [qQl]\s*\d* | [:bt]\s*\w* | [aic\#][^\n]* ) [\s;}}]*""",
    re.VERBOSE | re.DOTALL,
)
_AWK_LITERAL = re.compile(r'"(?:[^"\\]|\\.)*"|(?:^|(?<=[~(,!&|{};]))\s*/(?:[^/\\\n]|\\.)*/')
_AWK_WRITE = re.compile(r"\bsystem\s*\(|(?<!\|)\|(?!\|)")
_SQLITE_DOT_READS = {
    *(".tables", ".schema", ".fullschema", ".indexes", ".indices", ".databases", ".dbinfo"),
    *(".dump", ".mode", ".header", ".headers", ".separator", ".nullvalue", ".width", ".timeout"),
    *(".print", ".quit", ".exit"),
}
_SQLITE_VALUED = {"-cmd", "-init", "-separator", "-newline", "-nullvalue", "-vfs"}


def change_in_program(name: str, words: Sequence[str], stdin: str | None) -> str:
    """`stdin` is the text that the program is fed, where that is known."""
    if name in READ_ONLY or (name in _REPORT_A_VERSION and list(words) == ["--version"]):
        return ""
    if name == "sqlite3":
        return _sqlite(words, stdin)
    if name in _CHECKS:
        return _CHECKS[name](words)
    if name in _WRITING_OPTIONS:
        writing, valued = _WRITING_OPTIONS[name]
        return _runs_with(name, Arguments.read(words, valued).find(writing))
    if name in _OPERAND_LIMITS:
        limit, valued = _OPERAND_LIMITS[name]
        if len(Arguments.read(words, valued).operands) <= limit:
            return ""
    if name in _READING_COMMANDS:
        reading, valued = _READING_COMMANDS[name]
        if re.match(f"(?:{reading})(?: |$)", " ".join(Arguments.read(words, valued).operands)):
            return ""
    return _not_known(name)


def change_in_http_method(method: str) -> str:
    if UNSEEN in method:
        return "it sends an HTTP request whose method cannot be seen"
    return "" if method.upper() in {"GET", "HEAD"} else f"it sends an HTTP {method.upper()} request"


def _not_known(name: str) -> str:
    if UNSEEN in name:
        return "it runs a program whose name cannot be seen"
    return f"it runs `{name}`, which is not known to be read-only"


def _runs_with(name: str, option: str) -> str:
    return f"it runs `{name}` with {option}" if option else ""


def _curl(words: Sequence[str]) -> str:
    given = Arguments.read(words, _CURL_VALUED)
    if reason := first_reason(map(change_in_http_method, given.values("-X --request"))):
        return reason
    if given.find(_CURL_SENDS) and not given.find("-G --get"):
        return _runs_with("curl", given.find(_CURL_SENDS))
    if set(given.values(_CURL_SAVES)) - NOT_FILES - {"-"}:
        return _runs_with("curl", given.find(_CURL_SAVES))
    return _runs_with("curl", given.find("-O --remote-name --remote-name-all -K --config -Q"))


def _wget(words: Sequence[str]) -> str:
    given = Arguments.read(words, "-O --output-document -T -t -U")
    targets = set(given.values("-O --output-document"))
    if not given.find("--spider") and (not targets or targets - NOT_FILES - {"-"}):
        return "it saves a file with `wget`"
    return _runs_with("wget", given.find("--post-data --post-file --method -o -a --save-cookies"))


def _sed(words: Sequence[str]) -> str:
    given = Arguments.read(words, "-e --expression -f --file -l")
    if option := given.find("-i -I --in-place -f --file"):
        return _runs_with("sed", option)
    for script in given.values("-e --expression") or given.operands[:1]:
        at = 0
        while match := _SED_READ.match(script, at):
            at = match.end()
        if script[at:].strip():
            return _runs_with("sed", "a script that is not known to be read-only")
    return ""


def _awk(words: Sequence[str]) -> str:
    given = Arguments.read(words, AWK_VALUED, mixed=False)
    if option := given.find("-f --file -i --include -e --source"):
        return _runs_with("awk", option)
    program = _AWK_LITERAL.sub('""', "".join(given.operands[:1]))
    if program.strip() == UNSEEN:
        return _runs_with("awk", "a program that cannot be seen")
    # After `print`, a `>` redirects unless it is in brackets, where it compares.
    for statement in re.findall(r"\bprintf?\b[^;}\n]*", program):
        depth = 0
        for char in statement:
            depth += (char == "(") - (char == ")")
            if char == ">" and depth == 0:
                return _runs_with("awk", "a redirection")
    return _runs_with("awk", "a call to another program") if _AWK_WRITE.search(program) else ""


def _sqlite(words: Sequence[str], stdin: str | None) -> str:
    operands, scripts = [], []
    rest = iter(words)
    for word in rest:
        option = word.replace("--", "-", 1)
        if option in {"-version", "-help"}:
            return ""
        if option == "-init":
            return UNSEEN_SQL
        if option in _SQLITE_VALUED:
            value = next(rest, "")
            scripts += [value] if option == "-cmd" else []
        elif not re.fullmatch(r"-\w+", option):
            operands.append(word)
    scripts += operands[1:] or [UNSEEN if stdin is None else stdin]
    dot_command = re.compile(r"^[ \t]*(\.[a-z\0]\S*).*", re.MULTILINE)
    for script in scripts:
        for command in dot_command.findall(script):
            if command not in _SQLITE_DOT_READS:
                return _runs_with("sqlite3", command.replace(UNSEEN, ".."))
    sql = ";\n".join(dot_command.sub("", script) for script in scripts)
    in_memory = operands[:1] == [":memory:"] and not reaches_a_file(sql)
    return "" if in_memory else change_in_sql(sql)


def _psql(words: Sequence[str]) -> str:
    given = Arguments.read(words, "-c --command -d -h -p -U -F -P -v -f -o -L")
    if option := given.find("-f --file -o --output -L --log-file"):
        return _runs_with("psql", option)
    scripts = given.values("-c --command") or ([] if given.find("-l --list") else [UNSEEN])
    describes = re.compile(r"\\[dl]\w*\+?(?: [\w.*\0]+)?")
    return first_reason(change_in_sql(sql) for sql in scripts if not describes.fullmatch(sql))


def _mysql(words: Sequence[str]) -> str:
    given = Arguments.read([w for w in words if not w.startswith("-p")], "-e --execute -h -u -P -D")
    return first_reason(map(change_in_sql, given.values("-e --execute") or [UNSEEN]))


def _tee(words: Sequence[str]) -> str:
    return "it writes a file with `tee`" if set(Arguments.read(words).operands) - NOT_FILES else ""


def _tar(words: Sequence[str]) -> str:
    dashed = [f"-{word.removeprefix('-')}" for word in words[:1]]
    lists = Arguments.read([*dashed, *words[1:]], "-f -C").find("-t --list")
    return "" if lists else _not_known("tar")


def _only_with(name: str, options: str) -> Callable[[Sequence[str]], str]:
    return lambda words: "" if Arguments.read(words).find(options) else _not_known(name)


_CHECKS: dict[str, Callable[[Sequence[str]], str]] = {
    "git": change_in_git,
    "curl": _curl,
    "wget": _wget,
    "sed": _sed,
    "psql": _psql,
    "mysql": _mysql,
    "tee": _tee,
    "tar": _tar,
    "unzip": _only_with("unzip", "-l -p -t -Z"),
    "gzip": _only_with("gzip", "-c -l -t --stdout --list"),
    "gunzip": _only_with("gunzip", "-c -l -t --stdout --list"),
    **dict.fromkeys(AWKS, _awk),
}
