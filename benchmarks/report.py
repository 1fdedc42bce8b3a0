"""Outcomes as Markdown tables and as a plot."""

import os
import platform
from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.engines import ENGINES
from benchmarks.measure import Outcome

Outcomes = dict[str, list[Outcome]]

_FAULTS = ["refused", "rejected valid", "accepted invalid", "failed", "timed out", "crashed"]
_FIGURES = [
    *("step µs: mean", "p50", "p99", "p99.9"),
    *("first mask ms: mean", "p50", "p99"),
]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print(flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")
    return f"{value:,}" if isinstance(value, int) else str(value)


def print_comparison(outcomes: Outcomes) -> None:
    """Pass rates, and then the first engine beside each other one, on the cases that both pass."""
    versions = {ENGINES[name].distribution for name in outcomes} | {"numba"}
    print(*(f"{name} {version(name)};" for name in sorted(versions)), end=" ")
    print(f"Python {platform.python_version()}; {os.cpu_count()} {platform.machine()} cores\n")
    print_table(
        ["engine", "cases", "passed", *_FAULTS, "peak MB"],
        (_pass_row(name, results) for name, results in outcomes.items() if results),
    )
    first, *peers = outcomes
    rows: list[list[object]] = []
    for peer in peers or [first]:
        shared = _passed(outcomes[first]) & _passed(outcomes[peer])
        if not any(outcome.steps_ns for outcome in outcomes[first] if outcome.id in shared):
            continue
        ours, theirs = (_figures(outcomes[name], shared) for name in (first, peer))
        rows.append([first, len(shared), *ours])
        if peer != first:
            rows += [[peer, len(shared), *theirs], ["ratio", "", *(ours / theirs)]]
    print_table(["engine", "cases", *_FIGURES], rows)


def _pass_row(name: str, results: list[Outcome]) -> list[object]:
    counts = Counter(outcome.status for outcome in results)
    rate = f"{counts['passed'] / len(results):.1%}"
    peak = max(outcome.peak_bytes for outcome in results) / 1e6
    return [name, len(results), rate, *(counts[fault] for fault in _FAULTS), peak]


def _passed(results: list[Outcome]) -> set[str]:
    return {outcome.id for outcome in results if outcome.status == "passed"}


def _times(results: list[Outcome], ids: set[str]) -> tuple[np.ndarray, np.ndarray]:
    """Steps in microseconds, and first masks in milliseconds."""
    timed = [outcome for outcome in results if outcome.id in ids and outcome.first_mask_ns]
    steps = np.concatenate([outcome.steps_ns for outcome in timed])
    return steps / 1e3, np.array([outcome.first_mask_ns for outcome in timed]) / 1e6


def _figures(results: list[Outcome], ids: set[str]) -> np.ndarray:
    steps, firsts = _times(results, ids)
    step_figures = [steps.mean(), *np.percentile(steps, [50, 99, 99.9])]
    return np.array([*step_figures, firsts.mean(), *np.percentile(firsts, [50, 99])])


def plot(outcomes: Outcomes, path: Path) -> None:
    """For each time, the share of steps and first masks that take longer."""
    from matplotlib.figure import Figure

    shared = set.intersection(*map(_passed, outcomes.values()))
    figure = Figure(figsize=(10, 4), layout="constrained")
    panels = figure.subplots(1, 2)
    for name, results in outcomes.items():
        for panel, times in zip(panels, _times(results, shared), strict=True):
            shares = np.geomspace(1, max(1 / len(times), 1e-4), 200)
            panel.loglog(np.quantile(times, 1 - shares), shares, label=name)
    for panel, label in zip(panels, ["step (µs)", "first mask (ms)"], strict=True):
        panel.set(xlabel=label, ylabel="share that takes longer")
        panel.grid(alpha=0.3)
    panels[0].legend()
    figure.suptitle(f"The {len(shared):,} cases that all these engines pass")
    figure.savefig(path)
