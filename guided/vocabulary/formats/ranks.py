"""tiktoken's rank files: a line of base64 and a rank for each text token, and nothing else."""

import hashlib
import re
from binascii import a2b_base64
from collections.abc import Mapping

from guided.vocabulary.description import Description
from guided.vocabulary.formats.split_patterns import LLAMA_3, LLAMA_4
from guided.vocabulary.table import EncoderRecipe, list_by_id

# Meta ships bare rank files. These are known by a digest of their tokens, and get their split
# pattern, their number of ids, and the names of the control tokens that are in use.
_KNOWN_FILES = {
    "8ebd67384575e28b075b69f0999346a9": (LLAMA_3, 128_256, {
        128_000: "begin_of_text", 128_001: "end_of_text", 128_004: "finetune_right_pad_id",
        128_005: "step_id", 128_006: "start_header_id", 128_007: "end_header_id",
        128_008: "eom_id", 128_009: "eot_id", 128_010: "python_tag", 128_011: "image",
    }),
    "894265db543ddfb970569d73bbe95c66": (LLAMA_4, 202_048, {
        200_000: "begin_of_text", 200_001: "end_of_text", 200_002: "fim_prefix",
        200_003: "fim_middle", 200_004: "fim_suffix", 200_005: "header_start",
        200_006: "header_end", 200_007: "eom", 200_008: "eot", 200_009: "step",
        200_016: "python_start", 200_017: "python_end", 200_018: "finetune_right_pad",
        200_080: "image_start", 200_081: "image_end", 200_084: "tile_x_separator",
        200_085: "tile_y_separator", 200_090: "image", 200_092: "patch",
        201_142: "reasoning_thinking_start", 201_143: "reasoning_thinking_end",
    }),
}  # fmt: skip


def is_ranks(content: bytes) -> bool:
    return re.match(rb"(\xef\xbb\xbf)?\s*[A-Za-z0-9+/=]+[ \t]+\d+\s", content) is not None


def read_ranks(content: bytes) -> Description:
    spellings: dict[int, bytes] = {}
    for number, line in enumerate(content.decode("utf-8-sig").splitlines(), 1):
        if not (fields := line.split()):
            continue
        try:
            text, rank = fields
            token, spelling = int(rank), a2b_base64(text, strict_mode=True)
        except ValueError:
            raise ValueError(f"line {number} is not base64 and a rank") from None
        if spellings.setdefault(token, spelling) != spelling:
            raise ValueError(f"line {number} repeats rank {token}")

    digest = hashlib.sha256(b"\n".join(spellings[token] for token in sorted(spellings)))
    if (known := _KNOWN_FILES.get(digest.hexdigest()[:32])) is None:
        description = describe_ranks(spellings, {}, LLAMA_3)
        description.open_ended = True
        return description
    pattern, size, names = known
    description = describe_ranks(spellings, {t: f"<|{n}|>" for t, n in names.items()}, pattern)
    description.spellings += [None] * (size - len(description.spellings))
    return description


def describe_ranks(
    spellings: Mapping[int, bytes], controls: dict[int, str], pattern: str
) -> Description:
    return Description(
        list_by_id({**spellings, **dict.fromkeys(controls)}),
        controls,
        encoder=EncoderRecipe("tiktoken", pattern.encode()),
    )
