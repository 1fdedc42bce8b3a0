"""Structural tags, the form in which vLLM's tool parsers ask for calls. xgrammar defines it."""

import json
from collections.abc import Sequence
from typing import Any

from guided.constraints.base import Constraint
from guided.constraints.compose import Assembly, checked_count
from guided.constraints.free_text import (
    checked_marker,
    checked_text,
    text_through_marker,
    text_without,
)
from guided.constraints.grammar import Gbnf, Lark
from guided.constraints.regex import Regex
from guided.constraints.schema import JsonSchema
from guided.errors import InvalidConstraintError, UnsupportedError
from guided.limits import Limits
from guided.terms.program import EMPTY, Fragment, Node
from guided.vocabulary import Vocabulary

_FIELDS = {
    "any_text": {"excludes"},
    "const_string": {"value"},
    "grammar": {"grammar", "syntax"},
    "json_schema": {"json_schema", "style", "any_order"},
    "optional": {"content"},
    "or": {"elements"},
    "plus": {"content"},
    "regex": {"pattern"},
    "repeat": {"content", "min", "max"},
    "sequence": {"elements"},
    "star": {"content"},
    "tag": {"begin", "content", "end"},
    "tags_with_separator": {"tags", "separator", "at_least_one", "stop_after_first"},
    "token": {"token"},
    "triggered_tags": {"tags", "triggers", "excludes", "at_least_one", "stop_after_first"},
}
"""What is lowered here. Any other format, or any other field that is set, is left to vLLM."""

Format = dict[str, Any]


class LeftToVllm(UnsupportedError):
    """A kind of request that vLLM's own engine should serve. The message says which."""


class StructuralTag(Constraint):
    """Unlike other constraints it needs a vocabulary: its strings spell control tokens by name."""

    def __init__(self, tag: Any, vocabulary: Vocabulary, whitespace: str = "flexible") -> None:
        self.tag = tag
        self.vocabulary = vocabulary
        self.whitespace = whitespace

    def _lower(self, limits: Limits) -> Fragment:
        lowering = _Lowering(self.vocabulary, self.whitespace, limits)
        return lowering.program.finish(lowering.format(_root_format(self.tag), ends=(), depth=0))

    def _arguments(self) -> dict[str, Any]:
        return {"tag": self.tag, "whitespace": self.whitespace}


