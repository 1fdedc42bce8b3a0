"""The settings of one call, checked before any model runs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real

from guided.errors import UsageError

DEFAULT_BATCH_SIZE = 16


@dataclass(frozen=True, slots=True)
class Options:
    max_tokens: int | None
    temperature: float
    top_p: float
    seed: int | None
    stop: tuple[bytes, ...]
    fast_forward: bool
    batch_size: int = 1

    def __post_init__(self) -> None:
        if self.max_tokens is not None:
            check_count("max_tokens", self.max_tokens)
        if self.seed is not None:
            check_count("seed", self.seed)
        check_count("batch_size", self.batch_size, least=1)
        if not _is_between(self.temperature, 0, math.inf) or self.temperature == math.inf:
            raise UsageError(f"temperature must be 0 or more, not {self.temperature!r}")
        if not _is_between(self.top_p, 0, 1) or self.top_p == 0:
            raise UsageError(f"top_p must be above 0 and at most 1, not {self.top_p!r}")


def check_count(name: str, value: object, *, least: int = 0) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise UsageError(f"{name} must be an integer of {least} or more, not {value!r}")


def stop_strings(stop: str | Iterable[str] | None) -> tuple[bytes, ...]:
    if stop is None:
        return ()
    strings = list(stop) if isinstance(stop, Iterable) and not isinstance(stop, str) else [stop]
    if not all(isinstance(string, str) and string for string in strings):
        raise UsageError(f"stop must be a non-empty string or a list of them, not {stop!r}")
    # A lone surrogate becomes bytes that no output holds, so it never matches.
    return tuple(string.encode(errors="surrogatepass") for string in strings)


def _is_between(value: object, low: float, high: float) -> bool:
    return isinstance(value, Real) and low <= float(value) <= high
