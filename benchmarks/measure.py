"""Runs cases through an engine in a process of its own, which is replaced if it hangs or dies."""

import argparse
import gc
import multiprocessing
import time
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

from tqdm import tqdm

import guided
from benchmarks.cases import Case
from benchmarks.engines import ENGINES, Engine, Sequence
from benchmarks.memory import peak_bytes

_WARM_UP = Case("warm-up", "json_schema", {"type": "boolean"}, ["true"])


@dataclass
class Outcome:
    id: str
    status: str = "passed"
    """Or `refused`, `rejected valid`, `accepted invalid`, `failed`, `timed out`, `crashed`."""
    detail: str = ""
    first_mask_ns: int = 0
    steps_ns: array = field(default_factory=lambda: array("q"))
    peak_bytes: int = 0


def add_engine_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--engines",
        nargs="+",
        choices=[*ENGINES, "all"],
        default=["guided", "llguidance"],
        metavar="NAME",
        help=f"of {', '.join(ENGINES)}; or all (default: guided llguidance)",
    )
    parser.add_argument("--case-seconds", type=float, default=10, help="cap for one case")
    parser.add_argument("--engine-seconds", type=float, default=900, help="cap for one engine")
    parser.add_argument(
        "--cpu-time", action="store_true", help="on a busy machine: leave out time spent waiting"
    )


def run_engines(cases: list[Case], args: argparse.Namespace) -> dict[str, list[Outcome]]:
    """An engine that runs out of time has outcomes for the first cases only."""
    names = ENGINES if "all" in args.engines else args.engines
    return {name: _run_engine(name, cases, args) for name in names}


def measure(engine: Engine, case: Case, clock: Callable[[], int] = time.perf_counter_ns) -> Outcome:
    outcome = Outcome(case.id)
    encode = engine.vocabulary.encode
    valid, invalid = list(map(encode, case.accept)), list(map(encode, case.reject))
    try:
        started = clock()
        compiled = engine.compile(case)
        engine.start(compiled).fill()
        outcome.first_mask_ns = clock() - started
    except Exception as error:
        if valid or not isinstance(error, guided.UnsatisfiableError):
            outcome.status, outcome.detail = "refused", f"{type(error).__name__}: {error}"[:300]
        return outcome
    try:
        for text, tokens in zip(case.accept, valid, strict=True):
            if not feed(engine, engine.start(compiled), tokens, outcome.steps_ns, clock):
                outcome.status, outcome.detail = "rejected valid", text[:300]
        for text, tokens in zip(case.reject, invalid, strict=True):
            if feed(engine, engine.start(compiled), tokens, array("q"), clock):
                outcome.status, outcome.detail = "accepted invalid", text[:300]
    except Exception as error:
        outcome.status, outcome.detail = "failed", f"{type(error).__name__}: {error}"[:300]
    return outcome


def feed(
    engine: Engine,
    sequence: Sequence,
    tokens: Iterable[int],
    steps_ns: array,
    clock: Callable[[], int] = time.perf_counter_ns,
) -> bool:
    """Whether each token, and then the stop token, is in the mask. Appends each step's time."""
    fill, advance, can_stop = sequence
    words = engine.bitmask[0].data

    def allowed(token: int) -> bool:
        return bool(words[token >> 5] >> (token & 31) & 1)

    for token in tokens:
        try:
            started = clock()
            fill()
            advance(token)
            steps_ns.append(clock() - started)
        except ValueError:  # outlines-core's way to refuse a token
            if allowed(token):
                raise
        if not allowed(token):
            return False
    started = clock()
    fill()
    steps_ns.append(clock() - started)
    return can_stop() if can_stop else allowed(engine.stop_token)


def _serve(name: str, cpu_time: bool, connection: Connection) -> None:
    engine = ENGINES[name]()
    clock = time.process_time_ns if cpu_time else time.perf_counter_ns
    warm_up = measure(engine, _WARM_UP, clock)
    gc.freeze()
    connection.send(warm_up)
    while True:
        outcome = measure(engine, connection.recv(), clock)
        outcome.peak_bytes = peak_bytes()
        connection.send(outcome)


def _run_engine(name: str, cases: list[Case], args: argparse.Namespace) -> list[Outcome]:
    context = multiprocessing.get_context("spawn")
    outcomes: list[Outcome] = []
    deadline = time.monotonic() + args.engine_seconds
    progress = tqdm(total=len(cases), desc=name, leave=False, disable=None)
    while len(outcomes) < len(cases) and time.monotonic() < deadline:
        connection, other_end = context.Pipe()
        worker = context.Process(target=_serve, args=(name, args.cpu_time, other_end))
        worker.start()
        other_end.close()
        try:
            if (warm_up := connection.recv()).status != "passed":
                raise SystemExit(f"{name} fails its warm-up: {warm_up.status}, {warm_up.detail}")
            for case in cases[len(outcomes) :]:
                outcomes.append(outcome := _ask(connection, case, args.case_seconds))
                progress.update()
                if outcome.status in ("timed out", "crashed") or time.monotonic() > deadline:
                    break
        finally:
            worker.kill()
            worker.join()
    progress.close()
    return outcomes


def _ask(connection: Connection, case: Case, seconds: float) -> Outcome:
    connection.send(case)
    try:
        return connection.recv() if connection.poll(seconds) else Outcome(case.id, "timed out")
    except (EOFError, ConnectionError):
        return Outcome(case.id, "crashed")
