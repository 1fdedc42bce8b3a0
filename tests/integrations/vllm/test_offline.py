"""`vllm.LLM` with its engine and two tensor-parallel workers in their own processes, drafting."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
from vllm import SamplingParams
from vllm.exceptions import VLLMValidationError

import guided
from guided.errors import UsageError
from tests.support.vllm_cases import CASES, both_ways
from tests.support.vllm_engines import NGRAM_DRAFTS, PROCESSOR, offline, small_model


@dataclass
class Pet:
    name: str
    legs: int


@pytest.fixture(scope="module")
def llm(tmp_path_factory):
    with offline(
        small_model(tmp_path_factory.mktemp("model")),
        logits_processors=[PROCESSOR],
        tensor_parallel_size=2,
        speculative_config=NGRAM_DRAFTS,
        disable_log_stats=False,
        max_model_len=96,
        max_num_batched_tokens=32,
        block_size=32,
        num_gpu_blocks_override=7,
    ) as running:
        yield running


def test_a_mixed_batch_is_valid_whatever_is_drafted_or_preempted(llm):
    params, checks = [SamplingParams(max_tokens=8)], [lambda text: True]
    for kind, constraint, check in CASES[1:4]:
        params += both_ways(kind, constraint, max_tokens=40, seed=1, n=1 + (kind == "regex"))
        checks += [check, check]
    requests = llm.generate(["ababcdcdab-1+2+x abab cdx-1"] * len(params), params)
    for check, request in zip(checks, requests, strict=True):
        assert all(check(output.text) for output in request.outputs)
    counts = {metric.name: getattr(metric, "value", 0) for metric in llm.get_metrics()}
    drafted = counts["vllm:spec_decode_num_draft_tokens"]
    assert drafted > counts["vllm:spec_decode_num_accepted_tokens"] > 0
    assert counts["vllm:num_preemptions"] > 0


def test_a_bad_constraint_is_refused_before_the_engine_sees_it(llm):
    for params in both_ways("regex", "a(b"):
        with pytest.raises(VLLMValidationError, match="offset 1"):
            llm.generate("x", params)


def test_the_processors_arguments_are_refused_without_it(llm, monkeypatch):
    monkeypatch.setattr(llm.llm_engine.model_config, "logits_processors", None)
    with pytest.raises(VLLMValidationError, match=f"--logits-processors {PROCESSOR}"):
        llm.generate("x", SamplingParams(extra_args={"guided_regex": "a"}))


def test_a_trace_cannot_override_the_processor(llm):
    params = SamplingParams(extra_args={"guided_regex": "a"}, trace_decode_token_ids=[9])
    with pytest.raises(VLLMValidationError, match="would override guided_regex"):
        llm.generate("x", params)


def test_model_wrap_raises_guideds_errors(llm):
    model = guided.Model.wrap(llm)
    deep = guided.Regex("(" * 110 + "a" + ")" * 110)
    guide = guided.compile(deep, model.vocabulary, limits=guided.Limits(max_depth=200))
    with pytest.raises(guided.LimitError, match="max_depth"):
        model.generate_batch(["x", "y"], [guided.Regex("a"), guide])
    assert not llm.llm_engine.has_unfinished_requests()


def test_model_wrap_gives_results_within_a_budget(llm):
    digit, pet = guided.Model.wrap(llm).generate_batch(
        ["A number: ", [{"role": "user", "content": "A pet?"}]],
        [guided.Regex("[12345]"), Pet],
        max_tokens=22,
        temperature=1,
        seed=0,
    )
    assert (digit.finish_reason, pet.finish_reason) == ("stop", "budget")
    assert digit.text in list("12345") and pet.value == Pet(**json.loads(pet.text))
    assert len(pet.tokens) <= 22


def test_model_wrap_streams_side_by_side_and_stops_early(llm):
    model = guided.Model.wrap(llm)
    first, second = (model.stream("x", guided.Exactly(text)) for text in ("01234", "56789"))
    assert next(first).finish_reason is None
    assert [list(stream)[-1].text for stream in (second, first)] == ["56789", "01234"]
    assert model.generate("x", guided.Regex("1(;2)*"), stop=";").text == "1"
    next(dropped := model.stream("x", guided.Regex("(12){30}")))
    dropped.close()
    assert not llm.llm_engine.has_unfinished_requests()


def test_model_wrap_gives_the_line_to_add(llm, monkeypatch):
    monkeypatch.setattr(llm.llm_engine.model_config, "logits_processors", None)
    with pytest.raises(UsageError, match=rf'logits_processors=\["{PROCESSOR}"\]'):
        guided.Model.wrap(llm)


def test_the_manuals_example_runs(llm):
    """With the engine that is running, in place of the large model that it names."""
    page = (Path(__file__).parents[3] / "docs" / "vllm.md").read_text()
    (block,) = re.findall(r"^```py\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    started = SimpleNamespace(
        LLM=lambda name, logits_processors: {PROCESSOR: llm}[logits_processors[0]]
    )
    names = {"guided": guided, "vllm": started, "prompts": ["A pet: "], "Person": Pet}
    exec(block, names)
    assert isinstance(names["results"][0].value, Pet)
