"""A transformers model's cache and inputs, as rows grow by any number of tokens and drop out."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from transformers.utils.generic import ModelOutput

from guided.errors import VocabularyError

_PADDING = 0
"""Any id will do: the attention mask hides it."""


def context_of(model: Any) -> int | None:
    """How many positions the model has, or None if it has no bound."""
    config = model.config.get_text_config(decoder=True)
    return getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)


def can_batch(model: Any) -> bool:
    """False for the few models that keep state outside a standard cache, where no row can drop."""
    return bool(model._supports_default_dynamic_cache()) and not hasattr(model, "_setup_cache")


def can_feed_runs(model: Any) -> bool:
    """False with recurrent layers: some forget their state when given several tokens at once."""
    layers = getattr(model.config.get_text_config(decoder=True), "layer_types", None) or ()
    return can_batch(model) and "linear_attention" not in layers


class Batch:
    def __init__(self, model: Any, prompts: Sequence[list[int]]) -> None:
        self._model = model
        self._context = context_of(model) or math.inf
        self._readable = getattr(model.get_input_embeddings(), "num_embeddings", math.inf)
        self._check_readable(prompts)
        self._prompts = prompts
        self._fed = 0
        self._ids: torch.Tensor | None = None
        self._inputs: dict[str, Any] = {}
        self._outputs: Any = None

    @torch.no_grad()
    def feed(self, tokens: list[list[int]]) -> torch.Tensor:
        """The logits that follow these tokens, which are as many for every row, in one pass.

        The first call reads the prompts in the same pass, and may have no tokens.
        """
        model = self._model
        self._check_readable(tokens)
        earlier, self._fed = self._fed, self._fed + len(tokens[0])
        if self._ids is not None and self._ids.shape[1] + len(tokens[0]) > self._context:
            # Each row fits, but not with the padding for a longer prompt that has since left.
            fed = self._ids[:, self._ids.shape[1] - earlier :].tolist()
            tokens = [old + row for old, row in zip(fed, tokens, strict=True)]
            self._ids, self._inputs, self._outputs = None, {}, None
        new = torch.tensor(tokens, dtype=torch.long, device=model.device)
        is_first = self._ids is None
        if self._ids is None:
            self._ids = self._prepare(tokens)
        else:
            self._ids = torch.cat([self._ids, new], dim=1)
            self._inputs = model._update_model_kwargs_for_generation(
                self._outputs, self._inputs, model.config.is_encoder_decoder, new.shape[1]
            )
        inputs = model.prepare_inputs_for_generation(
            self._ids,
            next_sequence_length=None if is_first else new.shape[1],
            is_first_iteration=is_first,
            **self._inputs,
        )
        self._outputs = model(**inputs, return_dict=True)
        logits: torch.Tensor = self._outputs.logits[:, -1]
        return logits

    def keep(self, rows: list[int]) -> None:
        """Drops the other rows."""
        assert self._ids is not None
        index = torch.tensor(rows, device=self._ids.device)
        self._ids = self._ids[index]
        self._prompts = [self._prompts[row] for row in rows]
        self._inputs = {name: _selected(value, index) for name, value in self._inputs.items()}

    def _check_readable(self, rows: Sequence[list[int]]) -> None:
        """A tokenizer may have control tokens past the end of the model's own."""
        if (top := max(max(row, default=0) for row in rows)) >= self._readable:
            raise VocabularyError(
                f"the model has no embedding for token {top}, which its tokenizer adds; "
                "leave that token out of the prompt and the constraint"
            )

    def _prepare(self, tokens: list[list[int]]) -> torch.Tensor:
        """Lets `generate` set up the cache, the positions and the encoder, but not decode."""
        model, config = self._model, self._model.generation_config
        if model.config.is_encoder_decoder:
            ids, mask = self._padded(self._prompts, "right")
            start = [config.decoder_start_token_id, config.forced_bos_token_id]
            start = [token for token in start if token is not None] or [config.bos_token_id]
            extra = {"decoder_input_ids": self._padded([start + row for row in tokens], "right")[0]}
        else:
            rows = [prompt + row for prompt, row in zip(self._prompts, tokens, strict=True)]
            (ids, mask), extra = self._padded(rows, "left"), {}
        prepared: tuple[torch.Tensor, dict[str, Any]] = model.generate(
            ids,
            attention_mask=mask,
            custom_generate=_prepared_inputs,
            **extra,
            **_ONE_PLAIN_SEQUENCE,
        )
        decoder_ids, self._inputs = prepared
        return decoder_ids

    def _padded(self, rows: Sequence[list[int]], side: str) -> tuple[torch.Tensor, torch.Tensor]:
        ids = torch.nn.utils.rnn.pad_sequence(
            [torch.tensor(row) for row in rows], True, padding_value=-1, padding_side=side
        ).to(self._model.device)
        return ids.masked_fill(ids < 0, _PADDING), (ids >= 0).long()


# Whatever the model's own generation config asks for, since the choosing is ours.
_ONE_PLAIN_SEQUENCE = {
    "num_beams": 1,
    "num_return_sequences": 1,
    "use_cache": True,
    "cache_implementation": None,
    "max_new_tokens": 1,
    "max_length": None,
    "min_length": 0,
    "min_new_tokens": None,
    "stop_strings": None,
    "token_healing": False,
    "pad_token_id": _PADDING,
}


def _prepared_inputs(
    model: Any,
    input_ids: torch.Tensor,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: Any,
    **model_kwargs: Any,
) -> tuple[torch.Tensor, dict[str, Any]]:
    return input_ids, model_kwargs


def _selected(value: Any, rows: torch.Tensor) -> Any:
    if isinstance(value, torch.Tensor):
        return value[rows]
    if isinstance(value, ModelOutput):
        return type(value)(**{name: _selected(item, rows) for name, item in value.items()})
    if hasattr(value, "reorder_cache"):
        value.reorder_cache(rows)
    return value
