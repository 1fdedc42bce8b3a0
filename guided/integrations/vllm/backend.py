"""A structured-output backend. It stands where xgrammar's does; `plugin` puts it there."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from vllm.logger import init_logger
from vllm.sampling_params import check_json_nesting
from vllm.v1.structured_output.backend_types import StructuredOutputBackend, StructuredOutputGrammar
from vllm.v1.structured_output.backend_xgrammar import XgrammarBackend
from vllm.v1.structured_output.request import get_structured_output_key

from guided.errors import UnsupportedError
from guided.integrations.vllm.guides import guide_for
from guided.integrations.vllm.masks import allow_only, fill_row, stop_tokens_within
from guided.integrations.vllm.structural_tags import LeftToVllm
from guided.matching.bitmask import as_array
from guided.matching.guide import Guide
from guided.vocabulary import Vocabulary

logger = init_logger("vllm.guided")

_UNCARRIED_OPTIONS = {
    "whitespace_pattern": None,
    "disable_any_whitespace": False,
    "disable_additional_properties": False,
}
"""Each with its value when it is not set."""


def admit(params: Any, model_config: Any, config: Any, tokenizer: Any) -> bool:
    """Compiles in the front end, so that a bad constraint never reaches the engine."""
    request = params.structured_outputs
    if request is None or config is None or tokenizer is None or model_config.is_diffusion:
        return False
    if request.json_object is False:
        return False  # vLLM says what is wrong
    for option, unset in _UNCARRIED_OPTIONS.items():
        if getattr(request, option) not in (unset, getattr(config, option, unset)):
            raise UnsupportedError(
                f"vLLM does not pass a request's {option} on to any backend; leave it out, and use "
                "the schema or the server's --structured-outputs-config"
            )
    check_json_nesting(request.json)
    try:
        _guide(Vocabulary.load(tokenizer), config, *get_structured_output_key(request))
    except LeftToVllm as reason:
        logger.warning_once("guided leaves to vLLM's own engine %s.", str(reason))
        return False
    request._backend, request._backend_was_auto = "xgrammar", True
    return True


def _guide(vocabulary: Vocabulary, config: Any, kind: Any, spec: str) -> Guide:
    if config.disable_additional_properties and kind.name in ("JSON", "STRUCTURAL_TAG"):
        raise LeftToVllm("a schema under the server's disable_additional_properties")
    whitespace = "compact" if config.disable_any_whitespace else "flexible"
    return guide_for(vocabulary, kind.name.lower(), spec, whitespace)


@dataclass
class GuidedBackend(StructuredOutputBackend):  # type: ignore[misc]
    def __post_init__(self) -> None:
        self._vocabulary = Vocabulary.load(self.tokenizer)

    def compile_grammar(
        self, request_type: Any, grammar_spec: str, stop_token_ids: set[int] | None = None
    ) -> Any:
        config = self.vllm_config.structured_outputs_config
        try:
            guide = _guide(self._vocabulary, config, request_type, grammar_spec)
        except LeftToVllm:
            return self._xgrammar.compile_grammar(request_type, grammar_spec, stop_token_ids)
        return GuidedGrammar(guide, stop_tokens_within(self._vocabulary, stop_token_ids))

    def destroy(self) -> None:
        if xgrammar := self.__dict__.pop("_xgrammar", None):
            xgrammar.destroy()

    @cached_property
    def _xgrammar(self) -> Any:
        return XgrammarBackend(self.vllm_config, self.tokenizer, self.vocab_size)


class GuidedGrammar(StructuredOutputGrammar):  # type: ignore[misc]
    """One request. An exception here would end the engine, so a failure is kept instead.

    From then on every token is refused, which makes vLLM fail that request alone.
    """

    def __init__(self, guide: Guide, stop_tokens: list[int]) -> None:
        self._size = len(guide.vocabulary)
        self._stop_tokens = stop_tokens
        self._matcher = guide.matcher(stop_tokens=stop_tokens)
        self._has_failed = False

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        """Tokens after the stop token, as with `ignore_eos`, are ignored."""
        taken = self._take(tokens)
        if taken == len(tokens) or self._matcher.is_finished:
            return True
        self.rollback(taken)
        return False

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        taken = self._take(tokens)
        self.rollback(taken)
        return tokens[:taken]

    def rollback(self, num_tokens: int) -> None:
        try:
            self._matcher.rollback(num_tokens)
        except Exception:
            self._fail()

    def fill_bitmask(self, bitmask: Any, batch_index: int) -> None:
        rows = as_array(bitmask)
        if not self._has_failed:
            try:
                return fill_row(self._matcher, self._size, rows, batch_index)
            except Exception:
                self._fail()
        allow_only(min(self._stop_tokens, default=0), rows, batch_index)

    def is_terminated(self) -> bool:
        return self._matcher.is_finished

    def reset(self) -> None:
        self.rollback(len(self._matcher.tokens))

    def _take(self, tokens: list[int]) -> int:
        """Advances by as many tokens as are allowed."""
        matcher, taken = self._matcher, 0
        try:
            for token in tokens:
                if self._has_failed or matcher.is_finished:
                    break
                if not (0 <= token < self._size and matcher.advance(token)):
                    break
                taken += 1
        except Exception:
            self._fail()
        return taken

    def _fail(self) -> None:
        logger.exception("guided: a sequence failed, and its request will end with an error")
        self._has_failed = True
