"""Whole processes: the first mask of a new one, `import guided`, and each command."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.cases import TEKKEN
from benchmarks.report import print_table

_SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
_GUIDED = f"""
import guided
vocabulary = guided.Vocabulary.load({str(TEKKEN)!r})
guided.compile({_SCHEMA}, vocabulary).matcher().fill_mask(guided.new_bitmask(1, len(vocabulary)))
"""
_LLGUIDANCE = f"""
from llguidance import LLMatcher
from mistral_common.guidance.tokenizer import from_mistral_tokenizer
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
tokenizer = from_mistral_tokenizer(MistralTokenizer.from_file({str(TEKKEN)!r}))
LLMatcher(tokenizer, LLMatcher.grammar_from_json_schema({_SCHEMA})).compute_bitmask()
"""
_COMMAND = "from guided.cli import main\nif status := main():\n    raise SystemExit(status)"
# A child's own `ru_maxrss` would include this process's memory.
_REPORT_PEAK = (
    "import atexit, sys\nfrom benchmarks.memory import peak_bytes\n"
    "atexit.register(lambda: print(peak_bytes(), file=sys.stderr))\n"
)
_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def add_commands(subparsers: Any) -> None:
    for name, run, meaning in (
        ("startup", _startup, "a new process's first mask, beside llguidance's"),
        ("commands", _commands, "`import guided` and each command, as whole processes"),
    ):
        parser = subparsers.add_parser(name, help=meaning)
        parser.add_argument("--repeats", type=int, default=5, metavar="N")
        parser.set_defaults(run=run)


def _run(code: str, cache: str, *arguments: object, repeats: int = 1) -> tuple[float, float]:
    """The median of the seconds, and the peak in megabytes."""
    command = [sys.executable, "-c", _REPORT_PEAK + code, *map(str, arguments)]
    environment = {**os.environ, "GUIDED_CACHE_DIR": cache}
    environment.pop("NUMBA_CACHE_DIR", None)
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        seconds.append(time.perf_counter() - started)
        if done.returncode:
            raise SystemExit(done.stderr)
    return statistics.median(seconds), int(done.stderr.split()[-1]) / 1e6


def _startup(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as cache:
        runs = {
            "guided, empty cache": _run(_GUIDED, cache),
            "guided": _run(_GUIDED, cache, repeats=args.repeats),
            "llguidance": _run(_LLGUIDANCE, cache, repeats=args.repeats),
        }
    print_table(
        ["to the first tekken mask", "seconds", "peak MB", "ratio"],
        ([name, *run, run[0] / runs["llguidance"][0]] for name, run in runs.items()),
    )


def _commands(args: argparse.Namespace) -> None:
    sentencepiece = TEKKEN.with_name("tokenizer.model.v1")
    with tempfile.TemporaryDirectory() as folder:
        cache = str(Path(folder, "cache"))
        schema, short, long = (Path(folder, name) for name in ("schema", "short", "long"))
        schema.write_text(json.dumps({"type": "array", "items": _SCHEMA}))
        short.write_text(json.dumps([{"name": "Ada"}] * 10_000))
        long.write_text(json.dumps([{"name": "Ada"}] * 100_000))
        commands = {
            "--help": ["--help"],
            "check": ["check", "--schema", schema],
            "check, 170 kB": ["check", "--schema", schema, short],
            "check, 1.7 MB": ["check", "--schema", schema, long],
            "sample, 100": ["sample", "--schema", schema, "-n", 100],
            "sample, 1,000": ["sample", "--schema", schema, "-n", 1000],
            "generate": ["generate", _MODEL, "A digit: ", "--regex", "[0-9]"],
            "vocab show": ["vocab", "show", TEKKEN],
            "vocab diff": ["vocab", "diff", TEKKEN, TEKKEN],
            "vocab export": ["vocab", "export", sentencepiece, Path(folder, "tokenizer.bin")],
            "index build": ["index", "build", TEKKEN],
            "index list": ["index", "list"],
            "index verify": ["index", "verify"],
            "index clear": ["index", "clear"],
        }
        _run(_GUIDED, cache)
        rows = [["import guided", *_run("import guided", cache, repeats=args.repeats)]]
        for name, arguments in commands.items():
            rows.append(
                [f"guided {name}", *_run(_COMMAND, cache, *arguments, repeats=args.repeats)]
            )
    print_table(["process", "seconds", "peak MB"], rows)
