"""The meaning of one token of a pattern that is no group or quantifier: class, escape or anchor.

Offsets in errors count from the start of the token.
"""

import re
import sys
import unicodedata
from functools import lru_cache
from typing import Final

from guided.constraints.regex import classes
from guided.constraints.regex.tree import (
    ANY_CHARACTER,
    END,
    END_OR_LAST_NEWLINE,
    START,
    Alternatives,
    Chars,
    Literal,
    Look,
    Series,
    Tree,
)
from guided.errors import InvalidConstraintError, UnsupportedError
from guided.terms.characters import CodePoints, complement, union

# Plain integers, since arithmetic on `re.RegexFlag` takes longer than parsing a token.
IGNORE_CASE: Final = int(re.IGNORECASE)
MULTILINE: Final = int(re.MULTILINE)
DOT_ALL: Final = int(re.DOTALL)
VERBOSE: Final = int(re.VERBOSE)
ASCII: Final = int(re.ASCII)
ALL_DIGITS: Final = 1 << 16
"""`\\d` is not narrowed to 0-9: the pattern says `(?u)`, or narrowing would widen a negation."""
ECMA: Final = 1 << 17

_HEX = "[0-9a-fA-F]"
_NAME = r"\{[^{}]*\}"
_SHARED_ESCAPES = rf"x{_HEX}{{2}}|u{_HEX}{{4}}|[pP](?:{_NAME}|[A-Z])|[0-7]{{3}}|0[0-7]?|."
PYTHON_ESCAPE: Final = rf"\\(?:U{_HEX}{{8}}|N{_NAME}|{_SHARED_ESCAPES})"
ECMA_ESCAPE: Final = (
    rf"\\(?:u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}|u\{{{_HEX}+\}}|c[a-zA-Z]"
    rf"|{_SHARED_ESCAPES})"
)


def _class_item(escape: str) -> re.Pattern[str]:
    member = rf"\\[0-7]{{1,3}}|{escape}|."
    return re.compile(f"({member})(?:-({member}))?", re.DOTALL)


