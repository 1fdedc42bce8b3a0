"""Patterns for the strings from which pydantic reads dates, numbers, addresses and the like."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from guided.constraints.schema.formats import CLOCK, DATE, HOUR_MINUTE, IPV4, IPV6, OCTET, OFFSET

Core = Mapping[str, Any]
"""One of pydantic's core schemas."""

_HEX = "[0-9A-Fa-f]"
_LABEL = "[A-Za-z0-9]+(?:-[A-Za-z0-9]+)*"
"""With no `--`, a label cannot be mistaken for Punycode."""
_LAST_LABEL = "[A-Za-z][A-Za-z0-9]*(?:-[A-Za-z0-9]+)*"
"""A host that ends in a number is read as an IPv4 address."""
_PORT = "(?:[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])"
_URL_TEXT = rf"(?:[A-Za-z0-9._~!$&'()*+,;=:@/?-]|%{_HEX}{{2}})*"
_URL_REST = f"(?:[/?]{_URL_TEXT})?(?:#{_URL_TEXT})?"
_EMAIL = (
    r"(?=[^@]{1,64}@.{1,189}$)[A-Za-z0-9_+-]+(?:\.[A-Za-z0-9_+-]+)*@(?!.*[^.@]{64})"
    rf"(?:{_LABEL}\.)+(?!(?:arpa|example|invalid|local|localhost|onion|test)$)[a-z]{{2,}}"
)
_V4_INTERFACE = f"{IPV4}(?:/(?:3[0-2]|[12]?[0-9]))?"
_V6_INTERFACE = f"{IPV6}(?:/(?:12[0-8]|1[01][0-9]|[1-9]?[0-9]))?"
# A network has no host bits set, which is easy to say of whole octets and groups.
_V4_NETWORK = "|".join(
    r"\.".join([OCTET] * octets + ["0"] * (4 - octets)) + f"/{8 * octets}" for octets in range(5)
)
_V6_NETWORK = f"::/0|{IPV6}/128|" + "|".join(
    f"(?:{_HEX}{{1,4}}:){{1,{groups}}}:/{16 * groups}" for groups in range(1, 8)
)
_BASE64 = "(?:[A-Za-z0-9{0}]{{4}})*(?:[A-Za-z0-9{0}](?:[AQgw]=|[A-Za-z0-9{0}][AEIMQUYcgkosw048])=)?"
_COUNT = "[0-9]{1,6}"

PLAIN_DECIMAL = r"(?!-[0.]*$)-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?"
PLAIN_INTEGER = "(?:0|-?[1-9][0-9]{0,307})"
COMPLEX = rf"{PLAIN_DECIMAL}(?:(?:[+-][0-9]+(?:\.[0-9]+)?)?j)?"
DURATION = (
    f"-?P(?:{_COUNT}W|(?!$)(?:{_COUNT}Y)?(?:{_COUNT}M)?(?:{_COUNT}D)?"
    rf"(?:T(?!$)(?:{_COUNT}H)?(?:{_COUNT}M)?(?:{_COUNT}(?:\.{_COUNT})?S)?)?)"
)
BY_FORMAT = {
    "base64": _BASE64.format("+/"),
    "base64url": _BASE64.format("_-"),
    "email": _EMAIL,
    "name-email": _EMAIL,
    "fraction": f"{PLAIN_INTEGER}(?:/[1-9][0-9]{{0,307}})?",
    "ipvanyaddress": f"{IPV4}|{IPV6}",
    "ipv4interface": _V4_INTERFACE,
    "ipv6interface": _V6_INTERFACE,
    "ipvanyinterface": f"{_V4_INTERFACE}|{_V6_INTERFACE}",
    "ipv4network": _V4_NETWORK,
    "ipv6network": _V6_NETWORK,
    "ipvanynetwork": f"{_V4_NETWORK}|{_V6_NETWORK}",
}
"""By the name that pydantic gives the format."""
BASE64_OF_ASCII = (
    "(?:[A-Za-f][A-HQ-Xg-nw-z0-3][ABEFIJMNQRUVYZcdghklopstwx014589][A-Za-z0-9+/])*"
    "(?:[A-Za-f](?:[AQgw]=|[A-HQ-Xg-nw-z0-3][AEIMQUYcgkosw048])=)?"
)


def uuid(version: int) -> str:
    return f"{_HEX}{{8}}-{_HEX}{{4}}-{version}{_HEX}{{3}}-[89ABab]{_HEX}{{3}}-{_HEX}{{12}}"


