"""`guided check`: is a constraint enforceable, and where and why does a text fail it."""

import argparse
import json
import re
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

import guided
from guided.cli.constraint_options import add_constraint_options, constraint_from
from guided.cli.files import read_text, with_plain_newlines
from guided.cli.tokenizer_option import add_tokenizer_option, vocabulary_from

_SHOWN = 40
"""Characters shown on each side of a failure."""
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+\\?("?)|[][{},]')


@dataclass(frozen=True, slots=True)
class Failure:
    offset: int
    """In bytes of UTF-8."""
    line: int
    column: int
    path: str | None
    """A JSON pointer into the text, under a schema."""
    found: str
    expected: str
    excerpt: str
    hint: str | None


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "check",
        help="say whether a constraint is enforceable, and where a text fails it",
        description="Exits with 0 if all is well, 1 if the text fails, and 2 on any other error, "
        "such as a constraint that cannot be enforced.",
    )
    parser.add_argument("text", metavar="TEXT_FILE", nargs="?", help="or - for standard input")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_tokenizer_option(parser)
    add_constraint_options(parser)
    parser.set_defaults(run=_check)


def _check(args: argparse.Namespace) -> int:
    guide = guided.compile(constraint_from(args), vocabulary_from(args))
    report: dict[str, Any] = {"enforceable": not guide.unenforced, "unenforced": guide.unenforced}
    lines = [f"not enforced: {pointer}" for pointer in guide.unenforced]
    failure = None
    if args.text is None:
        lines.append("the rest is enforceable" if lines else "the constraint is enforceable")
    else:
        failure = _failure(guide, read_text(args.text))
        report |= {"accepted": failure is None, **(asdict(failure) if failure else {})}
        lines.append(_describe(failure, args.text) if failure else "the text is accepted")
    print(json.dumps(report) if args.json else "\n".join(lines))
    return 1 if failure else 0


def _failure(guide: "guided.Guide", saved: str) -> Failure | None:
    """An editor's line ends and final newline are no part of the text, unless they are wanted."""
    is_json = isinstance(guide.constraint, guided.JsonSchema)
    plain = with_plain_newlines(saved)
    text = plain.rstrip("\n\t ") if is_json else plain.rstrip("\n")
    mismatch = guide.mismatch(text)
    if mismatch is None or any(map(guide.accepts, (saved, plain, plain.removesuffix("\n")))):
        return None
    data = text.encode()
    before = data[: mismatch.offset].decode(errors="ignore")  # a character may fail halfway
    start, after = before.rpartition("\n")[2], text[len(before) :]
    expected = _expected(guide, data[: mismatch.offset], bytes(sorted(mismatch.expected)))
    shown = _visible(start[-_SHOWN:])
    ending = _visible(after.partition("\n")[0][:_SHOWN])
    return Failure(
        offset=mismatch.offset,
        line=before.count("\n") + 1,
        column=len(start) + 1,
        path=json_path(before) if is_json else None,
        found=repr(after[0]) if after else "the end of the text",
        expected=" or ".join(expected + ["the end of the text"] * mismatch.can_stop),
        excerpt=f"{shown}{ending}\n{' ' * len(shown)}^",
        hint=_hint(guide, text) if is_json else None,
    )


def _describe(failure: Failure, path: str) -> str:
    place = f"{path}: line {failure.line}, column {failure.column} (byte {failure.offset})"
    if failure.path is not None:
        place += f", at {failure.path or 'the root'}"
    lines = [f"{place}: found {failure.found}, expected {failure.expected}", failure.excerpt]
    return "\n".join([*lines, failure.hint] if failure.hint else lines)


def _visible(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _expected(guide: "guided.Guide", prefix: bytes, allowed: bytes) -> list[str]:
    """Where few bytes may follow, each with the text that it forces; else their ranges."""
    if len(allowed) <= 6:
        return [_forced(guide, prefix, bytes([byte])) for byte in allowed]
    ranges = []
    for _, run in groupby(enumerate(allowed), lambda pair: pair[1] - pair[0]):
        ends = [_byte(byte) for _, byte in run]
        ranges += ends if len(ends) < 3 else [f"{ends[0]} to {ends[-1]}"]
    return [f"one of {', '.join(ranges)}"]


def _forced(guide: "guided.Guide", prefix: bytes, forced: bytes) -> str:
    while len(forced) < _SHOWN:
        next_place = guide.mismatch(prefix + forced)
        if next_place is None or len(next_place.expected) != 1:
            break
        forced += bytes(next_place.expected)
    try:
        return repr(forced.decode())
    except UnicodeDecodeError:
        return _byte(forced[0])


def _byte(byte: int) -> str:
    return repr(chr(byte)) if byte < 128 else f"byte 0x{byte:02x}"


def _hint(guide: "guided.Guide", text: str) -> str | None:
    """A document may be valid, and yet not be written as outputs are."""
    try:
        respelled = json.dumps(json.loads(text, object_pairs_hook=_once), ensure_ascii=False)
    except (ValueError, RecursionError):
        return None
    form = guide.constraint.to_dict() | {"whitespace": "flexible"}
    for key_order, hint in (
        ("schema", "the document is valid, but its spacing or spelling is not an output's"),
        ("any", "the document is valid, but its keys are out of order; see --key-order any"),
    ):
        try:
            relaxed = guided.Constraint.from_dict(form | {"key_order": key_order})
            if guided.compile(relaxed, guide.vocabulary).accepts(respelled):
                return hint
        except guided.GuidedError:
            break
    return None


def _once(members: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(unique := dict(members)) < len(members):
        raise ValueError("a key is written twice")
    return unique


def json_path(prefix: str) -> str:
    """The JSON pointer of the value in which the beginning of a document ends."""
    path: list[int | str | None] = []  # None in an object whose next key is still to come
    for token in _JSON_TOKEN.finditer(prefix):
        if token[0] in "[{":
            path.append(0 if token[0] == "[" else None)
        elif token[0] in "]}":
            path.pop()
        elif token[0] == ",":
            path[-1] = path[-1] + 1 if isinstance(path[-1], int) else None
        elif token[1] and path and path[-1] is None:
            path[-1] = json.loads(token[0])
    steps = (str(step).replace("~", "~0").replace("/", "~1") for step in path if step is not None)
    return "".join(f"/{step}" for step in steps)
