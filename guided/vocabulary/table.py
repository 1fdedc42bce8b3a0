"""A vocabulary as plain data, which can be stored and pickled."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from guided.errors import VocabularyError

MAX_TOKENS = 2**22


class EncoderRecipe(NamedTuple):
    """How to build the model's own encoder, should one be needed."""

    library: Literal["sentencepiece", "tiktoken", "tokenizers"]
    payload: bytes
    """A SentencePiece model, a split pattern or a tokenizer.json."""


@dataclass(frozen=True, slots=True, eq=False)
class TokenTable:
    data: NDArray[np.uint8]
    offsets: NDArray[np.int32]
    """Token `t` is `data[offsets[t] : offsets[t + 1]]`, which is empty unless it is text."""
    names: Mapping[int, str] = field(default_factory=dict)
    """Of the tokens that are not text."""
    stop_tokens: tuple[int, ...] = ()
    dummy_space: bool = False
    open_ended: bool = False
    """The source lists text tokens only, so the caller must name the ids that follow them."""
    encoder: EncoderRecipe | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def fingerprint(self) -> str:
        digest = hashlib.sha256(len(self).to_bytes(8))
        digest.update(self.offsets.tobytes())
        digest.update(self.data.tobytes())
        return digest.hexdigest()

    def spellings(self) -> list[bytes | None]:
        data = self.data.tobytes()
        return [data[start:end] or None for start, end in pairwise(self.offsets.tolist())]

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        library, payload = self.encoder or (None, b"")
        facts = [
            [*self.names.items()],
            self.stop_tokens,
            self.dummy_space,
            self.open_ended,
            library,
        ]
        return {
            "data": self.data,
            "offsets": self.offsets,
            "facts": np.frombuffer(json.dumps(facts).encode(), np.uint8),
            "encoder": np.frombuffer(payload, np.uint8),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self | None:
        """None unless the arrays are a sound table: kernels read them without checking bounds."""
        try:
            data, offsets = arrays["data"], arrays["offsets"]
            names, stops, dummy_space, open_ended, library = json.loads(arrays["facts"].tobytes())
            encoder = library and EncoderRecipe(library, arrays["encoder"].tobytes())
            table = cls(data, offsets, dict(names), tuple(stops), dummy_space, open_ended, encoder)
            sound = (
                data.dtype == np.uint8
                and offsets.dtype == np.int32
                and data.ndim == offsets.ndim == 1
                and (offsets[0], offsets[-1]) == (0, len(data))
                and (offsets[:-1] <= offsets[1:]).all()
                and all(0 <= token < len(table) for token in (*table.names, *stops))
            )
        except (LookupError, TypeError, ValueError):
            return None
        return table if sound else None


def pack(spellings: Sequence[bytes | None]) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """A table's `data` and `offsets`."""
    spans = [spelling or b"" for spelling in spellings]
    data = np.frombuffer(bytearray().join(spans), np.uint8)
    if not 0 < len(spans) <= MAX_TOKENS or len(data) >= 2**31:
        raise VocabularyError(
            f"a vocabulary needs 1 to {MAX_TOKENS:,} tokens and under 2 GiB, "
            f"but this one has {len(spans):,} tokens of {len(data):,} bytes"
        )
    offsets = np.zeros(len(spans) + 1, np.int32)
    np.cumsum(np.fromiter(map(len, spans), np.int32, len(spans)), out=offsets[1:])
    return data, offsets


def list_by_id(spellings: Mapping[int, bytes | None]) -> list[bytes | None]:
    """As long as the top id needs, with None in the gaps."""
    for token in spellings:
        if type(token) is not int or not 0 <= token < MAX_TOKENS:
            raise VocabularyError(f"{token!r} is not a token id from 0 to {MAX_TOKENS - 1:,}")
    return list(map(spellings.get, range(max(spellings, default=-1) + 1)))
