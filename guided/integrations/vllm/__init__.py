"""vLLM: a logits processor, and a backend for its standard structured-output requests.

vLLM imports this package at every start, through the plugin's entry point, so it stays light.
"""

from typing import TYPE_CHECKING

from guided.extras import require

if TYPE_CHECKING:
    from guided.integrations.vllm.processor import GuidedLogitsProcessor as GuidedLogitsProcessor
else:

    def __getattr__(name: str) -> object:
        if name != "GuidedLogitsProcessor":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        require("vllm", extra="vllm")
        from guided.integrations.vllm.processor import GuidedLogitsProcessor

        return GuidedLogitsProcessor
