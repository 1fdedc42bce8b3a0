"""The rebinding, and the backend's classes as vLLM drives them."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from vllm import SamplingParams
from vllm.config import StructuredOutputsConfig
from vllm.sampling_params import StructuredOutputsParams
from vllm.v1 import structured_output
from vllm.v1.structured_output.backend_types import StructuredOutputOptions
from vllm.v1.structured_output.utils import allocate_token_bitmask

import guided
from guided.integrations.vllm import guides, plugin
from guided.integrations.vllm.backend import GuidedBackend, admit
from guided.integrations.vllm.guides import guide_for
from guided.integrations.vllm.structural_tags import LeftToVllm
from guided.matching.bitmask import set_tokens

STOP = 256


def grammar_of(vocabulary, kind, spec, stop_tokens=None, **settings):
    config = SimpleNamespace(structured_outputs_config=StructuredOutputsConfig(**settings))
    backend = GuidedBackend(config, vocabulary, len(vocabulary))
    return backend.compile_grammar(StructuredOutputOptions[kind], spec, stop_tokens)


def allowed(grammar, width=320):
    bitmask = allocate_token_bitmask(2, width)
    grammar.fill_bitmask(bitmask, 1)
    return set_tokens(bitmask[1].numpy())


def test_unasked_it_imports_nothing_heavy():
    script = (
        "import sys; from importlib.metadata import entry_points;"
        "entry_points(group='vllm.general_plugins')['guided'].load()();"
        "assert not entry_points(group='vllm.logits_processors');"
        "assert not {'numpy', 'numba', 'torch', 'vllm'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"GUIDED_VLLM": ""}, check=True)


def test_a_vllm_that_does_not_fit_stops_the_start(monkeypatch):
    monkeypatch.setattr(structured_output, "XgrammarBackend", lambda config: None)
    with pytest.raises(guided.GuidedError, match=r"does not fit vLLM 0\.36.*takes \(config\)"):
        plugin.register()
    monkeypatch.delattr(structured_output, "XgrammarBackend")
    with pytest.raises(guided.GuidedError, match=r"has no .*XgrammarBackend"):
        plugin.register()


def test_a_grammar_keeps_vllms_contract(byte_vocabulary):
    grammar = grammar_of(byte_vocabulary, "REGEX", "ab?")
    a, b = b"ab"
    assert not grammar.accept_tokens("", [a, a]) and not grammar.accept_tokens("", [a, 300])
    assert grammar.validate_tokens([a, b, STOP, STOP]) == [a, b, STOP]
    assert grammar.validate_tokens([a, -1]) == allowed(grammar) == [a]
    assert grammar.accept_tokens("", [a, STOP, b]) and grammar.is_terminated()
    grammar.rollback(1)
    assert allowed(grammar) == [b, STOP]
    assert allowed(grammar, width=256) == [b]
    grammar.reset()
    assert allowed(grammar) == [a]


def test_a_requests_stop_tokens_may_be_text(byte_vocabulary):
    grammar = grammar_of(byte_vocabulary, "REGEX", "[.a]", {STOP, ord("."), 300})
    assert allowed(grammar) == [ord("a")]
    assert grammar.accept_tokens("", list(b"a.")) and grammar.is_terminated()


def test_the_servers_whitespace_setting_holds(byte_vocabulary):
    settings = {"backend": "xgrammar", "disable_any_whitespace": True}
    grammar = grammar_of(byte_vocabulary, "JSON_OBJECT", "", **settings)
    assert bytes(grammar.validate_tokens(list(b'{"a": 1}'))) == b'{"a":'


def test_schemas_are_left_to_vllm_if_the_server_closes_objects(byte_vocabulary):
    config = StructuredOutputsConfig(backend="guidance", disable_additional_properties=True)

    def is_taken(**constraint):
        params = SamplingParams(structured_outputs=StructuredOutputsParams(**constraint))
        return admit(params, SimpleNamespace(is_diffusion=False), config, byte_vocabulary)

    assert is_taken(regex="a") and not is_taken(json={"properties": {"a": {}}})


def test_the_cache_counts_the_ending_that_a_guide_keeps(byte_vocabulary):
    before = guides._guides.currsize
    guide_for(byte_vocabulary, "regex", "a{50000}", for_budgets=True)
    assert guides._guides.currsize - before > 50_000


@pytest.mark.parametrize(
    "body", ['%json {"type": "null"}', '<TOOL_CALLS> "f"', "a\na[lazy]: /.*x/"]
)
def test_only_llguidances_dialect_of_lark_is_left_to_vllm(body, byte_vocabulary):
    with pytest.raises(LeftToVllm):
        guide_for(byte_vocabulary, "grammar", f"start: {body}")
    assert guide_for(byte_vocabulary, "grammar", 'start: "%json <b>"').accepts("%json <b>")
