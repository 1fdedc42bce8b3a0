"""Checking what callers pass, once a kernel has refused it or before one sees it."""

from operator import index
from typing import Any

import numpy as np
from numpy.typing import NDArray

from guided.errors import UsageError


def checked_index(value: Any, what: str, end: int | None = None) -> int:
    """An integer from 0 up to `end`, of Python, numpy or torch."""
    try:
        number = index(value)
    except TypeError:
        number = -1
    if number < 0 or (end is not None and number >= end):
        span = "0 or more" if end is None else f"from 0 to {end - 1}"
        raise UsageError(f"{what} must be an integer, {span}, not {value!r}")
    return number


def as_text(text: str | bytes) -> NDArray[np.uint8]:
    if isinstance(text, str):
        text = text.encode(errors="surrogatepass")  # no constraint accepts those bytes
    if not isinstance(text, bytes):
        raise UsageError(f"a text is str or bytes, not {type(text).__name__}")
    return np.frombuffer(text, np.uint8)
