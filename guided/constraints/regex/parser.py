"""Reads a pattern of Python's or of ECMA-262's into a tree.

The standard library's parser knows neither ECMA-262 nor `\\p`, keeps no offsets, and takes longer
than all the rest of a first mask.
"""

import re
from dataclasses import dataclass
from typing import Final

from guided.constraints.regex import atoms
from guided.constraints.regex.atoms import ALL_DIGITS, ASCII, ECMA, IGNORE_CASE, VERBOSE
from guided.constraints.regex.tree import (
    UNBOUNDED,
    Chars,
    Literal,
    Look,
    Loop,
    Tree,
    alternatives,
    as_chars,
    loop,
    series,
)
from guided.constraints.work import Work
from guided.errors import InvalidConstraintError, UnsupportedError

GREEDY_ONLY: Final = 1 << 18
"""Refuse lazy quantifiers, for a caller to whom they would mean a shortest match."""

FLAG_LETTERS: Final = {
    "i": IGNORE_CASE,
    "m": atoms.MULTILINE,
    "s": atoms.DOT_ALL,
    "x": VERBOSE,
    "a": ASCII,
    "u": ALL_DIGITS,
}

_TEXT, _ATOM, _QUANTIFIER, _OPEN, _CLOSE, _BAR, _SKIPPED, _UNFINISHED = range(1, 9)


def _tokens(*, ecma: bool, verbose: bool) -> re.Pattern[str]:
    escape = atoms.ECMA_ESCAPE if ecma else atoms.PYTHON_ESCAPE
    class_start = r"\[" if ecma else r"\[\^?+\]?+"
    counts = r"\{[0-9]+(?:,[0-9]*)?\}" if ecma else r"\{(?:[0-9]+|[0-9]*,[0-9]*)\}"
    blanks = r" \t\n\r\f\v" if verbose else ""
    kinds = (
        rf"[^\\\[(){{|.^$*+?{blanks}{'#' * verbose}]+|(?!{counts})\{{",
        rf"[.^$]|{class_start}(?:[^\]\\]|\\.)*+\]|{escape}",
        rf"(?:[*+?]|{counts})[?+]?",
        r"\((?!\?#)(?:\?(?:<?[=!]|>|P?<[^>]*>|[a-zA-Z]*(?:-[a-zA-Z]*)?[:)]|P=|.?))?",
        r"\)",
        r"\|",
        r"\(\?#(?:[^)\\]|\\.)*+\)" + (rf"|[{blanks}]+|#(?:[^\n\\]|\\.)*+" if verbose else ""),
        ".",
    )
    return re.compile("|".join(f"({kind})" for kind in kinds), re.DOTALL)


_TOKENS = {
    ECMA * ecma | VERBOSE * verbose: _tokens(ecma=ecma, verbose=verbose).match
    for ecma in (False, True)
    for verbose in (False, True)
}
COUNTS: Final = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_LOOKS = ("(?=", "(?!", "(?<=", "(?<!")
_INLINE_FLAGS = re.compile(r"\(\?([aimsux]*)(?:-([imsx]+))?[:)]")
_PROPERTIES = re.compile(r"\\[pP](?:\{[^{}]*\}|.)")

# The work of a token, of a character in it, and of listing a property, in units of `Work`.
_TOKEN_WORK, _CHARACTER_WORK, _PROPERTY_WORK = 12, 4, 100_000
_CASELESS_WORK, _FOLDING_WORK = 30, 10_000


@dataclass(slots=True)
class _Group:
    opening: str
    offset: int
    flags: int
    branches: list[Tree]
    items: list[Tree]


def parse(pattern: str, flags: int, work: Work) -> Tree:
    work.spend(len(pattern) * _CHARACTER_WORK)
    if "\\p" in pattern or "\\P" in pattern:
        work.spend(len(set(_PROPERTIES.findall(pattern))) * _PROPERTY_WORK)
    return _Parser(pattern, work).parse(flags)


