"""What every stage of one compilation shares: the documents, the work done, and refusals."""

from guided.constraints.schema.documents import Documents, Site
from guided.constraints.work import Work
from guided.errors import UnsupportedError
from guided.limits import Limits

_UNITS_PER_STEP = 4


class Context:
    __slots__ = ("_lenient", "documents", "limits", "unenforced", "work")

    def __init__(self, documents: Documents, limits: Limits, lenient: bool) -> None:
        self.limits = limits
        self.work = Work(limits)
        self.documents = documents
        self.unenforced: dict[str, None] = {}
        self._lenient = lenient

    def spend(self, steps: int) -> None:
        """A step is about a microsecond."""
        self.work.spend(steps * _UNITS_PER_STEP)

    def refuse(self, site: Site, reason: str) -> None:
        """Raise, or when lenient take note; the caller then allows more than the schema does."""
        pointer = self.documents.pointer(site)
        if not self._lenient:
            raise UnsupportedError(
                f"{reason}. Or pass lenient=True to leave it unenforced", pointer=pointer
            ) from None
        self.unenforced[pointer] = None
