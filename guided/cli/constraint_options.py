"""The options by which every command is given its constraints."""

from __future__ import annotations

import argparse
from collections.abc import Callable

import guided
from guided.cli.files import read_text, with_plain_newlines
from guided.errors import GuidedError, UsageError


def add_constraint_options(
    parser: argparse.ArgumentParser, *, whitespace: str = "flexible"
) -> None:
    group = parser.add_argument_group("constraint")
    for name, metavar, meaning in (
        ("--regex", "PATTERN", "a Python regular expression that the whole text matches"),
        ("--choice", "TEXT", "one allowed text; repeat the option for each"),
        ("--schema", "FILE", "a JSON Schema"),
        ("--grammar", "FILE", "a Lark or GBNF grammar"),
    ):
        group.add_argument(name, action="append", default=[], metavar=metavar, help=meaning)
    group = parser.add_argument_group("with --schema")
    group.add_argument(
        "--whitespace",
        choices=["flexible", "compact", "spaced"],
        default=whitespace,
        help="between JSON tokens (default: %(default)s)",
    )
    group.add_argument(
        "--key-order",
        choices=["schema", "any"],
        default="schema",
        help="of an object's keys (default: %(default)s)",
    )
    group.add_argument(
        "--lenient", action="store_true", help="skip the keywords that cannot be enforced"
    )


def constraints_from(args: argparse.Namespace) -> list[guided.Constraint]:
    """One for each option, but for `--choice`, whose texts make one together."""
    constraints: list[guided.Constraint] = [guided.Regex(pattern) for pattern in args.regex]
    if args.choice:
        constraints.append(guided.Choice(args.choice))

    def schema_from_text(text: str) -> guided.Constraint:
        return guided.JsonSchema(
            text, whitespace=args.whitespace, key_order=args.key_order, lenient=args.lenient
        )

    constraints += [_from_file(path, schema_from_text) for path in args.schema]
    if args.grammar:
        from guided.constraints.grammar import grammar_from_text

        constraints += [_from_file(path, grammar_from_text) for path in args.grammar]
    return constraints


def constraint_from(args: argparse.Namespace) -> guided.Constraint:
    constraints = constraints_from(args)
    if len(constraints) != 1:
        raise UsageError(
            f"give one constraint, not {len(constraints)}: "
            "--regex PATTERN, --choice TEXT (repeated), --schema FILE or --grammar FILE"
        )
    return constraints[0]


def _from_file(path: str, make: Callable[[str], guided.Constraint]) -> guided.Constraint:
    text = with_plain_newlines(read_text(path))
    try:
        return make(text)
    except GuidedError as error:
        error.message = f"{path}: {error.message}"
        raise