class _Lowering:
    def __init__(self, vocabulary: Vocabulary, whitespace: Any, limits: Limits) -> None:
        self.program = Assembly(limits)
        self._vocabulary = vocabulary
        self._whitespace = whitespace
        self._limits = limits
        self._schemas: dict[tuple[str, bool], Node] = {}

    def format(self, form: Any, ends: Sequence[str], depth: int) -> Node:
        """`ends` are the enclosing tag's, which free text inside it must not hold."""
        program = self.program
        self._check_limits(depth)
        kind = _kind_of(form)

        def inner(child: Any) -> Node:
            return self.format(child, ends, depth + 1)

        match kind:
            case "const_string":
                return self._spelled(_field(form, "value", str))
            case "token":
                return self._token(form)
            case "any_text":
                return text_without(program, [*_markers(form, "excludes"), *ends])
            case "json_schema":
                return self._schema(form)
            case "regex":
                return program.part(Regex(_field(form, "pattern", str)))
            case "grammar":
                syntax = Lark if form.get("syntax") == "lark" else Gbnf
                return program.part(syntax(_field(form, "grammar", str)))
            case "sequence":
                return program.sequence(*map(inner, _field(form, "elements", list)))
            case "or":
                return program.choice(*map(inner, _field(form, "elements", list)))
            case "tag":
                return self._tag(form, depth)
            case "tags_with_separator":
                return self._separated(form, program.choice(*map(inner, _tags_of(form))))
            case "triggered_tags":
                return self._triggered(form, [inner(tag) for tag in _tags_of(form)], ends)
            case _:
                return program.repeat(inner(_field(form, "content", dict)), *_counts(kind, form))

    def _tag(self, form: Format, depth: int) -> Node:
        end = _field(form, "end", str | list | dict)
        ends = end if isinstance(end, list) else [end]
        closing = self.program.choice(*map(self._boundary, ends))
        spelled = [
            checked_marker(end, "a tag's end") for end in ends if end and isinstance(end, str)
        ]
        return self.program.sequence(
            self._boundary(_field(form, "begin", str | dict)),
            self.format(_field(form, "content", dict), spelled, depth + 1),
            closing,
        )

    def _separated(self, form: Format, tag: Node) -> Node:
        program = self.program
        further = program.sequence(self._spelled(_field(form, "separator", str)), tag)
        tags = (
            tag if form.get("stop_after_first") else program.sequence(tag, program.repeat(further))
        )
        return tags if form.get("at_least_one") else program.optional(tags)

    def _triggered(self, form: Format, tags: list[Node], ends: Sequence[str]) -> Node:
        program = self.program
        triggers = _markers(form, "triggers")
        banned = [*_markers(form, "excludes"), *ends]
        excluded = [*triggers, *banned]
        # Each tag is compared with each trigger, and each trigger with all that is excluded.
        work = len(triggers) * len(tags) + sum(map(len, triggers)) * sum(map(len, excluded))
        if work > self._limits.max_compile_work:
            raise self._limits.exceeded("max_compile_work")
        if any(_clashes(trigger, triggers, banned) for trigger in triggers):
            raise LeftToVllm("a structural tag whose trigger overlaps another marker")
        groups: dict[str, list[Node]] = {}
        for source, tag in zip(form["tags"], tags, strict=True):
            begin = _field(source, "begin", str)
            trigger = next(filter(begin.startswith, triggers), None)
            if trigger is None:
                raise InvalidConstraintError(
                    f"the tag {begin!r:.80} starts with none of the triggers; add one for it"
                )
            groups.setdefault(trigger, []).append(tag)
        alternatives = []
        for trigger, group in groups.items():
            lead_in = text_through_marker(program, EMPTY, trigger, excluded)
            alternatives.append(program.sequence(lead_in, program.choice(*group)))
            self._check_limits()
        tagged, text = program.choice(*alternatives), text_without(program, excluded)
        first = program.choice(*tags) if form.get("at_least_one") else EMPTY
        if not form.get("stop_after_first"):
            return program.sequence(first, program.repeat(tagged), text)
        return first if form.get("at_least_one") else program.choice(tagged, text)

    def _schema(self, form: Format) -> Node:
        if form.get("style", "json") != "json":
            raise LeftToVllm(f"a structural tag with the style {form['style']!r:.40}")
        schema, any_order = _field(form, "json_schema", dict | bool), bool(form.get("any_order"))
        key = (json.dumps(schema), any_order)  # a parser may list each tool in several spellings
        if key not in self._schemas:
            constraint = JsonSchema(
                schema, whitespace=self._whitespace, key_order="any" if any_order else "schema"
            )
            self._schemas[key] = self.program.part(constraint)
        return self._schemas[key]

    def _boundary(self, boundary: Any) -> Node:
        return self._token(boundary) if isinstance(boundary, dict) else self._spelled(boundary)

    def _spelled(self, text: Any) -> Node:
        text = checked_text(text, "a structural tag's text", may_be_empty=True)
        nodes = [
            self._control(piece) if isinstance(piece, int) else self.program.literal(piece.encode())
            for piece in self._vocabulary.split_controls(text)
            if piece != ""
        ]
        return self.program.sequence(*nodes)

    def _token(self, form: Format) -> Node:
        name = _field(form, "token", str | int)
        token = self._vocabulary.control_id(name) if isinstance(name, str) else name
        if token is None or self._vocabulary.control_name(token) is None:
            raise LeftToVllm("a structural tag that asks for one particular text token")
        return self._control(token)

    def _control(self, token: int) -> Node:
        if token in self._vocabulary.stop_tokens:
            raise LeftToVllm("a structural tag that spells a stop token")
        return self.program.token(token)

    def _check_limits(self, depth: int = 0) -> None:
        if depth > self._limits.max_depth:
            raise self._limits.exceeded("max_depth")
        if len(self.program.code) + len(self.program.data) > self._limits.max_size:
            raise self._limits.exceeded("max_size")


def _root_format(tag: Any) -> Format:
    if not isinstance(tag, dict) or "structures" not in tag:
        form: Format = _field(tag, "format", dict)
        return form
    tags = [  # the older form, which clients still send
        {
            "begin": _field(structure, "begin", str),
            "content": {"type": "json_schema", "json_schema": structure.get("schema")},
            "end": structure.get("end"),
        }
        for structure in _field(tag, "structures", list)
    ]
    return {"type": "triggered_tags", "triggers": tag.get("triggers"), "tags": tags}


def _kind_of(form: Any) -> str:
    kind: str = _field(form, "type", str | None) or "untyped"
    if kind not in _FIELDS:
        raise LeftToVllm(f"a structural tag with the format {kind!r:.40}")
    for name in form.keys() - _FIELDS[kind] - {"type"}:
        if form[name] not in (None, []) and form[name] is not False:
            raise LeftToVllm(f"a structural tag whose {kind} sets {name!r:.40}")
    return kind


def _tags_of(form: Format) -> list[Any]:
    tags = _field(form, "tags", list)
    return [tag | {"type": "tag"} if isinstance(tag, dict) else tag for tag in tags]


def _clashes(trigger: str, triggers: Sequence[str], banned: Sequence[str]) -> bool:
    """Whether writing the trigger can complete another marker, which xgrammar would act on."""
    others = [*(other for other in triggers if other != trigger), *banned]
    return any(other in trigger or other.endswith(trigger) for other in others)


def _counts(kind: str, form: Format) -> tuple[int, int | None]:
    if kind != "repeat":
        return {"optional": (0, 1), "star": (0, None), "plus": (1, None)}[kind]
    most = None if form.get("max") == -1 else checked_count(form.get("max"), "a repeat's max")
    return checked_count(form.get("min"), "a repeat's min"), most


def _markers(form: Format, name: str) -> list[str]:
    markers = _field(form, name, list | None) or []
    return [checked_marker(marker, f"each of a structural tag's {name}") for marker in markers]


def _field(form: Any, name: str, kind: Any) -> Any:
    if not isinstance(form, dict) or not isinstance(form.get(name), kind):
        raise InvalidConstraintError(
            f'a structural tag needs an object with a "{name}" of the right type at {form!r:.80}'
        )
    return form.get(name)
