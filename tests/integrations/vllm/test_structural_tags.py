"""Structural tags against xgrammar, which defines them."""

import itertools
import json
import random

import pytest
import xgrammar
from vllm.entrypoints.openai.chat_completion.protocol import (
    ChatCompletionNamedToolChoiceParam,
    ChatCompletionToolsParam,
)
from vllm.tool_parsers.structural_tag_registry import get_model_structural_tag

import guided
from guided.integrations.vllm.structural_tags import LeftToVllm, StructuralTag
from tests.support.outputs import takes, takes_prompt, vocabulary_with

TEXTS = ["".join(text) for size in range(7) for text in itertools.product("ab<", repeat=size)]
CALL = {"begin": "<a", "content": {"type": "any_text"}, "end": "."}
COMPILER = xgrammar.GrammarCompiler(
    xgrammar.TokenizerInfo([bytes([b]) for b in range(256)] + [b""], stop_token_ids=[256])
)


def xgrammar_verdicts(tag, texts):
    matcher = xgrammar.GrammarMatcher(COMPILER.compile_structural_tag(json.dumps(tag)))
    for text in texts:
        matcher.reset()
        yield matcher.accept_string(text) and matcher.accept_token(256)


def compiled(form, vocabulary):
    return guided.compile(StructuralTag({"format": form}, vocabulary), vocabulary)


def random_format(rng, depth):
    def word():
        return "".join(rng.choices("ab", k=rng.randint(1, 2)))

    def tag(begin):
        content = random_format(rng, depth - 1)
        return {
            "type": "tag",
            "begin": begin,
            "content": content,
            "end": rng.choice([word(), ["a", "bb"]]),
        }

    def inner():
        return random_format(rng, depth - 1)

    flags = {name: rng.random() < 0.4 for name in ("at_least_one", "stop_after_first")}
    trigger = rng.choice(["<", "<<", "a<a"])
    makers = [
        lambda: {"type": "const_string", "value": word()},
        lambda: {"type": "regex", "pattern": "a?b"},
        lambda: {"type": "grammar", "grammar": 'root ::= "a" root "b" | "<"'},
        lambda: {"type": rng.choice(["sequence", "or"]), "elements": [inner(), inner()]},
        lambda: {"type": rng.choice(["optional", "star", "plus"]), "content": inner()},
        lambda: {"type": "repeat", "min": 1, "max": rng.choice([-1, 2]), "content": inner()},
        lambda: tag("<") | {"content": {"type": "any_text", "excludes": ["<<"]}},
        lambda: (
            {"type": "tags_with_separator", "tags": [tag("<"), tag("b")], "separator": "a"} | flags
        ),
        lambda: {"type": "triggered_tags", "triggers": [trigger], "tags": [tag(trigger)]} | flags,
    ]
    return rng.choice(makers[:3] if depth == 0 else makers[3:])()


@pytest.mark.parametrize("seed", range(60))
def test_random_tags_match_as_in_xgrammar(seed, byte_vocabulary):
    form = random_format(random.Random(seed), 1 + seed % 2)
    guide = compiled(form, byte_vocabulary)
    expected = itertools.compress(
        TEXTS, xgrammar_verdicts({"type": "structural_tag", "format": form}, TEXTS)
    )
    assert list(filter(guide.accepts, TEXTS)) == list(expected)


@pytest.mark.parametrize("parser", ["hermes", "llama"])
@pytest.mark.parametrize("choice", ["auto", "required", "f"])
def test_the_tool_parsers_tags_are_lowered_here(parser, choice):
    schema = {"type": "object", "properties": {"x": {"type": "integer"}}, "required": ["x"]}
    tools = [
        ChatCompletionToolsParam(function={"name": name, "parameters": schema, "strict": True})
        for name in "fg"
    ]
    if choice == "f":
        choice = ChatCompletionNamedToolChoiceParam(function={"name": "f"})
    tag = get_model_structural_tag(parser, tools, choice, reasoning=False).model_dump()
    template = {
        "hermes": '<tool_call>\n{"name": "%s", "arguments": {"x": %s}}\n</tool_call>',
        "llama": '{"name": "%s", "parameters": {"x": %s}}',
    }[parser]
    pieces = [
        "",
        "Hi. ",
        *(template % call for call in [("f", 1), ("g", 2), ("h", 1), ("f", "[]")]),
    ]
    texts = list(map("".join, itertools.product(pieces, repeat=2)))
    expected = list(xgrammar_verdicts(tag, texts))
    assert any(expected)
    for names in [(), ("<tool_call>", "</tool_call>")]:
        guide = compiled(tag["format"], vocabulary_with(*names))
        assert [takes_prompt(guide, text) for text in texts] == expected


def test_the_older_form_and_control_tokens():
    vocabulary = vocabulary_with("<call>")
    structure = {"begin": "<call>f", "schema": {"type": "null"}, "end": "."}
    tag = StructuralTag({"structures": [structure], "triggers": ["<ca"]}, vocabulary)
    guide = guided.compile(tag, vocabulary)
    assert takes_prompt(guide, "so <call>fnull. done")
    assert not takes_prompt(guide, "so <call>f1.") and not takes(
        guide, vocabulary.encode("<call>f1.")
    )
    assert takes_prompt(compiled({"type": "token", "token": "<call>"}, vocabulary), "<call>")


@pytest.mark.parametrize(
    "form",
    [
        {"type": "any_tokens"},
        {"type": "any_text", "max_chars": 0},
        {"type": "json_schema", "json_schema": {}, "style": "glm_xml"},
        {"type": "json_schema", "json_schema": {}, "excludes": ["x"]},
        {"type": "token", "token": "a"},
        {"type": "const_string", "value": "bye<|end|>"},
        {"type": "triggered_tags", "triggers": ["<a"], "tags": [CALL], "excludes": ["a"]},
        {"type": "triggered_tags", "triggers": ["<a"], "tags": [CALL], "excludes": ["b<a"]},
        {"type": "triggered_tags", "triggers": ["<a", "b<a"], "tags": [CALL]},
    ],
)
def test_nothing_is_dropped(form):
    with pytest.raises(LeftToVllm):
        compiled({"type": "optional", "content": form}, vocabulary_with())


@pytest.mark.parametrize(
    "form",
    [
        None,
        {"type": "sequence", "elements": [3]},
        {"type": "repeat", "min": "1", "max": 2, "content": {"type": "any_text"}},
        {"type": "tag", "begin": "a", "content": {"type": "any_text"}, "end": [1]},
        {"type": "triggered_tags", "triggers": [""], "tags": []},
    ],
)
def test_malformed_tags_are_refused(form, byte_vocabulary):
    with pytest.raises(guided.InvalidConstraintError):
        compiled(form, byte_vocabulary)


@pytest.mark.parametrize(("count", "length"), [(5000, 5), (50, 1000)])
def test_many_or_long_triggers_meet_a_limit(count, length, byte_vocabulary):
    triggers = [f"{number:0{length}}" for number in range(count)]
    tags = [{"begin": trigger, "content": {"type": "any_text"}, "end": "."} for trigger in triggers]
    with pytest.raises(guided.LimitError):
        compiled({"type": "triggered_tags", "triggers": triggers, "tags": tags}, byte_vocabulary)
