import re
import shutil
from contextlib import contextmanager
from copy import deepcopy
from typing import Literal

import pytest
import torch
import transformers
from jsonschema import validate

import guided
from guided.errors import UsageError
from guided.integrations.transformers import GuidedLogitsProcessor
from tests.support.models import (
    GPT2,
    SMOL,
    T5,
    pretrained,
    tiny,
    tokenizer,
    user,
    wrapped,
    wrapped_tiny,
)

SCHEMA = {
    "type": "object",
    "properties": {
        "customer_first_name": {"type": "string", "maxLength": 12},
        "number_of_open_orders": {"enum": ["none", "one", "several"]},
        "wants_the_newsletter": {"type": "boolean"},
    },
    "required": ["customer_first_name", "number_of_open_orders", "wants_the_newsletter"],
    "additionalProperties": False,
}
RECORD = guided.JsonSchema(SCHEMA, whitespace="spaced")
FORM = guided.Regex(r"The first of them is [a-z]{1,5}, and the second of them is \d{1,3}\.")
PROMPTS = ["Hi", "A prompt that is a good deal longer than the first", "Third one"]


@contextmanager
def recorded_logits(model):
    """The last position's logits of each forward pass."""
    passes = []
    hook = model.register_forward_hook(lambda _, __, output: passes.append(output.logits[:, -1]))
    try:
        yield passes
    finally:
        hook.remove()


@torch.no_grad()
def logits_one_by_one(model, prompt, tokens):
    """Row i follows the first i tokens. This is transformers' own loop, told what to choose."""
    start = 1 if model.config.is_encoder_decoder else len(prompt)
    output = model.generate(
        torch.tensor([prompt]),
        prefix_allowed_tokens_fn=lambda _, ids: [[*tokens, tokens[0]][len(ids) - start]],
        max_new_tokens=len(tokens) + 1,
        output_logits=True,
        return_dict_in_generate=True,
    )
    return torch.cat(output.logits)


def places_of(passes, reference):
    """Where in the reference each pass's logits stand."""
    gaps = [(reference - logits).abs().amax(dim=1) for logits in passes]
    assert max(gap.min() for gap in gaps) < 1e-3
    return [int(gap.argmin()) for gap in gaps]


def tiny_of(family, **settings):
    shape = {
        "vocab_size": len(tokenizer(SMOL)),
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "eos_token_id": 2,
        "initializer_range": 0.5,
        **settings,
    }
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "intermediate_size": 16}
    configs = {
        "sliding window": lambda: transformers.MistralConfig(sliding_window=4, **shape, **heads),
        "learned positions": lambda: transformers.GPT2Config(num_attention_heads=2, **shape),
        "alibi": lambda: transformers.BloomConfig(n_head=2, **shape),
        "bounded alibi": lambda: transformers.MptConfig(n_heads=2, **shape),
        "bounded mask": lambda: transformers.GPTNeoConfig(
            num_heads=2, num_layers=2, attention_types=[[["global"], 2]], **shape
        ),
        "mamba": lambda: transformers.MambaConfig(**shape),
        "rwkv": lambda: transformers.RwkvConfig(**shape),
    }
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(configs[family]()).eval()


@pytest.mark.parametrize(("name", "constraint"), [(SMOL, RECORD), (T5, FORM)], ids=[SMOL, T5])
def test_fast_forward_has_the_logits_of_feeding_tokens_one_by_one(name, constraint):
    with recorded_logits(pretrained(name)) as passes:
        result = wrapped(name).generate("Ann has 3 orders.", constraint)
    prompt = tokenizer(name).encode("Ann has 3 orders.")
    places = places_of(passes, logits_one_by_one(pretrained(name), prompt, result.tokens))
    assert places == sorted(set(places))
    assert len(passes) < 0.7 * len(result.tokens)


@pytest.mark.parametrize(
    "family", ["sliding window", "learned positions", "alibi", "mamba", "rwkv"]
)
def test_batches_and_fast_forward_keep_the_logits_of_each_kind_of_model(family):
    model = tiny_of(family)
    with recorded_logits(model) as passes:
        results = guided.Model.wrap(model, tokenizer(SMOL)).generate_batch(
            PROMPTS[:2], [FORM, RECORD]
        )
    references = [
        logits_one_by_one(model, tokenizer(SMOL).encode(prompt), result.tokens)
        for prompt, result in zip(PROMPTS, results, strict=False)
    ]
    assert places_of(torch.cat(passes), torch.cat(references))


