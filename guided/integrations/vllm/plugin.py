"""Every change that is made to vLLM's own names. It has no registry for either of them."""

import inspect
import multiprocessing
import os
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

from guided.errors import GuidedError, UsageError

_MANAGER = "vllm.v1.structured_output"
_XGRAMMAR = f"{_MANAGER}.backend_xgrammar"

Admission = Callable[[Any, Any, Any, Any], bool]
"""Takes sampling parameters, the model's and the structured outputs' settings, and a tokenizer.

Raises a `GuidedError` to refuse the request. Returns whether it took over its structured output.
"""


def register() -> None:
    """The `vllm.general_plugins` entry point. Takes xgrammar's place if GUIDED_VLLM=1."""
    setting = os.environ.get("GUIDED_VLLM", "").strip().lower()
    if setting in ("", "0", "false"):
        return
    if setting not in ("1", "true"):
        raise UsageError(f"GUIDED_VLLM must be 1 or 0, not {setting!r}")
    _check_parameters(_MANAGER, "XgrammarBackend", "vllm_config, tokenizer, vocab_size")
    _check_parameters(
        _XGRAMMAR,
        "XgrammarBackend.compile_grammar",
        "self, request_type, grammar_spec, stop_token_ids",
    )
    from guided.integrations.vllm import backend
    from guided.integrations.vllm.guides import server_limits

    if import_module(_MANAGER).XgrammarBackend is backend.GuidedBackend:
        return
    _check_methods(backend.GuidedBackend, backend.GuidedGrammar)
    server_limits()
    admit_with(backend.admit)
    for module in (_MANAGER, _XGRAMMAR):  # the second serves offline beam search
        vars(import_module(module))["XgrammarBackend"] = backend.GuidedBackend
    if multiprocessing.parent_process() is None:  # every engine and worker loads the plugin too
        # A warning, because vLLM has not set up its logging yet, and would lose anything less.
        backend.logger.warning("guided serves structured outputs and tool calls (GUIDED_VLLM=1).")


def admit_with(admission: Admission) -> None:
    """Has each request checked in the front end, at the one place where its tokenizer is known."""
    _check_parameters(
        "vllm.sampling_params",
        "SamplingParams.verify",
        "self, model_config, speculative_config, structured_outputs_config, tokenizer",
    )
    from vllm.exceptions import VLLMValidationError
    from vllm.sampling_params import SamplingParams

    vllm_verify = SamplingParams.verify

    @wraps(vllm_verify)
    def verify(
        self: Any,
        model_config: Any,
        speculative_config: Any,
        structured_outputs_config: Any,
        tokenizer: Any,
    ) -> None:
        try:
            if admission(self, model_config, structured_outputs_config, tokenizer):
                structured_outputs_config = None  # vLLM then picks no backend of its own
        except GuidedError as error:
            raise VLLMValidationError(str(error)) from error
        vllm_verify(self, model_config, speculative_config, structured_outputs_config, tokenizer)

    SamplingParams.verify = verify


def _check_parameters(module: str, name: str, expected: str) -> None:
    try:
        found: Any = import_module(module)
        for attribute in name.split("."):
            found = getattr(found, attribute)
    except (ImportError, AttributeError) as error:
        raise _misfit(f"it has no {module}.{name}") from error
    parameters = ", ".join(inspect.signature(found).parameters)
    if parameters != expected:
        raise _misfit(f"its {name} takes ({parameters}), not ({expected})")


def _check_methods(*classes: Any) -> None:
    for ours in classes:
        if missing := sorted(ours.__abstractmethods__):
            raise _misfit(f"its {ours.__base__.__name__} also needs {', '.join(missing)}")


def _misfit(reason: str) -> GuidedError:
    return GuidedError(
        f"guided does not fit vLLM {import_module('vllm').__version__}: {reason}; install vLLM "
        "0.36, or start it without GUIDED_VLLM and without guided's logits processor"
    )
