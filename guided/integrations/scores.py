"""A model's scores as a torch tensor: whether they fit a vocabulary, and masking them."""

import weakref
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from guided.errors import VocabularyError
from guided.extras import require
from guided.matching.bitmask import allow, masked_copy
from guided.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", extra="transformers")

_WORTH_RECYCLING = 1 << 20


def check_width(width: int, vocabulary: Vocabulary, stop_tokens: Iterable[int]) -> None:
    """The scores may be wider than the vocabulary, or lack control tokens added at its end."""
    if width < len(vocabulary) and vocabulary.offsets[width] < vocabulary.offsets[-1]:
        raise VocabularyError(
            f"the model scores {width:,} tokens, but the tokenizer has {len(vocabulary):,}; "
            "use the model's own tokenizer, and an assistant model with the same tokenizer"
        )
    if not any(token < width for token in stop_tokens):
        raise VocabularyError(
            "the model has no stop token, so no output could end; give its id with "
            "stop_tokens=, or set the tokenizer's eos_token"
        )


def mask_of(tokens: Iterable[int], words: int) -> NDArray[np.int32]:
    mask = np.zeros(words, np.int32)
    for token in tokens:
        allow(mask, token)
    return mask


class Recycler:
    """Gives out the memory of scores that nobody holds any longer. A batch's scores take
    megabytes, and the page faults of new ones cost more than masking them does."""

    def __init__(self) -> None:
        self._lent: deque[tuple[NDArray[np.uint8], weakref.ref[Any]]] = deque(maxlen=2)

    def empty_like(self, scores: torch.Tensor) -> torch.Tensor:
        if scores.nbytes < _WORTH_RECYCLING:
            return scores.new_empty(scores.shape)
        free = (old for old, loan in self._lent if loan() is None and len(old) == scores.nbytes)
        memory = next(free, None)
        if memory is None:
            memory = np.empty(scores.nbytes, np.uint8)
        others = [entry for entry in self._lent if entry[0] is not memory]
        loan = memory[:]  # the tensor's storage holds this view for as long as it lives
        self._lent = deque([*others, (memory, weakref.ref(loan))], maxlen=2)
        return torch.from_numpy(loan).view(scores.dtype).view(scores.shape)


def masked_scores(
    scores: torch.Tensor, bitmask: NDArray[np.int32], recycler: Recycler | None = None
) -> torch.Tensor:
    """A masked copy. In a row whose allowed tokens were all banned already, they tie instead."""
    empty_like = recycler.empty_like if recycler else None
    masked: torch.Tensor = masked_copy(scores.contiguous(), bitmask, empty_like)
    if not _surely_has_tokens(masked, bitmask):
        for row in masked.amax(dim=1).isneginf().nonzero()[:, 0].tolist():
            masked[row] = masked_copy(torch.zeros_like(masked[row]), bitmask[row : row + 1])
    return masked


def _surely_has_tokens(masked: torch.Tensor, bitmask: NDArray[np.int32]) -> bool:
    """Looks at one allowed token in each row, which spares a second pass over the scores."""
    if not masked.is_cpu or masked.dtype is not torch.float32:
        return False
    values: Any = masked.numpy()
    for row, word in enumerate((bitmask != 0).argmax(axis=1).tolist()):
        bits = bitmask.item(row, word)
        token = 32 * word + (bits & -bits).bit_length() - 1
        if token >= values.shape[1] or values.item(row, token) == -np.inf:
            return False
    return True