class _Parser:
    __slots__ = ("atoms", "last_lazy", "names", "pattern", "work")

    def __init__(self, pattern: str, work: Work) -> None:
        self.pattern = pattern
        self.work = work
        self.names: set[str] = set()
        self.last_lazy = -1
        self.atoms: dict[tuple[str, int], Tree] = {}

    def parse(self, flags: int) -> Tree:
        pattern, spend = self.pattern, self.work.spend
        group = _Group("", 0, flags, [], [])
        outer: list[_Group] = []
        end = 0
        previous = _BAR
        while match := _TOKENS[group.flags & (ECMA | VERBOSE)](pattern, end):
            spend(_TOKEN_WORK)
            offset, end, token, kind = end, match.end(), match[0], match.lastindex or 0
            if kind == _ATOM:
                group.items.append(self._atom(token, group.flags, offset))
            elif kind == _TEXT:
                group.items += literal_items(token, group.flags, self.work)
            elif kind == _QUANTIFIER:
                self._repeat_last(group, previous, token, offset)
            elif kind == _BAR:
                group.branches.append(series(group.items))
                group.items = []
            elif kind == _OPEN and token[-1] == ")":
                if outer or group.branches or group.items:
                    raise InvalidConstraintError(
                        f"move {token} to the start of the pattern, or write {token[:-1]}:...)",
                        offset=offset,
                    )
                group.flags = _with_flags(group.flags, token, offset)
            elif kind == _OPEN:
                outer.append(group)
                if len(outer) > self.work.limits.max_depth:
                    raise self.work.limits.exceeded("max_depth")
                group = _Group(token, offset, self._inner_flags(token, group.flags, offset), [], [])
            elif kind == _CLOSE and outer:
                tree = self._close(group)
                group = outer.pop()
                group.items.append(tree)
            elif kind == _SKIPPED:
                continue
            else:
                raise _unpaired(token, offset)
            previous = kind
        if outer:
            raise _unpaired("(", group.offset)
        return self._close(group)

    def _atom(self, token: str, flags: int, offset: int) -> Tree:
        tree = self.atoms.get((token, flags))
        if tree is None:
            try:
                tree = self.atoms[token, flags] = atoms.atom(token, flags)
            except (InvalidConstraintError, UnsupportedError) as error:
                error.offset = offset + (error.offset or 0)
                raise
            if isinstance(tree, Chars):
                self.work.spend_on_class(tree.ranges)
                if flags & IGNORE_CASE:
                    self.work.spend(_FOLDING_WORK)
        return tree

    def _repeat_last(self, group: _Group, previous: int, token: str, offset: int) -> None:
        items = group.items
        if previous not in (_TEXT, _CLOSE) and not (previous == _ATOM and items[-1].plain):
            raise InvalidConstraintError(
                f"{token} has nothing to repeat; put a group before it, or escape it",
                offset=offset,
            )
        item = items.pop()
        if previous == _TEXT and isinstance(item, Literal) and item.longest > 1:
            items.append(Literal(item.text[:-1]))
            item = Literal(item.text[-1])
        manner = token[-1] if len(token) > 1 and token[-1] != "}" else ""
        least, most = COUNTS.get(token[0]) or _counts(token.rstrip("?+"), offset)
        if manner == "?" and least != most:
            self.last_lazy = offset
            if group.flags & GREEDY_ONLY:
                raise UnsupportedError(
                    "a lazy quantifier has no meaning here, where every match counts; "
                    "exclude the ending instead, as in (?:(?!END).)*END",
                    offset=offset,
                )
        tree = loop(item, least, most)
        items.append(_possessive(tree, offset) if manner == "+" else tree)

    def _inner_flags(self, opening: str, flags: int, offset: int) -> int:
        if opening in ("(", "(?:", "(?>"):
            return flags
        if opening in _LOOKS:
            return flags | ALL_DIGITS if opening[-1] == "!" else flags
        if opening in ("(?P=", "(?("):
            raise atoms.back_reference(offset)
        if opening[-1] == ">" and (opening[2] == "P" or flags & ECMA):
            name = opening[opening.index("<") + 1 : -1]
            if flags & ECMA:
                name = name.replace("$", "_")
            elif name in self.names:
                name = ""
            if not name.isidentifier():
                raise InvalidConstraintError(
                    "a group's name must be an identifier that no other group has", offset=offset
                )
            self.names.add(name)
            return flags
        return _with_flags(flags, opening, offset)

    def _close(self, group: _Group) -> Tree:
        tree = series(group.items)
        if group.branches:
            tree = merge_branches([*group.branches, tree], self.work)
        if group.opening in _LOOKS:
            behind = "<" in group.opening
            if behind and tree.shortest != tree.longest and not group.flags & ECMA:
                raise InvalidConstraintError(
                    "Python's look-behind needs a fixed width; write one for each width",
                    offset=group.offset,
                )
            return Look(tree, behind=behind, negated=group.opening[-1] == "!")
        if group.opening == "(?>":
            if self.last_lazy > group.offset and tree.shortest != tree.longest:
                raise _not_backtracking(group.offset)
            return _possessive(tree, group.offset)
        return tree


