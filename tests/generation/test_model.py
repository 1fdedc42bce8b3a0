"""What `Model` does for every backend, seen through the one that needs no weights."""

import json
import re
import subprocess
import sys
from itertools import pairwise
from typing import Annotated

import pytest
from jsonschema import validate
from pydantic import AfterValidator, BaseModel

import guided
from guided.errors import RejectedOutputError, UsageError

SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "tags": {"type": "array", "items": {"type": "string"}, "minItems": 1},
        "age": {"type": "integer"},
    },
    "required": ["name", "tags"],
    "additionalProperties": False,
}


class Pet(BaseModel):
    name: str
    legs: int


@pytest.fixture
def model(tekken):
    return guided.Model.random(tekken)


def test_random_outputs_are_valid_varied_and_finish_by_themselves(model):
    results = [model.generate("", SCHEMA) for _ in range(60)]
    for result in results:
        validate(result.value, SCHEMA)
        assert result.value == json.loads(result.text)
        assert result.text == model.vocabulary.decode(result.tokens)
        assert (result.finish_reason, result.reasoning) == ("stop", None)
    assert len({result.text for result in results}) == len(results)
    assert {"age" in result.value for result in results} == {True, False}


def test_a_python_type_gives_its_instance(model):
    assert isinstance(model.generate([{"role": "user", "content": "A pet."}], Pet).value, Pet)


def test_every_budget_from_the_least_up_gives_a_valid_output(model):
    least = guided.compile(SCHEMA, model.vocabulary).min_tokens
    reasons = set()
    for budget in [*range(least, least + 30), 5000]:
        result = model.generate("", SCHEMA, max_tokens=budget)
        validate(result.value, SCHEMA)
        assert len(result.tokens) <= budget
        reasons.add(result.finish_reason)
    assert reasons == {"stop", "budget"}
    with pytest.raises(guided.LimitError, match=str(least)):
        model.generate("", SCHEMA, max_tokens=least - 1)


def test_a_budget_that_is_just_enough_and_changes_nothing_is_a_plain_stop(model):
    assert model.generate("", guided.Regex("[12345]"), max_tokens=1).finish_reason == "stop"


def test_the_default_budget_grows_with_the_constraint(model):
    assert re.fullmatch(r"\d{3000}", model.generate("", guided.Regex(r"\d{3000}")).text)


def test_seeds(tekken, model):
    def texts(model, **options):
        return [result.text for result in model.generate_batch([""] * 3, SCHEMA, **options)]

    assert texts(guided.Model.random(tekken, 5)) == texts(guided.Model.random(tekken, 5))
    assert texts(guided.Model.random(tekken, 5)) != texts(guided.Model.random(tekken, 6))
    assert texts(model, seed=1) == texts(model, seed=1) != texts(model, seed=2)
    assert len(set(texts(model, seed=1))) == 3
    assert texts(model, seed=1)[0] == model.generate("", SCHEMA, seed=1).text


def test_a_stream_grows_by_whole_characters_and_ends_as_generate_does(byte_vocabulary):
    model, constraint = guided.Model.random(byte_vocabulary), guided.Regex("[é🦜漢]{6}")
    results = list(model.stream("", constraint, seed=3))
    assert all(re.fullmatch("[é🦜漢]*", result.text) for result in results)
    assert all(later.text.startswith(earlier.text) for earlier, later in pairwise(results))
    assert {len(result.text) for result in results} == set(range(7))
    assert [result.finish_reason for result in results[:-1]] == [None] * (len(results) - 1)
    assert results[-1] == model.generate("", constraint, seed=3)


def test_a_stream_gives_the_partial_object(model):
    values = [result.value for result in model.stream("", SCHEMA, seed=0)]
    names = [value["name"] for value in values if value and "name" in value]
    assert any(value and "tags" not in value for value in values)
    assert all(values[-1]["name"].startswith(name) for name in names)


def test_a_stream_checks_its_arguments_at_once(model):
    with pytest.raises(guided.LimitError):
        model.stream("", SCHEMA, max_tokens=1)


