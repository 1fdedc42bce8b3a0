"""The errors that users can catch. Each says where, what, and what to do."""


class GuidedError(Exception):
    """The root of every error raised here. The keywords say where the fault lies."""

    def __init__(
        self,
        message: str,
        *,
        offset: int | None = None,
        line: int | None = None,
        column: int | None = None,
        pointer: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.offset = offset
        self.line = line
        self.column = column
        self.pointer = pointer

    def __str__(self) -> str:
        places = [] if self.pointer is None else [self.pointer or "the schema's root"]
        for unit in ("line", "column", "offset"):
            if (position := getattr(self, unit)) is not None:
                places.append(f"{unit} {position}")
        text = f"at {', '.join(places)}: {self.message}" if places else self.message
        return text.encode(errors="backslashreplace").decode()  # it may quote a lone surrogate


class InvalidConstraintError(GuidedError, ValueError):
    """The constraint is malformed."""


class UnsupportedError(GuidedError, ValueError):
    """The constraint is well formed, but cannot be enforced exactly."""


class UnsatisfiableError(GuidedError, ValueError):
    """No text meets the constraint."""


class LimitError(GuidedError):
    """A limit or a token budget was passed. The message names it."""


class VocabularyError(GuidedError, ValueError):
    """A tokenizer cannot be read, or lacks what the constraint needs."""


class UnspellableError(UnsatisfiableError, VocabularyError):
    """Texts meet the constraint, but the vocabulary can write none of them."""


class RejectedOutputError(GuidedError, ValueError):
    """A type's own validator refused a text that fits its schema. `text` is that text."""

    text: str


class UsageError(GuidedError, ValueError):
    """A call was given an argument that it cannot use."""


class MissingExtraError(GuidedError, ImportError):
    """An optional library is not installed."""
