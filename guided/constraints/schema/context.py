"""What every stage of one compilation shares: the documents, the work done, and refusals."""

from decimal import Decimal

from guided.constraints.schema.documents import Documents, Site
from guided.constraints.work import Work
from guided.errors import UnsupportedError
from guided.limits import Limits

_UNITS_PER_STEP = 4


class Context(Work):
    """Work is spent in steps of about a microsecond, where it may outgrow the schema's size."""

    __slots__ = ("_lenient", "documents", "step_sites", "unenforced")

    def __init__(self, documents: Documents, limits: Limits, lenient: bool) -> None:
        super().__init__(limits)
        self._left //= _UNITS_PER_STEP
        self.documents = documents
        self.unenforced: dict[str, None] = {}
        self.step_sites: dict[Decimal, Site] = {}
        """Where each `multipleOf` was read, since steps may prove too costly only together."""
        self._lenient = lenient

    def refuse(self, site: Site, reason: str) -> None:
        """Raise, or when lenient take note; the caller then allows more than the schema does."""
        pointer = self.documents.pointer(site)
        if not self._lenient:
            raise UnsupportedError(
                f"{reason}. Or pass lenient=True to leave it unenforced", pointer=pointer
            ) from None
        self.unenforced[pointer] = None
