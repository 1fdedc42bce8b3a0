"""What a tokenizer's reader hands over: plain data, which can be stored and pickled."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class EncoderRecipe:
    """How to build the model's own encoder, should one be needed."""

    kind: str = "none"
    payload: bytes = b""


NO_ENCODER = EncoderRecipe()


@dataclass(frozen=True, slots=True, eq=False)
class TokenTable:
    data: NDArray[np.uint8]
    offsets: NDArray[np.int32]
    """Token `t` is `data[offsets[t] : offsets[t + 1]]`, which is empty unless it is text."""
    names: Mapping[int, str]
    """Of control tokens."""
    stop_tokens: tuple[int, ...]
    dummy_space: bool
    encoder: EncoderRecipe

    @classmethod
    def pack(
        cls,
        tokens: Sequence[bytes | None],
        names: Mapping[int, str],
        stop_tokens: Iterable[int],
        *,
        dummy_space: bool = False,
        encoder: EncoderRecipe = NO_ENCODER,
    ) -> Self:
        spans = [token or b"" for token in tokens]
        offsets = np.zeros(len(spans) + 1, np.int32)
        np.cumsum(np.fromiter(map(len, spans), np.int32, len(spans)), out=offsets[1:])
        data = np.frombuffer(b"".join(spans), np.uint8)
        return cls(data, offsets, names, tuple(sorted(set(stop_tokens))), dummy_space, encoder)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def tokens(self) -> list[bytes | None]:
        data, offsets = self.data.tobytes(), self.offsets.tolist()
        return [data[start:end] or None for start, end in zip(offsets, offsets[1:], strict=False)]

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        facts = [list(self.names.items()), self.stop_tokens, self.dummy_space, self.encoder.kind]
        return {
            "data": self.data,
            "offsets": self.offsets,
            "facts": np.frombuffer(json.dumps(facts).encode(), np.uint8),
            "encoder": np.frombuffer(self.encoder.payload, np.uint8),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self | None:
        """None unless the arrays are a sound table: kernels read them without checking bounds."""
        try:
            data, offsets = arrays["data"], arrays["offsets"]
            names, stops, dummy_space, kind = json.loads(arrays["facts"].tobytes())
            encoder = EncoderRecipe(kind, arrays["encoder"].tobytes())
            table = cls(data, offsets, dict(names), tuple(stops), dummy_space, encoder)
            sound = (
                (data.dtype, data.ndim, offsets.dtype, offsets.ndim) == (np.uint8, 1, np.int32, 1)
                and (offsets[0], offsets[-1]) == (0, len(data))
                and bool((offsets[:-1] <= offsets[1:]).all())
                and all(0 <= token < len(table) for token in (*table.names, *stops))
            )
        except (LookupError, TypeError, ValueError):
            return None
        return table if sound else None
