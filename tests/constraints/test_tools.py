import datetime
import enum
import json
import pickle
from decimal import Decimal
from typing import Annotated, Literal, TypedDict

import pytest
from mistral_common.protocol.instruct import tool_calls
from mistral_common.protocol.instruct.messages import AssistantMessage
from mistral_common.tokens.tokenizers.base import TokenizerVersion
from mistral_common.tokens.tokenizers.instruct import InstructTokenizerV11
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from mistral_common.tokens.tokenizers.tekken import Tekkenizer
from pydantic import BaseModel, Field, HttpUrl

import guided
from guided import ToolCall, Tools
from guided.constraints.tools.formats import FORMATS
from guided.errors import RejectedOutputError, UsageError
from tests.support.json_oracle import is_valid
from tests.support.models import SMOL, pretrained, tokenizer
from tests.support.outputs import output_of, takes, takes_prompt, vocabulary_with

PARAMETERS = {
    "weather": {
        "type": "object",
        "properties": {"city": {"type": "string"}, "days": {"type": "integer", "maximum": 7}},
        "required": ["city"],
        "additionalProperties": False,
    },
    "weather_map": {
        "type": "object",
        "properties": {"zoom": {"$ref": "#/$defs/zoom"}},
        "$defs": {"zoom": {"enum": [1, 2]}},
    },
}
DEFINITIONS = [
    {"type": "function", "function": {"name": name, "parameters": parameters}}
    for name, parameters in PARAMETERS.items()
]
CALLS = [
    ToolCall("weather", {"city": 'Tromsø"}</tool_call>[TOOL_CALLS]{"name":', "days": 3}),
    ToolCall("weather_map", {}),
]
CONTROLS = ("<tool_call>", "</tool_call>", "[TOOL_CALLS]", "[ARGS]")


def written(form, calls):
    """As the models' own chat templates write calls."""
    key = "parameters" if form == "llama3" else "arguments"
    objects = [json.dumps({"name": call.name, key: call.arguments}) for call in calls]
    return {
        "hermes": "\n".join(f"<tool_call>\n{text}\n</tool_call>" for text in objects),
        "llama3": "; ".join(objects),
        "mistral": f"[TOOL_CALLS][{', '.join(objects)}]",
        "mistral-v11": "".join(
            f"[TOOL_CALLS]{c.name}[ARGS]{json.dumps(c.arguments)}" for c in calls
        ),
    }[form]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("options", "accepted"),
    [
        ({}, {"nothing", "text", "one", "other", "two", "text and one"}),
        ({"parallel": False}, {"nothing", "text", "one", "other", "text and one"}),
        ({"choice": "none"}, {"nothing", "text"}),
        ({"choice": "required"}, {"one", "other", "two"}),
        ({"choice": "required", "parallel": False}, {"one", "other"}),
        ({"choice": "weather"}, {"one"}),
        ({"choice": {"type": "function", "function": {"name": "weather_map"}}}, {"other"}),
    ],
)
def test_each_choice_allows_what_it_says(form, options, accepted):
    one, other = ToolCall("weather", {"city": "Oslo"}), CALLS[1]
    texts = {
        "nothing": "",
        "text": "No need for a <tool> {here}.",
        "one": written(form, [one]),
        "other": written(form, [other]),
        "two": written(form, [one, other]),
        "text and one": "Let me see.\n" + written(form, [one]),
        "unknown tool": written(form, [ToolCall("wet", {})]),
        "wrong arguments": written(form, [ToolCall("weather", {"city": "Oslo", "days": 8})]),
        "another tool's arguments": written(form, [ToolCall("weather", {})]),
        "cut short": written(form, [one])[:-1],
    }
    tools = Tools(DEFINITIONS, format=form, **options)
    for names in [CONTROLS] if "mistral" in form else [CONTROLS, ()]:
        guide = guided.compile(tools, vocabulary_with(*names))
        assert {name for name, text in texts.items() if takes_prompt(guide, text)} == accepted
    assert guided.Constraint.from_json(tools.to_json()) == tools


@pytest.mark.parametrize("form", FORMATS)
def test_calls_are_parsed_whole_and_as_they_grow(form):
    tools, text = Tools(DEFINITIONS, format=form), "Well: " + written(form, CALLS)
    assert tools.parse(text) == tools.parse(text, partial=True) == CALLS
    assert tools.parse("No call.") == []
    assert tools.parse(text[: text.index("oms")], partial=True) == [
        ToolCall("weather", {"city": "Tr"})
    ]
    counts = [len(tools.parse(text[:size], partial=True)) for size in range(len(text))]
    assert counts == sorted(counts) and set(counts) == {0, 1, 2}
    with pytest.raises(UsageError, match="partial=True"):
        tools.parse(text[: text.index("oms")])


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("choice", ["auto", "required"])
def test_whatever_the_mask_allows_the_parser_reads(form, choice):
    tools = Tools(DEFINITIONS, format=form, choice=choice)
    model = guided.Model.random(vocabulary_with(*CONTROLS))
    results = model.generate_batch([""] * 20, tools, max_tokens=200)
    for result in results:
        assert result.value or choice == "auto"
        assert tools.parse(result.text) == result.value
        assert all(is_valid(PARAMETERS[c.name], json.dumps(c.arguments)) for c in result.value)


