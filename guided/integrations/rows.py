"""Matchers for a batch whose host shows only the tokens so far, and may reorder or rewind rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from guided.matching.matcher import Matcher

Tokens = NDArray[np.int64]


@dataclass(slots=True)
class Row:
    matcher: Matcher
    taken: int = 0
    """How many of the row's tokens the matcher took. It takes none after one that it refused."""

    def follow(self, tokens: Tokens, unchanged: int, size: int) -> None:
        """Moves to `tokens`, whose first `unchanged` are those of the last call."""
        if self.taken > unchanged:
            self.matcher.rollback(self.taken - unchanged)
            self.taken = unchanged
        if self.taken == unchanged:
            for token in tokens[unchanged:].tolist():
                if not (0 <= token < size and self.matcher.advance(token)):
                    break
                self.taken += 1


class Rows:
    """Each row's state is a function of its tokens; the last call's states are only a cache."""

    def __init__(self, matchers: Sequence[Matcher], group_size: int, vocabulary_size: int) -> None:
        """Adjacent rows, `group_size` at a time, share a constraint and may swap places."""
        self.rows = [Row(matcher) for matcher in matchers]
        self.length = 0
        self._group_size = group_size
        self._vocabulary_size = vocabulary_size
        self._seen: Tokens = np.empty((len(matchers), 64), np.int64)

    def follow(self, tokens: Tokens) -> None:
        length = tokens.shape[1]
        common = min(length, self.length)
        now, before = tokens[:, :common], self._seen[:, :common]
        unchanged = [common] * len(self.rows) if (now == before).all() else self._match(now, before)
        for row, row_tokens, count in zip(self.rows, tokens, unchanged, strict=True):
            row.follow(row_tokens, count, self._vocabulary_size)
        self._remember(tokens, min(unchanged))

    def _match(self, now: Tokens, before: Tokens) -> list[int]:
        """Gives each row the state of the old row that it continues, as beams do, or else its own.

        Returns how many tokens each row has in common with that old row.
        """
        size = self._group_size
        old = {(index // size, tokens.tobytes()): index for index, tokens in enumerate(before)}
        rows, unchanged = [], []
        for index, tokens in enumerate(now):
            parent = old.get((index // size, tokens.tobytes()))
            if parent is None:
                rows.append(self.rows[index])
                unchanged.append(int((tokens != before[index]).argmax()))
            else:
                rows.append(Row(self.rows[parent].matcher.fork(), self.rows[parent].taken))
                unchanged.append(len(tokens))
        self.rows = rows
        self.length = 0  # `_seen` is in the old order
        return unchanged

    def _remember(self, tokens: Tokens, unchanged: int) -> None:
        length = tokens.shape[1]
        start = min(unchanged, self.length)
        if length > self._seen.shape[1]:
            self._seen, start = np.empty((len(tokens), 2 * length), np.int64), 0
        self._seen[:, start:length] = tokens[:, start:]
        self.length = length