def literal_items(text: str, flags: int, work: Work) -> list[Tree]:
    if not flags & IGNORE_CASE:
        return [Literal(text)]
    work.spend(len(text) * _CASELESS_WORK)
    return [atoms.caseless(character, flags) for character in text]


def merge_branches(branches: list[Tree], work: Work) -> Tree:
    """`alternatives`, with the work of merging classes counted."""
    if len(branches) == 1:
        return branches[0]
    for branch in branches:
        if isinstance(branch, Chars):
            work.spend(len(branch.ranges))
    return alternatives(branches)


def _with_flags(flags: int, opening: str, offset: int) -> int:
    letters = _INLINE_FLAGS.fullmatch(opening)
    added, removed = (letters[1], letters[2] or "") if letters else ("", "")
    if (
        not (added or removed)
        or {"a", "u"} <= set(added)
        or set(added) & set(removed)
        or (removed and opening[-1] == ")")
    ):
        raise InvalidConstraintError(
            f"{opening} opens no known kind of group; correct it, or write the bracket as \\(",
            offset=offset,
        )
    if "u" in added:
        flags &= ~ASCII
    for letter in added:
        flags |= FLAG_LETTERS[letter]
    for letter in removed:
        flags &= ~FLAG_LETTERS[letter]
    return flags


def _counts(braces: str, offset: int) -> tuple[int, int | None]:
    low, comma, high = braces[1:-1].partition(",")
    least = count(low)
    most = least if not comma else count(high) if high else None
    if most is not None and most < least:
        raise InvalidConstraintError(f"put the smaller count of {braces} first", offset=offset)
    return least, most


def count(digits: str) -> int:
    """A number of repetitions. One too long to convert is beyond any output anyway."""
    digits = digits.lstrip("0")
    return int(digits or 0) if len(digits) < 19 else UNBOUNDED


def _possessive(tree: Tree, offset: int) -> Tree:
    """The tree, matched greedily and with no backtracking."""
    if tree.shortest == tree.longest:
        return tree
    if not (isinstance(tree, Loop) and (chars := as_chars(tree.item))):
        raise _not_backtracking(offset)
    no_more = Look(chars, behind=False, negated=True)
    if tree.most is None:
        return series([tree, no_more])
    fewer = series([loop(chars, tree.least, tree.most - 1), no_more])
    return alternatives([loop(chars, tree.most, tree.most), fewer])


def _not_backtracking(offset: int) -> UnsupportedError:
    return UnsupportedError(
        "an atomic group or possessive quantifier is enforced only on a greedy run of one class, "
        "or on a fixed width; use a plain one",
        offset=offset,
    )


def _unpaired(token: str, offset: int) -> InvalidConstraintError:
    return InvalidConstraintError(
        f"this {token} is never completed; complete it, or write it as \\{token}"
        if token != ")"
        else "this ) closes no group; remove it, or write it as \\)",
        offset=offset,
    )