def mistral_tokens(instruct, calls):
    message = AssistantMessage(
        tool_calls=[
            tool_calls.ToolCall(
                id=call.id or "null",
                function=tool_calls.FunctionCall(
                    name=call.name, arguments=json.dumps(call.arguments)
                ),
            )
            for call in calls
        ]
    )
    return instruct.encode_assistant_message(message, False)[:-1]


@pytest.mark.parametrize(
    "file",
    [
        "mistral_instruct_tokenizer_240216.model.v2",
        "mistral_instruct_tokenizer_240323.model.v3",
        "mistral_instruct_tokenizer_241114.model.v7",
        "mistral_instruct_tokenizer_241114.model.v7m1",
        "tekken_240718.json",
        "tekken_240911.json",
    ],
)
def test_mistral_format_is_what_mistral_common_encodes(file, mistral_files):
    instruct = MistralTokenizer.from_file(mistral_files / file).instruct_tokenizer
    vocabulary = guided.Vocabulary.load(mistral_files / file)
    tools = Tools(DEFINITIONS, format="mistral", choice="required")
    guide = guided.compile(tools, vocabulary)
    call_id = None if file.endswith("v2") else "a1B2c3D4e"
    for calls in (CALLS[:1], [ToolCall(call.name, call.arguments, call_id) for call in CALLS]):
        tokens = mistral_tokens(instruct, calls)
        assert all(map((matcher := guide.matcher()).advance, tokens)) and matcher.can_stop
        assert tools.read(output_of(vocabulary, tokens)).value == calls


def test_mistral_v11_format_is_what_mistral_common_encodes(mistral_files, tmp_path):
    """No such tokenizer is bundled, so this one is tekken's bytes with the later control tokens."""
    source = json.loads((mistral_files / "tekken_240718.json").read_bytes())
    names = [token["token_str"] for token in Tekkenizer.DEPRECATED_SPECIAL_TOKENS]
    source["special_tokens"] = [
        {"rank": rank, "token_str": name, "is_control": True}
        for rank, name in enumerate([*names, "[ARGS]", "[CALL_ID]"])
    ]
    source["vocab"] = source["vocab"][:1000]
    source["config"] |= {"version": TokenizerVersion.v11.value, "default_vocab_size": 2000}
    (file := tmp_path / "tekken.json").write_text(json.dumps(source))
    tokens = mistral_tokens(InstructTokenizerV11(Tekkenizer.from_file(file)), CALLS)
    tools, vocabulary = Tools(DEFINITIONS, format="mistral-v11"), guided.Vocabulary.load(file)
    assert takes(guided.compile(tools, vocabulary), tokens)
    assert tools.read(output_of(vocabulary, tokens)).value == CALLS


def test_mistrals_first_tokenizer_has_no_tool_calls(mistral_files):
    vocabulary = guided.Vocabulary.load(mistral_files / "tokenizer.model.v1")
    with pytest.raises(guided.VocabularyError, match="TOOL_CALLS"):
        guided.compile(Tools(DEFINITIONS, format="mistral"), vocabulary)


class Seat(enum.Enum):
    AISLE = "aisle"
    WINDOW = "window"


def book(day: datetime.date, seat: Seat = Seat.AISLE, *, bags: int = 1, tags: tuple[str, ...] = ()):
    """Books a flight."""
    return day, seat, bags, tags


def now():
    return "noon"


def test_functions_become_definitions_and_get_typed_arguments(byte_vocabulary):
    tools = pickle.loads(pickle.dumps(Tools([book, now], format="hermes", choice="required")))
    function = tools.definitions[0]["function"]
    assert (function["name"], function["description"]) == ("book", "Books a flight.")
    assert function["parameters"]["required"] == ["day"]
    assert function["parameters"]["properties"]["bags"]["default"] == 1
    text = written("hermes", [ToolCall("book", {"day": "2030-01-02", "seat": "window"})])
    (call,) = tools.parse(text)
    assert call.arguments == {"day": datetime.date(2030, 1, 2), "seat": Seat.WINDOW}
    for constraint in (tools, guided.Constraint.from_json(tools.to_json())):
        guide = guided.compile(constraint, byte_vocabulary)
        assert guide.accepts(text) and guide.accepts(written("hermes", [ToolCall("now", {})]))
        assert not guide.accepts(written("hermes", [ToolCall("now", {"zone": "UTC"})]))
        assert not guide.accepts(text.replace("01-02", "02-30"))


def test_a_model_is_shown_a_functions_types_by_name_and_not_as_patterns():
    class Page(TypedDict):
        url: HttpUrl

    def fetch(page: Page, day: datetime.date, tries: int): ...

    shown = json.dumps(Tools([fetch], format="hermes").definitions)
    assert '"format": "uri"' in shown and '"format": "date"' in shown
    assert "pattern" not in shown and "x-digits-only" not in shown


