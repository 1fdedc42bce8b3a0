"""The costs that a host pays on every step: a guide in use again, and batches."""

import argparse
import time
from array import array
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np

import guided
from benchmarks.cases import Case, add_case_options, chosen_cases, tekken
from benchmarks.engines import Engine, Guided, XGrammar
from benchmarks.measure import feed, measure
from benchmarks.report import print_table

_BATCH_ROWS = 256
_BATCH_STEPS = 30


def add_commands(subparsers: Any) -> None:
    for name, run, sample, meaning in (
        ("reuse", _reuse, 500, "steps of a guide that is used a second time"),
        ("batch", _batch, 64, f"fill_masks and apply_bitmask on {_BATCH_ROWS} rows"),
    ):
        parser = subparsers.add_parser(name, help=meaning)
        add_case_options(parser)
        parser.set_defaults(run=run, sample=sample)


def _microseconds(call: Callable[[], Any]) -> float:
    started = time.perf_counter_ns()
    call()
    return (time.perf_counter_ns() - started) / 1e3


def _reuse(args: argparse.Namespace) -> None:
    engine = Guided()
    steps = array("q")
    for case in chosen_cases("maskbench", args):
        if case.accept and measure(engine, case).status == "passed":
            guide = engine.compile(case)
            for times in (array("q"), steps):
                for text in case.accept:
                    feed(engine, engine.start(guide), tekken().encode(text), times)
    step, floor = float(np.mean(steps)) / 1e3, _floor(engine.bitmask)
    print_table(
        ["steps", "mean step µs", "row copy and numba call µs", "ratio"],
        [[len(steps), step, floor, step / floor]],
    )


def _floor(bitmask: np.ndarray) -> float:
    """A bare copy of one row and one numba call, timed as a step is."""
    import numba

    call, row = numba.njit(lambda token: token), bitmask[0].copy()
    call(0)
    times = array("q")
    for token in range(100_000):
        started = time.perf_counter_ns()
        bitmask[0] = row
        call(token)
        times.append(time.perf_counter_ns() - started)
    return float(np.median(times)) / 1e3


def _batch(args: argparse.Namespace) -> None:
    import torch
    import xgrammar

    engines = Guided(), XGrammar()
    cases = list(_long_shared_cases(chosen_cases("maskbench", args), engines))
    if not cases:
        raise SystemExit("no case in this sample is long and passes both engines; take more")
    texts = [tekken().encode(case.accept[0]) for case in cases]
    rows = list(islice(cycle(range(len(cases))), _BATCH_ROWS))
    guides, grammars = ([engine.compile(case) for case in cases] for engine in engines)
    ours = [guides[row].matcher() for row in rows]
    theirs = [xgrammar.GrammarMatcher(grammars[row]) for row in rows]
    bitmask = torch.from_numpy(guided.new_bitmask(_BATCH_ROWS, len(tekken())))
    scores = torch.randn(_BATCH_ROWS, len(tekken()))
    logits = scores.clone()
    fill_theirs = xgrammar.BatchGrammarMatcher(max_threads=1).batch_fill_next_token_bitmask
    calls = (
        (partial(guided.fill_masks, ours), guided.apply_bitmask),
        (partial(fill_theirs, theirs), xgrammar.apply_token_bitmask_inplace),
    )
    times = np.zeros((_BATCH_STEPS, len(calls), 2))
    for step in range(_BATCH_STEPS):
        for engine, (fill, apply) in enumerate(calls):
            logits.copy_(scores)
            times[step, engine, 0] = _microseconds(partial(fill, bitmask))
            times[step, engine, 1] = _microseconds(partial(apply, logits, bitmask))
        for row, our, their in zip(rows, ours, theirs, strict=True):
            our.advance(texts[row][step])
            their.accept_token(texts[row][step])
    our_ms, their_ms = times[1:].mean(axis=0) / 1e3  # the first call may load a kernel
    print(f"{_BATCH_ROWS} rows over {len(cases)} schemas, float32 logits, one thread\n")
    print_table(
        ["work", "guided ms", "xgrammar ms", "ratio"],
        zip(["fill_masks", "apply_bitmask"], our_ms, their_ms, our_ms / their_ms, strict=True),
    )


def _long_shared_cases(cases: list[Case], engines: tuple[Engine, ...]) -> Iterator[Case]:
    for case in cases:
        is_long = case.accept and len(tekken().encode(case.accept[0])) >= _BATCH_STEPS
        if is_long and all(measure(engine, case).status == "passed" for engine in engines):
            yield case
