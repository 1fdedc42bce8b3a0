"""The `Vocabulary` class."""

import hashlib
import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from guided.errors import UsageError, VocabularyError
from guided.vocabulary.encoding import Encoder
from guided.vocabulary.sources import read_source
from guided.vocabulary.table import TokenTable


class Vocabulary:
    """The bytes that each token id stands for in the middle of a text. It never changes.

    Control, stop, unused and empty tokens have no bytes, and are never allowed as text.
    """

    def __init__(self, table: TokenTable) -> None:
        self._table = table
        self.data = table.data.copy()
        """The bytes of all text tokens, joined."""
        self.offsets = table.offsets.copy()
        """Token `t` is `data[offsets[t] : offsets[t + 1]]`, which is empty unless it is text."""
        self.stop_tokens = table.stop_tokens
        self.dummy_space = table.dummy_space
        """Whether the tokenizer's own decoder drops one space from the start of a text."""

    @classmethod
    def load(cls, source: Any, *, stop_tokens: Iterable[int] | None = None) -> "Vocabulary":
        """Reads a tokenizer's file, folder, hub name or live object."""
        if isinstance(source, Vocabulary):
            if stop_tokens is None:
                return source
            table = source._table
        else:
            table = read_source(source)
        return cls(table if stop_tokens is None else _with_stop_tokens(table, stop_tokens))

    @classmethod
    def from_bytes(cls, tokens: Sequence[bytes | None], stop_tokens: Iterable[int]) -> "Vocabulary":
        """`tokens` is a list by id, with None for control tokens."""
        for token, spelling in enumerate(tokens):
            if spelling is not None and not isinstance(spelling, bytes):
                raise VocabularyError(f"token {token} must be bytes or None, not {spelling!r}")
        return cls(_with_stop_tokens(TokenTable.pack(tokens, {}, ()), stop_tokens))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} tokens, stopping on {list(self.stop_tokens)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self._table,)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of every id's bytes."""
        digest = hashlib.sha256(len(self).to_bytes(8))
        digest.update(self.offsets.tobytes())
        digest.update(self.data.tobytes())
        return digest.hexdigest()

    def token_bytes(self, token: int) -> bytes | None:
        return self._tokens[_checked_id(token, len(self))]

    def control_id(self, name: str) -> int | None:
        return self._control_ids.get(name)

    def control_name(self, token: int) -> str | None:
        return self._table.names.get(token)

    def encode(self, text: str | bytes) -> list[int]:
        """Text tokens whose bytes are exactly `text`: no prefix, and no control tokens."""
        return self._encoder.encode(text)

    def encode_prompt(self, text: str) -> list[int]:
        """As `encode`, but the name of a control token becomes its id."""
        tokens: list[int] = []
        for position, part in enumerate(self._control_pattern.split(text)):
            tokens += [self._control_ids[part]] if position % 2 else self.encode(part)
        return tokens

    def decode(self, tokens: Iterable[int]) -> str:
        """The text tokens' bytes, joined. A broken character becomes U+FFFD."""
        return b"".join([self.token_bytes(token) or b"" for token in tokens]).decode(
            errors="replace"
        )

    @cached_property
    def _tokens(self) -> list[bytes | None]:
        return self._table.tokens()

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._tokens, self._table.encoder)

    @cached_property
    def _control_ids(self) -> dict[str, int]:
        return {name: token for token, name in sorted(self._table.names.items(), reverse=True)}

    @cached_property
    def _control_pattern(self) -> re.Pattern[str]:
        longest_first = sorted(filter(None, self._control_ids), key=len, reverse=True)
        return re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")


def _checked_id(token: int, size: int) -> int:
    try:
        if 0 <= (number := operator.index(token)) < size:
            return number
    except TypeError:
        pass
    raise UsageError(f"{token!r} is not a token id; this vocabulary has 0 to {size - 1}")


def _with_stop_tokens(table: TokenTable, stop_tokens: Iterable[int]) -> TokenTable:
    stops = sorted({_checked_id(token, len(table)) for token in stop_tokens})
    tokens = table.tokens()
    for token in stops:
        tokens[token] = None
    packed = TokenTable.pack(tokens, table.names, stops)
    return replace(packed, dummy_space=table.dummy_space, encoder=table.encoder)
