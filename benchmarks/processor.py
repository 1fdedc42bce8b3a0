"""One step of the transformers logits processor, beside xgrammar's."""

import argparse
import time
from collections.abc import Callable, Iterator
from itertools import chain
from statistics import mean, median
from typing import Any

from benchmarks.cases import Case, add_case_options, chosen_cases, tekken
from benchmarks.engines import Guided, XGrammar
from benchmarks.measure import add_engine_options, run_engines
from benchmarks.report import print_table

_BATCH_SIZES = (1, 32)
_STEPS = 40
"""Of each text. Shorter texts are left out, so that no row of a batch is idle."""
_PROMPT = [1] * 200
_LENGTHS = (100, 1_000, 10_000)


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("processor", help="a step of the transformers logits processor")
    add_case_options(parser)
    add_engine_options(parser)
    parser.set_defaults(run=_run, sample=200, engines=["guided", "xgrammar"], case_seconds=2)


def _run(args: argparse.Namespace) -> None:
    from xgrammar.contrib.hf import LogitsProcessor

    from guided.integrations.transformers import GuidedLogitsProcessor

    clock = time.process_time_ns if args.cpu_time else time.perf_counter_ns
    engines = (Guided(), XGrammar())

    def steps_us(cases: list[Case], steps: int) -> list[list[float]]:
        """Each engine's steps, on a batch with one row for each case."""
        ours, theirs = ([engine.compile(case) for case in cases] for engine in engines)
        processors = (GuidedLogitsProcessor(ours, tekken()), LogitsProcessor(theirs))
        rows = [tekken().encode(case.accept[0])[:steps] for case in cases]
        return [list(_time_steps(processor, rows, clock)) for processor in processors]

    steps_us([Case("warm-up", "json_schema", {"type": "boolean"}, ["true"])], 1)
    cases = _passed_by_both(args)
    # Each schema is met once: the batch sizes take different ones.
    share = len(cases) // len(_BATCH_SIZES)
    rows = []
    for index, size in enumerate(_BATCH_SIZES):
        starts = range(index * share, (index + 1) * share - size + 1, size)
        if batches := [steps_us(cases[start : start + size], _STEPS) for start in starts]:
            ours, theirs = (list(chain(*times)) for times in zip(*batches, strict=True))
            for name, average in (("mean", mean), ("median", median)):
                figures = [average(ours), average(theirs), average(ours) / average(theirs)]
                rows.append([size, len(batches) * size, name, *figures])
    print_table(["batch", "schemas", "step µs", "guided", "xgrammar", "ratio"], rows)

    long = Case("long", "json_schema", {"type": "string"}, ['"' + " word" * max(_LENGTHS)])
    rows = []
    for size in _BATCH_SIZES:
        for name, times in zip(
            ("guided", "xgrammar"), steps_us([long] * size, max(_LENGTHS)), strict=True
        ):
            rows.append([size, name, *(median(times[end - 50 : end]) for end in _LENGTHS)])
    print_table(["batch", "median step µs in a string", *(f"at {n:,}" for n in _LENGTHS)], rows)


def _passed_by_both(args: argparse.Namespace) -> list[Case]:
    """Tried in other processes, so that no mask is cached in this one."""
    cases = [
        Case(case.id, case.kind, case.constraint, case.accept[:1])
        for case in chosen_cases("maskbench", args)
        if case.accept and len(tekken().encode(case.accept[0])) >= _STEPS
    ]
    outcomes = run_engines(cases, args).values()
    return [
        case
        for case, *results in zip(cases, *outcomes, strict=False)
        if all(result.status == "passed" for result in results)
    ]


def _time_steps(processor: Any, rows: list[list[int]], clock: Callable[[], int]) -> Iterator[float]:
    """Calls it as `generate` does: with new tensors, and its last result still alive."""
    import torch

    ids = torch.tensor([_PROMPT + row for row in rows])
    logits = torch.randn(len(rows), len(tekken()))
    for length in range(len(_PROMPT), ids.shape[1]):
        so_far, scores = ids[:, :length].contiguous(), logits.clone()
        started = clock()
        _masked = processor(so_far, scores)
        yield (clock() - started) / 1e3
