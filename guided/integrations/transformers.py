"""A logits processor for transformers' `generate`."""

import inspect
import sys
import weakref
from collections.abc import Iterable
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from guided.errors import UsageError
from guided.extras import require
from guided.integrations.rows import Rows, Tokens
from guided.integrations.scores import check_width, mask_of, masked_scores
from guided.matching.bitmask import new_bitmask
from guided.matching.guide import Guide, compile
from guided.matching.matcher import Matcher
from guided.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch
    import transformers
else:
    torch = require("torch", extra="transformers")
    transformers = require("transformers", extra="transformers")

_GENERATE = inspect.unwrap(transformers.GenerationMixin.generate).__code__


class GuidedLogitsProcessor(transformers.LogitsProcessor):
    """Holds every sequence of a `generate` call to a constraint.

    `constraint` may be a compiled guide, or a list with one constraint for each prompt. With
    `max_tokens`, each output is complete within that many tokens, not counting the stop token.
    `stop_tokens` replaces the tokenizer's, and should be the ids that `generate` stops on.
    `leading_space` says whether a SentencePiece model's first space is dropped by decoding, and so
    is no part of the text; by default the masks are right for an output decoded by itself.

    One processor can serve one `generate` call after another, but not two at once.
    """

    def __init__(
        self,
        constraint: Any,
        tokenizer: Any,
        *,
        max_tokens: int | None = None,
        stop_tokens: Iterable[int] | None = None,
        leading_space: bool | None = None,
    ) -> None:
        self._vocabulary = vocabulary = Vocabulary.load(tokenizer)
        constraints = constraint if isinstance(constraint, list | tuple) else [constraint]
        if not constraints:
            raise UsageError("the list of constraints is empty; give one for each prompt")
        self._guides = [_compiled(each, vocabulary) for each in constraints]
        self._max_tokens = max_tokens
        self._stop_tokens = list(vocabulary.stop_tokens if stop_tokens is None else stop_tokens)
        self._leading_space = leading_space
        for guide in self._guides:  # a budget that is too small fails here, before the model runs
            self._matcher(guide, leading_space=False)
        self._run: _Run | None = None

    def reset(self) -> None:
        """Takes the next call's `input_ids` as a prompt. Only a loop of your own needs this."""
        self._run = None

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:
        """Returns masked scores and leaves `scores` as it was: prompt lookup uses it again."""
        if input_ids.ndim != 2 or scores.ndim != 2 or len(input_ids) != len(scores):
            raise UsageError(
                "input_ids must be [rows, tokens] and scores [rows, vocabulary], "
                f"not {list(input_ids.shape)} and {list(scores.shape)}"
            )
        ids: Tokens = input_ids.numpy(force=True)
        call = _current_generate_call()
        run = self._run
        if run is None or not run.is_continued_by(ids, call):
            run = self._run = self._begin(ids, scores.shape[1], call)
        if scores.shape[1] != run.width:
            self._run = None
            raise UsageError(
                f"the scores were {run.width:,} wide and are now {scores.shape[1]:,}; "
                "an assistant model must have the same tokenizer as the main one"
            )
        return masked_scores(scores, run.masks_after(ids))

    def _begin(self, prompt: Tokens, width: int, call: object) -> "_Run":
        check_width(width, self._vocabulary, self._stop_tokens)
        group_size, left_over = divmod(len(prompt), len(self._guides))
        if left_over:
            raise UsageError(
                f"there are {len(self._guides)} constraints for a batch of {len(prompt)} rows; "
                "give one constraint, or one for each prompt"
            )
        matchers = []
        for guide in self._guides:
            first = self._matcher(guide, leading_space=self._drops_first_space(guide, prompt))
            matchers += [first.fork() for _ in range(group_size)]
        rows = Rows(matchers, group_size, len(self._vocabulary))
        return _Run(prompt, rows, call, width, self._vocabulary, self._stop_tokens)

    def _matcher(self, guide: Guide, *, leading_space: bool) -> Matcher:
        return guide.matcher(
            max_tokens=self._max_tokens, stop_tokens=self._stop_tokens, leading_space=leading_space
        )

    def _drops_first_space(self, guide: Guide, prompt: Tokens) -> bool:
        """A SentencePiece decoder drops an output's first space, but keeps it after a prompt.

        An output that opens with no space reads the same both ways, so that is what we ask for,
        unless no text comes before it or the constraint may itself open with a space.
        """
        if self._leading_space is not None:
            return self._leading_space
        if not self._vocabulary.dummy_space:
            return False
        is_text = np.diff(self._vocabulary.offsets, append=self._vocabulary.offsets[-1]) > 0
        mismatch = guide.mismatch(" ")
        may_open_with_space = mismatch is None or mismatch.offset > 0
        return may_open_with_space or not is_text.take(prompt, mode="clip").any()


