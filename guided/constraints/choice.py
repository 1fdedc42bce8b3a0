"""One of a list of texts."""

from collections.abc import Iterable
from typing import Any

from guided.constraints.base import Constraint
from guided.errors import InvalidConstraintError, UnsatisfiableError
from guided.limits import Limits
from guided.terms.program import EMPTY, Fragment, Program


class Choice(Constraint):
    """Exactly one of the strings."""

    def __init__(self, strings: Iterable[str]) -> None:
        if isinstance(strings, str | bytes) or not isinstance(strings, Iterable):
            raise InvalidConstraintError(
                f'Choice takes a list of strings, as in Choice(["yes", "no"]), '
                f"not one {type(strings).__name__}"
            )
        self.strings = tuple(strings)
        for index, string in enumerate(self.strings):
            if not isinstance(string, str):
                raise InvalidConstraintError(
                    f"choice {index} is of type {type(string).__name__}; write it as a string, "
                    'or use JsonSchema({"enum": [...]})'
                )

    def _lower(self, limits: Limits) -> Fragment:
        if not self.strings:
            raise UnsatisfiableError("a Choice of no strings matches nothing; give at least one")
        if len(self.strings) + sum(map(len, self.strings)) > limits.max_size:
            raise limits.exceeded("max_size")
        try:
            texts = sorted(set(map(str.encode, self.strings)))
        except UnicodeEncodeError as error:
            raise InvalidConstraintError(
                f"choice {self.strings.index(error.object)} holds a lone surrogate, "
                "which no output can; remove it",
                offset=error.start,
            ) from None
        program = Program()
        return program.finish(
            program.choice(*[program.literal(text) if text else EMPTY for text in texts])
        )

    def _arguments(self) -> dict[str, Any]:
        return {"strings": list(self.strings)}
