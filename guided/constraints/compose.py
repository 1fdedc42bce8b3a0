"""Constraints made of other constraints, and the small parts that go between them."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

from guided.constraints.base import Constraint, as_constraint
from guided.constraints.free_text import checked_marker, checked_text, text_through, text_without
from guided.constraints.work import Work
from guided.errors import InvalidConstraintError
from guided.limits import DEFAULT_LIMITS, Limits
from guided.terms.program import Fragment, Node, Program


class Assembly(Program):
    """A program with constraints in it. Their sizes and work count towards its own."""

    __slots__ = ("limits", "parts_size", "work")

    def __init__(self, limits: Limits) -> None:
        super().__init__()
        self.limits = limits
        self.parts_size = 0
        self.work = Work(limits)

    def part(self, constraint: Constraint) -> Node:
        fragment = constraint.lower(self.limits)
        if fragment not in self.parts:
            self.work.spend(fragment.work)
            self.parts_size += fragment.size
            if self.parts_size > self.limits.max_size:
                raise self.limits.exceeded("max_size")
        return self.embed(fragment)

    def finish(self, root: Node, unenforced: Sequence[str] = ()) -> Fragment:
        fragment = super().finish(root, unenforced)
        fragment.size += self.parts_size
        return self.work.charged(fragment)


class Composite(Constraint):
    """A constraint around others. It knows its depth, so that nothing recurses past the limit."""

    def __init__(self, *parts: Any) -> None:
        self.parts = tuple(as_constraint(part) for part in parts)
        depths = (part._depth for part in self.parts if isinstance(part, Composite))
        self._depth: int = 1 + max(depths, default=0)

    def lower(self, limits: Limits) -> Fragment:
        if self._depth > limits.max_depth:
            raise limits.exceeded("max_depth")
        return super().lower(limits)

    def _part_forms(self) -> list[dict[str, Any]]:
        try:
            return [part.to_dict() for part in self.parts]
        except RecursionError:
            raise DEFAULT_LIMITS.exceeded("max_depth") from None


class _Series(Composite):
    def _arguments(self) -> dict[str, Any]:
        return {"parts": self._part_forms()}

    @classmethod
    def _from_arguments(cls, arguments: dict[str, Any]) -> Self:
        parts = arguments.pop("parts")
        return cls(*map(Constraint.from_dict, parts), **arguments)


class Concat(_Series):
    """Each part, one after the other."""

    def _lower(self, limits: Limits) -> Fragment:
        program = Assembly(limits)
        return program.finish(program.sequence(*map(program.part, self.parts)))


class Either(_Series):
    """Any one of the parts."""

    def _lower(self, limits: Limits) -> Fragment:
        program = Assembly(limits)
        return program.finish(program.choice(*map(program.part, self.parts)))


class Repeat(Composite):
    """The part, from `min` to `max` times. Without `max` there is no upper bound."""

    def __init__(self, part: Any, min: int = 0, max: int | None = None) -> None:
        super().__init__(part)
        self.min = checked_count(min, "Repeat's min")
        self.max = None if max is None else checked_count(max, "Repeat's max")
        if max is not None and max < min:
            raise InvalidConstraintError(f"Repeat's max, {max}, is below its min, {min}")

    def _lower(self, limits: Limits) -> Fragment:
        program = Assembly(limits)
        return program.finish(program.repeat(program.part(self.parts[0]), self.min, self.max))

    def _arguments(self) -> dict[str, Any]:
        return {"part": self._part_forms()[0], "min": self.min, "max": self.max}

    @classmethod
    def _from_arguments(cls, arguments: dict[str, Any]) -> Self:
        return cls(Constraint.from_dict(arguments.pop("part")), **arguments)


class Exactly(Constraint):
    """This text. It stays text even where it spells the name of a control token."""

    def __init__(self, text: str) -> None:
        self.text = checked_text(text, "Exactly's text", may_be_empty=True)

    def _lower(self, limits: Limits) -> Fragment:
        program = Program()
        return program.finish(program.literal(self.text.encode()))

    def _arguments(self) -> dict[str, Any]:
        return {"text": self.text}


class Token(Constraint):
    """One control token, by its name or its id."""

    def __init__(self, name_or_id: str | int) -> None:
        self.name_or_id = (
            checked_count(name_or_id, "a Token's id")
            if isinstance(name_or_id, int | Integral)
            else checked_marker(name_or_id, "a Token's name")
        )

    def _lower(self, limits: Limits) -> Fragment:
        program = Program()
        return program.finish(program.token(self.name_or_id))

    def _arguments(self) -> dict[str, Any]:
        return {"name_or_id": self.name_or_id}


class Text(Constraint):
    """Any text. With `until`, it runs up to and including the first of those ends.

    `until` is a string, a list of strings, or a `Token`.
    """

    def __init__(self, until: str | Sequence[str] | Token | None = None) -> None:
        self.until = until if until is None or isinstance(until, Token) else _checked_ends(until)

    def _lower(self, limits: Limits) -> Fragment:
        program = Assembly(limits)
        if self.until is None:
            return program.finish(text_without(program))
        if isinstance(self.until, Token):
            return program.finish(program.sequence(text_without(program), program.part(self.until)))
        return program.finish(text_through(program, self.until))

    def _arguments(self) -> dict[str, Any]:
        return {"until": list(self.until) if isinstance(self.until, tuple) else form_of(self.until)}

    @classmethod
    def _from_arguments(cls, arguments: dict[str, Any]) -> Self:
        return cls(**{name: from_form(value) for name, value in arguments.items()})


def checked_count(count: object, what: str) -> int:
    if not isinstance(count, Integral) or isinstance(count, bool) or count < 0:
        raise InvalidConstraintError(f"{what} must be a whole number, 0 or more, not {count!r}")
    return int(count)


def form_of(argument: object) -> Any:
    """The JSON form of an argument that may be a constraint."""
    return argument.to_dict() if isinstance(argument, Constraint) else argument


def from_form(form: object) -> Any:
    return Constraint.from_dict(form) if isinstance(form, dict) else form


def _checked_ends(until: object) -> tuple[str, ...]:
    ends = until if isinstance(until, list | tuple) else [until]
    if not ends:
        raise InvalidConstraintError("Text's until is an empty list; leave it out for any text")
    return tuple(checked_marker(end, "Text's until") for end in ends)
