"""A logits processor for transformers' `generate`."""

import inspect
import sys
import weakref
from collections.abc import Iterable
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from guided.errors import UsageError
from guided.extras import require
from guided.integrations.guides import as_guide
from guided.integrations.rows import Rows, Tokens
from guided.integrations.scores import Recycler, check_width, mask_of, masked_scores
from guided.matching.bitmask import new_bitmask
from guided.matching.guide import Guide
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
    """Holds every sequence of a `generate` call to a constraint. It can serve any number of calls.

    `constraint` may be a compiled guide, or a list with one constraint for each prompt. With
    `max_tokens`, each output is complete within that many tokens, not counting the stop token.
    `stop_tokens` replaces those of the tokenizer and of the call.
    `leading_space` says whether a SentencePiece model's first space is dropped by decoding, and so
    is no part of the text; by default the masks are right for an output decoded by itself.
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
        self._vocabulary = Vocabulary.load(tokenizer)
        constraints = constraint if isinstance(constraint, list | tuple) else [constraint]
        if not constraints:
            raise UsageError("the list of constraints is empty; give one for each prompt")
        self._guides = [as_guide(each, self._vocabulary) for each in constraints]
        self._max_tokens = max_tokens
        self._stop_tokens = list(stop_tokens) if isinstance(stop_tokens, Iterable) else stop_tokens
        self._leading_space = leading_space
        for guide in self._guides:  # bad options fail here, before the model runs
            self._matcher(guide, self._stop_tokens, follows_text=True)
        self._runs: dict[int, _Run] = {}
        """By the id of a live `generate` call's config, which is None outside one."""

    def reset(self) -> None:
        """Takes the next call's `input_ids` as a prompt. Only a loop of your own needs this."""
        self._runs.pop(id(None), None)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:
        """Returns masked scores and leaves `scores` as it was: prompt lookup uses it again."""
        if input_ids.ndim != 2 or scores.ndim != 2 or input_ids.shape[0] != scores.shape[0]:
            raise UsageError(
                "input_ids must be [rows, tokens] and scores [rows, vocabulary], "
                f"not {list(input_ids.shape)} and {list(scores.shape)}"
            )
        ids: Tokens = input_ids.numpy(force=True).astype(np.int64, copy=False)
        width = scores.shape[1]
        config = _config_of_current_call()
        run = self._runs.get(id(config))
        if run is None or (config is None and not run.has_prompt_of(ids)):
            run = self._runs[id(config)] = self._begin(ids, width, config)
            if config is not None:
                weakref.finalize(config, self._runs.pop, id(config), None)
        if width != run.width:
            raise UsageError(
                f"the scores were {run.width:,} wide and are now {width:,}; "
                "an assistant model must have the same tokenizer as the main one"
            )
        return masked_scores(scores, run.masks_after(ids, may_be_new=config is None), run.recycler)

    def _begin(self, prompt: Tokens, width: int, config: Any) -> "_Run":
        vocabulary = self._vocabulary
        ends = [] if config is None else eos_tokens(config, vocabulary)
        stop_tokens = self._stop_tokens
        if stop_tokens is None:
            stop_tokens = [*vocabulary.stop_tokens, *ends]
        check_width(width, vocabulary, stop_tokens)
        group_size, left_over = divmod(len(prompt), len(self._guides))
        if left_over:
            raise UsageError(
                f"there are {len(self._guides)} constraints for a batch of {len(prompt)} rows; "
                "give one constraint, or one for each prompt"
            )
        is_text = np.diff(vocabulary.offsets, append=vocabulary.offsets[-1]) > 0
        follows_text = bool(is_text.take(prompt, mode="clip").any())
        matchers = []
        for guide in self._guides:
            first = self._matcher(guide, stop_tokens, follows_text)
            matchers += [first.fork() for _ in range(group_size)]
        rows = Rows(matchers, group_size, len(vocabulary))
        return _Run(prompt, rows, width, vocabulary, ends or stop_tokens)

    def _matcher(self, guide: Guide, stop_tokens: list[int] | None, follows_text: bool) -> Matcher:
        return guide.matcher(
            max_tokens=self._max_tokens,
            stop_tokens=stop_tokens,
            leading_space=self._drops_first_space(guide, follows_text),
        )

    def _drops_first_space(self, guide: Guide, follows_text: bool) -> bool:
        """A SentencePiece decoder drops an output's first space, but keeps it after a prompt.

        An output that opens with no space reads the same both ways, so that is what we ask for,
        unless no text comes before it or the constraint may itself open with a space.
        """
        if self._leading_space is not None:
            return self._leading_space
        if not self._vocabulary.dummy_space:
            return False
        mismatch = guide.mismatch(" ")
        may_open_with_space = mismatch is None or mismatch.offset > 0
        return may_open_with_space or not follows_text


