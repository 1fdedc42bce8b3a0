"""What every constraint can do: be lowered, cross processes, and read the text that met it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import guided
from guided.errors import InvalidConstraintError
from guided.limits import Limits
from guided.terms.program import Fragment


@dataclass(frozen=True, slots=True)
class Control:
    """A control token in an output."""

    id: int
    name: str


Output = Sequence[str | Control]
"""What a model wrote, less its stop token: runs of text and the control tokens between them."""


@dataclass(frozen=True, slots=True)
class Reading:
    text: str
    value: Any
    reasoning: str | None = None


class Constraint(ABC):
    """Immutable, and independent of any tokenizer. `guided` exports each subclass by its name."""

    ROOT_POINTER: ClassVar[str | None] = None
    """Where to point when the whole constraint is at fault."""
    _lowered: tuple[Limits, Fragment] | None = None

    @abstractmethod
    def _lower(self, limits: Limits) -> Fragment: ...

    @abstractmethod
    def _arguments(self) -> dict[str, Any]:
        """JSON values from which `_from_arguments` makes an equal constraint."""

    @classmethod
    def _from_arguments(cls, arguments: dict[str, Any]) -> Self:
        return cls(**arguments)

    def lower(self, limits: Limits) -> Fragment:
        lowered = self._lowered
        if lowered is None or (lowered[0] is not limits and lowered[0] != limits):
            try:
                fragment = self._lower(limits)
            except RecursionError:
                raise limits.exceeded("max_depth") from None
            if fragment.size > limits.max_size:
                raise limits.exceeded("max_size")
            lowered = self.__dict__["_lowered"] = (limits, fragment)
        return lowered[1]

    def parse(self, text: str, *, partial: bool = False) -> Any:
        """The value that an accepted text stands for; with `partial`, that of its beginning."""
        return text

    def read(self, output: Output, *, partial: bool = False) -> Reading:
        text = "".join(piece for piece in output if isinstance(piece, str))
        return Reading(text, self.parse(text, partial=partial))

    def to_dict(self) -> dict[str, Any]:
        return {"kind": type(self).__name__, **self._arguments()}

    def to_json(self) -> str:
        return json.dumps(self.to_dict())

    @staticmethod
    def from_dict(form: Any) -> "Constraint":
        arguments = dict(form) if isinstance(form, dict) else {}
        name = arguments.pop("kind", None)
        kind = getattr(guided, name) if name in _KINDS else None
        if kind is None:
            raise InvalidConstraintError(
                f'a constraint\'s JSON form is an object whose "kind" is one of {", ".join(_KINDS)}'
            )
        try:
            constraint: Constraint = kind._from_arguments(arguments)
        except (TypeError, KeyError) as error:
            raise InvalidConstraintError(
                f"this is not the JSON form of a {name} ({error}); make one with to_json()"
            ) from error
        return constraint

    @staticmethod
    def from_json(text: str) -> "Constraint":
        try:
            return Constraint.from_dict(_read_json(text))
        except RecursionError:
            raise Limits().exceeded("max_depth") from None

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__:
            raise AttributeError(f"a {type(self).__name__} is immutable; make a new one")
        self.__dict__[name] = value

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_lowered"}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constraint) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(self.to_json())

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self._arguments().items())
        return f"{type(self).__name__}({arguments})"


_KINDS = (
    *("Regex", "Choice", "Fsm", "JsonSchema", "Lark", "Gbnf"),
    *("Concat", "Either", "Repeat", "Exactly", "Text", "Token", "Tools", "Reasoning"),
)


def _read_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InvalidConstraintError(
            f"{error.msg}; make a constraint's JSON form with to_json()",
            line=error.lineno,
            column=error.colno,
        ) from None
    except TypeError:
        raise InvalidConstraintError("from_json takes JSON text; from_dict takes a dict") from None
    except ValueError as error:
        raise InvalidConstraintError(f"the JSON form cannot be read ({error})") from None


def as_constraint(source: Any) -> Constraint:
    """A dict or a Python type stands for its `JsonSchema`."""
    if isinstance(source, Constraint):
        return source
    if isinstance(source, str):
        raise InvalidConstraintError(
            "a bare string is ambiguous; wrap it in Regex(...), Exactly(...) or JsonSchema(...)"
        )
    return guided.JsonSchema(source)
