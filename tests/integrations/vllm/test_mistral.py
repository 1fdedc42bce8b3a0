"""Mistral's own tokenizers, whose tokens vLLM's `get_vocab()` damages.

With so many tokens a step takes long in Triton's interpreter, so these outputs are short.
"""

import re

import pytest

import guided
from tests.support.vllm_cases import both_ways
from tests.support.vllm_engines import PROCESSOR, mistral_model, offline, served

FILES = {
    "tekken": "tekken_240911.json",
    "sentencepiece": "mistral_instruct_tokenizer_240323.model.v3",
}
QUESTION = [{"role": "user", "content": "Reply with a number from 1 to 5."}]
DIGITS = list("12345")


@pytest.fixture(params=FILES)
def model(request, mistral_files, tmp_path):
    return mistral_model(tmp_path, mistral_files / FILES[request.param])


def test_offline_one_digit_comes_back(model, monkeypatch):
    monkeypatch.setenv("VLLM_ENABLE_V1_MULTIPROCESSING", "0")
    with offline(model, tokenizer_mode="mistral", logits_processors=[PROCESSOR]) as llm:
        for output in llm.generate(["Reply with a number: "] * 2, both_ways("regex", "[12345]")):
            assert output.outputs[0].text in DIGITS
        # A space that opens the output is kept, and a character may span tokens.
        for output in llm.chat([QUESTION] * 2, both_ways("regex", " [🦀🦞]")):
            assert re.fullmatch(" [🦀🦞]", output.outputs[0].text)
        results = guided.Model.wrap(llm).generate_batch(
            ["A number:", QUESTION], guided.Regex("[12345]")
        )
        assert all(result.text in DIGITS for result in results)


def test_served_one_digit_comes_back(model):
    bodies = [
        {"vllm_xargs": {"guided_regex": "[12345]"}},
        {"structured_outputs": {"regex": "[12345]"}},
        {"structured_outputs": {"grammar": 'start: "1".."5"'}},
    ]
    with served(model, tokenizer_mode="mistral", logits_processors=PROCESSOR) as server:
        for body in bodies:
            response = server.client.chat.completions.create(
                model="m", messages=QUESTION, extra_body=body
            )
            assert response.choices[0].message.content in DIGITS
