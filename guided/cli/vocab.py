"""`guided vocab`: look into a tokenizer, compare two, or export one for llama2.c."""

import argparse
import sys
from itertools import zip_longest
from pathlib import Path
from typing import Any

import guided
from guided.cli.tables import print_report
from guided.errors import UsageError

_TOKENIZER_HELP = "a file, folder or hub name"
_NEVER_IN_UTF8 = {0xC0, 0xC1, *range(0xF5, 0x100)}
_SHOWN_DIFFERENCES = 20


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("vocab", help="show, compare or export a tokenizer's tokens")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    show = commands.add_parser("show", help="sum up a vocabulary, or list some of its tokens")
    show.add_argument("tokenizer", metavar="TOKENIZER", help=_TOKENIZER_HELP)
    show.add_argument("ids", metavar="ID", type=int, nargs="*", help="tokens to list")
    show.add_argument("--text", help="list the tokens of this text")
    show.set_defaults(run=_show)

    diff = commands.add_parser("diff", help="compare the bytes and stop tokens of two vocabularies")
    diff.add_argument("a", metavar="A", help=_TOKENIZER_HELP)
    diff.add_argument("b", metavar="B", help=_TOKENIZER_HELP)
    diff.add_argument("--exit-code", action="store_true", help="exit with 1 if they differ")
    diff.set_defaults(run=_diff)

    export = commands.add_parser("export", help="write llama2.c's tokenizer.bin")
    export.add_argument("tokenizer", metavar="TOKENIZER", help="SentencePiece-style BPE")
    export.add_argument("file", metavar="FILE", type=Path)
    export.set_defaults(run=_export)

    for command in (show, diff):
        command.add_argument(
            "--control-token",
            metavar="NAME=ID",
            type=_name_and_id,
            action="append",
            help="for a tiktoken rank file, which lists none; may be repeated",
        )
    for command in (show, diff, export):
        command.add_argument("--json", action="store_true", help="print one JSON object")


def _name_and_id(text: str) -> tuple[str, int]:
    name, _, token = text.rpartition("=")
    if not name or not token.isdecimal():
        raise argparse.ArgumentTypeError(f"expected NAME=ID, not {text!r}")
    return name, int(token)


def _load(source: str, args: argparse.Namespace) -> "guided.Vocabulary":
    controls = args.control_token and dict(args.control_token)
    return guided.Vocabulary.load(source, control_tokens=controls)


def _show(args: argparse.Namespace) -> None:
    vocabulary = _load(args.tokenizer, args)
    if args.ids or args.text is not None:
        ids = args.ids + vocabulary.encode_prompt(args.text or "")
        records = [_record(vocabulary, token) for token in ids]
        rows = [(r["id"], r["kind"], _label(r), r["hex"] or "") for r in records]
        print_report(args, {"tokens": records}, [("id", "kind", "token", "bytes"), *rows])
        return
    texts = [spelling for spelling in vocabulary.table.spellings() if spelling]
    missing = sorted(set(range(256)) - _NEVER_IN_UTF8 - set(vocabulary.data.tobytes()))
    stops = [_record(vocabulary, token) for token in vocabulary.stop_tokens]
    summary = {
        "size": len(vocabulary),
        "text_tokens": len(texts),
        "other_tokens": len(vocabulary) - len(texts),
        "partial_tokens": sum(text.decode(errors="ignore").encode() != text for text in texts),
        "longest_token_bytes": max(map(len, texts), default=0),
        "stop_tokens": vocabulary.stop_tokens,
        "stop_names": [stop["name"] for stop in stops],
        "dummy_space": vocabulary.dummy_space,
        "missing_bytes": missing,
        "fingerprint": vocabulary.fingerprint,
    }
    lines = [
        ("tokens", summary["size"]),
        ("text tokens", summary["text_tokens"]),
        ("control or unused", summary["other_tokens"]),
        ("with part of a character", summary["partial_tokens"]),
        ("longest, in bytes", summary["longest_token_bytes"]),
        ("stop tokens", ", ".join(f"{stop['id']} {_label(stop)}" for stop in stops) or "none"),
        ("dummy space", "yes" if vocabulary.dummy_space else "no"),
        ("bytes in no token", " ".join(map(_byte, missing)) or "none"),
        ("fingerprint", vocabulary.fingerprint),
    ]
    print_report(args, summary, lines)


