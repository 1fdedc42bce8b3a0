"""Tool calls, in a model's own format."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from guided.constraints.base import Constraint, Output, Reading
from guided.constraints.compose import Assembly
from guided.constraints.free_text import text_through_marker, text_without
from guided.constraints.tools.formats import FORMATS, lower_pieces
from guided.constraints.tools.parser import CallParser, ToolCall
from guided.constraints.tools.tool import Tool
from guided.errors import InvalidConstraintError
from guided.limits import Limits
from guided.terms.program import Fragment, Node

__all__ = ["ToolCall", "Tools"]

_MODES = ("auto", "required", "none")


class Tools(Constraint):
    """Calls of OpenAI-style tool definitions, or of typed Python functions.

    `choice` is `"auto"` (text, calls or both), `"required"` (calls only), `"none"` (text only), or
    a tool's name (one call of it). The value of an output is its list of `ToolCall`s.
    """

    def __init__(
        self,
        tools: Sequence[Mapping[str, Any] | Callable[..., Any]],
        *,
        format: str,
        choice: str | Mapping[str, Any] = "auto",
        parallel: bool = True,
    ) -> None:
        if not isinstance(format, str) or format not in FORMATS:
            raise InvalidConstraintError(
                f"there is no tool format {format!r}; use one of {', '.join(FORMATS)}"
            )
        if not isinstance(tools, list | tuple) or not tools:
            raise InvalidConstraintError(
                "Tools takes a list of one or more definitions or functions"
            )
        if not isinstance(parallel, bool):
            raise InvalidConstraintError(f"parallel must be True or False, not {parallel!r}")
        self.format = format
        self.parallel = parallel
        self._tools: dict[str, Tool] = {}
        for tool in map(Tool, tools):
            if self._tools.setdefault(tool.name, tool) is not tool:
                raise InvalidConstraintError(f"two tools are named {tool.name!r}; rename one")
        self._mode = choice if choice in _MODES else None
        self._chosen = None if self._mode else self._named(choice)

    @property
    def definitions(self) -> list[dict[str, Any]]:
        """The tools as OpenAI-style definitions, for a chat template's `tools=`."""
        return [tool.definition() for tool in self._tools.values()]

    def parse(self, text: str, *, partial: bool = False) -> list[ToolCall]:
        return self._parser.parse(text, partial=partial)

    def read(self, output: Output, *, partial: bool = False) -> Reading:
        """The text spells the format's control tokens by name, so `parse` can read it again."""
        text = "".join(piece if isinstance(piece, str) else piece.name for piece in output)
        return Reading(text, self.parse(text, partial=partial))

    @cached_property
    def _parser(self) -> CallParser:
        return CallParser(FORMATS[self.format], list(self._tools.values()))

    def _named(self, choice: object) -> Tool:
        function = choice.get("function", choice) if isinstance(choice, Mapping) else None
        name = function.get("name") if isinstance(function, Mapping) else choice
        if not isinstance(name, str) or name not in self._tools:
            raise InvalidConstraintError(
                f"choice {choice!r} is not one of {', '.join(_MODES)}, "
                f"and names none of the tools: {', '.join(self._tools)}"
            )
        return self._tools[name]

    def _lower(self, limits: Limits) -> Fragment:
        form = FORMATS[self.format]
        program = Assembly(limits)
        if self._mode == "none":
            return program.finish(text_without(program, [form.trigger_text]))
        trigger = lower_pieces(program, (form.trigger,))
        several = self.parallel and self._chosen is None
        if self._mode != "auto":
            return program.finish(program.sequence(trigger, self._lower_calls(program, several)))
        text = text_without(program, [form.trigger_text])
        lead_in = text_through_marker(program, trigger, form.trigger_text)
        if several and form.text_may_follow:  # a separator is then just more text
            call = program.sequence(lead_in, self._lower_calls(program, several=False))
            return program.finish(program.sequence(program.repeat(call), text))
        calls = program.sequence(lead_in, self._lower_calls(program, several))
        return program.finish(program.choice(calls, text))

    def _lower_calls(self, program: Assembly, several: bool) -> Node:
        """All that follows the trigger."""
        form = FORMATS[self.format]
        before_arguments = lower_pieces(program, form.before_arguments)
        alternatives = [
            program.sequence(
                program.literal(tool.spelling.encode()), before_arguments, tool.lower(program)
            )
            for tool in ([self._chosen] if self._chosen else self._tools.values())
        ]
        call = program.sequence(
            program.choice(*alternatives), lower_pieces(program, form.after_arguments)
        )
        further = program.sequence(lower_pieces(program, form.separator), call)
        return program.sequence(
            lower_pieces(program, form.opening),
            call,
            *([program.repeat(further)] if several else []),
            lower_pieces(program, form.closing),
        )

    def _arguments(self) -> dict[str, Any]:
        return {
            "tools": [tool.form() for tool in self._tools.values()],
            "format": self.format,
            "choice": {"name": self._chosen.name} if self._chosen else self._mode,
            "parallel": self.parallel,
        }
