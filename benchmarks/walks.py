"""Random walks under the mask of every schema, judged by the JSON oracle."""

import argparse
from collections import Counter
from typing import Any

from tqdm import tqdm

import guided
from benchmarks.cases import add_case_options, chosen_cases, tekken
from benchmarks.report import print_table


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("walks", help="random walks, judged by the JSON oracle")
    add_case_options(parser)
    parser.add_argument("--set", choices=["maskbench", "suite"], default="maskbench")
    parser.add_argument("--walks", type=int, default=3, metavar="N", help="for each schema")
    parser.add_argument("--key-order", choices=["schema", "any"], default="schema")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    counts: Counter[str] = Counter()
    model = guided.Model.random(tekken())
    for case in tqdm(chosen_cases(args.set, args), leave=False, disable=None):
        try:
            constraint = guided.JsonSchema(case.constraint, key_order=args.key_order)
            guided.compile(constraint, tekken())
        except guided.GuidedError:
            counts["schemas refused"] += 1
            continue
        counts["schemas walked"] += 1
        for seed in range(args.walks):
            try:
                text = model.generate("", constraint, seed=seed).text
            except guided.GuidedError as error:
                verdict, detail = "failed", str(error)
            else:
                verdict, detail = _judge(case.constraint, text)
            counts[verdict] += 1
            if verdict != "valid":
                tqdm.write(f"{case.id}, seed {seed}: {verdict}: {detail[:500]!r}")
    columns = ["schemas walked", "schemas refused", "valid", "invalid", "failed", "not judged"]
    print_table(columns, [[counts[column] for column in columns]])
    return 1 if counts["invalid"] or counts["failed"] else 0


def _judge(schema: Any, text: str) -> tuple[str, str]:
    from tests.support.json_oracle import is_valid

    try:
        return "valid" if is_valid(schema, text) else "invalid", text
    except Exception as error:  # the oracle cannot read every real schema
        return "not judged", f"{type(error).__name__}: {error}"
