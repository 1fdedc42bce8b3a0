"""`--tokenizer`, for the commands that also work without one."""

import argparse

import guided

_ASCII_WEIGHT = 16


def add_tokenizer_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tokenizer",
        metavar="TOKENIZER",
        help="a file, folder or hub name (default: one token for each byte)",
    )


def vocabulary_from(args: argparse.Namespace) -> "guided.Vocabulary":
    if args.tokenizer is not None:
        return guided.Vocabulary.load(args.tokenizer)
    # Printable ASCII has many ids, so that random texts are mostly legible.
    tokens = [bytes([byte]) for byte in [*range(256), *list(range(32, 127)) * _ASCII_WEIGHT]]
    return guided.Vocabulary.from_bytes([*tokens, None], [len(tokens)])
