"""Reads the calls out of a text, by the format that the mask came from."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from guided.constraints.tools.formats import ToolFormat, pattern_of
from guided.constraints.tools.tool import Tool
from guided.errors import RejectedOutputError, UsageError

# Only finds where the arguments end, so integers of any length stay text.
_SCANNER = json.JSONDecoder(parse_int=str)


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: dict[str, Any]
    id: str | None = None
    """Given only by formats in which the model writes one."""


class CallParser:
    def __init__(self, form: ToolFormat, tools: Sequence[Tool]) -> None:
        self._tools = {tool.spelling: tool for tool in tools}
        self._trigger = form.trigger_text
        names = "|".join(map(re.escape, self._tools))
        call = f"({names}){pattern_of(form.before_arguments)}"
        self._first_call = re.compile(pattern_of((form.trigger, *form.opening)) + call)
        self._next_call = re.compile(pattern_of(form.separator) + call)
        self._call_end = re.compile(pattern_of(form.after_arguments))

    def parse(self, text: str, *, partial: bool) -> list[ToolCall]:
        """With `partial`, a call appears once its name is complete."""
        calls: list[ToolCall] = []
        at = 0
        while True:
            head = self._next_call.match(text, at) if calls else None
            if head is None:
                at = text.find(self._trigger, at)
                if at < 0:
                    return calls
                head = self._first_call.match(text, at)
            if head is None or text[head.end() : head.end() + 1] not in ("{", ""):
                break
            tool = self._tools[head[1]]
            end = self._match_end(text, head.end(), partial)
            if end is None:
                if partial:
                    calls.append(ToolCall(tool.name, tool.partial_arguments(text[head.end() :])))
                break
            arguments = tool.arguments(text[head.end() : end.start()])
            calls.append(ToolCall(tool.name, arguments, end.groupdict().get("id")))
            at = end.end()
        if not partial:
            raise UsageError(
                "this is no complete call of a known tool; pass partial=True to read a beginning",
                offset=at,
            )
        return calls

    def _match_end(self, text: str, start: int, partial: bool) -> re.Match[str] | None:
        try:
            return self._call_end.match(text, _SCANNER.raw_decode(text, start)[1])
        except json.JSONDecodeError:
            return None
        except RecursionError:
            if partial:
                return None
            rejection = RejectedOutputError(
                "a call's arguments nest too deeply for json.loads; give each parameter a type"
            )
            rejection.text = text
            raise rejection from None
