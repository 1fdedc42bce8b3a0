"""Masks at a model's width, which may be above or below the size of its vocabulary."""

from collections.abc import Iterable
from typing import Any

from guided.matching.bitmask import allow, new_bitmask
from guided.matching.matcher import Matcher
from guided.vocabulary import Vocabulary


def fill_row(matcher: Matcher, vocabulary_size: int, bitmask: Any, row: int) -> None:
    """Some tokenizers end with tokens for which the model has no logits."""
    words = bitmask.shape[1]
    if 32 * words >= vocabulary_size:
        matcher.fill_mask(bitmask, row)
    else:
        whole = new_bitmask(1, vocabulary_size)
        matcher.fill_mask(whole, 0)
        bitmask[row] = whole[0, :words]


def allow_only(token: int, bitmask: Any, row: int) -> None:
    bitmask[row] = 0
    allow(bitmask[row], token)


def stop_tokens_within(vocabulary: Vocabulary, requested: Iterable[int] | None) -> list[int]:
    """A request's stop tokens, less those that the tokenizer lacks."""
    size = len(vocabulary)
    return [token for token in requested or () if token < size] or list(vocabulary.stop_tokens)