def test_without_fast_forward_the_tokens_are_those_of_transformers_own_loop():
    words = tokenizer(SMOL)
    prompt = words("Hi there", return_tensors="pt")
    processor = GuidedLogitsProcessor(RECORD, words)
    ids = tiny().generate(**prompt, logits_processor=[processor], max_new_tokens=200)
    result = wrapped_tiny().generate("Hi there", RECORD, fast_forward=False)
    assert result.tokens == ids[0, prompt.input_ids.shape[1] : -1].tolist()


def test_the_models_own_generation_settings_are_not_used():
    model = deepcopy(tiny())
    model.generation_config.update(num_beams=3, repetition_penalty=9.0, token_healing=True)
    result = guided.Model.wrap(model, tokenizer(SMOL)).generate("Hi", FORM)
    assert result == wrapped_tiny().generate("Hi", FORM)


def test_a_dictated_output_never_runs_the_model():
    with recorded_logits(tiny()) as passes:
        result = wrapped_tiny().generate("Hi", guided.Exactly("Nothing to choose here."))
    assert (result.tokens, passes) == (tokenizer(SMOL).encode("Nothing to choose here."), [])


@pytest.mark.parametrize("name", [SMOL, T5])
def test_rows_that_finish_at_different_times_are_as_if_alone(name):
    model = wrapped(T5) if name == T5 else wrapped_tiny()
    constraints = [guided.Choice(["yes", "no"]), FORM, guided.Regex("[a-z ]{20}")]
    alone = [model.generate(*pair) for pair in zip(PROMPTS, constraints, strict=True)]
    assert model.generate_batch(PROMPTS, constraints) == alone


def test_a_seed_gives_the_same_samples_at_any_batch_size():
    def texts(**options):
        results = wrapped_tiny().generate_batch(["Hi"] * 3, FORM, temperature=1.0, **options)
        return [result.text for result in results]

    state = torch.get_rng_state()
    first = texts(seed=1)
    assert len(set(first)) == 3
    assert first == texts(seed=1, batch_size=2) != texts(seed=2)
    assert torch.equal(torch.get_rng_state(), state)


def test_samples_follow_the_masked_distribution():
    digits = tokenizer(SMOL).encode("0123")
    with torch.no_grad():
        logits = tiny()(torch.tensor([tokenizer(SMOL).encode("Hi")])).logits[0, -1, digits]
    model, constraint = wrapped_tiny(), guided.Regex("[0-3]")
    results = model.generate_batch(["Hi"] * 400, constraint, temperature=2.0, seed=0)
    shares = torch.bincount(torch.tensor([int(result.text) for result in results])) / len(results)
    assert torch.allclose(shares, (logits / 2).softmax(0), atol=0.07)
    for greedy in ({"temperature": 5.0, "top_p": 0.01}, {"temperature": 1e-300}):
        results = model.generate_batch(["Hi"] * 8, constraint, **greedy)
        assert {result.text for result in results} == {str(int(logits.argmax()))}
    results = model.generate_batch(["Hi"] * 40, constraint, temperature=1e300, seed=0)
    assert {result.text for result in results} == set("0123")


def test_a_real_model_ends_validly_within_tight_budgets():
    schema = {"type": "array", "items": {"type": "string", "minLength": 3}, "minItems": 2}
    model = wrapped(SMOL)
    least = guided.compile(schema, model.vocabulary).min_tokens
    for budget in (least, least + 3):
        result = model.generate(user("List ten long book titles."), schema, max_tokens=budget)
        validate(result.value, schema)
        assert len(result.tokens) <= budget
        assert result.finish_reason == "budget"


def test_the_context_is_a_budget_too():
    model = wrapped_tiny(context=24)
    result = model.generate("one two three four", guided.Regex("[a-z]{1,999}!"), max_tokens=999)
    assert re.fullmatch("[a-z]+!", result.text)
    assert (len(result.tokens), result.finish_reason) == (20, "budget")
    with pytest.raises(guided.LimitError, match="shorten the prompt"):
        model.generate("word " * 30, guided.Regex("a"))


@pytest.mark.parametrize(
    ("family", "setting"),
    [("bounded mask", "max_position_embeddings"), ("bounded alibi", "max_seq_len")],
)
def test_padding_takes_none_of_a_rows_context(family, setting):
    model = guided.Model.wrap(tiny_of(family, **{setting: 24}), tokenizer(SMOL))
    prompts = ["a" + " a" * 19, "b", "c" + " c" * 9]
    constraints = [guided.Regex(rf"\d{{{least},99}}!") for least in (3, 22, 13)]
    alone = [model.generate(*pair) for pair in zip(prompts, constraints, strict=True)]
    assert [len(result.tokens) for result in alone] == [4, 23, 14]
    assert model.generate_batch(prompts, constraints) == alone


