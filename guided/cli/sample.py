"""`guided sample`: random valid outputs, with no model."""

import argparse
import secrets
from typing import Any

import guided
from guided.cli.constraint_options import add_constraint_options, constraint_from
from guided.cli.tables import result_json
from guided.cli.tokenizer_option import add_tokenizer_option, vocabulary_from
from guided.errors import UsageError


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "sample",
        help="print random valid outputs, with no model",
        description="Walks at random under the constraint's masks, to show what it allows.",
    )
    parser.add_argument("-n", "--count", type=int, default=5, metavar="N", help="default: 5")
    parser.add_argument("--seed", type=int, metavar="N", help="makes the outputs repeatable")
    parser.add_argument("--max-tokens", type=int, metavar="N", help="each output's token budget")
    parser.add_argument("--json", action="store_true", help="print one JSON object per output")
    add_tokenizer_option(parser)
    add_constraint_options(parser, whitespace="spaced")  # a document on each line
    parser.set_defaults(run=_sample)


def _sample(args: argparse.Namespace) -> None:
    if args.count < 0:
        raise UsageError(f"--count must be 0 or more, not {args.count}")
    constraint = constraint_from(args)
    seed = secrets.randbits(32) if args.seed is None else args.seed
    model = guided.Model.random(vocabulary_from(args), seed)
    for _ in range(args.count):
        result = model.generate("", constraint, max_tokens=args.max_tokens)
        print(result_json(result, constraint) if args.json else result.text)
