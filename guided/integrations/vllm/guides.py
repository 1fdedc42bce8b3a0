"""From a request's constraint, as vLLM carries it, to a guide. Each process keeps its own."""

import json
import os
import re
from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached

import guided
from guided.constraints.base import Constraint
from guided.constraints.grammar import grammar_from_text
from guided.errors import InvalidConstraintError, UnsupportedError, UsageError
from guided.integrations.vllm.structural_tags import LeftToVllm, StructuralTag
from guided.limits import Limits
from guided.matching.guide import Guide, compile
from guided.vocabulary import Vocabulary

_CACHE_SIZE = 8_000_000
"""Characters of constraints as they were sent, plus their lowered size."""
_ENTRY_SIZE = 2000
_LLGUIDANCE_SYNTAX = re.compile(
    r"%(json|llguidance|regex|lark)\b|\s<[^\s<>]+>|\w\[(lazy|stop|suffix|max_tokens|capture)\b"
)
"""Its directives, control tokens and rule options. vLLM's Mistral tool parser writes these."""


def guide_for(vocabulary: Vocabulary, kind: str, spec: str, whitespace: str = "flexible") -> Guide:
    """Safe to call from several threads. Raises `LeftToVllm` for a kind that is not implemented."""
    return _sized_guide(vocabulary, kind, spec, whitespace)[0]


@cache
def server_limits() -> Limits:
    setting = os.environ.get("GUIDED_VLLM_LIMITS") or "{}"
    try:
        return Limits(**json.loads(setting))
    except (TypeError, json.JSONDecodeError) as error:
        raise UsageError(
            f'GUIDED_VLLM_LIMITS must be a JSON object of limits, such as {{"max_depth": 200}} '
            f"({error})"
        ) from None


@cached(LRUCache(_CACHE_SIZE, getsizeof=lambda entry: entry[1]), lock=Lock())
def _sized_guide(
    vocabulary: Vocabulary, kind: str, spec: str, whitespace: str
) -> tuple[Guide, int]:
    limits = server_limits()
    constraint = _constraint(vocabulary, kind, spec, whitespace)
    guide = compile(constraint, vocabulary, limits=limits)
    return guide, _ENTRY_SIZE + len(spec) + constraint.lower(limits).size


def _constraint(vocabulary: Vocabulary, kind: str, spec: str, whitespace: Any) -> Constraint:
    makers: dict[str, Callable[[], Constraint]] = {
        "json": lambda: guided.JsonSchema(spec, whitespace=whitespace),
        "json_object": lambda: guided.JsonSchema({"type": "object"}, whitespace=whitespace),
        "regex": lambda: guided.Regex(spec),
        "choice": lambda: guided.Choice(_read_json(spec, "a choice")),
        "grammar": lambda: _grammar(spec),
        "structural_tag": lambda: StructuralTag(
            _read_json(spec, "a structural tag"), vocabulary, whitespace
        ),
        "constraint": lambda: Constraint.from_json(spec),
    }
    if kind not in makers:
        raise LeftToVllm(f"a structured output of the kind {kind}")
    return makers[kind]()


def _grammar(text: str) -> Constraint:
    grammar = grammar_from_text(text)
    try:
        grammar.lower(server_limits())
    except (InvalidConstraintError, UnsupportedError):
        if isinstance(grammar, guided.Lark) and _LLGUIDANCE_SYNTAX.search(text):
            raise LeftToVllm("a grammar in llguidance's dialect of Lark") from None
        raise
    return grammar


def _read_json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise InvalidConstraintError(f"{what} must be JSON: {error}") from None
    except RecursionError:
        raise server_limits().exceeded("max_depth") from None
