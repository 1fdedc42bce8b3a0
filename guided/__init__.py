"""Exact, fast constrained decoding for language models."""

from importlib import import_module
from threading import RLock
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from guided.constraints.base import Constraint as Constraint
    from guided.constraints.choice import Choice as Choice
    from guided.constraints.compose import Concat as Concat
    from guided.constraints.compose import Either as Either
    from guided.constraints.compose import Exactly as Exactly
    from guided.constraints.compose import Repeat as Repeat
    from guided.constraints.compose import Text as Text
    from guided.constraints.compose import Token as Token
    from guided.constraints.fsm import Fsm as Fsm
    from guided.constraints.grammar import Gbnf as Gbnf
    from guided.constraints.grammar import Lark as Lark
    from guided.constraints.reasoning import Reasoning as Reasoning
    from guided.constraints.regex import Regex as Regex
    from guided.constraints.schema import JsonSchema as JsonSchema
    from guided.constraints.tools import ToolCall as ToolCall
    from guided.constraints.tools import Tools as Tools
    from guided.errors import GuidedError as GuidedError
    from guided.errors import InvalidConstraintError as InvalidConstraintError
    from guided.errors import LimitError as LimitError
    from guided.errors import MissingExtraError as MissingExtraError
    from guided.errors import RejectedOutputError as RejectedOutputError
    from guided.errors import UnsatisfiableError as UnsatisfiableError
    from guided.errors import UnsupportedError as UnsupportedError
    from guided.errors import UsageError as UsageError
    from guided.errors import VocabularyError as VocabularyError
    from guided.generation import Model as Model
    from guided.generation import Result as Result
    from guided.limits import Limits as Limits
    from guided.matching.bitmask import apply_bitmask as apply_bitmask
    from guided.matching.bitmask import new_bitmask as new_bitmask
    from guided.matching.guide import Guide as Guide
    from guided.matching.guide import compile as compile
    from guided.matching.matcher import Matcher as Matcher
    from guided.matching.matcher import fill_masks as fill_masks
    from guided.vocabulary import Vocabulary as Vocabulary

__version__ = "0.1.0"

# Names load on first use, so that `import guided` costs neither numba nor torch.
_EXPORTS = {
    "constraints.base": ["Constraint"],
    "constraints.choice": ["Choice"],
    "constraints.compose": ["Concat", "Either", "Exactly", "Repeat", "Text", "Token"],
    "constraints.fsm": ["Fsm"],
    "constraints.grammar": ["Gbnf", "Lark"],
    "constraints.reasoning": ["Reasoning"],
    "constraints.regex": ["Regex"],
    "constraints.schema": ["JsonSchema"],
    "constraints.tools": ["ToolCall", "Tools"],
    "errors": [
        "GuidedError",
        "InvalidConstraintError",
        "LimitError",
        "MissingExtraError",
        "RejectedOutputError",
        "UnsatisfiableError",
        "UnsupportedError",
        "UsageError",
        "VocabularyError",
    ],
    "generation": ["Model", "Result"],
    "limits": ["Limits"],
    "matching.bitmask": ["apply_bitmask", "new_bitmask"],
    "matching.guide": ["Guide", "compile"],
    "matching.matcher": ["Matcher", "fill_masks"],
    "vocabulary": ["Vocabulary"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
# Python's own locks let threads that enter one package by different doors see it half made.
_importing = RLock()

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'guided' has no attribute {name!r}")
        with _importing:
            value = globals()[name] = getattr(import_module(f"guided.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
