"""Mistral's tekken files."""

from binascii import a2b_base64
from typing import Any

from guided.vocabulary.description import Description
from guided.vocabulary.table import EncoderRecipe, list_by_id

# Files up to version 7 list no control tokens, and mean these.
_DEFAULT_NAMES = [
    "<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]",
    "[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]",
    "[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]",
    "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]",
]  # fmt: skip


def read_tekken(document: dict[str, Any]) -> Description:
    config = document["config"]
    size, controls = config["default_vocab_size"], config["default_num_special_tokens"]
    if not 0 < size - controls <= len(document["vocab"]):
        raise ValueError(f"it does not hold the {size:,} tokens that it declares")
    spellings = list_by_id({controls - 1: None})
    # The file lists more ranks than the model has.
    for rank, entry in enumerate(document["vocab"][: size - controls]):
        if entry["rank"] != rank:
            raise ValueError(f"rank {rank} is missing")
        spellings.append(a2b_base64(entry["token_bytes"], strict_mode=True))
    listed = [entry["token_str"] for entry in document.get("special_tokens") or ()]
    fillers = {token: f"<SPECIAL_{token}>" for token in range(controls)}
    names = fillers | dict(zip(fillers, map(str, listed or _DEFAULT_NAMES), strict=False))
    return Description(
        spellings,
        names,
        stop_ids=[token for token, name in names.items() if name == "</s>"],
        encoder=EncoderRecipe("tiktoken", config["pattern"].encode()),
    )
