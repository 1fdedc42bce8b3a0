"""Pass rates, steps and first masks on the public test sets."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.cases import SETS, add_case_options, chosen_cases
from benchmarks.measure import Outcome, add_engine_options, run_engines
from benchmarks.report import plot, print_comparison, print_table

_ORDERS = {
    "steps": lambda outcome: sum(outcome.steps_ns),
    "step": lambda outcome: max(outcome.steps_ns, default=0),
    "first-mask": lambda outcome: outcome.first_mask_ns,
}


def add_commands(subparsers: Any) -> None:
    for name, file in SETS.items():
        parser = subparsers.add_parser(name, help=f"pass rates and times on {file}")
        add_case_options(parser)
        add_engine_options(parser)
        parser.add_argument("--key-order", choices=["schema", "any"], help="for guided")
        parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the latencies")
        _add_results_option(parser)
        parser.set_defaults(run=_run, set=name)

    parser = subparsers.add_parser("worst", help="list the worst cases of a set's last run")
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--by", choices=[*_ORDERS, "faults"], default="steps")
    parser.add_argument("--engine", default="guided")
    parser.add_argument("--count", type=int, default=20)
    _add_results_option(parser)
    parser.set_defaults(run=_list_worst)


def _add_results_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--results",
        type=Path,
        default=Path("build/benchmarks"),
        metavar="FOLDER",
        help="where each case's outcome is kept (default: %(default)s)",
    )


def _run(args: argparse.Namespace) -> None:
    cases = chosen_cases(args.set, args)
    if args.key_order:
        for case in cases:
            case.options["key_order"] = args.key_order
    outcomes = run_engines(cases, args)
    args.results.mkdir(parents=True, exist_ok=True)
    for name, results in outcomes.items():
        rows = (json.dumps(asdict(outcome), default=list) + "\n" for outcome in results)
        (args.results / f"{args.set}-{name}.jsonl").write_text("".join(rows))
    print_comparison(outcomes)
    if args.plot:
        plot(outcomes, args.plot)


def _list_worst(args: argparse.Namespace) -> None:
    rows = (args.results / f"{args.set}-{args.engine}.jsonl").read_text().splitlines()
    outcomes = [Outcome(**json.loads(row)) for row in rows]
    if args.by == "faults":
        faults = [outcome for outcome in outcomes if outcome.status != "passed"]
        for outcome in sorted(faults, key=lambda outcome: outcome.status)[: args.count]:
            print(f"{outcome.id}: {outcome.status}: {outcome.detail!r}")
        return
    print_table(
        ["case", "status", "first mask ms", "steps", "all steps ms", "slowest step µs"],
        (
            [
                *(outcome.id, outcome.status, outcome.first_mask_ns / 1e6, len(outcome.steps_ns)),
                *(_ORDERS["steps"](outcome) / 1e6, _ORDERS["step"](outcome) / 1e3),
            ]
            for outcome in sorted(outcomes, key=_ORDERS[args.by], reverse=True)[: args.count]
        ),
    )
