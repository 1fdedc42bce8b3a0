"""A logits processor for vLLM. It runs in each worker that samples, and shares nothing."""

import json
from functools import cached_property
from typing import Any

import numpy as np
import torch
from vllm.logger import init_logger
from vllm.tokenizers import cached_tokenizer_from_config
from vllm.v1.worker.gpu.sample.logits_processor import LogitsProcessor

from guided.errors import UsageError
from guided.integrations.rows import Row
from guided.integrations.vllm.guides import guide_for
from guided.integrations.vllm.masks import allow_only, fill_row, stop_tokens_within
from guided.integrations.vllm.plugin import admit_with
from guided.matching.bitmask import apply_bitmask, new_bitmask
from guided.vocabulary import Vocabulary

logger = init_logger("vllm.guided")

_KINDS = {f"guided_{kind}": kind for kind in ("regex", "json", "choice", "grammar", "constraint")}
_LEADING_SPACE = "guided_leading_space"
_LAST_RESORT = -1e6
"""The logit of a token that another setting bans. It wins only if the mask leaves no other."""


class GuidedLogitsProcessor(LogitsProcessor):  # type: ignore[misc]
    """Takes each request's constraint from its `extra_args`, and leaves other requests alone.

    An exception here would end the engine, and vLLM lets a processor fail no single request. So a
    sequence that fails writes no more text, and runs into its `max_tokens`.
    """

    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        model_config = vllm_config.model_config
        self._vocabulary = _vocabulary_of(cached_tokenizer_from_config(model_config))
        self._context = model_config.max_model_len
        self._states = req_states
        self._sequences: dict[int, _Sequence] = {}
        self._bitmask = new_bitmask(req_states.max_num_reqs, req_states.vocab_size)
        lengths = np.diff(self._vocabulary.offsets)[: req_states.vocab_size]
        self._silent_tokens: list[int] = np.flatnonzero(lengths == 0).tolist()
        # Loads the kernels and the index now, and not while a batch waits.
        guide_for(self._vocabulary, "regex", ".").matcher().allowed_tokens()

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        _requested(sampling_params)

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        self._sequences.pop(req_idx, None)  # nothing says when a slot is vacated
        if not any(name in _KINDS for name in sampling_params.extra_args or ()):
            return False
        prompt_length = int(self._states.prompt_len.np[req_idx])
        self._sequences[req_idx] = _Sequence(
            sampling_params, self._vocabulary, prompt_length, self._context - prompt_length
        )
        return True

    def apply(self, logits: torch.Tensor, ctx: Any) -> torch.Tensor:
        if self._sequences.keys().isdisjoint(ctx.idx_mapping_np.tolist()):
            return logits
        if len(logits) > len(self._bitmask):  # drafts have rows of their own
            self._bitmask = new_bitmask(len(logits), self._states.vocab_size)
        layout = [column.long() for column in (ctx.expanded_idx_mapping, ctx.pos, ctx.input_ids)]
        for row, (slot, position, token) in enumerate(torch.stack(layout, 1).tolist()):
            sequence = self._sequences.get(slot)
            if sequence is None:
                self._bitmask[row] = -1
                continue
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
        guide = guide_for(self._vocabulary, *_requested(self._params)[0])
        # vLLM counts the stop token. A limit that no valid text fits in only cuts the text off.
        budgets = (self._max_tokens - 1, self._max_tokens)
        return Row(
            guide.matcher(
                max_tokens=next((size for size in budgets if size >= guide.min_tokens), None),
                stop_tokens=self.stop_tokens,
                leading_space=bool(self._params.extra_args.get(_LEADING_SPACE)),
            )
        )

    def move_to(self, position: int, token: int, all_tokens: torch.Tensor, slot: int) -> bool:
        """Takes `token` as the last one, at `position`. False if no valid text starts so."""
        if self.has_failed:
            return False
        start = self._prompt_length
        length = min(max(position + 1 - start, 0), len(self._output))
        unchanged = min(self._length, max(length - 1, 0))
        if unchanged < length - 1:  # it is back from preemption
            earlier = all_tokens[slot, start + unchanged : start + length - 1]
            self._output[unchanged : length - 1] = earlier.tolist()
        if length:
            self._output[length - 1] = token
        self._length = length
        self.row.follow(self._output[:length], unchanged, len(self._vocabulary))
        return self.row.taken == length or self.row.matcher.is_finished


def _requested(params: Any) -> list[tuple[str, str]]:
    """The kind and the text of the request's constraint, if it has one."""
    given = {
        name: value
        for name, value in (params.extra_args or {}).items()
        if name.startswith("guided_")
    }
    given.pop(_LEADING_SPACE, None)
    if unknown := given.keys() - _KINDS.keys():
        raise UsageError(f"{min(unknown)!r:.60} is unknown; use one of {', '.join(_KINDS)}")
    if len(given) + (params.structured_outputs is not None) > 1:
        raise UsageError(
            f"{', '.join(given)}: a request takes one constraint, counting structured outputs and "
            "tools; combine several in one guided_constraint"
        )
    return [(_KINDS[name], _as_text(name, value)) for name, value in given.items()]


def _as_text(name: str, value: object) -> str:
    if isinstance(value, str):
        return value
    if _KINDS[name] in ("regex", "grammar"):
        raise UsageError(f"{name} must be a string, not {type(value).__name__}")
    try:
        return json.dumps(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"{name} must be JSON, or JSON text ({error})") from None


def _vocabulary_of(tokenizer: Any) -> Vocabulary:
    if tokenizer is None:
        raise UsageError("guided needs the tokenizer; start vLLM without skip_tokenizer_init")
    return Vocabulary.load(tokenizer)


def _admit(params: Any, model_config: Any, structured_outputs_config: Any, tokenizer: Any) -> bool:
    """Compiles in the front end too: only there can a bad constraint still be refused."""
    for kind, spec in _requested(params):
        guide = guide_for(_vocabulary_of(tokenizer), kind, spec)
        guide.matcher(max_tokens=guide.min_tokens)
    return False


admit_with(_admit)
