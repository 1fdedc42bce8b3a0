"""A logits processor for vLLM. It runs in each worker that samples, and shares nothing."""

import sys
from contextlib import suppress
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch
from vllm.logger import init_logger
from vllm.tokenizers import cached_tokenizer_from_config
from vllm.v1.worker.gpu.sample.logits_processor import LogitsProcessor

from guided.errors import LimitError, UnsupportedError, UsageError
from guided.integrations.rows import Row
from guided.integrations.vllm.arguments import KINDS, Arguments, read_arguments
from guided.integrations.vllm.guides import guide_for
from guided.integrations.vllm.masks import allow_only, fill_row, stop_tokens_within
from guided.integrations.vllm.plugin import admit_with
from guided.integrations.vllm.structural_tags import LeftToVllm
from guided.matching.bitmask import apply_bitmask, new_bitmask
from guided.matching.guide import Guide
from guided.vocabulary import Vocabulary

logger = init_logger("vllm.guided")

NAME = "guided.integrations.vllm:GuidedLogitsProcessor"

_OVERRIDES = {
    "thinking_token_budget": "send a Reasoning with max_tokens as guided_constraint",
    "trace_decode_token_ids": "leave one of them out",
}
"""Settings by which vLLM picks tokens after every processor has run, and what to do instead."""
_LAST_RESORT = -1e6
"""The logit of a token that another setting bans. It wins only if the mask leaves no other."""


class GuidedLogitsProcessor(LogitsProcessor):  # type: ignore[misc]
    """Takes each request's constraint from its `extra_args`, and leaves other requests alone.

    An exception here would end the engine, and vLLM lets a processor fail no single request. So a
    sequence that fails writes no more text, and runs into its `max_tokens`.
    """

    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        self._model_config = vllm_config.model_config
        self._vocabulary = _vocabulary_of(cached_tokenizer_from_config(self._model_config))
        self._sees_every_step = not vllm_config.parallel_config.enable_batch_sharded_sampling
        self._states = req_states
        self._sequences: dict[int, _Sequence] = {}
        self._bitmask = new_bitmask(req_states.max_num_reqs, req_states.vocab_size)
        lengths = np.diff(self._vocabulary.offsets)[: req_states.vocab_size]
        self._silent_tokens: list[int] = np.flatnonzero(lengths == 0).tolist()
        # Loads the kernels and the index now, and not while a batch waits.
        guide_for(self._vocabulary, "regex", ".").matcher().allowed_tokens()

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        read_arguments(sampling_params)

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        self._sequences.pop(req_idx, None)  # nothing says when a slot is vacated
        if KINDS.keys().isdisjoint(sampling_params.extra_args or ()):
            return False
        prompt_length = int(self._states.prompt_len.np[req_idx])
        room = self._model_config.max_model_len - prompt_length  # vLLM may fit it after loading
        self._sequences[req_idx] = _Sequence(sampling_params, self._vocabulary, prompt_length, room)
        return True

    def apply(self, logits: torch.Tensor, ctx: Any) -> torch.Tensor:
        if self._sequences.keys().isdisjoint(ctx.idx_mapping_np.tolist()):
            return logits
        if len(logits) > len(self._bitmask):  # drafts have rows of their own
            self._bitmask = new_bitmask(len(logits), self._states.vocab_size)
        columns = (ctx.expanded_idx_mapping, ctx.pos, ctx.input_ids, ctx.expanded_local_pos)
        layout = torch.stack([column.long() for column in columns], 1).tolist()
        for row, (slot, position, token, drafts) in enumerate(layout):
            sequence = self._sequences.get(slot)
            if sequence is None:
                self._bitmask[row] = -1
                continue
            if not (drafts or self._sees_every_step):
                sequence.forget_drafts()
            sequence.drafts = drafts
            self._fill(row, sequence, slot, position, token)
            if sequence.has_bans:
                logits[row].clamp_(min=_LAST_RESORT)
        apply_bitmask(logits, self._bitmask[: len(logits)])
        return logits

    def _fill(self, row: int, sequence: "_Sequence", slot: int, position: int, token: int) -> None:
        try:
            if sequence.move_to(position, token, self._states.all_token_ids.gpu, slot):
                fill_row(sequence.row.matcher, len(self._vocabulary), self._bitmask, row)
                return
        except Exception:
            logger.exception("guided: a sequence failed; it writes no more text")
            sequence.has_failed = True
        # A token that neither writes nor stops, if the model has one.
        idle = (silent for silent in self._silent_tokens if silent not in sequence.stop_tokens)
        allow_only(next(idle, min(sequence.stop_tokens, default=0)), self._bitmask, row)