def test_a_field_given_as_a_default_is_enforced(byte_vocabulary):
    def order(count: int = Field(ge=3, description="How many."), size: int = Field(1, le=2)): ...

    tools = Tools([order], format="llama3", choice="required")
    parameters = tools.definitions[0]["function"]["parameters"]
    assert parameters["required"] == ["count"]
    assert parameters["properties"]["count"]["description"] == "How many."
    guide = guided.compile(tools, byte_vocabulary)
    for arguments in ({}, {"count": 2}, {"count": 3, "size": 3}):
        assert not guide.accepts(written("llama3", [ToolCall("order", arguments)]))
    calls = [ToolCall("order", {"count": 3}), ToolCall("order", {"count": 4, "size": 2})]
    assert guide.accepts(written("llama3", calls))
    assert tools.parse(written("llama3", calls)) == calls


def test_definitions_are_copies_in_json_values_and_the_json_form_is_exact(byte_vocabulary):
    parameters = {"properties": {"x": {"const": Decimal("0.10000000000000000001")}}}
    definition = {"name": "f", "examples": ["a"], "parameters": parameters}
    tools = Tools([definition], format="llama3")
    definition["examples"].append("b")
    tools.definitions[0]["function"]["examples"].append("c")
    assert tools.definitions[0]["function"] == {
        "name": "f",
        "examples": ["a"],
        "parameters": {"type": "object", "properties": {"x": {"const": 0.1}}},
    }
    for copy in (guided.Constraint.from_json(tools.to_json()), pickle.loads(pickle.dumps(tools))):
        guide = guided.compile(copy, byte_vocabulary)
        assert guide.accepts('{"name": "f", "parameters": {"x": 0.10000000000000000001}}')


@pytest.mark.parametrize("arguments", [3, "ab", [1]])
def test_arguments_that_are_no_object_are_no_call(arguments):
    tools = Tools(DEFINITIONS, format="hermes")
    text = written("hermes", [ToolCall("weather", arguments)])
    assert tools.parse(text, partial=True) == []
    with pytest.raises(UsageError, match="no complete call"):
        tools.parse(text)


def test_arguments_too_deep_to_parse_are_a_rejected_output():
    tools, nest = Tools(DEFINITIONS, format="llama3"), "[" * 100_000 + "]" * 100_000
    text = f'{{"name": "weather_map", "parameters": {{"other": {nest}}}}}'
    assert tools.parse(text, partial=True) == [ToolCall("weather_map", {})]
    with pytest.raises(RejectedOutputError, match="too deeply") as caught:
        tools.parse(text)
    assert caught.value.text == text


def test_reasoning_can_come_before_the_calls(byte_vocabulary):
    constraint = guided.Reasoning(Tools([now], format="hermes", choice="now"), gap="\n\n")
    text = f"<think>no <tool_call> yet</think>\n\n{written('hermes', [ToolCall('now', {})])}"
    assert guided.compile(constraint, byte_vocabulary).accepts(text)
    assert constraint.parse(text) == [ToolCall("now", {})]


class Order(BaseModel):
    count: int = Field(ge=3)


def aliased(sender: Annotated[str, Field(alias="from")]): ...


def misspelt(day: "datetime.day"): ...


@pytest.mark.parametrize(
    ("tools", "options", "message"),
    [
        ([now], {"format": "gpt"}, "hermes, llama3, mistral"),
        ([], {}, "one or more"),
        ([now, now], {}, "two tools are named 'now'"),
        ([now], {"choice": "then"}, "none of the tools: now"),
        ([{"type": "web_search"}], {}, "a tool is"),
        ([{"parameters": {}}], {}, '"name"'),
        ([{"name": "f", "input_schema": {}}], {}, "rename it"),
        ([{"name": "f", "parameters": {"type": "array"}}], {}, "tool 'f'.*object"),
        ([{"name": "f", "parameters": {"required": 3}}], {}, "/required.*tool 'f'"),
        ([{"name": "f", "description": {1}}], {}, "'f' must hold only JSON"),
        ([Order], {}, r"not a class.*JsonSchema\(Order\)"),
        ([aliased], {}, "'from' is an alias"),
        ([misspelt], {}, "signature cannot be read"),
        ([lambda x: x], {}, "x has no type"),
        ([lambda *rest: rest], {}, "rest is variadic"),
    ],
)
def test_bad_tools_are_explained(tools, options, message, byte_vocabulary):
    with pytest.raises(guided.InvalidConstraintError, match=message):
        guided.compile(Tools(tools, **{"format": "hermes"} | options), byte_vocabulary)


def test_smollm2_makes_a_parsed_call():
    def weather(city: Literal["Oslo", "Lima"]):
        """Today's weather in a city."""

    model = guided.Model.wrap(pretrained(SMOL), tokenizer(SMOL))
    tools = Tools([weather], format="hermes", choice="weather")
    result = model.generate([{"role": "user", "content": "What is the weather in Lima?"}], tools)
    assert result.value in ([ToolCall("weather", {"city": city})] for city in ("Oslo", "Lima"))
