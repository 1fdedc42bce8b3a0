"""A model with no weights: a random walk under the mask that tends to finish."""

from collections.abc import Iterator, Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray

from guided.errors import VocabularyError
from guided.generation.completion import Completion
from guided.generation.options import Options
from guided.matching.bitmask import new_bitmask
from guided.vocabulary import Vocabulary

_PULL = 0.2
"""The share of steps that head for the end. Without them a string runs to hundreds of tokens."""
_WANDERING_TOKENS = 256
"""After this many tokens the walk takes a short way out."""


class RandomBackend:
    tokenizer = None

    def __init__(self, vocabulary: Vocabulary) -> None:
        if not vocabulary.stop_tokens:
            raise VocabularyError(
                "the vocabulary has no stop token, so no output could end; "
                "give one with Vocabulary.load(..., stop_tokens=[...])"
            )
        self.vocabulary = vocabulary
        self.stop_tokens: Sequence[int] = sorted(vocabulary.stop_tokens)
        self._by_first_byte: dict[int, NDArray[np.int32]] = {}

    def room_after(self, prompt: Sequence[int]) -> None:
        return None

    def run(self, completions: Sequence[Completion], options: Options) -> Iterator[Completion]:
        for completion in completions:
            for token in self._walk(completion):
                completion.append(token)
                yield completion
                if completion.is_finished:
                    break

    def _walk(self, completion: Completion) -> Iterator[int]:
        random, matcher = Random(completion.seed), completion.matcher
        bitmask = new_bitmask(1, len(self.vocabulary))
        for _ in range(_WANDERING_TOKENS):
            matcher.fill_mask(bitmask)
            if random.random() >= _PULL:
                yield _pick(bitmask[0], random)
            elif matcher.can_stop:
                break
            else:
                yield self._pick_like(matcher.ending()[0], bitmask[0], random)
        yield from matcher.ending()
        yield self.stop_tokens[0]

    def _pick_like(self, token: int, mask: NDArray[np.int32], random: Random) -> int:
        """A token that starts as this one does: it leaves a string, but not always the object."""
        piece = self.vocabulary.token_bytes(token)
        if piece is None:
            return token
        if piece[0] not in self._by_first_byte:
            offsets = self.vocabulary.offsets
            texts = np.flatnonzero(np.diff(offsets))
            bits = np.zeros(32 * len(mask), np.bool_)
            bits[texts] = self.vocabulary.data[offsets[texts]] == piece[0]
            self._by_first_byte[piece[0]] = np.packbits(bits, bitorder="little").view(np.int32)
        return _pick(mask & self._by_first_byte[piece[0]], random)


def _pick(mask: NDArray[np.int32], random: Random) -> int:
    """A word first and then one of its bits, which spares unpacking the whole mask."""
    words = (mask != 0).nonzero()[0]
    word = int(words[random.randrange(len(words))])
    bits = int(mask[word])
    return 32 * word + random.choice([bit for bit in range(32) if bits >> bit & 1])
