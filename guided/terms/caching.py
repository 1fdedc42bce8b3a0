"""A cache of fragments that is bounded by their size, which strangers choose, not their number."""

from collections.abc import Callable, Hashable, Sized
from functools import wraps
from typing import TypeVar, TypeVarTuple

from guided.terms.program import Fragment

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result", bound=Fragment)

_CAPACITY = 4_000_000
_ENTRY_SIZE = 500
"""The objects around a fragment, in the units of `Fragment.size`."""
_ITEM_SIZE = 16
"""The most that one item of a key, such as a range, takes."""


def cached_by_size(lower: Callable[[*_Arguments], _Result]) -> Callable[[*_Arguments], _Result]:
    """A full cache starts afresh, so that a hit needs no bookkeeping and no lock."""
    fragments: dict[Hashable, _Result] = {}
    held = 0

    @wraps(lower)
    def cached(*arguments: *_Arguments) -> _Result:
        nonlocal held
        fragment = fragments.get(arguments)
        if fragment is None:
            fragment = lower(*arguments)
            size = _ENTRY_SIZE * (1 + len(fragment.parts)) + fragment.size
            for argument in arguments:
                if isinstance(argument, Sized):
                    size += _ITEM_SIZE * len(argument)
            held += size
            if held > _CAPACITY:
                fragments.clear()
                held = size
            fragments[arguments] = fragment
        return fragment

    return cached