def test_a_token_that_the_model_cannot_read_is_named():
    words = deepcopy(tokenizer(SMOL))
    words.add_special_tokens({"pad_token": "<pad>"})
    model = guided.Model.wrap(tiny(), words)
    for prompt, constraint in (("<pad>", int), ("Hi", guided.Concat(guided.Token("<pad>"), int))):
        with pytest.raises(guided.VocabularyError, match="token 49152"):
            model.generate(prompt, constraint)


def test_a_real_model_stops_at_a_string():
    result = wrapped(GPT2).generate("1, 2, 3, 4,", stop=[", 7"], max_tokens=20)
    assert (result.text, result.finish_reason) == (" 5, 6", "stop")


def test_a_stream_runs_the_model_only_as_far_as_it_is_read():
    model = wrapped_tiny()
    with recorded_logits(tiny()) as passes:
        stream = model.stream("Hi", guided.Regex("[a-z]{200}"))
        next(stream)
    assert len(passes) == 1
    assert torch.is_grad_enabled()
    assert list(stream)[-1] == model.generate("Hi", guided.Regex("[a-z]{200}"))


def test_a_sentencepiece_model_opens_with_its_natural_word():
    result = wrapped(T5).generate("Translate to German: house", guided.Choice(["Haus", "Hund"]))
    assert (result.text, result.tokens) == ("Haus", tokenizer(T5).convert_tokens_to_ids(["▁Haus"]))


@pytest.mark.parametrize("name", ["tekken", "sentencepiece"])
@pytest.mark.parametrize("pattern", ["yes|no", " (yes|no)", "[🦜𠜎]{2}"])
def test_mistrals_vocabularies(name, pattern):
    model = wrapped_tiny(name, surplus=40)
    results = model.generate_batch(
        [user("Hi")] * 6, guided.Regex(pattern), temperature=50.0, seed=0
    )
    assert all(re.fullmatch(pattern, result.text) for result in results)


def test_a_real_model_makes_a_valid_parsed_tool_call():
    def get_weather(city: str, unit: Literal["celsius", "fahrenheit"]):
        """Tells the weather in a city."""

    tools = guided.Tools([get_weather], format="hermes", choice="required", parallel=False)
    (call,) = wrapped(SMOL).generate(user("How warm is it in Paris?"), tools, max_tokens=60).value
    assert call.name == "get_weather"
    assert "Paris" in call.arguments["city"]
    assert call.arguments["unit"] in ("celsius", "fahrenheit")


def test_load_and_wrap_find_the_tokenizer_in_a_folder(tmp_path):
    tiny().save_pretrained(tmp_path)
    tokenizer(SMOL).save_pretrained(tmp_path)
    expected = wrapped_tiny().generate(user("Hi"), FORM)
    assert guided.Model.load(tmp_path).generate(user("Hi"), FORM) == expected
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    assert guided.Model.wrap(model).generate(user("Hi"), FORM) == expected
    halved = guided.Model.load(tmp_path, device="cpu", dtype="bfloat16")
    validate(halved.generate("Hi", RECORD).value, SCHEMA)


def test_mistrals_own_file_is_found_in_a_folder_or_by_itself(tmp_path, mistral_files):
    file = mistral_files / "mistral_instruct_tokenizer_240323.model.v3"
    tiny("sentencepiece").save_pretrained(tmp_path)
    shutil.copy(file, tmp_path / "tokenizer.model.v3")
    expected = wrapped_tiny("sentencepiece").generate(user("Hi"), FORM)
    assert guided.Model.load(tmp_path).generate(user("Hi"), FORM) == expected
    assert guided.Model.wrap(tiny("sentencepiece"), file).generate(user("Hi"), FORM) == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [({}, "cannot load"), ({"device": "abacus"}, "device"), ({"dtype": "nn"}, "dtype")],
)
def test_what_cannot_be_loaded_is_named(tmp_path, options, cause):
    with pytest.raises(UsageError, match=cause):
        guided.Model.load(tmp_path, **options)


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json"])
def test_a_damaged_file_is_explained(tmp_path, name):
    tiny().save_pretrained(tmp_path)
    tokenizer(SMOL).save_pretrained(tmp_path)
    (tmp_path / name).write_text("{}")
    with pytest.raises(UsageError, match="cannot load"):
        guided.Model.load(tmp_path)


def test_wrap_needs_the_models_own_tokenizer():
    with pytest.raises(UsageError, match="tokenizer"):
        guided.Model.wrap(tiny(seed=7))
    with pytest.raises(guided.VocabularyError, match="50,257"):
        guided.Model.wrap(tiny(), tokenizer(GPT2))
