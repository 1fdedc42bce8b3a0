"""SentencePiece's models, and its way of writing pieces, which other formats borrow."""

import re
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from guided.vocabulary.description import Description, no_exact_bytes
from guided.vocabulary.formats.protobuf import read_fields, write_field, write_fixed32
from guided.vocabulary.table import EncoderRecipe

SPACE = "▁"
BYTE_PIECE = re.compile(r"<0x([0-9A-Fa-f]{2})>")

# Kinds of piece. GGUF has the same numbers.
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
UNIGRAM, BPE = 1, 2

# Field numbers of sentencepiece_model.proto: the model, a piece, the trainer, the normalizer.
_PIECE, _TRAINER, _NORMALIZER, _DENORMALIZER = 1, 2, 3, 5
_TEXT, _SCORE, _KIND = 1, 2, 3
_ALGORITHM, _SPACE_AS_SUFFIX, _BYTE_FALLBACK, _BOS_PIECE, _EOS_PIECE = 3, 24, 35, 46, 47
_CHARACTER_MAP, _DUMMY_PREFIX, _TRIM_SPACES = 2, 3, 4

_FLOAT = struct.Struct("<f")
# Appended to a model, this overrules its normalizer: text is encoded as it stands.
_VERBATIM = write_field(
    _NORMALIZER,
    write_field(_CHARACTER_MAP, b"") + write_field(_DUMMY_PREFIX, 0) + write_field(_TRIM_SPACES, 0),
)


class Piece(NamedTuple):
    text: str
    score: float
    kind: int


class Model(NamedTuple):
    pieces: list[Piece]
    trainer: dict[int, Any]
    normalizer: dict[int, Any]

    @property
    def algorithm(self) -> int:
        return int(self.trainer.get(_ALGORITHM, UNIGRAM))


def is_sentencepiece(content: bytes) -> bool:
    return re.match(rb"\n[\x02-\x7f]\n", content) is not None


def parse_model(content: bytes) -> Model:
    model = Model([], {}, {})
    for number, value in read_fields(content):
        if number == _PIECE:
            fields = dict(read_fields(value))
            (score,) = _FLOAT.unpack(fields.get(_SCORE, bytes(4)))
            model.pieces.append(Piece(fields[_TEXT].decode(), score, fields.get(_KIND, NORMAL)))
        elif number == _TRAINER:
            model.trainer.update(read_fields(value))
        elif number == _NORMALIZER:
            model.normalizer.update(read_fields(value))
        elif number == _DENORMALIZER and dict(read_fields(value)).get(_CHARACTER_MAP):
            raise no_exact_bytes("it rewrites its text after decoding")
    if not model.trainer:  # it follows the pieces
        raise ValueError("it is cut short")
    return model


def read_sentencepiece(content: bytes, numbering: Sequence[str] | None = None) -> Description:
    """`numbering` lists the pieces by id, where a wrapper does not keep the model's order."""
    model = parse_model(content)
    pieces, encoder = model.pieces, EncoderRecipe("sentencepiece", content + _VERBATIM)
    if numbering is not None:
        by_text = {piece.text: piece for piece in pieces}
        pieces = [by_text.get(text, Piece(text, 0, USER_DEFINED)) for text in numbering]
        encoder = encoder_recipe(pieces, model.algorithm)
    description = describe_pieces(pieces)
    description.encoder = encoder
    eos = model.trainer.get(_EOS_PIECE, b"</s>").decode()
    description.stop_ids = [token for token, name in description.controls.items() if name == eos]
    description.bos_name = model.trainer.get(_BOS_PIECE, b"<s>").decode()
    description.dummy_space = not model.trainer.get(_SPACE_AS_SUFFIX) and any(
        model.normalizer.get(setting, 1) for setting in (_DUMMY_PREFIX, _TRIM_SPACES)
    )
    return description


def piece_spelling(text: str) -> bytes:
    return text.replace(SPACE, " ").encode()


def describe_pieces(
    pieces: Sequence[Piece],
    spell_normal: Callable[[str], bytes] = piece_spelling,
    spell_added: Callable[[str], bytes] = piece_spelling,
) -> Description:
    description = Description([])
    for token, (text, _, kind) in enumerate(pieces):
        spelling = None
        if kind == NORMAL:
            spelling = spell_normal(text)
        elif kind == USER_DEFINED:
            spelling = spell_added(text)
            description.added[token] = text
        elif kind == BYTE and (match := BYTE_PIECE.fullmatch(text)):
            spelling = bytes.fromhex(match[1])
        elif kind in (UNKNOWN, CONTROL, UNUSED):
            description.controls[token] = text
        else:
            raise ValueError(f"token {token}, {text!r}, cannot be of type {kind!r}")
        description.spellings.append(spelling)
    return description


def encoder_recipe(pieces: Sequence[Piece], algorithm: int) -> EncoderRecipe:
    """A model with these ids. SentencePiece wants exactly one unknown piece, so that comes last."""
    known = [p._replace(kind=CONTROL) if p.kind == UNKNOWN else p for p in pieces]
    fields = [
        write_field(_TEXT, text.encode())
        + write_fixed32(_SCORE, _FLOAT.pack(score))
        + write_field(_KIND, kind)
        for text, score, kind in [*known, Piece("<no such piece>", 0, UNKNOWN)]
    ]
    byte_fallback = any(piece.kind == BYTE for piece in pieces)
    trainer = write_field(_ALGORITHM, algorithm) + write_field(_BYTE_FALLBACK, byte_fallback)
    model = b"".join(write_field(_PIECE, piece) for piece in fields)
    return EncoderRecipe("sentencepiece", model + write_field(_TRAINER, trainer) + _VERBATIM)
