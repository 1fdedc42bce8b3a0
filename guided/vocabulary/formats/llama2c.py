"""llama2.c's tokenizer.bin: the longest length, then each token's score, length and bytes.

It has no types. Ids 0 to 2 are control tokens, and the last two are wrapped in newlines.
"""

import json
import struct

from guided.errors import VocabularyError
from guided.vocabulary.description import Description
from guided.vocabulary.formats import sentencepiece, tokenizer_json
from guided.vocabulary.formats.sentencepiece import BYTE, BYTE_PIECE, CONTROL, NORMAL, Piece
from guided.vocabulary.table import TokenTable

_LONGEST = struct.Struct("<I")
_ENTRY = struct.Struct("<fI")
_BOS, _EOS = 1, 2
_NEVER_MERGED = -2e10  # llama2.c merges only where the score is above -1e10


def is_llama2c(content: bytes) -> bool:
    if len(content) < _LONGEST.size + _ENTRY.size:
        return False
    (longest,), (_, first) = _LONGEST.unpack_from(content), _ENTRY.unpack_from(content, 4)
    return bool(0 < first <= longest < 2**16)


def read_llama2c(content: bytes) -> Description:
    (longest,), position = _LONGEST.unpack_from(content), _LONGEST.size
    pieces: list[Piece] = []
    while position < len(content):
        score, length = _ENTRY.unpack_from(content, position)
        position += _ENTRY.size + length
        if length > longest or position > len(content):
            raise ValueError(f"token {len(pieces)} is cut short or too long")
        text = content[position - length : position].decode().replace(" ", sentencepiece.SPACE)
        if len(pieces) <= _EOS:
            pieces.append(Piece(text.strip("\n"), score, CONTROL))
        else:
            pieces.append(Piece(text, score, BYTE if BYTE_PIECE.fullmatch(text) else NORMAL))
    if len(pieces) <= _EOS + 1:
        raise ValueError("it holds no text tokens")
    description = sentencepiece.describe_pieces(pieces)
    description.stop_ids = [_EOS]
    description.dummy_space = True
    description.encoder = sentencepiece.encoder_recipe(pieces, sentencepiece.BPE)
    return description


def write_llama2c(table: TokenTable) -> bytes:
    pieces = _merged_pieces(table)
    entries = []
    for token, spelling in enumerate(table.spellings()):
        piece = pieces.get(token, Piece("", _NEVER_MERGED, NORMAL))
        if piece.kind == BYTE:
            spelling = piece.text.encode()
        elif spelling is None:
            name = table.names.get(token) or f"<unused{token}>"
            spelling = sentencepiece.piece_spelling(
                f"\n{name}\n" if token in (_BOS, _EOS) else name
            )
        entries.append((piece.score, spelling))
    return _LONGEST.pack(max(len(spelling) for _, spelling in entries)) + b"".join(
        _ENTRY.pack(score, len(spelling)) + spelling for score, spelling in entries
    )


def fits_llama2c(table: TokenTable) -> bool:
    """Whether the control and byte tokens lie where llama2.c's code expects them."""
    spellings = table.spellings()[_EOS + 1 :]
    return None not in spellings and spellings[:256] == [bytes([byte]) for byte in range(256)]


def _merged_pieces(table: TokenTable) -> dict[int, Piece]:
    """By id. Of two pieces, the one with the higher score is merged first."""
    library, payload = table.encoder or (None, b"")
    if library == "sentencepiece":
        model = sentencepiece.parse_model(payload)
        if model.algorithm == sentencepiece.BPE:
            return dict(enumerate(model.pieces))
    elif library == "tokenizers":
        document = json.loads(payload)
        steps = document["pre_tokenizer"]["pretokenizers"]
        if "merges" in document["model"] and all(step["type"] != "ByteLevel" for step in steps):
            merged = dict.fromkeys(map("".join, tokenizer_json.merge_pairs(document["model"])))
            scores = {text: -float(order) for order, text in enumerate(merged)}
            return {
                token: Piece(
                    text,
                    scores.get(text, _NEVER_MERGED),
                    BYTE if BYTE_PIECE.fullmatch(text) else NORMAL,
                )
                for text, token in tokenizer_json.piece_ids(document["model"])
            }
    raise VocabularyError(
        "tokenizer.bin holds only SentencePiece-style BPE, and this tokenizer is byte-level or "
        "Unigram; export from a tokenizer like Llama 2's"
    )
