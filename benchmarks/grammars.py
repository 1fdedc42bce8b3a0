"""The example grammars beside other engines, and step times deep into long outputs."""

import argparse
import timeit
from array import array
from pathlib import Path
from typing import Any

import numpy as np

import guided
from benchmarks.cases import Case
from benchmarks.engines import ENGINES
from benchmarks.measure import add_engine_options, feed, run_engines
from benchmarks.report import print_comparison, print_table

EXAMPLES = Path(__file__).parents[1] / "examples" / "grammars"
NAMES = ["arithmetic", "language", "sql"]
LENGTHS = [1_000, 10_000]
_WARM_UPS = {
    "lark": Case("warm-up", "lark", 'start: "yes" | "no"', ["no"]),
    "gbnf": Case("warm-up", "gbnf", 'root ::= "yes" | "no"', ["no"]),
}
"""Engines import their readers on first use."""
_WINDOW = 500
"""The steps before each length, over which the mean is taken."""


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("grammars", help="the example grammars, in Lark and in GBNF")
    add_engine_options(parser)
    parser.set_defaults(run=_compare)
    parser = subparsers.add_parser("grammar-growth", help="steps after 1,000 and 10,000 tokens")
    parser.set_defaults(run=_growth)


def _example(name: str, kind: str) -> Case:
    texts = (EXAMPLES / "texts" / f"{name}.txt").read_text(encoding="utf-8").strip().split("\n\n")
    return Case(name, kind, (EXAMPLES / f"{name}.{kind}").read_text(encoding="utf-8"), texts)


def _compare(args: argparse.Namespace) -> None:
    # Each notation gets fresh processes, or the second would reuse the masks of the first.
    for kind in ("lark", "gbnf"):
        print(f"## {kind}\n")
        cases = [_WARM_UPS[kind], *(_example(name, kind) for name in NAMES)]
        outcomes = {engine: results[1:] for engine, results in run_engines(cases, args).items()}
        print_comparison(outcomes)
        print_table(
            ["grammar", "engine", "status", "mean step µs", "first mask ms"],
            (
                [
                    one.id,
                    engine,
                    one.status,
                    np.mean(one.steps_ns or 0) / 1e3,
                    one.first_mask_ns / 1e6,
                ]
                for engine, results in outcomes.items()
                for one in results
            ),
        )
    print("## Reading Lark's notation, once warm\n")
    print_table(
        ["grammar", "guided's reading and lowering, ms", "lark's loader alone (not used), ms"],
        ([name, *_reading_times(_example(name, "lark").constraint)] for name in NAMES),
    )


def _reading_times(text: str) -> list[float]:
    from lark.load_grammar import load_grammar

    def least_ms(action: Any) -> float:
        return min(timeit.repeat(action, number=1, repeat=5)) * 1e3

    return [
        least_ms(lambda: guided.Lark(text).lower(guided.Limits())),
        least_ms(lambda: load_grammar(text, "<string>", [], False)),
    ]


def _long_cases() -> list[Case]:
    count = max(LENGTHS)
    arithmetic, language, sql = (_example(name, "lark") for name in NAMES)
    ambiguous = 'start: e\ne: e "+" e | NUMBER\n%import common.NUMBER'
    grammars_and_texts = {
        "arithmetic, flat": (arithmetic.constraint, " + ".join(arithmetic.accept * (count // 100))),
        "arithmetic, nested": (arithmetic.constraint, "2 * (x + " * count),
        "language, flat": (language.constraint, "\n".join(language.accept * (count // 100))),
        "language, nested": (language.constraint, "while x < 10 {\n  x += f(x);\n" * count),
        "sql, flat": (sql.constraint, "SELECT id FROM orders WHERE price > 5 UNION " * count),
        "sql, nested": (sql.constraint, "SELECT id FROM orders WHERE id IN (" * count),
        'e: e "+" e | NUMBER': (ambiguous, "12+" * count),
    }
    return [
        Case(name, "lark", grammar, [text]) for name, (grammar, text) in grammars_and_texts.items()
    ]


def _growth(args: argparse.Namespace) -> None:
    engine = ENGINES["guided"]()
    rows = []
    for case in _long_cases():
        tokens = engine.vocabulary.encode(case.accept[0])[: max(LENGTHS)]
        steps_ns = array("q")
        feed(engine, engine.start(engine.compile(case)), tokens, steps_ns)
        if len(steps_ns) <= max(LENGTHS):
            raise SystemExit(f"{case.id}: token {len(steps_ns)} was not allowed")
        rows.append([case.id, *(np.mean(steps_ns[n - _WINDOW : n]) / 1e3 for n in LENGTHS)])
    print_table(["output", *(f"mean step µs at {n:,} tokens" for n in LENGTHS)], rows)
