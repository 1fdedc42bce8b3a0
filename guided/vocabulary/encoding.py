"""Text to tokens: the model's own encoder where it spells the text exactly, else our table."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib import import_module

from guided.errors import VocabularyError
from guided.vocabulary.table import EncoderRecipe

Spellings = Sequence[bytes | None]
_Encode = Callable[[str], list[int]]

# Words with their leading space. Stray bytes, and a real U+2581, stand alone, and a run that
# is long enough to overflow an encoder's own regex is cut.
_WORDS = re.compile(r"[▁\udc80-\udcff]+|\s{0,999}[^\s▁\udc80-\udcff]{1,999}|\s{1,999}")
# The same few short texts are forced again and again: keys, and the punctuation around them.
_REMEMBERED_TEXTS, _REMEMBERED_BYTES = 4096, 64


class Encoder:
    def __init__(self, spellings: Spellings, recipe: EncoderRecipe | None) -> None:
        self._spellings = spellings
        self._recipe = recipe
        self._remembered: dict[bytes, list[int]] = {}

    def encode(self, text: bytes) -> list[int]:
        if (tokens := self._remembered.get(text)) is None:
            tokens = self._by_model(text) or self._word_by_word(text) or self._fewest_tokens(text)
            if len(text) > _REMEMBERED_BYTES:
                return tokens
            if len(self._remembered) >= _REMEMBERED_TEXTS:
                self._remembered.clear()
            self._remembered[text] = tokens
        return tokens.copy()

    def _by_model(self, text: bytes) -> list[int] | None:
        """None unless the answer is exact: encoders drop, rewrite and choke on unusual text."""
        try:
            if self._model is None:
                return None
            tokens = self._model(text.decode())
            spelled = b"".join([self._spellings[token] for token in tokens])  # type: ignore[misc]
        except BaseException as error:
            _raise_interrupt(error)
            return None
        return tokens if spelled == text else None

    def _word_by_word(self, text: bytes) -> list[int] | None:
        """Keeps the model's own tokens for every word but those that it gets wrong."""
        if self._model is None:
            return None
        tokens: list[int] = []
        for word in _WORDS.findall(text.decode(errors="surrogateescape")):
            spelling = word.encode(errors="surrogateescape")
            try:
                tokens += self._by_model(spelling) or self._fewest_tokens(spelling)
            except VocabularyError:
                return None  # a token may still span two words
        return tokens

    def _fewest_tokens(self, text: bytes) -> list[int]:
        ids, longest = self._lookup
        # For each position that tokens can reach: how many it takes, and where the last one starts.
        best = {0: (0, 0)}
        for start in range(len(text)):
            if start not in best:
                continue
            count = best[start][0] + 1
            reach = min(len(text), start + longest.get(text[start : start + 2], 1))
            for end in range(start + 1, reach + 1):
                if text[start:end] in ids and (end not in best or count <= best[end][0]):
                    best[end] = count, start
        if (end := max(best)) < len(text):
            rest = text[end : end + 4].decode(errors="backslashreplace")
            raise VocabularyError(f"this vocabulary has no token that begins {rest!r}", offset=end)
        tokens = []
        while end:
            start = best[end][1]
            tokens.append(ids[text[start:end]])
            end = start
        return tokens[::-1]

    @cached_property
    def _lookup(self) -> tuple[dict[bytes, int], dict[bytes, int]]:
        """Each spelling's id, and the length of the longest token for each two first bytes."""
        ids = _ids(self._spellings)
        return ids, {spelling[:2]: len(spelling) for spelling in sorted(ids, key=len)}

    @cached_property
    def _model(self) -> _Encode | None:
        """None if its library is missing, or refuses the recipe."""
        if self._recipe is None:
            return None
        try:
            return _BUILDERS[self._recipe.library](self._recipe.payload, self._spellings)
        except BaseException as error:
            _raise_interrupt(error)
            return None


def _raise_interrupt(error: BaseException) -> None:
    """A panic in a Rust library is a failure like any other, though it is no `Exception`."""
    if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
        raise error


def _ids(spellings: Spellings) -> dict[bytes, int]:
    """Of equal spellings the last wins: a learnt token comes after the byte piece it repeats."""
    return {spelling: token for token, spelling in enumerate(spellings) if spelling}


def _tiktoken(pattern: bytes, spellings: Spellings) -> _Encode:
    tiktoken = import_module("tiktoken")
    # It panics on a byte that has no token, so those get ids past the end.
    ranks = {bytes([byte]): len(spellings) + byte for byte in range(256)} | _ids(spellings)
    encoding = tiktoken.Encoding(
        "guided", pat_str=pattern.decode(), mergeable_ranks=ranks, special_tokens={}
    )
    return lambda text: encoding.encode(text, disallowed_special=())


def _sentencepiece(model: bytes, spellings: Spellings) -> _Encode:
    encode: _Encode = (
        import_module("sentencepiece").SentencePieceProcessor(model_proto=model).encode
    )
    return encode


def _tokenizers(document: bytes, spellings: Spellings) -> _Encode:
    tokenizer = import_module("tokenizers").Tokenizer.from_str(document.decode())
    tokenizer.add_special_tokens(
        [
            entry["content"]
            for entry in json.loads(document)["added_tokens"]
            if spellings[entry["id"]] is None
        ]
    )
    # To "encode" special tokens is to read them as text.
    if hasattr(tokenizer, "compile"):  # version 1; transformers still installs version 0
        encode = tokenizer.compile().encode
        return lambda text: encode(text, add_special_tokens=False, encode_special_tokens=True).ids
    tokenizer.encode_special_tokens = True
    return lambda text: tokenizer.encode(text, add_special_tokens=False).ids


_BUILDERS = {"sentencepiece": _sentencepiece, "tiktoken": _tiktoken, "tokenizers": _tokenizers}
