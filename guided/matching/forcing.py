"""Splitting forced bytes into the tokens that the model's own tokenizer would choose."""

from itertools import accumulate, groupby

from guided.engine.calls import CROSSABLE
from guided.engine.kinds import CONTROLS
from guided.errors import VocabularyError
from guided.vocabulary import Vocabulary


def split_forced(vocabulary: Vocabulary, before: list[int], symbols: list[int]) -> list[int]:
    """`before` is the last few tokens, and `symbols` is what `forced_symbols` wrote."""
    context = b""
    for token in before:
        spelling = vocabulary.token_bytes(token)
        context = context + spelling if spelling else b""
    tokens: list[int] = []
    for is_control, group in groupby(symbols, lambda symbol: symbol & ~CROSSABLE >= CONTROLS):
        run = list(group)
        if is_control:
            tokens += [symbol - CONTROLS for symbol in run]
            context = b""
            continue
        try:
            pieces = _continuation(vocabulary, context, bytes(symbol & 255 for symbol in run))
        except VocabularyError:  # only a token that runs past the forced text spells its end
            break
        position = 0
        for token in pieces:
            if run[position] & CROSSABLE:
                return tokens
            tokens.append(token)
            position += _length(vocabulary, token)
    return tokens


def _continuation(vocabulary: Vocabulary, context: bytes, text: bytes) -> list[int]:
    """Splits the text as it would be after the context, if a token starts where they meet."""
    tokens = vocabulary.encode(context + text)
    starts = list(accumulate((_length(vocabulary, token) for token in tokens), initial=0))
    if len(context) in starts:
        return tokens[starts.index(len(context)) :]
    return vocabulary.encode(text)


def _length(vocabulary: Vocabulary, token: int) -> int:
    return len(vocabulary.token_bytes(token) or b"")
