"""The vocabulary in a GGUF file's header.

The `gguf` package takes seconds to read one, since it makes an array object of every token.
"""

import struct
from mmap import mmap
from typing import Any

from guided.errors import VocabularyError
from guided.vocabulary.description import Description, no_exact_bytes
from guided.vocabulary.formats import sentencepiece, tokenizer_json
from guided.vocabulary.formats.byte_level import byte_level_spelling
from guided.vocabulary.formats.sentencepiece import BYTE, NORMAL, USER_DEFINED, Piece
from guided.vocabulary.formats.split_patterns import WHOLE_WORDS_FIRST, gguf_patterns
from guided.vocabulary.table import EncoderRecipe

MAGIC = b"GGUF"

_STRING, _ARRAY = 8, 9
_SCALARS = dict(zip([*range(8), 10, 11, 12], "BbHhIif?Qqd", strict=True))
_ALGORITHMS = {"llama": sentencepiece.BPE, "t5": sentencepiece.UNIGRAM}


class _Header:
    """Walks the metadata. A value is decoded only when it is asked for."""

    def __init__(self, content: bytes | mmap) -> None:
        self._content = content
        self._position = len(MAGIC)
        (version,) = self._scalars("I")
        if version not in (2, 3):
            raise VocabularyError(
                f"only little-endian GGUF of version 2 or 3 can be read, not version {version}; "
                "convert the model again"
            )
        _, count = self._scalars("Q", 2)
        self.places: dict[str, int] = {}
        for _ in range(count):
            (key,) = self._strings(1, keep=True)
            self.places[key] = self._position
            self._value(keep=False)
        self.size = self._position

    def get(self, key: str, default: Any = None) -> Any:
        if key not in self.places:
            return default
        self._position = self.places[key]
        return self._value(keep=True)

    def _value(self, *, keep: bool) -> Any:
        (kind,) = self._scalars("I")
        if kind == _ARRAY:
            return self._array(keep=keep)
        values = self._values(kind, 1, keep=keep)
        return values[0] if keep else None

    def _array(self, *, keep: bool) -> Any:
        (kind,), (count,) = self._scalars("I"), self._scalars("Q")
        return self._values(kind, count, keep=keep)

    def _values(self, kind: int, count: int, *, keep: bool) -> Any:
        if kind == _ARRAY:
            return [self._array(keep=keep) for _ in range(count)]
        if kind == _STRING:
            return self._strings(count, keep=keep)
        return self._scalars(_SCALARS[kind], count, keep=keep)

    def _scalars(self, code: str, count: int = 1, *, keep: bool = True) -> tuple[Any, ...]:
        start = self._position
        self._move_to(start + count * struct.calcsize(f"<{code}"))
        return struct.unpack_from(f"<{count}{code}", self._content, start) if keep else ()

    def _strings(self, count: int, *, keep: bool) -> list[str]:
        content, position, strings = self._content, self._position, []
        read_length = struct.Struct("<Q").unpack_from
        try:
            for _ in range(count):
                start = position + 8
                position = start + read_length(content, position)[0]
                if keep and position <= len(content):
                    strings.append(content[start:position].decode())
        except (struct.error, OverflowError):
            position = len(content) + 1
        self._move_to(position)
        return strings

    def _move_to(self, position: int) -> None:
        if position > len(self._content):
            raise ValueError("it is cut short")
        self._position = position


def header_size(content: mmap) -> int:
    """The weights that follow the header have no bearing on the vocabulary."""
    return _Header(content).size


def read_gguf(content: bytes) -> Description:
    header = _Header(content)

    def setting(name: str, default: Any = None) -> Any:
        return header.get(f"tokenizer.ggml.{name}", default)

    style, texts = setting("model"), setting("tokens")
    if style == "bert":
        raise no_exact_bytes("it is WordPiece, which guesses the spaces between words")
    if not texts:
        raise VocabularyError("it holds no vocabulary; of a split model, load the first part")
    kinds = setting("token_type") or [
        BYTE if sentencepiece.BYTE_PIECE.fullmatch(text) else NORMAL for text in texts
    ]
    scores = setting("scores") or [0.0] * len(texts)
    if not len(texts) == len(kinds) == len(scores):
        raise ValueError("its tokens, types and scores differ in number")
    pieces = list(map(Piece, texts, scores, kinds))

    if style == "gpt2":
        description = sentencepiece.describe_pieces(pieces, byte_level_spelling, str.encode)
    elif style in ("llama", "t5", "gemma4"):
        description = sentencepiece.describe_pieces(pieces)
        description.dummy_space = bool(setting("add_space_prefix", style == "llama"))
    else:
        raise VocabularyError(
            f"its tokenizer model {style!r} is not supported; load the model's own tokenizer, "
            "or use Vocabulary.from_bytes"
        )
    if style in _ALGORITHMS:
        description.encoder = sentencepiece.encoder_recipe(pieces, _ALGORITHMS[style])
    else:
        patterns = gguf_patterns(setting("pre")) if style == "gpt2" else None
        description.encoder = _merging_encoder(pieces, setting("merges", []), patterns)

    for role in ("eos", "eot", "eom", "bos", "unknown"):
        token = setting(f"{role}_token_id")
        if token not in range(len(texts)):
            continue
        if role.startswith("eo"):
            description.stop_ids.append(int(token))
        elif "tokenizer.ggml.token_type" not in header.places:
            description.controls[token] = texts[token]
        if role == "bos":
            description.bos_name = texts[token]
    description.declares_one_stop = True
    description.chat_templates = [
        header.get(key) for key in header.places if f"{key}.".startswith("tokenizer.chat_template.")
    ]
    return description


def _merging_encoder(
    pieces: list[Piece], merges: list[str], patterns: list[str] | None
) -> EncoderRecipe:
    """A tokenizer.json: byte-level after `patterns`, or without them in SentencePiece's style."""
    steps: list[dict[str, Any]] = [
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
        for pattern in patterns or ()
    ]
    if patterns is None:
        space = {"replacement": sentencepiece.SPACE, "prepend_scheme": "never", "split": False}
        steps.append({"type": "Metaspace", **space})
    else:
        flags = dict.fromkeys(["add_prefix_space", "trim_offsets", "use_regex"], False)
        steps.append({"type": "ByteLevel", **flags})
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return tokenizer_json.encoder_recipe(
        {
            "added_tokens": [
                {"id": token, "content": piece.text, **flags}
                for token, piece in enumerate(pieces)
                if piece.kind == USER_DEFINED
            ],
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
            "model": {
                "type": "BPE",
                "vocab": {piece.text: token for token, piece in enumerate(pieces)},
                "merges": merges,
                "byte_fallback": patterns is None,
                "ignore_merges": patterns in WHOLE_WORDS_FIRST,
            },
        }
    )
