"""One output as it grows: its tokens, its text, where a stop string ends it, and its result."""

from bisect import bisect_right
from codecs import utf_8_decode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from guided.constraints.base import Control
from guided.errors import GuidedError, LimitError
from guided.matching.guide import Guide


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    value: Any
    """What the text stands for; in a stream, as much of it as has been written."""
    reasoning: str | None
    tokens: list[int]
    """The ids that the model wrote, less its stop token."""
    finish_reason: Literal["stop", "budget"] | None
    """`"budget"` if the token budget shaped the ending. None while a stream goes on."""


class Completion:
    def __init__(
        self,
        prompt: list[int],
        guide: Guide,
        *,
        max_tokens: int,
        stop_tokens: Sequence[int],
        stop_strings: Sequence[bytes],
        seed: int,
    ) -> None:
        self.prompt = prompt
        self.guide = guide
        self.max_tokens = max_tokens
        self.seed = seed
        self.leading_space = guide.vocabulary.dummy_space
        start = partial(guide.matcher, max_tokens=max_tokens, stop_tokens=stop_tokens)
        try:
            self.matcher = start(leading_space=self.leading_space)
        except LimitError:  # the dummy space can cost a token that `min_tokens` does not count
            if not self.leading_space:
                raise
            self.leading_space = False
            self.matcher = start()
        self.tokens: list[int] = []
        self.is_finished = False
        self._stop_strings = stop_strings
        self._was_cut = False
        self._closed: list[str | Control] = []
        """The output up to and including its last control token."""
        self._text = bytearray()
        """The output since then."""
        self._starts: list[int] = []
        """Where each token of `_text` starts."""

    def append(self, token: int) -> None:
        """Takes the next token. A stop token finishes the output, and so may a stop string."""
        if not self.matcher.advance(token):
            raise GuidedError(
                f"the model wrote token {token} after {len(self.tokens)} others, which the "
                "constraint forbids; check that its host applies the masks"
            )
        if self.matcher.is_finished:
            self.is_finished = True
            return
        vocabulary = self.guide.vocabulary
        piece = vocabulary.token_bytes(token)
        self.tokens.append(token)
        if piece is None:
            control = Control(token, vocabulary.control_name(token) or "")
            self._closed += [self._text.decode(), control] if self._text else [control]
            self._text.clear()
            self._starts.clear()
            return
        self._starts.append(len(self._text))
        opens = self.leading_space and len(self.tokens) == 1
        self._text += piece.removeprefix(b" ") if opens else piece
        if self._stop_strings:
            self._cut_at_stop_string()

    def result(self) -> Result:
        output = self._output(len(self._text) if self.is_finished else self._settled_length())
        reading = self.guide.constraint.read(output, partial=not self.is_finished)
        reason: Literal["stop", "budget"] | None = None
        if self.is_finished:
            reason = "budget" if self.matcher.budget_shaped and not self._was_cut else "stop"
        return Result(reading.text, reading.value, reading.reasoning, self.tokens.copy(), reason)

    def _output(self, length: int) -> list[str | Control]:
        text, _ = utf_8_decode(self._text[:length], "strict", False)  # leaves out half a character
        return [*self._closed, text] if text else self._closed

    def _settled_length(self) -> int:
        """Leaves out a tail that may yet become a stop string, so that streamed text only grows."""
        held = (
            length
            for string in self._stop_strings
            for length in range(1, len(string))
            if self._text.endswith(string[:length])
        )
        return len(self._text) - max(held, default=0)

    def _cut_at_stop_string(self) -> None:
        """Ends the output at a stop string that the last token completed, if it is valid there."""
        places = sorted(
            place
            for string in self._stop_strings
            for place in range(max(self._starts[-1] - len(string) + 1, 0), len(self._text))
            if self._text.startswith(string, place)
        )
        for place in places:
            if self._is_valid_up_to(place):
                del self._text[place:]
                self.is_finished = self._was_cut = True
                return

    def _is_valid_up_to(self, place: int) -> bool:
        index = bisect_right(self._starts, place) - 1
        before = self.matcher.fork()
        before.rollback(len(self._starts) - index)
        dummy = b" " if self.leading_space and index == 0 and not self._closed else b""
        return before.can_stop_after(dummy + bytes(self._text[self._starts[index] : place]))