_PYTHON_ITEM, _ECMA_ITEM = _class_item(PYTHON_ESCAPE), _class_item(ECMA_ESCAPE)
_CONTROLS = dict(zip("abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
_PYTHON_ANCHORS = {"A": START, "Z": END} | ({"z": END} if sys.version_info >= (3, 14) else {})
# ECMA-262's Unicode mode gives these no meaning, and schemas made from other languages use them.
_ECMA_ANCHORS = {"A": START, "Z": END, "z": END}
_LONGEST_CACHED = 200


def atom(token: str, flags: int) -> Tree:
    return _cached_atom(token, flags) if len(token) <= _LONGEST_CACHED else _atom(token, flags)


def back_reference(offset: int) -> UnsupportedError:
    return UnsupportedError(
        "a reference to a group is not regular, and cannot be enforced; "
        "write out the alternatives instead",
        offset=offset,
    )


def _atom(token: str, flags: int) -> Tree:
    first = token[0]
    if first == "[" and len(token) > 1:
        return Chars(_bracketed(token, flags))
    if first == "\\":
        return _escape_outside_class(token, flags)
    if first == ".":
        return ANY_CHARACTER if flags & DOT_ALL else _within_line(flags & ECMA)
    if first in "^$":
        if flags & MULTILINE:
            return Look(_within_line(flags & ECMA), behind=first == "^", negated=True)
        return START if first == "^" else END if flags & ECMA else END_OR_LAST_NEWLINE
    return caseless(token, flags)


_cached_atom = lru_cache(maxsize=1024)(_atom)


@lru_cache(maxsize=1024)
def caseless(character: str, flags: int) -> Tree:
    """The character, in every case that the flags allow."""
    itself = ((ord(character), ord(character)),)
    variants = _fold(itself, flags)
    return Literal(character) if variants == itself else Chars(variants)


def _within_line(ecma: int) -> Chars:
    return Chars(complement(classes.ECMA_LINE_ENDS if ecma else ((10, 10),)))


def _fold(ranges: CodePoints, flags: int) -> CodePoints:
    if not flags & IGNORE_CASE:
        return ranges
    ascii_only, ecma = bool(flags & ASCII), bool(flags & ECMA)
    return classes.with_case_variants(ranges, ascii_only=ascii_only, ecma=ecma)


def _escape_outside_class(token: str, flags: int) -> Tree:
    name = token[1:]
    if anchor := (_ECMA_ANCHORS if flags & ECMA else _PYTHON_ANCHORS).get(name):
        return anchor
    if name in ("b", "B"):
        return _word_boundary(flags, wanted=name == "b")
    if (len(name) == 1 and name in "123456789") or (name == "k" and flags & ECMA):
        raise back_reference(0)
    meaning = _member(token, flags, 0)
    return caseless(chr(meaning), flags) if isinstance(meaning, int) else Chars(meaning)


def _word_boundary(flags: int, *, wanted: bool) -> Tree:
    word = Chars(_shorthand("w", flags))
    after_word = Look(word, behind=True, negated=False)
    after_other = Look(word, behind=True, negated=True)
    boundary = Alternatives(
        [
            Series([after_word, Look(word, behind=False, negated=wanted)]),
            Series([after_other, Look(word, behind=False, negated=not wanted)]),
        ]
    )
    if wanted or flags & ECMA or re.match(r"\B", ""):
        return boundary
    # Before 3.14, Python's \B does not match in the empty text.
    return Series([Look(Series([START, END]), behind=False, negated=True), boundary])


def _bracketed(token: str, flags: int) -> CodePoints:
    negated = token[1] == "^"
    if negated:
        flags |= ALL_DIGITS
    listed: list[tuple[int, int]] = []
    named: dict[int, CodePoints] = {}  # by identity, so that repeating a large class costs nothing
    items = _ECMA_ITEM if flags & ECMA else _PYTHON_ITEM
    for item in items.finditer(token, 1 + negated, len(token) - 1):
        low, high = item.groups()
        if len(low) == 1 and (high is None or (len(high) == 1 and low <= high)):
            listed.append((ord(low), ord(high or low)))
            continue
        first = _member(low, flags, item.start())
        last = first if high is None else _member(high, flags, item.start(2))
        if isinstance(first, int) and isinstance(last, int) and first <= last:
            listed.append((first, last))
            continue
        if high is not None:
            if not flags & ECMA or (isinstance(first, int) and isinstance(last, int)):
                raise InvalidConstraintError(
                    f"{item[0]} is not a range; put its ends in order, or write the dash as \\-",
                    offset=item.start(),
                )
            listed.append((ord("-"), ord("-")))
        for end in (first, last):
            if isinstance(end, int):
                listed.append((end, end))
            else:
                named[id(end)] = end
    ranges = _fold(union(listed), flags)
    if named:
        ranges = union(ranges, *named.values())
    return complement(ranges) if negated else ranges


def _member(text: str, flags: int, offset: int) -> int | CodePoints:
    """The code point, or the class, that a character or an escape stands for."""
    if len(text) == 1:
        return ord(text)
    meaning = _escape(text[1], text[2:], flags)
    if meaning is None:
        raise InvalidConstraintError(
            f"{text} is not an escape that this dialect knows; correct it, "
            "or write a backslash as \\\\",
            offset=offset,
        )
    return meaning


@lru_cache(maxsize=256)
def _escape(letter: str, argument: str, flags: int) -> int | CodePoints | None:
    if not (letter.isascii() and letter.isalnum()):
        return ord(letter)
    if letter in _CONTROLS:
        return _CONTROLS[letter]
    if letter in "dsw":
        return _shorthand(letter, flags)
    if letter in "DSW":
        return complement(_shorthand(letter.lower(), flags | ALL_DIGITS))
    if letter in "01234567":
        code = int(letter + argument, 8)
        return code if code <= 0xFF else None
    if not argument:
        return None
    if letter in "pP":
        ranges = classes.unicode_property(argument.strip("{}"))
        if ranges is None:
            return None
        return _fold(ranges, flags) if letter == "p" else complement(_fold(ranges, flags))
    if letter == "c":
        return ord(argument) % 32
    if letter == "N":
        try:
            return ord(unicodedata.lookup(argument[1:-1]))
        except (KeyError, TypeError, UnicodeError):
            return None
    high, _, low = argument.strip("{}").partition("\\u")
    code = int(high, 16)
    if low:
        code = 0x10000 + (code - 0xD800 << 10) + int(low, 16) - 0xDC00
    return code if code <= sys.maxunicode else None


def _shorthand(letter: str, flags: int) -> CodePoints:
    if flags & ECMA:
        return _fold(classes.ECMA_SHORTHANDS[letter], flags)
    if flags & ASCII or (letter == "d" and not flags & ALL_DIGITS):
        return classes.ASCII_SHORTHANDS[letter]
    return classes.unicode_shorthand(letter)
