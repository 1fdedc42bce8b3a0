"""Mistral's tekken files."""

from binascii import a2b_base64
from typing import Any

from guided.vocabulary.table import EncoderRecipe, TokenTable

# Files up to version 7 list no control tokens, and mean these.
_DEFAULT_NAMES = (
    "<unk> <s> </s> [INST] [/INST] "
    "[AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS] "
    "[IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] "
    "[MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT] "
).split()


def read_tekken(document: dict[str, Any]) -> TokenTable:
    config = document["config"]
    controls = config["default_num_special_tokens"]
    ranks = document["vocab"][: config["default_vocab_size"] - controls]
    tokens = [None] * controls + [a2b_base64(entry["token_bytes"]) for entry in ranks]
    names = {token: f"<SPECIAL_{token}>" for token in range(controls)}
    if listed := document.get("special_tokens"):
        names.update((entry["rank"], entry["token_str"]) for entry in listed)
    else:
        names.update(enumerate(_DEFAULT_NAMES))
    stops = [token for token, name in names.items() if name == "</s>"]
    encoder = EncoderRecipe("tiktoken", config["pattern"].encode())
    return TokenTable.pack(tokens, names, stops, encoder=encoder)
