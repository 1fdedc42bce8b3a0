"""Free thought between a model's markers, and then a constrained answer."""

from typing import Any, Self

from guided.constraints.base import Control, Output, Reading
from guided.constraints.compose import (
    Assembly,
    Composite,
    Token,
    checked_count,
    form_of,
    from_form,
)
from guided.constraints.free_text import (
    checked_marker,
    checked_text,
    text_through_marker,
    text_without,
)
from guided.errors import UsageError
from guided.limits import Limits
from guided.terms.program import EMPTY, Fragment, Node


class Reasoning(Composite):
    """`start`, any text, `end`, `gap`, and then a text that meets `then`.

    A marker given as a string is the control token of that name if the vocabulary has one, and
    text otherwise. `start=None` is for chat templates that open the thought in the prompt.
    After `max_tokens` tokens of thought, only `end` is allowed.
    """

    def __init__(
        self,
        then: Any,
        *,
        start: str | Token | None = "<think>",
        end: str | Token = "</think>",
        max_tokens: int | None = None,
        gap: str = "",
    ) -> None:
        super().__init__(then)
        self.then = self.parts[0]
        self.start = None if start in (None, "") else _marker_or_token(start, "Reasoning's start")
        self.end = _marker_or_token(end, "Reasoning's end")
        self.max_tokens = (
            None if max_tokens is None else checked_count(max_tokens, "Reasoning's max_tokens")
        )
        self.gap = checked_text(gap, "Reasoning's gap", may_be_empty=True)

    def _lower(self, limits: Limits) -> Fragment:
        program = Assembly(limits)
        start = EMPTY if self.start is None else _lower_marker(program, self.start)
        end = _lower_marker(program, self.end)
        spelling = _spelling(self.end)
        if spelling is None:
            thought = program.sequence(text_without(program), end)
        else:
            thought = text_through_marker(program, end, spelling)
        if self.max_tokens is not None:
            thought = program.capped(thought, self.max_tokens)
        gap = program.literal(self.gap.encode())
        return program.finish(program.sequence(start, thought, gap, program.part(self.then)))

    def parse(self, text: str, *, partial: bool = False) -> Any:
        return self.read([text], partial=partial).value

    def read(self, output: Output, *, partial: bool = False) -> Reading:
        opened = ("", output) if self.start is None else _split(output, self.start)
        closed = None if opened is None else _split(opened[1], self.end)
        if closed is None:
            if not partial:
                raise UsageError(
                    f"the text holds no thought that ends with {self.end!r}; "
                    "pass partial=True to read an unfinished one"
                )
            return Reading("", None, "" if opened is None else self._unfinished(opened[1]))
        thought, answer = closed
        if answer and isinstance(answer[0], str):
            answer = [answer[0][len(self.gap) :], *answer[1:]]
        reading = self.then.read(answer, partial=partial)
        return Reading(reading.text, reading.value, thought + (reading.reasoning or ""))

    def _unfinished(self, output: Output) -> str:
        """The thought so far, less what may yet turn out to be the end marker."""
        thought = "".join(piece for piece in output if isinstance(piece, str))
        end = self.end if isinstance(self.end, str) else ""
        held = next(size for size in range(len(end), -1, -1) if thought.endswith(end[:size]))
        return thought[: len(thought) - held]

    def _arguments(self) -> dict[str, Any]:
        return {
            "then": self._part_forms()[0],
            "start": form_of(self.start),
            "end": form_of(self.end),
            "max_tokens": self.max_tokens,
            "gap": self.gap,
        }

    @classmethod
    def _from_arguments(cls, arguments: dict[str, Any]) -> Self:
        return cls(**{name: from_form(value) for name, value in arguments.items()})


def _marker_or_token(marker: object, what: str) -> str | Token:
    return marker if isinstance(marker, Token) else checked_marker(marker, what)


def _lower_marker(program: Assembly, marker: str | Token) -> Node:
    return (
        program.part(marker) if isinstance(marker, Token) else program.token(marker, or_text=True)
    )


def _spelling(marker: str | Token) -> str | None:
    name = marker.name_or_id if isinstance(marker, Token) else marker
    return name if isinstance(name, str) else None


def _split(output: Output, marker: str | Token) -> tuple[str, Output] | None:
    """The text before the first marker, and the output after it."""
    key = marker.name_or_id if isinstance(marker, Token) else marker
    before = ""
    for at, piece in enumerate(output):
        if isinstance(piece, Control):
            if key in (piece.id, piece.name):
                return before, output[at + 1 :]
        elif isinstance(key, str) and key in piece:
            head, _, tail = piece.partition(key)
            return before + head, [tail, *output[at + 1 :]] if tail else output[at + 1 :]
        else:
            before += piece
    return None