class _Sequence:
    """A request's state, as a function of its tokens: vLLM repeats, rewinds and resumes rows."""

    def __init__(self, params: Any, vocabulary: Vocabulary, prompt_length: int, room: int) -> None:
        self.has_failed = False
        self.drafts = 0
        """How many of the last tokens that it saw were drafts."""
        self.has_bans = bool(params.min_tokens or params.bad_words or params.allowed_token_ids)
        self._params = params
        self._vocabulary = vocabulary
        self.stop_tokens = stop_tokens_within(vocabulary, params.all_stop_token_ids)
        self._prompt_length = prompt_length
        self._max_tokens = min(params.max_tokens or room, room)
        self._output = np.empty(room + 1, np.int64)
        self._length = 0

    @cached_property
    def row(self) -> Row:
        arguments = read_arguments(self._params)
        assert arguments is not None
        start = partial(
            _guide(self._vocabulary, arguments).matcher,
            stop_tokens=self.stop_tokens,
            leading_space=arguments.leading_space,
        )
        # vLLM counts the stop token. A limit that no valid text fits in only cuts the text off.
        for budget in (self._max_tokens - 1, self._max_tokens):
            with suppress(LimitError):
                return Row(start(max_tokens=budget))
        return Row(start())

    def forget_drafts(self) -> None:
        """Another worker may have sampled the step that showed which of them stand."""
        self._length = max(self._length - self.drafts, 0)

    def move_to(self, position: int, token: int, all_tokens: torch.Tensor, slot: int) -> bool:
        """Takes `token` as the last one, at `position`. False if no valid text starts so."""
        if self.has_failed:
            return False
        start = self._prompt_length
        length = min(max(position + 1 - start, 0), len(self._output))
        unchanged = min(self._length, max(length - 1, 0))
        if unchanged < length - 1:  # it is back from preemption, or from another worker
            earlier = all_tokens[slot, start + unchanged : start + length - 1]
            self._output[unchanged : length - 1] = earlier.tolist()
        if length:
            self._output[length - 1] = token
        self._length = length
        self.row.follow(self._output[:length], unchanged, len(self._vocabulary))
        return self.row.taken == length or self.row.matcher.is_finished


def is_named(model_config: Any) -> bool:
    """Whether vLLM was started with this processor, or with a subclass."""
    return any(
        issubclass(resolve_name(named) if isinstance(named, str) else named, GuidedLogitsProcessor)
        for named in model_config.logits_processors or ()
    )


def admit(params: Any, model_config: Any, structured_outputs_config: Any, tokenizer: Any) -> bool:
    """Compiles in the front end too: only there can a bad constraint still be refused."""
    arguments = read_arguments(params)
    if arguments is None:
        return False
    if not is_named(model_config):
        raise UsageError(
            f"guided_{arguments.kind} needs guided's logits processor; use structured_outputs, or "
            f"start vLLM with --logits-processors {NAME}"
        )
    if model_config.is_diffusion:
        raise UnsupportedError("a diffusion model takes no constraint; leave it out")
    for setting, remedy in _OVERRIDES.items():
        if getattr(params, setting) is not None:
            raise UnsupportedError(f"{setting} would override guided_{arguments.kind}; {remedy}")
    guide = _guide(_vocabulary_of(tokenizer), arguments)
    guide.matcher(max_tokens=sys.maxsize, leading_space=arguments.leading_space)
    return False


def _guide(vocabulary: Vocabulary, arguments: Arguments) -> Guide:
    try:
        return guide_for(vocabulary, arguments.kind, arguments.spec, for_budgets=True)
    except LeftToVllm as reason:
        raise UnsupportedError(
            f"only vLLM's own engine serves {reason}; send it in structured_outputs"
        ) from None


def _vocabulary_of(tokenizer: Any) -> Vocabulary:
    if tokenizer is None:
        raise UsageError("guided needs the tokenizer; start vLLM without skip_tokenizer_init")
    return Vocabulary.load(tokenizer)


admit_with(admit)
