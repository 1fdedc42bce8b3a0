"""The `guided` command."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import guided
from guided.errors import GuidedError

# Each module has `add_commands(subparsers)`, and imports what is heavy only when its command runs.
# A command's `run(args)` returns the exit status, or None for success.
_COMMAND_MODULES: list[str] = [
    "generate",
    "check",
    "sample",
    "index",
    "vocab",
]


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="guided", description="Exact, fast constrained decoding for language models."
    )
    parser.add_argument("--version", action="version", version=f"guided {guided.__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMAND_MODULES:
        import_module(f"guided.cli.{name}").add_commands(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Files and pipes get UTF-8 in any locale: an escape there would change the text.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        status: int | None = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (GuidedError, OSError) as error:
        print("guided: error:", *str(error).splitlines(), file=sys.stderr)
        return 2
    return status or 0
