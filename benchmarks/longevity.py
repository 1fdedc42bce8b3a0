"""One process that meets a great many constraints: does memory level off, and do masks hold?"""

import argparse
import random
from typing import Any

import guided
from benchmarks.cases import tekken
from benchmarks.memory import peak_bytes
from benchmarks.report import print_table

_REPORTS = 10


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("longevity", help="memory over many distinct constraints")
    parser.add_argument("--count", type=int, default=200_000)
    parser.set_defaults(run=_run)


def _case(number: int) -> tuple[Any, str]:
    if number % 2:
        return guided.Regex(f"r{number}-[a-z]{{1,{3 + number % 40}}}"), f"r{number}-abc"
    properties = {
        f"name{number}": {"type": "string", "pattern": f"^{number}"},
        "size": {"type": "integer", "maximum": number},
    }
    return {"type": "object", "properties": properties}, f'{{"name{number}": "{number} a"}}'


def _run(args: argparse.Namespace) -> int:
    vocabulary, rng = tekken(), random.Random(0)
    bitmask = guided.new_bitmask(1, len(vocabulary))
    guide = guided.compile({"type": "object"}, vocabulary)
    survivor = guide.matcher()
    tokens = vocabulary.encode("{" + ", ".join(f'"key {n}": [{n}]' for n in range(_REPORTS)))
    expected = []
    for token in tokens:
        survivor.fill_mask(bitmask)
        expected.append(bitmask.tobytes())
        survivor.advance(token)
    rows, wrong = [], 0
    for number in range(1, args.count + 1):
        constraint, text = _case(number)
        matcher = guided.compile(constraint, vocabulary).matcher()
        for token in vocabulary.encode(text):
            matcher.fill_mask(bitmask)
            wrong += not matcher.advance(token)
        if number % max(args.count // _REPORTS, 1) == 0:
            earlier = survivor.fork()
            earlier.rollback(back := rng.randrange(1, len(tokens)))
            earlier.fill_mask(bitmask)
            wrong += bitmask.tobytes() != expected[-back]
            rows.append([number, guide.engine.generation, peak_bytes() / 1e6, wrong])
    print_table(["constraints", "generation", "peak MB", "wrong"], rows)
    return int(wrong > 0)
