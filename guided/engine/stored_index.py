"""Filling an arena's index: from the store if it has the costly parts, else from scratch."""

import sys
import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from guided import store
from guided.engine.arena import MAX_NODES, MAX_TEXT_BYTES, MAX_TOKEN_BYTES, MAX_TOKENS, ArenaFull
from guided.engine.index import build_index, describe_tails
from guided.engine.trie import ROOT
from guided.errors import VocabularyError
from guided.terms.groups import ASCII_GROUP, non_ascii_runs
from guided.vocabulary import Vocabulary

_VERSION = 1
WORTH_STORING = 4096
"""Tokens. A smaller index is built faster than it is read."""


def index_key(vocabulary: Vocabulary) -> str:
    return f"index/{vocabulary.fingerprint}/{_VERSION}/unicode-{unicodedata.unidata_version}"


def open_index(arena: Any, address: int, vocabulary: Vocabulary) -> None:
    """`arena` is the empty record at `address`."""
    lengths = np.diff(vocabulary.offsets)
    count = len(lengths)
    if (
        count > MAX_TOKENS
        or len(vocabulary.data) > MAX_TEXT_BYTES
        or lengths.max(initial=0) > MAX_TOKEN_BYTES
    ):
        raise _too_large()
    arena["token_count"], arena["mask_words"] = count, (count + 31) // 32
    arena["text"][: len(vocabulary.data)] = vocabulary.data
    arena["offsets"][: count + 1] = vocabulary.offsets

    stored = store.load(index_key(vocabulary)) if count >= WORTH_STORING else None
    if stored is not None and _fits(stored, lengths):
        order = stored["order"]
        arena["tail_groups"][:count] = stored["tail_groups"]
        arena["tail_lengths"][:count] = stored["tail_lengths"]
    else:
        stored, order = None, np.flatnonzero(lengths)
        describe_tails(address, _group_table())
    arena["stack"][: len(order)] = order
    arena["top"] = len(order)
    try:
        build_index(address)
    except ArenaFull:
        raise _too_large() from None
    if stored is None and count >= WORTH_STORING:
        save_index(arena, vocabulary)


def save_index(arena: Any, vocabulary: Vocabulary) -> bool:
    root, count = arena["nodes"][ROOT], len(vocabulary)
    arrays = {
        "order": arena["pool"][root["start"] : root["end"]],
        "tail_groups": arena["tail_groups"][:count],
        "tail_lengths": arena["tail_lengths"][:count].astype(np.int16),
    }
    description: store.Description = {
        "kind": "index",
        "vocabulary": vocabulary.fingerprint,
        "tokens": count,
    }
    return store.save(index_key(vocabulary), arrays, description)


def _fits(stored: store.Arrays, lengths: NDArray[np.int32]) -> bool:
    """Whether a kernel may be given these arrays: `order` has each text token once."""
    text_tokens = np.flatnonzero(lengths)
    expected = {
        "order": ("int32", text_tokens.shape),
        "tail_groups": ("int64", lengths.shape),
        "tail_lengths": ("int16", lengths.shape),
    }
    return (
        store.has_layout(stored, expected)
        and np.array_equal(np.sort(stored["order"]), text_tokens)
        and bool(np.all((stored["tail_lengths"] >= 0) & (stored["tail_lengths"] <= lengths)))
    )


def _group_table() -> NDArray[np.int8]:
    table = np.zeros(sys.maxunicode + 1, np.int8)
    table[:128] = [group.bit_length() - 1 for group in ASCII_GROUP]
    for first, last, group in non_ascii_runs():
        table[first : last + 1] = group.bit_length() - 1
    return table


def _too_large() -> VocabularyError:
    return VocabularyError(
        f"the vocabulary is too large to index; the most is {MAX_TOKENS:,} tokens of up to "
        f"{MAX_TOKEN_BYTES:,} bytes each, with {MAX_NODES:,} distinct prefixes"
    )