class _Run:
    """The state of one `generate` call. `ends` are the tokens for a row that is over."""

    def __init__(
        self, prompt: Tokens, rows: Rows, width: int, vocabulary: Vocabulary, ends: list[int]
    ) -> None:
        self.width = width
        self.recycler = Recycler()
        self._prompt = prompt.copy()
        self._rows = rows
        self._bitmask = new_bitmask(len(prompt), len(vocabulary))
        self._end_mask = mask_of(ends, self._bitmask.shape[1])
        self._byte_space_mask = mask_of(_byte_spaces(vocabulary), self._bitmask.shape[1])

    def has_prompt_of(self, ids: Tokens) -> bool:
        return np.array_equal(ids[:, : self._prompt.shape[1]], self._prompt)

    def masks_after(self, ids: Tokens, *, may_be_new: bool) -> NDArray[np.int32]:
        """`may_be_new` if the ids could as well be a longer prompt that starts with this one."""
        output = ids[:, self._prompt.shape[1] :]
        length, known = output.shape[1], self._rows.length
        self._rows.follow(output)
        for index, row in enumerate(self._rows.rows):
            if row.taken == length and not row.matcher.is_finished:
                row.matcher.fill_mask(self._bitmask, index)
            elif may_be_new and length > known + 1 and row.taken < length:
                raise UsageError(
                    f"row {index} grew by tokens that the constraint forbids; "
                    "call reset() before each new prompt, or make a new processor"
                )
            else:  # finished, a dropped beam or a refused draft: sampling still needs a token
                self._bitmask[index] = self._end_mask
        if not length:
            others = self._bitmask & ~self._byte_space_mask
            np.copyto(self._bitmask, others, where=others.any(axis=1, keepdims=True))
        return self._bitmask


def eos_tokens(generation_config: Any, vocabulary: Vocabulary) -> list[int]:
    """The vocabulary's ids that `generate` stops on."""
    declared = generation_config.eos_token_id
    tokens = [] if declared is None else torch.as_tensor(declared).flatten().tolist()
    return [token for token in tokens if 0 <= token < len(vocabulary)]


def _byte_spaces(vocabulary: Vocabulary) -> list[int]:
    """SentencePiece's `<0x20>`. It must not open an output: only some decoders drop it there."""
    if not vocabulary.dummy_space:
        return []
    single = np.flatnonzero(np.diff(vocabulary.offsets) == 1)
    spaces = single[vocabulary.data[vocabulary.offsets[single]] == ord(" ")].tolist()
    return [token for token in spaces if [token] != vocabulary.encode(" ")]


def _config_of_current_call() -> Any:
    """The generation config of the `generate` call that we are in, or None outside one.

    No hook marks a new call, and the ids cannot: an output fed back as a prompt looks just like
    the next step. But each call makes its own copy of the config, which lives as long as it does.
    """
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        if frame.f_code is _GENERATE:
            config = frame.f_locals["generation_config"]
            if not config.is_assistant:
                return config
        frame = frame.f_back
    return None