def _diff(args: argparse.Namespace) -> int:
    pair = a, b = _load(args.a, args), _load(args.b, args)
    spellings = zip_longest(a.table.spellings(), b.table.spellings(), fillvalue=b"")
    different = [token for token, (in_a, in_b) in enumerate(spellings) if in_a != in_b]
    same = not different and a.stop_tokens == b.stop_tokens
    listed = [
        {"id": token, "a": _record_if_any(a, token), "b": _record_if_any(b, token)}
        for token in (different if args.json else different[:_SHOWN_DIFFERENCES])
    ]
    report = {
        "same": same,
        "sizes": [len(a), len(b)],
        "stop_tokens": [a.stop_tokens, b.stop_tokens],
        "different_ids": len(different),
        "differences": listed,
    }
    rows = [
        ("", "A", "B"),
        ("tokens", len(a), len(b)),
        ("stop tokens", *(", ".join(map(str, side.stop_tokens)) or "none" for side in pair)),
        *((f"id {row['id']}", _label(row["a"]), _label(row["b"])) for row in listed),
    ]
    print_report(args, report, rows)
    if not args.json:
        verdict = f"{len(different)} ids differ" if different else "only the stop tokens differ"
        more = "; --json lists them all" if len(listed) < len(different) else ""
        print("the vocabularies are the same" if same else verdict + more)
    return int(args.exit_code and not same)


def _export(args: argparse.Namespace) -> None:
    from guided.vocabulary.files import blaming
    from guided.vocabulary.formats.llama2c import fits_llama2c, write_llama2c

    vocabulary = guided.Vocabulary.load(args.tokenizer)
    if args.file.exists() and Path(args.tokenizer).exists() and args.file.samefile(args.tokenizer):
        raise UsageError(f"{args.file} is the tokenizer itself; give another file to write")
    with blaming(args.tokenizer):
        content = write_llama2c(vocabulary.table)
    size = args.file.write_bytes(content)
    if not fits_llama2c(vocabulary.table):
        print(
            "guided: note: llama2.c's code expects control tokens at ids 0 to 2 only, and the "
            "byte tokens from id 3; these ids are kept as they are, so adapt its constants",
            file=sys.stderr,
        )
    report = {"file": str(args.file), "tokens": len(vocabulary), "bytes": size}
    print_report(args, report, report.items())


def _record(vocabulary: "guided.Vocabulary", token: int) -> dict[str, Any]:
    spelling, name = vocabulary.token_bytes(token), vocabulary.control_name(token)
    kind = "text" if spelling else "control" if name else "unused"
    return {
        "id": token,
        "kind": "stop" if token in vocabulary.stop_tokens else kind,
        "name": name,
        "hex": spelling and spelling.hex(),
    }


def _record_if_any(vocabulary: "guided.Vocabulary", token: int) -> dict[str, Any] | None:
    return _record(vocabulary, token) if token < len(vocabulary) else None


def _label(record: Any) -> str:
    """Text in quotes, a control token's name bare. Neither can send the terminal a command."""
    if record is None:
        return "(none)"
    if record["hex"] is None:
        return repr(record["name"] or "(no name)")[1:-1]
    spelling = bytes.fromhex(record["hex"])
    try:
        return repr(spelling.decode())
    except UnicodeDecodeError:
        return repr(spelling)[1:]


def _byte(byte: int) -> str:
    return chr(byte) if 0x20 < byte < 0x7F else f"0x{byte:02x}"
