"""The string formats that JSON Schema defines, as patterns that follow their RFCs' grammars."""

import re
from functools import cache

from guided.constraints.regex import python_pattern
from guided.limits import DEFAULT_LIMITS
from guided.terms.characters import Spelling
from guided.terms.program import Fragment

_HEX = "[0-9A-Fa-f]"
_PERCENT = f"%{_HEX}{{2}}"

# RFC 3339. There was no year 0, and a leap second ends a half-year, so it is written in UTC.
_YEAR = "(?:[1-9][0-9]{3}|0(?:[1-9][0-9]{2}|0(?:[1-9][0-9]|0[1-9])))"
_FOURTH = "(?:0[48]|[2468][048]|[13579][26])"
_MONTH_DAY = (
    "(?:(?:0[13578]|1[02])-(?:0[1-9]|[12][0-9]|3[01])"
    "|(?:0[469]|11)-(?:0[1-9]|[12][0-9]|30)"
    "|02-(?:0[1-9]|1[0-9]|2[0-8]))"
)
DATE = f"(?:{_YEAR}-{_MONTH_DAY}|(?:[0-9]{{2}}{_FOURTH}|{_FOURTH}00)-02-29)"
HOUR_MINUTE = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
CLOCK = rf"{HOUR_MINUTE}:[0-5][0-9](?:\.[0-9]+)?"
OFFSET = f"(?:[Zz]|[+-]{HOUR_MINUTE})"
_LEAP_SECOND = r"23:59:60(?:\.[0-9]+)?(?:[Zz]|[+-]00:00)"
_ANY_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ANY_TIME = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?(?:[Zz]|[+-][0-9]{2}:[0-9]{2})"


def _units(letters: str) -> str:
    """At least one of the units, each with a count, in order."""
    first, rest = letters[0], letters[1:]
    if not rest:
        return f"[0-9]+{first}"
    return f"(?:[0-9]+{first}(?:{_units(rest)})?|{_units(rest)})"


_DURATION = f"P(?:{_units('YMD')}(?:T{_units('HMS')})?|T{_units('HMS')}|[0-9]+W)"

OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
IPV4 = rf"{OCTET}(?:\.{OCTET}){{3}}"


def _ipv6() -> str:
    """RFC 3986: eight groups, or fewer around one `::`; the last two may be an IPv4 address."""
    group = f"{_HEX}{{1,4}}"

    def at_most(count: int) -> str:
        endings = [f"{group}(?::{group}){{0,{count - 1}}}"] if count else []
        if count > 1:
            endings.append(f"(?:{group}:){{0,{count - 2}}}{IPV4}")
        return f"(?:{'|'.join(endings)})?" if endings else ""

    pattern = f"{group}(?:::|:{group})"
    for written in range(6, 0, -1):
        more = f"{pattern}|{IPV4}" if written == 6 else pattern
        pattern = f"{group}:(?::{at_most(7 - written)}|{more})"
    return f"(?:::{at_most(7)}|{pattern})"


IPV6 = _ipv6()

_LABEL = "[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_HOSTNAME = rf"(?=.{{1,253}}\Z){_LABEL}(?:\.{_LABEL})*"
_PLAIN_LABEL = "[A-Za-z0-9](?:[A-Za-z0-9]|-[A-Za-z0-9]){0,31}"
"""With no `--`, a label cannot be mistaken for Punycode."""

# RFC 5321's Mailbox.
_ATOM = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_EMAIL = (
    rf'(?:{_ATOM}(?:\.{_ATOM})*|"(?:[ !#-\[\]-~]|\\[ -~])*")'
    rf"@(?:[A-Za-z0-9]+(?:(?:\.|-+)[A-Za-z0-9]+)*|\[(?:{IPV4}|[Ii][Pp][Vv]6:{IPV6})\])"
)

# Common validators refuse characters past U+FFFF in an IRI; they can be percent-encoded.
_INTERNATIONAL = r"\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef"
_PRIVATE = r"\ue000-\uf8ff"
_UNRESERVED = r"A-Za-z0-9._~\-!$&'()*+,;="


def _identifier(*, international: bool, relative: bool) -> str:
    """RFC 3986 and RFC 3987, with each run of characters as one class."""
    common = _UNRESERVED + _INTERNATIONAL * international

    def one(extra: str = "") -> str:
        return f"(?:[{common}{extra}]|{_PERCENT})"

    literal = rf"\[(?:{IPV6}|v{_HEX}+\.[{_UNRESERVED}:]+)\]"
    path = f"{one(':@/')}*"
    authority = f"//(?:{one(':')}*@)?(?:{literal}|{one()}*)(?::[0-9]*)?(?:/{path})?"
    rooted = f"{authority}|/(?:{one(':@')}{path})?"
    start = f"[A-Za-z][A-Za-z0-9+.-]*:(?:{rooted}|{one(':@')}{path})?"
    if relative:
        start = f"(?:{start}|{rooted}|{one('@')}+(?:/{path})?)?"
    return rf"{start}(?:\?{one(':@/?' + _PRIVATE * international)}*)?(?:#{one(':@/?')}*)?"


