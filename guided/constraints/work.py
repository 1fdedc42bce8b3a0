"""Counts what a front end does in Python against the same limit as the engine's work."""

from collections.abc import Hashable
from typing import Any

from guided.limits import Limits
from guided.terms.groups import Ranges
from guided.terms.program import Fragment

_CLASS_WORK, _RANGE_WORK = 150, 8


class Work:
    """A unit is about a quarter of a microsecond, so the default limit passes within seconds."""

    __slots__ = ("_left", "limits", "paid_for")

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._left = limits.max_compile_work
        self.paid_for: dict[Hashable, Any] = {}
        """Results that the rest of this compilation gets for free."""

    def charged(self, fragment: Fragment) -> Fragment:
        """Notes on a new fragment what it took."""
        fragment.work = self.limits.max_compile_work - self._left
        return fragment

    def spend(self, units: int) -> None:
        self._left -= units
        if self._left < 0:
            raise self.limits.exceeded("max_compile_work")

    def spend_on_class(self, ranges: Ranges) -> None:
        """Cached or not, so that whether a limit is passed does not depend on history."""
        self.spend(_CLASS_WORK + _RANGE_WORK * len(ranges))