def url(core: Core) -> str:
    """URLs that both RFC 3986 and the WHATWG parser take."""
    schemes = core.get("allowed_schemes")
    user = "(?:[A-Za-z0-9._~-]+(?::[A-Za-z0-9._~-]*)?@)?"
    host = rf"(?:(?:{_LABEL}\.)*{_LAST_LABEL}|{IPV4}|\[{IPV6}\])(?::{_PORT})?"
    names = [name.replace("+", r"\+") for name in schemes or () if name != "file"]
    forms = [f"(?:{'|'.join(names)})://{user}{host}{_URL_REST}"] if names else []
    if not schemes:
        forms.append(f"(?!file:)[a-z][a-z0-9+.-]*://{user}{host}{_URL_REST}")
    if not core.get("host_required"):
        if not schemes or "file" in schemes:
            forms.append(f"file:///{_URL_TEXT}")
        if not schemes:
            forms.append(f"(?:data|mailto|tel|urn):[A-Za-z0-9+]{_URL_TEXT}")
    return "|".join(forms)


def number_bounds(core: Core) -> str:
    """Look-aheads that keep a plain decimal within a core schema's bounds."""
    checks = ""
    for key, sign, inclusive in (("gt", "=", 0), ("ge", "=", 1), ("le", "!", 0), ("lt", "!", 1)):
        if (bound := core.get(key)) is not None:
            value = Decimal(str(bound))
            if value < 0:
                above = f"[0-9]|-(?!{_magnitude_above(value.copy_abs(), not inclusive)})"
            else:
                above = _magnitude_above(value.copy_abs(), bool(inclusive))
            checks += f"(?{sign}{above})"
    return checks


def _magnitude_above(bound: Decimal, inclusive: bool) -> str:
    whole, _, fraction = f"{bound:f}".partition(".")
    fraction = fraction.rstrip("0")
    forms = [f"[0-9]{{{len(whole) + 1}}}", rf"{whole}\.{fraction}0*[1-9]"]
    forms.append(f"(?=[0-9]{{{len(whole)}}}){_sorts_after(f'{whole}.{fraction}')}")
    if inclusive:
        forms.append(rf"{whole}\.{fraction}" if fraction else whole)
    return "|".join(forms)


def _sorts_after(text: str) -> str:
    """Beginnings whose first digit to differ from the text's is greater."""
    forms = [
        f"{text[:at].replace('.', '[.]')}[{int(digit) + 1}-9]"
        for at, digit in enumerate(text)
        if digit in "012345678"
    ]
    return f"(?:{'|'.join(forms) or '(?!)'})"


def temporal(core: Core) -> str:
    """A date, time or datetime. One with bounds is written in whole seconds, in one time zone."""
    kind = core["type"]
    bounds = {key: core[key] for key in ("gt", "ge", "lt", "le") if core.get(key) is not None}
    checks = "".join(_temporal_check(key, bound, kind) for key, bound in bounds.items())
    if when := core.get("now_op"):
        now = date.today() if kind == "date" else _now(core, future=when == "future")
        checks += _temporal_check("gt" if when == "future" else "lt", now, kind)
    if kind == "date":
        return checks + DATE
    zone = core.get("tz_constraint")
    offset = "Z" if checks else OFFSET
    if zone == "naive":
        offset = ""
    elif isinstance(zone, int):
        offset = f"{'[+]' if zone >= 0 else '-'}{abs(zone) // 3600:02}:{abs(zone) // 60 % 60:02}"
    clock = f"{HOUR_MINUTE}:[0-5][0-9]" if checks else CLOCK
    return f"{checks}{f'{DATE}T' if kind == 'datetime' else ''}{clock}{offset}"


def _now(core: Core, *, future: bool) -> datetime:
    """A schema is reused for up to an hour, and its output must still lie in the future then."""
    now = datetime.now(None if core.get("tz_constraint") == "naive" else UTC)
    return now + timedelta(hours=2 * future)


def _temporal_check(key: str, bound: date | time, kind: str) -> str:
    if isinstance(bound, time):
        bound = datetime.combine(date(2000, 1, 2), bound)
    inclusive = key in ("ge", "lt")
    if isinstance(bound, datetime):
        inclusive &= not bound.microsecond
        bound = bound.astimezone(UTC) if bound.tzinfo else bound
    text = bound.isoformat()[{"date": slice(10), "time": slice(11, 19)}.get(kind, slice(19))]
    return f"(?{'=' if key in ('gt', 'ge') else '!'}{_sorts_after(text)}{f'|{text}' * inclusive})"
