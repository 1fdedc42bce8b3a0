"""The `tokenizers` library's tokenizer.json. Its decoder says how pieces are written."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from guided.vocabulary.description import Description, no_exact_bytes
from guided.vocabulary.formats.byte_level import byte_level_spelling
from guided.vocabulary.formats.sentencepiece import BYTE_PIECE
from guided.vocabulary.table import EncoderRecipe, list_by_id

Json = dict[str, Any]

_SEQUENCE_KEYS = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "decoder": "decoders",
}


class _Scheme(NamedTuple):
    spell_normal: Callable[[str], bytes]
    spell_added: Callable[[str], bytes]
    dummy_space: bool


def read_tokenizer_json(document: Json) -> Description:
    model, scheme = document["model"], _scheme(document)
    pieces = piece_ids(model)
    spellings: dict[int, bytes | None] = {
        token: scheme.spell_normal(piece) for piece, token in pieces
    }
    if len(spellings) != len(pieces):
        raise ValueError("two tokens have the same id")

    if document.get("version") == "2.0":
        document = document | {"added_tokens": _renumbered(document.get("added_tokens"), pieces)}
    controls, added = {}, {}
    for entry in document.get("added_tokens") or ():
        token, text = entry["id"], entry["content"]
        plain = scheme.spell_added(text)
        # Adding "é" to a byte-level vocabulary gives it the id of byte e9, which it still is.
        if spellings.get(token, plain) == plain or not _is_merged(text, model):
            spellings[token] = plain
        if entry.get("special") or entry.get("control"):
            controls[token] = text
        else:
            added[token] = text
    for piece, token in pieces:
        if piece == model.get("unk_token") or token == model.get("unk_id"):
            controls[token] = piece

    return Description(
        list_by_id(spellings),
        controls,
        added,
        dummy_space=scheme.dummy_space,
        encoder=encoder_recipe(_verbatim(document)),
    )


def piece_ids(model: Json) -> list[tuple[str, int]]:
    if isinstance(model["vocab"], list):  # Unigram
        return [(piece, token) for token, (piece, _) in enumerate(model["vocab"])]
    return list(model["vocab"].items())


def merge_pairs(model: Json) -> list[list[str]]:
    merges = model.get("merges") or ()
    return [merge.split(" ") if isinstance(merge, str) else merge for merge in merges]


def encoder_recipe(document: Json) -> EncoderRecipe:
    return EncoderRecipe("tokenizers", json.dumps(document, separators=(",", ":")).encode())


def _renumbered(entries: list[Json] | None, pieces: list[tuple[str, int]]) -> list[Json]:
    """Version 2.0 saves provisional ids for added tokens. These are the ones that it then uses."""
    ids = dict(pieces)
    return [entry | {"id": ids.setdefault(entry["content"], len(ids))} for entry in entries or ()]


def _is_merged(piece: str, model: Json) -> bool:
    return any(piece in (left, right, left + right) for left, right in merge_pairs(model))


def _steps(node: Json | None, stage: str) -> list[Json]:
    if node is None:
        return []
    if node["type"] != "Sequence":
        return [node]
    return [step for child in node[_SEQUENCE_KEYS[stage]] for step in _steps(child, stage)]


def _scheme(document: Json) -> _Scheme:
    model, steps = document["model"], _steps(document.get("decoder"), "decoder")
    if model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
        raise no_exact_bytes("it marks words, as WordPiece does, and guesses the spaces between")
    if not steps:
        raise no_exact_bytes("it has no decoder, and so puts a space between any two tokens")

    replacements: list[tuple[str, str]] = []
    seen: set[str] = set()
    dummy_space = False
    for step in steps:
        match step:
            case {"type": "ByteLevel" | "ByteFallback" | "Fuse"}:
                pass
            case {"type": "Metaspace", "replacement": str(space)}:
                replacements.append((space, " "))
                dummy_space = step.get("prepend_scheme") != "never"
                dummy_space &= step.get("add_prefix_space") is not False
            case {"type": "Replace", "pattern": {"String": str(old)}, "content": str(new)}:
                replacements.append((old, new))
            case {"type": "Strip", "content": " ", "start": 0 | 1 as start, "stop": 0} if (
                seen & {"Fuse", "ByteLevel"}  # these join the tokens, so only the first is stripped
            ):
                dummy_space |= bool(start)
            case _:
                raise no_exact_bytes(f"its {step['type']} decoder rewrites the text around them")
        seen.add(step["type"])
    byte_fallback = "ByteFallback" in seen or model.get("byte_fallback")

    def replaced(text: bytes) -> bytes:
        for old, new in replacements:
            text = text.replace(old.encode(), new.encode())
        return text

    def spell_plain(piece: str) -> bytes:
        if byte_fallback and (match := BYTE_PIECE.fullmatch(piece)):
            return bytes.fromhex(match[1])
        return replaced(piece.encode())

    if "ByteLevel" in seen:
        return _Scheme(lambda piece: replaced(byte_level_spelling(piece)), spell_plain, dummy_space)
    return _Scheme(spell_plain, spell_plain, dummy_space)


def _verbatim(document: Json) -> Json:
    """The tokenizer without the steps that add to a text or take from it."""
    normalizers = [
        step
        for step in _steps(document.get("normalizer"), "normalizer")
        if step["type"] == "Replace" and step["pattern"] == {"String": " "}
    ]
    pre_tokenizers = []
    for step in _steps(document.get("pre_tokenizer"), "pre_tokenizer"):
        if step["type"] == "Metaspace":
            step = {**step, "add_prefix_space": False, "prepend_scheme": "never"}
        elif step["type"] == "ByteLevel":
            step = {**step, "add_prefix_space": False}
        if step["type"] != "WhitespaceSplit":
            pre_tokenizers.append(step)
    model = document["model"]
    verbatim = {
        "version": document.get("version", "1.0"),
        "added_tokens": [
            {**entry, "lstrip": False, "rstrip": False}
            for entry in document.get("added_tokens") or ()
        ],
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": pre_tokenizers},
        "model": {**model, "dropout": None} if model.get("dropout") else model,
    }
    if spaces := document.get("piece_normalizer"):  # where version 2.0 keeps its Metaspace
        verbatim["piece_normalizer"] = spaces | {
            "prepend": "never",
            "whitespace_match": "only_space",
        }
    return verbatim
