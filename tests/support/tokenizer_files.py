"""Small tokenizers in every format, written without the code under test."""

import base64
import json
import struct

SPACE = "▁"
BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]
LETTERS = ["a", "b", "c", SPACE]
MERGES = [("a", "b"), (SPACE, "ab"), ("b", "c"), ("c", SPACE)]
PIECES = ["<unk>", "<s>", "</s>", *BYTE_PIECES, *map("".join, MERGES), *LETTERS]
KINDS = [2, 3, 3, *[6] * 256, *[1] * 8]
SCORES = [0.0] * 259 + [-float(order) for order in range(8)]
SPELLINGS = [None] * 3 + [bytes([byte]) for byte in range(256)]
SPELLINGS += [b"ab", b" ab", b"bc", b"c ", b"a", b"b", b"c", b" "]


def spellings(vocabulary):
    return [vocabulary.token_bytes(token) for token in range(len(vocabulary))]


def added_token(token, content, special=False):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"id": token, "content": content, "special": special, **flags}


def tokenizer_json(*, added=(), special=(), **changes):
    """In Llama 2's style. Tokens in `added`, then those in `special`, follow the pieces."""
    space = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE}
    return {
        "added_tokens": [added_token(token, PIECES[token], True) for token in range(3)]
        + [
            added_token(token, text, text in special)
            for token, text in enumerate([*added, *special], len(PIECES))
        ],
        "normalizer": {
            "type": "Sequence",
            "normalizers": [{"type": "Prepend", "prepend": SPACE}, space],
        },
        "decoder": {
            "type": "Sequence",
            "decoders": [
                {"type": "Replace", "pattern": {"String": SPACE}, "content": " "},
                {"type": "ByteFallback"},
                {"type": "Fuse"},
                {"type": "Strip", "content": " ", "start": 1, "stop": 0},
            ],
        },
        "model": {
            "type": "BPE",
            "unk_token": "<unk>",
            "byte_fallback": True,
            "vocab": {piece: token for token, piece in enumerate(PIECES)},
            "merges": [list(pair) for pair in MERGES],
        },
    } | changes


def sentencepiece_model(**normalizer):
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    model = ModelProto(
        trainer_spec={"model_type": "BPE", "byte_fallback": True},
        normalizer_spec={"name": "identity", **normalizer},
    )
    for piece, score, kind in zip(PIECES, SCORES, KINDS, strict=True):
        model.pieces.add(piece=piece, score=score, type=kind)
    return model.SerializeToString()


def llama2c():
    texts = ["<unk>", "\n<s>\n", "\n</s>\n"] + [piece.replace(SPACE, " ") for piece in PIECES[3:]]
    return struct.pack("<I", 6) + b"".join(
        struct.pack("<fI", score, len(text)) + text.encode()
        for text, score in zip(texts, SCORES, strict=True)
    )


def gguf(*, version=3, chat_template=None, **changes):
    def typed(value):
        if isinstance(value, str):
            return 8, struct.pack("<Q", len(value.encode())) + value.encode()
        if isinstance(value, list):
            head = struct.pack("<IQ", typed(value[0])[0], len(value))
            return 9, head + b"".join(typed(item)[1] for item in value)
        kind, code = {bool: (7, "<?"), int: (5, "<i"), float: (6, "<f")}[type(value)]
        return kind, struct.pack(code, value)

    settings = {"model": "llama", "tokens": PIECES, "token_type": KINDS, "scores": SCORES}
    settings |= {"bos_token_id": 1, "eos_token_id": 2, "unknown_token_id": 0} | changes
    metadata = {"general.nested": [[1, 2], [3]], "tokenizer.chat_template": chat_template}
    metadata |= {f"tokenizer.ggml.{name}": value for name, value in settings.items()}
    fields = [
        typed(key)[1] + struct.pack("<I", typed(value)[0]) + typed(value)[1]
        for key, value in metadata.items()
        if value is not None
    ]
    return b"GGUF" + struct.pack("<IQQ", version, 0, len(fields)) + b"".join(fields)


RANKED = [bytes([byte]) for byte in range(256)] + [b"ab", b" ab", b"\xe8\xad"]


def ranks():
    return b"".join(b"%s %d\n" % (base64.b64encode(t), rank) for rank, t in enumerate(RANKED))


def tekken(**changes):
    """Its last rank lies beyond the declared size."""
    return {
        "config": {
            "pattern": r" ?\S+|\s+",
            "default_vocab_size": 24 + len(RANKED) - 1,
            "default_num_special_tokens": 24,
        },
        "vocab": [
            {"rank": rank, "token_bytes": base64.b64encode(token).decode()}
            for rank, token in enumerate(RANKED)
        ],
    } | changes


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path
