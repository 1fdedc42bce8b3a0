"""`guided index`: fill, inspect and empty the cache."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

import guided
from guided.cli.constraint_options import add_constraint_options, constraints_from
from guided.cli.tables import print_report
from guided.errors import UsageError

if TYPE_CHECKING:
    from guided.store import Entry


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("index", help="build, inspect or clear the cached indexes")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, run, meaning in (
        ("build", _build, "compile the kernels, and store a tokenizer's index and costly masks"),
        ("list", _list, "list what the cache holds"),
        ("show", _show, "sum up the cache, or list what it holds for one tokenizer"),
        ("verify", _verify, "check every entry, and exit with 1 if one is damaged"),
        ("clear", _clear, "remove every entry, or those of one tokenizer"),
    ):
        command = commands.add_parser(name, help=meaning, description=meaning)
        command.set_defaults(run=run, tokenizer=None)
        if name != "list":
            count = None if name == "build" else "?"
            where = "a file, folder or hub name"
            command.add_argument("tokenizer", metavar="TOKENIZER", nargs=count, help=where)
        if name == "build":
            add_constraint_options(command)
        command.add_argument("--json", action="store_true", help="print JSON")


def _build(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from guided import store
    from guided.engine import jit
    from guided.engine.engine import Binding
    from guided.engine.stored_index import save_index
    from guided.matching.stored_masks import save_masks

    constraints = constraints_from(args)
    vocabulary = guided.Vocabulary.load(args.tokenizer)
    print(f"guided: indexing {len(vocabulary):,} tokens", file=sys.stderr)
    stored = save_index(Binding.of(vocabulary).engine.arena, vocabulary)
    counts = [
        save_masks(guided.compile(constraint, vocabulary))
        for constraint in tqdm(constraints, "looking for costly masks", leave=False, disable=None)
    ]
    kernels = jit.cache_path()
    if not stored or None in counts or kernels is None or not kernels.exists():
        raise UsageError(
            f"cannot write to the cache in {store.cache_folder()}; "
            "free some space, or set GUIDED_CACHE_DIR to a folder of your own"
        )
    report = {
        "folder": str(store.cache_folder()),
        "kernels": str(kernels),
        "vocabulary": vocabulary.fingerprint,
        "tokens": len(vocabulary),
        "constraints": len(constraints),
        "masks": sum(filter(None, counts)),
    }
    print_report(args, report, report.items())


def _entries(args: argparse.Namespace) -> "list[Entry]":
    from guided import store

    if store.private_folder("store") is None:
        print(
            f"guided: the cache in {store.cache_folder()} is not used: its folders must be "
            "readable, belong to you or to root, and be writable by nobody else",
            file=sys.stderr,
        )
    if args.tokenizer is None:
        return store.entries()
    fingerprint = guided.Vocabulary.load(args.tokenizer).fingerprint
    return [
        entry for entry in store.entries() if entry.description.get("vocabulary") == fingerprint
    ]


def _print_entries(args: argparse.Namespace, entries: "list[Entry]") -> None:
    records = [
        {"key": entry.key, "bytes": entry.size, "intact": entry.intact, **entry.description}
        for entry in entries
    ]
    rows = [("kind", "size", "holds")] + [
        (
            str(entry.description.get("kind", "entry")) if entry.intact else "DAMAGED",
            f"{entry.size / 1e6:.2f} MB",
            _contents(entry),
        )
        for entry in entries
    ]
    print_report(args, {"entries": records}, rows if entries else [("nothing is cached",)])


def _contents(entry: "Entry") -> str:
    facts = {name: value for name, value in entry.description.items() if name != "kind"}
    if "vocabulary" in facts:
        facts["vocabulary"] = str(facts["vocabulary"])[:12]
    return ascii(", ".join(f"{name} {value}" for name, value in facts.items()) or entry.key)[1:-1]


def _list(args: argparse.Namespace) -> None:
    _print_entries(args, _entries(args))


def _show(args: argparse.Namespace) -> None:
    from guided import store

    entries = _entries(args)
    if args.tokenizer is not None:
        _print_entries(args, entries)
        return
    report = {
        "folder": str(store.cache_folder()),
        "entries": len(entries),
        "bytes": sum(entry.size for entry in entries),
        "max_bytes": store.MAX_BYTES,
    }
    print_report(args, report, report.items())


def _verify(args: argparse.Namespace) -> int:
    from guided import store

    entries = _entries(args)
    damaged = [entry.key for entry in entries if not entry.intact]
    damaged += [] if store.is_readable() else ["the database"]
    report = {"entries": len(entries), "damaged": damaged}
    rows = [("entries", len(entries)), *(("damaged", ascii(key)[1:-1]) for key in damaged)]
    print_report(args, report, rows)
    if damaged:
        print("guided: what is damaged is never used, and is rebuilt when needed", file=sys.stderr)
    return int(bool(damaged))


def _clear(args: argparse.Namespace) -> None:
    from guided import store

    entries = _entries(args)
    if not (store.clear() if args.tokenizer is None else all(store.remove(e.key) for e in entries)):
        raise UsageError(f"cannot change the cache in {store.cache_folder()}; check who owns it")
    report = {"removed": len(entries)}
    print_report(args, report, report.items())