# RFC 6570, less what validators refuse: reserved operators, long prefixes, names that start with %.
_VARIABLE = rf"[A-Za-z0-9_](?:\.?(?:[A-Za-z0-9_]|{_PERCENT}))*(?::[1-9][0-9]{{0,2}}|\*)?"
_URI_TEMPLATE = (
    rf"(?:[!#$&-;=?-\[\]_a-z~{_INTERNATIONAL}{_PRIVATE}]|{_PERCENT}"
    rf"|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*"
)

_JSON_POINTER = "(?:/(?:[^~]|~[01])*)?"


def _regex() -> str:
    """Patterns that ECMA-262 and Python both read, with groups two deep."""
    escape = r"\\[dDwWsSnrtfv^$\\.*+?()\[\]{}|/]"
    ranges = r"a-[b-z]|A-[B-Z]|0-[1-9]|1-[2-9]"
    members = rf"(?:[^\\\[\]^&|~-]|{escape}|\\-|{ranges})"
    atom = rf"[^\\^$*+?()\[\]{{}}|]|{escape}|\[\^?{members}+-?\]"
    count = r"(?:(?:[*+?]|\{(?:[0-9]{1,3},?|[01],[1-9][0-9]{0,2}|[2-9],[1-9][0-9]{1,2})\})\??)?"
    pattern = ""
    for _ in range(3):
        group = rf"|\((?:\?:)?{pattern}\)" if pattern else ""
        pattern = rf"(?:(?:{atom}{group}){count}|[$^|]|\\[bB])*"
    return pattern


_PATTERNS = {
    "date": DATE,
    "time": f"{CLOCK}{OFFSET}|{_LEAP_SECOND}",
    "date-time": f"{DATE}[Tt]{CLOCK}{OFFSET}|{_YEAR}-(?:06-30|12-31)[Tt]{_LEAP_SECOND}",
    "duration": _DURATION,
    "email": _EMAIL,
    "idn-email": _EMAIL,
    "hostname": _HOSTNAME,
    "idn-hostname": rf"(?=.{{1,253}}\Z){_PLAIN_LABEL}(?:\.{_PLAIN_LABEL})*",
    "ipv4": IPV4,
    "ipv6": IPV6,
    "uri": _identifier(international=False, relative=False),
    "uri-reference": _identifier(international=False, relative=True),
    "iri": _identifier(international=True, relative=False),
    "iri-reference": _identifier(international=True, relative=True),
    "uri-template": _URI_TEMPLATE,
    "uuid": f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
    "json-pointer": _JSON_POINTER,
    "relative-json-pointer": f"(?:0|[1-9][0-9]?)(?:#|{_JSON_POINTER})",
    "regex": _regex(),
}

_COVERS = {
    "date": _ANY_DATE,
    "time": _ANY_TIME,
    "date-time": f"{_ANY_DATE}[Tt]{_ANY_TIME}",
    "duration": "[+-]?[Pp](?s:.*)",
    "email": "[^@]*@(?s:.*)",
    "idn-email": "[^@]*@(?s:.*)",
    "hostname": r"[A-Za-z0-9.\x80-\U0010ffff-]+\n?",
    "idn-hostname": r"[A-Za-z0-9.\x80-\U0010ffff-]+",
    "iri": r"[A-Za-z][A-Za-z0-9+.-]*:[^\x00- ]*",
    "iri-reference": r"[^\x00- ]*",
    "relative-json-pointer": f"[0-9]+(?:[+-][0-9]+)?(?:#|{_JSON_POINTER})",
}
"""For formats on whose edges validators differ: every text that any of them takes."""
_NO_COVER = ("regex", "uri-template")


def format_fragment(name: str) -> Fragment | None:
    """The contents of a string of this format, or None if the name is only an annotation."""
    return _lower(_PATTERNS[name]) if name in _PATTERNS else None


def format_cover(name: str) -> Fragment | None:
    """A superset of a defined format, so that a string outside it surely lacks the format.

    It is the format's own fragment where that is exact, and None where no useful one exists.
    """
    return None if name in _NO_COVER else _lower(_COVERS.get(name, _PATTERNS[name]))


def format_matches(name: str, text: str) -> bool:
    return name not in _PATTERNS or re.fullmatch(_PATTERNS[name], text) is not None


def format_verdict(name: str, text: str) -> bool | None:
    """Whether the text has a defined format; None where validators may differ."""
    if format_matches(name, text):
        return True
    unsure = name in _NO_COVER or (name in _COVERS and re.fullmatch(_COVERS[name], text))
    return None if unsure else False


@cache
def _lower(pattern: str) -> Fragment:
    return python_pattern(pattern, DEFAULT_LIMITS, Spelling.JSON)
