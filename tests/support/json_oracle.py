"""Judges JSON texts with the `jsonschema` package, and shares no code with `guided`.

The package is corrected where it departs from the specification: numbers are exact, patterns are
ECMA-262's, formats are checked, and nothing is fetched. A key written twice is invalid.
"""

import decimal
import json
from contextlib import ExitStack
from decimal import Decimal
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import jsonschema
import regex
from jsonschema import _keywords, _legacy_keywords, _utils
from referencing import Registry

_WORD = "A-Za-z0-9_"
_SPACE = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_CLASSES = {"d": "0-9", "w": _WORD, "s": _SPACE}
_OUTSIDE_CLASSES = {
    ".": r"[^\n\r\u2028\u2029]",
    "$": r"\Z",
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
    "[]": "(?!)",
    "[^]": "(?s:.)",
}
_ESCAPE = r"\\[pPu]\{[^}]*\}|\\u[0-9A-Fa-f]{4}|\\x[0-9A-Fa-f]{2}|\\c[A-Za-z]|\\."


def _translate_escape(escape):
    letter = escape[1]
    if letter.lower() in _CLASSES:
        return f"[{'^' * letter.isupper()}{_CLASSES[letter.lower()]}]"
    if escape.startswith(r"\u{"):
        return rf"\U{int(escape[3:-1], 16):08x}"
    if letter == "c" and len(escape) == 3:
        return rf"\x{ord(escape[2]) % 32:02x}"
    if len(escape) == 2 and letter.isalpha() and letter not in "bfnrtv":
        return letter
    return escape


def _translate_class(members):
    """In `regex`'s version 1, where a class may hold other classes."""
    atom = rf"{_ESCAPE}|."
    translated = []
    for match in regex.finditer(rf"(?s)({atom})(?:-({atom}))?", members):
        ends = [end for end in match.groups() if end]
        ends = [_translate_escape(end) if end[0] == "\\" else rf"\U{ord(end):08x}" for end in ends]
        is_range = not any(end.startswith(("[", r"\p", r"\P")) for end in ends)
        translated.append(("-" if is_range else r"\-").join(ends))
    return "".join(translated)


def _translate(match):
    token = match[0]
    if token in _OUTSIDE_CLASSES:
        return _OUTSIDE_CLASSES[token]
    if token[0] == "\\":
        return _translate_escape(token)
    return f"[{match[1]}{_translate_class(match[2])}]"


@cache
def ecma_regex(pattern):
    tokens = rf"(?s){_ESCAPE}|\[(\^?)((?:\\.|[^\]\\])*)\]|[.$]"
    return regex.compile(regex.sub(tokens, _translate, pattern), regex.VERSION1)


def _no_duplicates(pairs):
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("a key is written twice")
    return members


def _no_constants(name):
    raise ValueError(f"{name} is not JSON")


def _integer_if_whole(text):
    value = Decimal(text)
    return int(value) if value == value.to_integral_value() else value


def _with_nullable(schema):
    if schema.get("nullable") is True and isinstance(schema.get("type"), str | list):
        types = schema["type"]
        schema["type"] = [*([types] if isinstance(types, str) else types), "null"]
    return schema


def is_valid(schema, text):
    draft = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
    by_spelling = draft in (jsonschema.Draft3Validator, jsonschema.Draft4Validator)
    number = Decimal if by_spelling else _integer_if_whole
    try:
        instance = json.loads(
            text, parse_float=number, parse_constant=_no_constants, object_pairs_hook=_no_duplicates
        )
    except ValueError:
        return False
    validator = draft(
        json.loads(json.dumps(schema), parse_float=number, object_hook=_with_nullable),
        registry=Registry(),
        format_checker=jsonschema.Draft202012Validator.FORMAT_CHECKER,
    )
    ecma = SimpleNamespace(search=lambda pattern, string: ecma_regex(pattern).search(string))
    with ExitStack() as stack:
        stack.enter_context(decimal.localcontext(prec=10_000))
        for module in (_keywords, _legacy_keywords, _utils):
            stack.enter_context(patch.object(module, "re", ecma))
        return validator.is_valid(instance)
