"""The decoding loop for transformers models, which feeds dictated tokens in one forward pass."""

import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from transformers import TopPLogitsWarper

from guided.errors import UsageError
from guided.generation.completion import Completion
from guided.generation.options import Options
from guided.generation.transformers_batch import Batch, can_batch, can_feed_runs, context_of
from guided.generation.transformers_loading import load_tokenizer
from guided.integrations.scores import check_width, mask_of, masked_scores
from guided.integrations.transformers import eos_tokens
from guided.matching.bitmask import new_bitmask
from guided.vocabulary import Vocabulary

_COLDEST = torch.finfo(torch.float32).tiny
"""A temperature must be neither 0 nor infinite as a float32, or the scores become NaN."""


class TransformersBackend:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        if tokenizer is None and not model.name_or_path:
            raise UsageError("this model was not loaded by name; pass Model.wrap its tokenizer")
        source = model.name_or_path if tokenizer is None else tokenizer
        if isinstance(source, str | os.PathLike):
            tokenizer = load_tokenizer(source)
        self.tokenizer = tokenizer
        self.vocabulary = Vocabulary.load(tokenizer)
        self.stop_tokens: Sequence[int] = _stop_tokens(model, self.vocabulary)
        self._model = model
        self._context = context_of(model)
        width = model.config.get_text_config(decoder=True).vocab_size
        check_width(width, self.vocabulary, self.stop_tokens)

    def room_after(self, prompt: Sequence[int]) -> int | None:
        if self._context is None:
            return None
        if self._model.config.is_encoder_decoder and len(prompt) <= self._context:
            return self._context - 2  # the decoder opens with up to two start tokens
        return self._context - len(prompt)

    def run(self, completions: Sequence[Completion], options: Options) -> Iterator[Completion]:
        size = options.batch_size if can_batch(self._model) else 1
        for start in range(0, len(completions), size):
            yield from self._run_batch(completions[start : start + size], options)

    def _run_batch(
        self, completions: Sequence[Completion], options: Options
    ) -> Iterator[Completion]:
        rows = [_Row(completion, self._model.device) for completion in completions]
        for row in rows:
            yield from self._settle(row, options)
        rows = [row for row in rows if not row.completion.is_finished]
        if not rows:
            return
        batch = Batch(self._model, [row.completion.prompt for row in rows])
        longest_run = sys.maxsize if can_feed_runs(self._model) else 1
        while True:
            # Rows move in step, so the cache has no holes. A row that is ahead waits its turn.
            count = min(longest_run, *(len(row.unfed) for row in rows))
            logits = batch.feed([row.take_unfed(count) for row in rows])
            for row, scores in zip(rows, logits, strict=True):
                if not row.unfed:
                    row.append(row.choose(scores, options))
                    yield row.completion
                    yield from self._settle(row, options)
            going = [index for index, row in enumerate(rows) if not row.completion.is_finished]
            if not going:
                return
            if len(going) < len(rows):
                batch.keep(going)
                rows = [rows[index] for index in going]

    def _settle(self, row: "_Row", options: Options) -> Iterator[Completion]:
        """Writes what needs no model, and leaves the row finished or with its next mask."""
        completion = row.completion
        while not completion.is_finished:
            forced = completion.matcher.forced_tokens() if options.fast_forward else []
            if not forced:
                completion.matcher.fill_mask(row.bitmask)
                if not completion.matcher.can_stop or self._may_go_on(row):
                    return
                forced = [self.stop_tokens[0]]
            for token in forced:
                if not completion.is_finished:  # a stop string may end the run early
                    row.append(token)
            yield completion

    def _may_go_on(self, row: "_Row") -> bool:
        return bool((row.bitmask[0] != mask_of(self.stop_tokens, row.bitmask.shape[1])).any())


class _Row:
    def __init__(self, completion: Completion, device: torch.device) -> None:
        self.completion = completion
        self.bitmask = new_bitmask(1, len(completion.guide.vocabulary))
        self.unfed: list[int] = []
        """Tokens of the output that the model has not seen yet."""
        self._generator = torch.Generator(device).manual_seed(completion.seed)

    def append(self, token: int) -> None:
        self.completion.append(token)
        self.unfed.append(token)

    def take_unfed(self, count: int) -> list[int]:
        taken, self.unfed = self.unfed[:count], self.unfed[count:]
        return taken

    def choose(self, logits: torch.Tensor, options: Options) -> int:
        scores = masked_scores(logits[None].float(), self.bitmask)
        if options.temperature == 0:
            return int(scores.argmax())
        temperature = min(max(float(options.temperature), _COLDEST), 1 / _COLDEST)
        scores = (scores - scores.max()) / temperature
        if options.top_p < 1:
            scores = TopPLogitsWarper(options.top_p)(None, scores)
        return int(torch.multinomial(scores.softmax(-1), 1, generator=self._generator))


def _stop_tokens(model: Any, vocabulary: Vocabulary) -> list[int]:
    """The tokenizer's and the model's. An id that is text is a default left in a config."""
    ends = eos_tokens(model.generation_config, vocabulary)
    controls = [token for token in ends if vocabulary.token_bytes(token) is None]
    return sorted({*vocabulary.stop_tokens, *controls} or set(ends))
