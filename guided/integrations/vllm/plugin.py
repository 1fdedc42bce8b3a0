"""Every change that is made to vLLM's own names. It has no registry or hook for any of them."""

import asyncio
import inspect
import multiprocessing
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from importlib import import_module
from typing import Any

from guided.errors import GuidedError, UsageError
from guided.integrations.vllm.arguments import KINDS, guided_only

_MANAGER = "vllm.v1.structured_output"
_XGRAMMAR = f"{_MANAGER}.backend_xgrammar"
_RENDERER = "vllm.renderers.online_renderer"

Admission = Callable[[Any, Any, Any, Any], bool]
"""Takes sampling parameters, the model's and the structured outputs' settings, and a tokenizer.

Raises a `GuidedError` to refuse the request. Returns whether it took over its structured output.
"""

_admissions: list[Admission] = []


def register() -> None:
    """The `vllm.general_plugins` entry point. Takes xgrammar's place if GUIDED_VLLM=1."""
    if not _is_asked_for():
        return
    _check_parameters(_MANAGER, "XgrammarBackend", "vllm_config, tokenizer, vocab_size")
    _check_parameters(
        _XGRAMMAR,
        "XgrammarBackend.compile_grammar",
        "self, request_type, grammar_spec, stop_token_ids",
    )
    from guided.integrations.vllm import backend, processor
    from guided.integrations.vllm.guides import server_limits

    if import_module(_MANAGER).XgrammarBackend is backend.GuidedBackend:
        return
    _check_methods(backend.GuidedBackend, backend.GuidedGrammar)
    server_limits()
    admit_with(processor.admit)  # refuses its arguments if the processor is not named
    admit_with(backend.admit)
    for module in (_MANAGER, _XGRAMMAR):  # the second serves offline beam search
        vars(import_module(module))["XgrammarBackend"] = backend.GuidedBackend
    if multiprocessing.parent_process() is None:  # every engine and worker loads the plugin too
        # A warning, because vLLM has not set up its logging yet, and would lose anything less.
        backend.logger.warning("guided serves structured outputs and tool calls (GUIDED_VLLM=1).")


def admit_with(admission: Admission) -> None:
    """Has each request checked in the front end, which alone can still refuse it."""
    if not _admissions:
        _wrap_verify()
        _wrap_renderer("render_chat", "self, request, skip_mm_cache, tok_params")
        _wrap_renderer("render_completion", "self, request, skip_mm_cache")
        _wrap_renderer(
            "render_responses",
            "self, request, previous_messages, previous_response_outputs, tool_server, "
            "skip_mm_cache",
        )
    if admission not in _admissions:
        _admissions.append(admission)


def _is_asked_for() -> bool:
    setting = os.environ.get("GUIDED_VLLM", "").strip().lower()
    if setting not in ("", "0", "false", "1", "true"):
        raise UsageError(f"GUIDED_VLLM must be 1 or 0, not {setting!r}")
    return setting in ("1", "true")


def _wrap_verify() -> None:
    """Every request passes here with its tokenizer, served or offline."""
    from vllm.sampling_params import SamplingParams

    vllm_verify = _check_parameters(
        "vllm.sampling_params",
        "SamplingParams.verify",
        "self, model_config, speculative_config, structured_outputs_config, tokenizer",
    )

    @wraps(vllm_verify)
    def verify(
        self: Any,
        model_config: Any,
        speculative_config: Any,
        structured_outputs_config: Any,
        tokenizer: Any,
    ) -> None:
        with _as_bad_request():
            for admission in _admissions:
                if admission(self, model_config, structured_outputs_config, tokenizer):
                    structured_outputs_config = None  # vLLM then picks no backend of its own
        vllm_verify(self, model_config, speculative_config, structured_outputs_config, tokenizer)

    SamplingParams.verify = verify


def _wrap_renderer(name: str, parameters: str) -> None:
    """An HTTP request has its tools' constraint once it is rendered, and no status is sent yet."""
    vllm_render = _check_parameters(_RENDERER, f"OnlineRenderer.{name}", parameters)

    @wraps(vllm_render)
    async def render(self: Any, request: Any, **options: Any) -> Any:
        rendered = await vllm_render(self, request, **options)
        if not hasattr(rendered, "error"):  # or vLLM has refused it already
            with _as_bad_request():
                await _admit_early(request, self.renderer)
        return rendered

    setattr(import_module(_RENDERER).OnlineRenderer, name, render)


async def _admit_early(request: Any, renderer: Any) -> None:
    """vLLM verifies on the event loop, a stream only after its 200, and a beam search never."""
    for name, value in (request.model_extra or {}).items():
        if name in KINDS and value is not None:
            raise UsageError(
                f"vLLM ignores {name} at the top of a request; use structured_outputs, or put it "
                "in vllm_xargs"
            )
    is_standard = _is_asked_for() and request.extract_structured_outputs() is not None
    if not (is_standard or guided_only(request.vllm_xargs)):
        return
    if getattr(request, "use_beam_search", False):
        raise UsageError("vLLM's beam search ignores constraints; leave out use_beam_search")
    config = renderer.config
    await asyncio.to_thread(
        request.to_sampling_params(config.model_config.max_model_len, {}).verify,
        config.model_config,
        config.speculative_config,
        config.structured_outputs_config,
        renderer.tokenizer,
    )


@contextmanager
def _as_bad_request() -> Iterator[None]:
    try:
        yield
    except GuidedError as error:
        raise import_module("vllm.exceptions").VLLMValidationError(str(error)) from error


def _check_parameters(module: str, name: str, expected: str) -> Any:
    try:
        found: Any = import_module(module)
        for attribute in name.split("."):
            found = getattr(found, attribute)
    except (ImportError, AttributeError) as error:
        raise _misfit(f"it has no {module}.{name}") from error
    parameters = ", ".join(inspect.signature(found).parameters)
    if parameters != expected:
        raise _misfit(f"its {name} takes ({parameters}), not ({expected})")
    return found


def _check_methods(*classes: Any) -> None:
    for ours in classes:
        if missing := sorted(ours.__abstractmethods__):
            raise _misfit(f"its {ours.__base__.__name__} also needs {', '.join(missing)}")


def _misfit(reason: str) -> GuidedError:
    return GuidedError(
        f"guided does not fit vLLM {import_module('vllm').__version__}: {reason}; install vLLM "
        "0.36, or start it without GUIDED_VLLM and without guided's logits processor"
    )