def test_a_batch_with_one_constraint_for_each_prompt(model):
    seen = []
    constraints = [guided.Choice(["a"]), Pet, guided.Regex("7{3}")]
    first, second, third = results = model.generate_batch(
        ["x", "y", "z"], constraints, on_result=seen.append
    )
    assert (first.text, type(second.value), third.text) == ("a", Pet, "777")
    assert seen == results
    assert model.generate_batch([], Pet) == []


def test_a_batch_shows_progress_only_when_asked_or_on_a_terminal(model, capsys):
    model.generate_batch([""] * 3, Pet)
    assert capsys.readouterr() == ("", "")
    model.generate_batch([""] * 3, Pet, progress=True)
    assert "3/3" in capsys.readouterr().err


def test_a_batch_names_the_prompt_at_fault(model):
    with pytest.raises(UsageError, match="prompt 2 of 2"):
        model.generate_batch(["fine", 7], Pet)
    with pytest.raises(UsageError, match="2 prompts and 1 constraints"):
        model.generate_batch(["a", "b"], [Pet])
    with pytest.raises(UsageError, match="list of prompts"):
        model.generate_batch("one prompt", Pet)


def test_a_batch_names_the_prompt_whose_output_a_validator_refuses(model):
    never, seen = Annotated[int, AfterValidator(lambda _: 1 / 0)], []
    with pytest.raises(RejectedOutputError, match="prompt 2 of 3"):
        model.generate_batch(["a", "b", "c"], [int, never, int], on_result=seen.append)
    assert len(seen) == 1


def test_thought_is_kept_apart_from_the_answer(model):
    result = model.generate("", guided.Reasoning(Pet, max_tokens=5), seed=0)
    assert isinstance(result.value, Pet)
    assert (
        model.vocabulary.decode(result.tokens) == f"<think>{result.reasoning}</think>{result.text}"
    )


@pytest.mark.parametrize(
    "option",
    [
        {"max_tokens": -1},
        {"max_tokens": 2.5},
        {"temperature": -1},
        {"temperature": float("nan")},
        {"temperature": "hot"},
        {"top_p": 0},
        {"top_p": 1.5},
        {"seed": "x"},
        {"stop": [""]},
        {"stop": 3},
    ],
    ids=str,
)
def test_bad_options_are_named(model, option):
    with pytest.raises(UsageError, match=next(iter(option))):
        model.generate("", Pet, **option)


@pytest.mark.parametrize(
    "prompt",
    [None, [], ["a", "b"], [{"content": "x"}], [{"role": "user", "content": 1}], "\ud800"],
    ids=ascii,
)
def test_bad_prompts(model, prompt):
    with pytest.raises(UsageError, match=r"prompt|message 1"):
        model.generate(prompt, Pet)


def test_a_bare_string_is_not_a_constraint(model):
    with pytest.raises(guided.InvalidConstraintError, match="Regex"):
        model.generate("", "[0-9]")


def test_a_guide_stands_for_its_constraint(model, byte_vocabulary):
    assert model.generate("", guided.compile(Pet, model.vocabulary), seed=1) == model.generate(
        "", Pet, seed=1
    )
    with pytest.raises(UsageError, match="another tokenizer"):
        model.generate("", guided.compile(Pet, byte_vocabulary))


def test_the_least_budget_is_enough_where_the_dummy_space_would_cost_a_token(mistral_files):
    model = guided.Model.random(mistral_files / "tokenizer.model.v1")
    assert model.generate("", guided.Exactly(" yes"), max_tokens=1).text == " yes"


def test_a_vocabulary_needs_a_stop_token():
    with pytest.raises(guided.VocabularyError, match="stop token"):
        guided.Model.random(guided.Vocabulary.from_bytes([b"a"], []))


def test_wrap_points_a_name_to_load():
    with pytest.raises(UsageError, match=r"Model\.load"):
        guided.Model.wrap("gpt2")


def test_the_random_model_needs_no_torch():
    script = (
        "import sys, guided\n"
        "model = guided.Model.random(guided.Vocabulary.from_bytes([b'a', None], [1]))\n"
        "print(model.generate('', guided.Regex('aa')).text, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "aa False\n"
