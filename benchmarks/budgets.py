"""Whether outputs are valid and within their token budgets, and how tight `min_tokens` is."""

import argparse
from collections import Counter
from typing import Any

from tqdm import tqdm

import guided
from benchmarks.cases import Case, add_case_options, chosen_cases, tekken
from benchmarks.engines import as_constraint
from benchmarks.report import print_table
from tests.support.json_oracle import is_valid

_SPARE_TOKENS = (0, 1, 3, 10, 50)


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("budgets", help="outputs within token budgets, on MaskBench")
    add_case_options(parser)
    parser.add_argument("--model", metavar="NAME", help="a real model (default: Model.random)")
    parser.set_defaults(run=_run, sample=1000)


def _run(args: argparse.Namespace) -> int:
    model = guided.Model.load(args.model) if args.model else guided.Model.random(tekken())
    counts: Counter[str] = Counter()
    for case in tqdm(chosen_cases("maskbench", args), leave=False, disable=None):
        try:
            guide = guided.compile(as_constraint(case), model.vocabulary)
        except guided.GuidedError:
            counts["refused schemas"] += 1
            continue
        counts["schemas"] += 1
        if lengths := [len(model.vocabulary.encode(text)) for text in case.accept]:
            counts["schemas with a valid instance"] += 1
            counts["tight"] += guide.min_tokens <= 2 * min(lengths)
        for spare in _SPARE_TOKENS:
            counts["outputs"] += 1
            if fault := _fault(model, case, guide, guide.min_tokens + spare):
                counts["faulty outputs"] += 1
                tqdm.write(f"{case.id}, min_tokens + {spare}: {fault:.300}")
    header = ["schemas", "refused schemas", "outputs", "faulty outputs"]
    tight = counts["tight"] / max(counts["schemas with a valid instance"], 1)
    print_table(
        [*header, "min_tokens at most twice the shortest instance"],
        [[*(counts[name] for name in header), f"{tight:.1%}"]],
    )
    return int(counts["faulty outputs"] > 0)


def _fault(model: guided.Model, case: Case, guide: guided.Guide, budget: int) -> str | None:
    try:
        result = model.generate("An example, in JSON:\n", guide.constraint, max_tokens=budget)
    except guided.GuidedError as error:
        return f"{type(error).__name__}: {error}"
    if len(result.tokens) > budget:
        return f"{len(result.tokens)} tokens in a budget of {budget}"
    return None if is_valid(case.constraint, result.text) else f"invalid: {result.text!r}"
