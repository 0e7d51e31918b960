"""The passwords that programs take where nothing says so, as after `redis-cli -a`.

A command may be a shell line or a list of words in code. Case matters: `mysql -P` is a port.
"""

import functools
import re
from collections.abc import Iterator

# Between two words, and before an option.
_GAP = r"""(?:(?:[ \t]|\\\n)++|\\?['"],\s{0,40}+(?=[rf]?\\?['"])[rf]?)"""
_OPTION = r"""(?<=[\s'"])"""
_USER = r"""\\?['"]?[^\s:%,'"]{1,100}+"""
_LONG = rf"--(?:pass|password|passphrase){_GAP}"
_SHORT = rf"-p{_GAP}?|{_LONG}"
# By a text that is quick to look for: the program, and what stands before its password.
_PROGRAMS = {
    "-cli": (r"(?:redis|valkey|keydb)-cli", rf"""(?:-a|(?i:auth)){_GAP}|{_LONG}"""),
    "sshpass": (r"sshpass(?: -v)?(?=\W{1,6}p)", rf"-p{_GAP}?"),
    "mysql": (r"mysql[a-z]{0,8}", "-p"),
    "mariadb": (r"mariadb(?:-[a-z]{1,8})?", "-p"),
    "mongo": (r"mongo(?:sh|dump|restore|export|import|stat|top|files)?", _SHORT),
    "login": (rf"""(?:docker|podman|buildah|skopeo|registry|az|oc|cf){_GAP}['"]?login""", _SHORT),
    "cqlsh": ("cqlsh", _SHORT),
    "cypher-shell": ("cypher-shell", _SHORT),
    "sqlcmd": ("sqlcmd", rf"-P{_GAP}?"),
    "bcp": ("bcp", rf"-P{_GAP}?"),
    "ipmitool": ("ipmitool", rf"-P{_GAP}?"),
    "mosquitto_": ("mosquitto_[ps]ub", rf"-P{_GAP}"),
    "zip": ("(?:un)?zip", rf"-[a-z]{{0,4}}P{_GAP}?"),
    "7z": ("7z[az]?", "-p"),
    "ldap": (r"ldap[a-z]{3,8}", rf"-w{_GAP}?"),
    "openssl": ("openssl", rf"-k{_GAP}|pass:"),
    "keytool": ("keytool", rf"-(?:src|dest)?(?:store|key)pass{_GAP}"),
    "gpg": ("gpg2?", _LONG),
    "sqlplus": ("sqlplus", r"\w{1,100}+/"),
    "smbclient": ("smbclient", rf"(?:-U|--user){_GAP}?{_USER}%"),
    "http": ("https?", rf"(?:-a|--auth){_GAP}{_USER}:"),
    "curl": (
        "curl",
        rf"(?:-[a-zA-Z]{{0,6}}[uU]{_GAP}?|--(?:proxy-)?user{_GAP}){_USER}:"
        rf"""|(?:-[a-zA-Z]{{0,6}}b|--cookie){_GAP}\\?['"]?[\w.-]{{1,100}}+=""",
    ),
}
# These take one password, and what follows is another program's.
_WRAPPERS = {"sshpass"}
# Most text has no option in it, and then only these need be looked for.
_NEED_NO_OPTION = ("-cli", "sqlplus")
_ANY_OPTION = re.compile(r"""-(?<=[\s'"]-)[-A-Za-z]""")
_PIPE_HINTS = ("sudo -", "-stdin")
_REST_OF_COMMAND = re.compile(r"(?:[^|;&\n]|(?<=[\\,])\n)*+")
# Neither a variable, a template's field, a pair of ports, nor the end of a string in code.
_VALUE = r"""(?:
      (?P<quote>\\?['"])(?![\s,)\]]|\$[A-Za-z_{(]|\{\{)(?P<quoted>[^'"\n]{1,200}?)(?P=quote)
    | (?![-<>`]|\$[A-Za-z_{(]|\{\{|[\d.]+:\d)(?P<bare>[^\s'"\\|;&]{1,200}+)
)"""
_PIPED = (
    rf"\b(?:echo|printf)(?: -[ne]| '%s(?:\\n)?'| \"%s(?:\\n)?\")? (?x:{_VALUE}) *+\| *+"
    r"(?:sudo(?: -\w)? -\w{0,3}S|[^|;&\n]{1,200}--password-stdin)"
)
_compiled = functools.cache(re.compile)


def passwords_in(text: str) -> list[tuple[int, int]]:
    has_option = "-" in text and _ANY_OPTION.search(text)
    found: list[tuple[int, int]] = []
    for hint in _PROGRAMS if has_option else _NEED_NO_OPTION:
        if hint in text:
            found += _given_to(hint, text)
    if has_option and "|" in text and any(map(text.__contains__, _PIPE_HINTS)):
        found += map(_span_of, _compiled(_PIPED).finditer(text))
    return found


def _given_to(hint: str, text: str) -> Iterator[tuple[int, int]]:
    """Each command is read once, so the time taken is in step with the text's length."""
    program, before = _PROGRAMS[hint]
    position, start_of = 0, _compiled(rf"{program}(?=[ \t]|\\?['\"],)")
    while named := start_of.search(text, position):
        position = named.end()
        if _compiled(r"(?<=[\w.-])(?<!\\[nt])").match(text, named.start()):
            continue
        rest = _REST_OF_COMMAND.match(text, position)
        assert rest
        for option in _compiled(f"{_OPTION}(?:{before})").finditer(text, *rest.span()):
            if value := _compiled(f"(?x:{_VALUE})").match(text, option.end()):
                yield _span_of(value)
            if hint in _WRAPPERS:
                break
        position = rest.end()


def _span_of(value: re.Match[str]) -> tuple[int, int]:
    return value.span("quoted" if value["quote"] else "bare")
