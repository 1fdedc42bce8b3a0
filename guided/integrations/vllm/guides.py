"""From a request's constraint, as vLLM carries it, to a guide. Each process keeps its own."""

import json
import os
import re
from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any

from cachetools import LRUCache

from guided.constraints.base import Constraint
from guided.constraints.choice import Choice
from guided.constraints.grammar import Lark, grammar_from_text
from guided.constraints.regex import Regex
from guided.constraints.schema import JsonSchema
from guided.errors import InvalidConstraintError, UnsupportedError, UsageError
from guided.integrations.vllm.structural_tags import LeftToVllm, StructuralTag
from guided.limits import Limits
from guided.matching.guide import Guide, compile
from guided.vocabulary import Vocabulary

_CACHE_SIZE = 8_000_000
"""Characters of constraints as they were sent, plus their lowered size and shortest ending."""
_ENTRY_SIZE = 2000
_LLGUIDANCE_SYNTAX = re.compile(
    r"%(json|llguidance|regex|lark)\b|\s<[^\s<>]+>|\w\[(lazy|stop|suffix|max_tokens|capture)\b"
)
"""Its directives, control tokens and rule options. vLLM's Mistral tool parser writes these."""

_guides = LRUCache(_CACHE_SIZE, getsizeof=lambda entry: entry[1])
_lock = Lock()


def guide_for(
    vocabulary: Vocabulary,
    kind: str,
    spec: str,
    whitespace: str = "flexible",
    *,
    for_budgets: bool = False,
) -> Guide:
    """Safe to call from several threads. Raises `LeftToVllm` for a kind that is not implemented."""
    key = (vocabulary, kind, spec, whitespace, for_budgets)
    with _lock:
        entry: tuple[Guide, int] | None = _guides.get(key)
    if entry is None:
        constraint = _constraint(vocabulary, kind, spec, whitespace)
        guide = compile(constraint, vocabulary, limits=server_limits())
        size = _ENTRY_SIZE + len(spec) + guide.fragment.size
        if for_budgets:  # the guide then keeps an ending, which is long for `a{900000}`
            size += guide.min_tokens
        entry = (guide, min(size, _CACHE_SIZE))
        with _lock:
            _guides[key] = entry
    return entry[0]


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


def _constraint(vocabulary: Vocabulary, kind: str, spec: str, whitespace: Any) -> Constraint:
    makers: dict[str, Callable[[], Constraint]] = {
        "json": lambda: JsonSchema(spec, whitespace=whitespace),
        "json_object": lambda: JsonSchema({"type": "object"}, whitespace=whitespace),
        "regex": lambda: Regex(spec),
        "choice": lambda: Choice(_read_json(spec, "a choice")),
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
        if isinstance(grammar, Lark) and _LLGUIDANCE_SYNTAX.search(text):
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
