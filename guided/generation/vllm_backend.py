"""A `vllm.LLM` behind `Model`. Its logits processor masks; the completions follow here."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any
from uuid import uuid4

from vllm import SamplingParams
from vllm.exceptions import VLLMValidationError
from vllm.sampling_params import RequestOutputKind

from guided.errors import GuidedError, UsageError
from guided.generation.completion import Completion
from guided.generation.options import Options
from guided.integrations.vllm import processor
from guided.matching.bitmask import new_bitmask
from guided.vocabulary import Vocabulary


class VllmBackend:
    def __init__(self, llm: Any) -> None:
        self._engine = llm.llm_engine
        model_config = self._engine.model_config
        if not processor.is_named(model_config):
            raise UsageError(
                "this LLM was started without guided's logits processor; add to vllm.LLM(...): "
                f'logits_processors=["{processor.NAME}"]'
            )
        self.tokenizer = llm.get_tokenizer()
        self.vocabulary = Vocabulary.load(self.tokenizer)
        defaults = SamplingParams(stop_token_ids=list(self.vocabulary.stop_tokens))
        defaults.update_from_generation_config(
            model_config.try_get_generation_config(), self.tokenizer.eos_token_id
        )
        self.stop_tokens: Sequence[int] = sorted(defaults.all_stop_token_ids)
        self._context: int = model_config.max_model_len
        self._bitmask = new_bitmask(1, len(self.vocabulary))
        self._inboxes: dict[str, deque[Any]] = {}
        """By request: any stream's turn of the engine also brings the other streams' tokens."""

    def room_after(self, prompt: Sequence[int]) -> int:
        return self._context - len(prompt) - 1  # the stop token takes a place

    def run(self, completions: Sequence[Completion], options: Options) -> Iterator[Completion]:
        """vLLM does its own batching, so it gets every prompt at once."""
        inbox: deque[Any] = deque()
        running: dict[str, Completion] = {}
        try:
            for completion in completions:
                request = self._submit(completion, options)
                running[request], self._inboxes[request] = completion, inbox
            while running:
                while not inbox:
                    self._step()
                output = inbox.popleft()
                if (grown := running.get(output.request_id)) is None:
                    continue  # a stop string has ended it
                self._extend(grown, output)
                if grown.is_finished:
                    del running[output.request_id]
                    self._release([output.request_id])
                yield grown
        finally:
            self._release(list(running))

    def _submit(self, completion: Completion, options: Options) -> str:
        request, prompt = uuid4().hex, {"type": "token", "prompt_token_ids": completion.prompt}
        try:
            self._engine.add_request(request, prompt, self._params(completion, options))
        except VLLMValidationError as error:
            if isinstance(error.__cause__, GuidedError):
                raise error.__cause__ from None
            raise UsageError(f"vLLM refused the request: {error}") from error
        return request

    def _params(self, completion: Completion, options: Options) -> Any:
        return SamplingParams(
            max_tokens=completion.max_tokens + 1,  # vLLM counts the stop token
            temperature=float(options.temperature),
            top_p=float(options.top_p),
            seed=completion.seed,
            stop_token_ids=list(self.stop_tokens),
            detokenize=False,
            output_kind=RequestOutputKind.DELTA,
            extra_args={
                "guided_constraint": completion.guide.constraint.to_json(),
                "guided_leading_space": completion.leading_space,
            },
        )

    def _step(self) -> None:
        if not self._engine.has_unfinished_requests():
            raise UsageError("another call took this stream's tokens; finish a stream first")
        for output in self._engine.step():
            if (inbox := self._inboxes.get(output.request_id)) is not None:
                inbox.append(output)

    def _extend(self, completion: Completion, output: Any) -> None:
        for token in output.outputs[0].token_ids:
            completion.matcher.fill_mask(self._bitmask)  # tells it where the budget narrowed a mask
            completion.append(token)
            if completion.is_finished:
                return
        if output.finished:
            raise GuidedError(
                f"vLLM ended an output early ({output.outputs[0].finish_reason}); see its log"
            )

    def _release(self, requests: list[str]) -> None:
        for request in requests:
            del self._inboxes[request]
        if requests:
            self._engine.abort_request(requests)
