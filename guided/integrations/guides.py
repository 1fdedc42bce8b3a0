"""Hosts take a constraint, or a guide that was compiled ahead, perhaps with other limits."""

from typing import Any

from guided.errors import UsageError
from guided.matching.guide import Guide, compile
from guided.vocabulary import Vocabulary


def as_guide(constraint: Any, vocabulary: Vocabulary) -> Guide:
    if not isinstance(constraint, Guide):
        return compile(constraint, vocabulary)
    if constraint.vocabulary.fingerprint != vocabulary.fingerprint:
        raise UsageError("the guide was compiled for another tokenizer; pass its constraint")
    return constraint
