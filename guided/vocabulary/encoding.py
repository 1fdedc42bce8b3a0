"""Text to tokens: the model's own encoder where it spells the text exactly, else our table."""

from collections.abc import Callable, Sequence
from functools import cached_property

from guided.errors import VocabularyError
from guided.vocabulary.table import EncoderRecipe


class Encoder:
    def __init__(self, tokens: Sequence[bytes | None], recipe: EncoderRecipe) -> None:
        self._tokens = tokens
        self._native = _native_encoder(tokens, recipe)

    def encode(self, text: str | bytes) -> list[int]:
        data = text if isinstance(text, bytes) else text.encode()
        if self._native is not None and isinstance(text, str):
            return self._native(text)
        return self._fewest_tokens(data)

    @cached_property
    def _ids(self) -> dict[bytes, int]:
        return {spelling: token for token, spelling in enumerate(self._tokens) if spelling}

    def _fewest_tokens(self, data: bytes) -> list[int]:
        best: dict[int, list[int]] = {0: []}
        for end in range(1, len(data) + 1):
            ways = [
                [*best[start], self._ids[data[start:end]]]
                for start in range(max(0, end - 128), end)
                if start in best and data[start:end] in self._ids
            ]
            if ways:
                best[end] = min(ways, key=len)
        if len(data) not in best:
            raise VocabularyError("this vocabulary cannot spell the text", offset=max(best))
        return best[len(data)]


def _native_encoder(
    tokens: Sequence[bytes | None], recipe: EncoderRecipe
) -> Callable[[str], list[int]] | None:
    if recipe.kind != "tiktoken":
        return None
    import tiktoken

    ranks = {spelling: token for token, spelling in enumerate(tokens) if spelling}
    return tiktoken.Encoding(
        "guided", pat_str=recipe.payload.decode(), mergeable_ranks=ranks, special_tokens={}
    ).encode_ordinary