class _Run:
    """The state of one `generate` call."""

    def __init__(
        self,
        prompt: Tokens,
        rows: Rows,
        call: object,
        width: int,
        vocabulary: Vocabulary,
        stop_tokens: list[int],
    ) -> None:
        self.width = width
        self._prompt = prompt.copy()
        self._rows = rows
        self._call = None if call is None else weakref.ref(call)
        self._bitmask = new_bitmask(len(prompt), len(vocabulary))
        self._stop_mask = mask_of(stop_tokens, self._bitmask.shape[1])
        self._byte_space_mask = mask_of(_byte_spaces(vocabulary), self._bitmask.shape[1])

    def is_continued_by(self, ids: Tokens, call: object) -> bool:
        if call is not None:
            return self._call is not None and self._call() is call
        return np.array_equal(ids[:, : self._prompt.shape[1]], self._prompt)

    def masks_after(self, ids: Tokens) -> Any:
        output = ids[:, self._prompt.shape[1] :]
        length, known = output.shape[1], self._rows.length
        self._rows.follow(output)
        for index, row in enumerate(self._rows.rows):
            if row.taken == length:
                row.matcher.fill_mask(self._bitmask, index)
            elif self._call is None and length > known + 1 and row.taken >= known:
                raise UsageError(
                    f"row {index} grew by tokens that the constraint forbids; "
                    "call reset() before each new prompt, or make a new processor"
                )
            else:  # padding, a dropped beam or a refused draft: sampling still needs one token
                self._bitmask[index] = self._stop_mask
        if not length:
            others = self._bitmask & ~self._byte_space_mask
            np.copyto(self._bitmask, others, where=others.any(axis=1, keepdims=True))
        return self._bitmask


def _compiled(constraint: Any, vocabulary: Vocabulary) -> Guide:
    if not isinstance(constraint, Guide):
        return compile(constraint, vocabulary)
    if constraint.vocabulary.fingerprint != vocabulary.fingerprint:
        raise UsageError("the guide was compiled for another tokenizer; pass its constraint")
    return constraint


def _byte_spaces(vocabulary: Vocabulary) -> list[int]:
    """SentencePiece's `<0x20>`. It must not open an output: only some decoders drop it there."""
    if not vocabulary.dummy_space:
        return []
    single = np.flatnonzero(np.diff(vocabulary.offsets) == 1)
    spaces = single[vocabulary.data[vocabulary.offsets[single]] == ord(" ")].tolist()
    return [token for token in spaces if [token] != vocabulary.encode(" ")]


def _current_generate_call() -> object:
    """An object that lives as long as the `generate` call that we are in, or None outside one.

    No hook marks a new call, and the ids cannot: an output fed back as a prompt looks just like
    the next step. But each call makes its own copy of the generation config.
    """
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        if frame.f_code is _GENERATE:
            config = frame.f_locals["generation_config"]
            if not config.is_assistant:
                return config
        frame = frame.f_back
    return None
