"""What every stage of one compilation shares: the documents, the work done, and refusals."""

from decimal import Decimal
from typing import Final

from guided.constraints.schema.documents import Documents, Site
from guided.errors import UnsupportedError
from guided.limits import Limits

_OPERATIONS_PER_STEP: Final = 5
"""A step is about a microsecond of Python, so the default limit is met in about a second."""


class Context:
    __slots__ = ("_lenient", "_steps_left", "documents", "limits", "step_sites", "unenforced")

    def __init__(self, documents: Documents, limits: Limits, lenient: bool) -> None:
        self.documents = documents
        self.limits = limits
        self.unenforced: dict[str, None] = {}
        self.step_sites: dict[Decimal, Site] = {}
        """Where each `multipleOf` was read, since steps may prove too costly only together."""
        self._lenient = lenient
        self._steps_left = limits.max_compile_work // _OPERATIONS_PER_STEP

    def spend(self, steps: int) -> None:
        """Count work that may grow faster than the schema does."""
        self._steps_left -= steps
        if self._steps_left < 0:
            raise self.limits.exceeded("max_compile_work")

    def refuse(self, site: Site, reason: str) -> None:
        """Raise, or when lenient take note; the caller then allows more than the schema does."""
        pointer = self.documents.pointer(site)
        if not self._lenient:
            raise UnsupportedError(
                f"{reason}. Or pass lenient=True to leave it unenforced", pointer=pointer
            ) from None
        self.unenforced[pointer] = None
