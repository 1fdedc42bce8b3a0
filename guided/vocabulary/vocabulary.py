"""The `Vocabulary` class."""

import operator
import os
import re
import weakref
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from guided.errors import UsageError, VocabularyError
from guided.vocabulary.encoding import Encoder
from guided.vocabulary.locations import read_location
from guided.vocabulary.objects import read_object, signature
from guided.vocabulary.roles import overrule
from guided.vocabulary.table import TokenTable, pack
from guided.vocabulary.templates import name_pattern

# By the identity of a live tokenizer, for as long as it lives: its signature and its vocabulary.
_loaded: dict[int, tuple[object, "Vocabulary"]] = {}


class Vocabulary:
    """The bytes that each token id stands for in the middle of a text. It never changes.

    Control, stop, unused and empty tokens have no bytes, and are never allowed as text.
    """

    def __init__(self, table: TokenTable) -> None:
        self.table = table
        self.data = table.data
        """The bytes of all text tokens, joined."""
        self.offsets = table.offsets
        """Token `t` is `data[offsets[t] : offsets[t + 1]]`, which is empty unless it is text."""
        self.stop_tokens = table.stop_tokens
        self.dummy_space = table.dummy_space
        """Whether the tokenizer's own decoder drops one space from the start of a text."""
        self._last_overruled: tuple[object, Vocabulary] | None = None

    @classmethod
    def load(
        cls,
        source: Any,
        *,
        stop_tokens: Iterable[int] | None = None,
        control_tokens: Mapping[str, int] | None = None,
    ) -> "Vocabulary":
        """Reads a tokenizer's file, folder, hub name or live object.

        `stop_tokens` replaces the tokenizer's own. `control_tokens` gives ids by name, for a
        tiktoken rank file, which lists none, or for tokens that should never be text.
        """
        if isinstance(source, Vocabulary):
            vocabulary = source
        elif isinstance(source, str | os.PathLike):
            vocabulary = cls(read_location(source))
        else:
            vocabulary = cls._of_object(source)
        if stop_tokens is not None or control_tokens is not None:
            return vocabulary._overruled(stop_tokens, control_tokens)
        if vocabulary.table.open_ended:
            raise VocabularyError(
                f"{source}: a tiktoken rank file lists no control or stop tokens; give them, as in "
                'Vocabulary.load(path, control_tokens={"<|endoftext|>": 100257})'
            )
        return vocabulary

    @classmethod
    def from_bytes(cls, tokens: Iterable[bytes | None], stop_tokens: Iterable[int]) -> "Vocabulary":
        """`tokens` is a list by id, with None for control tokens."""
        spellings = list(tokens)
        for token, spelling in enumerate(spellings):
            if spelling is not None and not isinstance(spelling, bytes):
                raise VocabularyError(f"token {token} must be bytes or None, not {spelling!r}")
        return cls(overrule(TokenTable(*pack(spellings)), _token_ids(stop_tokens), {}))

    @classmethod
    def _of_object(cls, tokenizer: Any) -> "Vocabulary":
        key, current = id(tokenizer), signature(tokenizer)
        if (known := _loaded.get(key)) is not None and known[0] == current:
            return known[1]
        vocabulary = cls(read_object(tokenizer))
        with suppress(TypeError):  # not weakly referenceable, so its end could not be seen
            weakref.finalize(tokenizer, _loaded.pop, key, None)
            _loaded[key] = current, vocabulary
        return vocabulary

    def _overruled(
        self, stop_tokens: Iterable[int] | None, control_tokens: Mapping[str, int] | None
    ) -> "Vocabulary":
        """A host asks for the same one on every call, and a new one would need a new index."""
        stops = None if stop_tokens is None else _token_ids(stop_tokens)
        if not isinstance(named := control_tokens or {}, Mapping):
            raise VocabularyError(f"control_tokens must map names to ids, not {named!r}")
        controls = dict(zip(map(str, named), _token_ids(named.values()), strict=True))
        last = self._last_overruled
        if last is None or last[0] != (stops, controls):
            last = (stops, controls), Vocabulary(overrule(self.table, stops, controls))
            self._last_overruled = last
        return last[1]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} tokens, stopping on {list(self.stop_tokens)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.table,)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of every id's bytes."""
        return self.table.fingerprint()

    def token_bytes(self, id: int) -> bytes | None:
        """None for a token that is not text."""
        spellings = self._spellings
        try:
            if operator.index(id) >= 0:
                return spellings[id]
        except (TypeError, IndexError):
            pass
        raise UsageError(f"{id!r} is not a token id; this vocabulary has 0 to {len(self) - 1}")

    def control_id(self, name: str) -> int | None:
        return self._control_ids.get(name)

    def control_name(self, id: int) -> str | None:
        return self.table.names.get(operator.index(id))  # a tensor hashes by its identity

    def encode(self, text: str | bytes) -> list[int]:
        """Text tokens whose bytes are exactly `text`: no prefix, and no control tokens."""
        return self._encoder.encode(text if isinstance(text, bytes) else _utf8(text))

    def encode_prompt(self, text: str) -> list[int]:
        """As `encode`, but the name of a control token becomes its id."""
        tokens: list[int] = []
        for part in self.split_controls(text):
            tokens += [part] if isinstance(part, int) else self.encode(part)
        return tokens

    def split_controls(self, text: str) -> list[str | int]:
        """The runs of text, and the ids of the control tokens that are named between them."""
        if not isinstance(text, str):
            raise UsageError(f"expected str, not {type(text).__name__}")
        return [
            self._control_ids[part] if position % 2 else part
            for position, part in enumerate(self._control_pattern.split(text))
            if part
        ]

    def decode(self, ids: Iterable[int]) -> str:
        """The text tokens' bytes, joined, with any dummy space. A broken character is U+FFFD."""
        text = b"".join([self.token_bytes(token) or b"" for token in ids])
        return text.decode(errors="replace")

    @cached_property
    def _spellings(self) -> list[bytes | None]:
        return self.table.spellings()

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._spellings, self.table.encoder)

    @cached_property
    def _control_ids(self) -> dict[str, int]:
        return {name: token for token, name in sorted(self.table.names.items(), reverse=True)}

    @cached_property
    def _control_pattern(self) -> re.Pattern[str]:
        return name_pattern(self._control_ids)


def _token_ids(tokens: Iterable[int]) -> list[int]:
    try:
        return [operator.index(token) for token in tokens]
    except TypeError:
        raise VocabularyError(f"expected a list of token ids, not {tokens!r}") from None


def _utf8(text: str) -> bytes:
    try:
        return str.encode(text)
    except UnicodeEncodeError as error:
        raise UsageError("a lone surrogate is not text", offset=error.start) from None
    except TypeError:
        raise UsageError(f"expected str or bytes, not {type(text).__name__}") from None
