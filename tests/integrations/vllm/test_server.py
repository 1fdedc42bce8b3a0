"""`vllm serve` and the `openai` client: async scheduling, a small cache, a reasoning parser."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import openai
import pytest

import guided
from tests.support.vllm_cases import CASES, PERSON, TOOLS, as_xargs, is_person
from tests.support.vllm_engines import PROCESSOR, served, small_model, small_tokenizer

PERSON_FORMAT = {"type": "json_schema", "json_schema": {"name": "person", "schema": PERSON}}
TOKENIZER = small_tokenizer()
# A random model would fill the room that JSON leaves for indentation.
COMPACT = {str(TOKENIZER.encode(blank)[0]): -20 for blank in "\t\n "}
# Cheap to compile and to end early; but one step, some way in, must follow thousands of rules.
COSTLY = f'root ::= "a" | "aaaaaaaa" ({" | ".join(f"r{n}" for n in range(4000))})\n' + "".join(
    f'r{n} ::= "a" r{n} "{n}" | "b{n}"\n' for n in range(4000)
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with served(
        small_model(tmp_path_factory.mktemp("model")),
        {"GUIDED_VLLM_LIMITS": '{"max_step_work": 5000}'},
        logits_processors=PROCESSOR,
        async_scheduling=True,
        enable_auto_tool_choice=True,
        tool_call_parser="hermes",
        reasoning_parser="qwen3",
        default_chat_template_kwargs={"enable_thinking": False},
        max_num_batched_tokens=32,
        block_size=32,
        num_gpu_blocks_override=14,
    ) as running:
        yield running


def chat(server, *, seed=0, max_tokens=200, stream=False, **body):
    return server.client.chat.completions.create(
        model="m",
        messages=[{"role": "user", "content": f"{seed} " + "x" * 35}],  # two chunks of prefill
        max_tokens=max_tokens,
        seed=seed,
        stream=stream,
        extra_body=body,
    )


def text_of(response):
    (choice,) = response.choices
    assert choice.finish_reason == "stop"
    return choice.message.content


def test_a_mixed_batch_is_valid_through_preemption(server):
    jobs = [({"max_tokens": 30}, None)]
    for kind, constraint, check in CASES:
        jobs.append(({"structured_outputs": {kind: constraint}}, check))
        jobs.append(({"vllm_xargs": as_xargs(kind, constraint)}, check))
    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(chat, server, seed=n, n=2, **job[0]) for n, job in enumerate(jobs)]
    for future, (_, check) in zip(futures, jobs, strict=True):
        choices = future.result().choices
        assert len(choices) == 2
        for choice in choices if check else ():
            assert choice.finish_reason == "stop" and check(choice.message.content)
    assert server.metric("num_preemptions_total") > 0
    assert server.log.read_text().count("guided serves structured outputs") == 1


def test_a_free_request_is_untouched_by_its_neighbours(server):
    alone = chat(server, max_tokens=12, temperature=0).choices[0].message.content
    with ThreadPoolExecutor(2) as pool:
        pool.submit(chat, server, vllm_xargs={"guided_regex": "a{40}"})
        beside = pool.submit(chat, server, max_tokens=12, temperature=0)
    assert beside.result().choices[0].message.content == alone


def test_response_formats(server):
    assert is_person(text_of(chat(server, response_format=PERSON_FORMAT)))
    closing = {str(token): 8 for token in TOKENIZER.encode("}") + TOKENIZER.encode('"')}
    response = chat(server, response_format={"type": "json_object"}, logit_bias=closing)
    assert isinstance(json.loads(text_of(response)), dict)


@pytest.mark.parametrize("choice", ["required", "auto", "greet"])
def test_tool_calls(server, choice):
    named = {"type": "function", "function": {"name": choice}}
    (opening,) = TOKENIZER.encode("<tool_call>")
    response = chat(
        server,
        tools=TOOLS,
        tool_choice=named if choice == "greet" else choice,
        logit_bias={str(opening): 20} | COMPACT,  # a random model has no wish to call anything
        stop="</tool_call>",
        include_stop_str_in_output=True,
    )
    call = response.choices[0].message.tool_calls[0].function
    assert call.name in (["greet"] if choice == "greet" else ["hire", "greet"])
    assert is_person(call.arguments)
    assert "guided leaves" not in server.log.read_text()


def test_the_constraint_starts_when_reasoning_ends(server):
    response = chat(
        server,
        structured_outputs={"regex": "[1-5]{3}"},
        chat_template_kwargs={"enable_thinking": True},
        logit_bias={str(TOKENIZER.encode("</think>")[0]): 3, str(TOKENIZER.eos_token_id): -20},
    )
    assert response.choices[0].message.reasoning
    assert re.fullmatch("[1-5]{3}", text_of(response))


def test_the_processor_takes_any_constraint_and_ends_within_max_tokens(server):
    constraint = guided.Reasoning(guided.Regex("[a-z]+!"), start=None, max_tokens=4)
    response = chat(
        server,
        max_tokens=20,
        vllm_xargs={"guided_constraint": constraint.to_json()},
        chat_template_kwargs={"enable_thinking": True},
        logit_bias={str(TOKENIZER.encode("!")[0]): -50},
    )
    assert re.fullmatch("[a-z]+!", text_of(response))
    assert response.usage.completion_tokens == 20


@pytest.mark.parametrize(
    "way", [{"vllm_xargs": {"guided_regex": "1{9}"}}, {"structured_outputs": {"regex": "1{9}"}}]
)
def test_other_sampling_settings_do_not_break_the_constraint(server, way):
    assert text_of(chat(server, min_tokens=30, **way)) == "1" * 9
    assert (
        chat(server, ignore_eos=True, max_tokens=14, **way).choices[0].message.content[:9]
        == "1" * 9
    )
    cut = chat(server, max_tokens=4, **way).choices[0]
    assert (cut.message.content, cut.finish_reason) == ("1111", "length")


def test_settings_that_ban_every_allowed_token_harm_nobody(server):
    (one,), (two,) = map(TOKENIZER.encode, "12")
    ones = {"vllm_xargs": {"guided_regex": "11"}, "max_tokens": 5}
    assert text_of(chat(server, allowed_token_ids=[two], **ones)) == "11"
    assert text_of(chat(server, bad_words=["1"], **ones)) == "11"
    assert chat(server, stop_token_ids=[one], **ones).choices[0].finish_reason == "length"
    with pytest.raises(openai.InternalServerError):
        chat(server, stop_token_ids=[one], structured_outputs={"regex": "11"})
    with pytest.raises(openai.InternalServerError):
        chat(server, allowed_token_ids=[two], temperature=0, structured_outputs={"regex": "11"})
    assert text_of(chat(server, **ones)) == "11"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"structured_outputs": {"regex": "a(b"}}, "offset 1"),
        ({"structured_outputs": {"regex": r"(a+)\1"}}, "not regular"),
        ({"structured_outputs": {"regex": "(" * 5000 + ")" * 5000}}, "max_depth"),
        ({"structured_outputs": {"json": {"$ref": "#/$defs/gone"}}}, "gone"),
        ({"structured_outputs": {"json": {"type": "integer", "minimum": 2, "maximum": 1}}}, "no "),
        ({"structured_outputs": {"json": "{"}}, "not JSON"),
        ({"structured_outputs": {"json": {}, "whitespace_pattern": " "}}, "leave it out"),
        ({"structured_outputs": {"json": {}, "whitespace_pattern": ""}}, "leave it out"),
        ({"structured_outputs": {"regex": "a"}, "use_beam_search": True}, "beam search"),
        ({"tools": TOOLS, "tool_choice": "required", "use_beam_search": True}, "beam search"),
        ({"vllm_xargs": {"guided_regex": "a"}, "use_beam_search": True}, "beam search"),
        ({"vllm_xargs": {"guided_regex": "a"}, "thinking_token_budget": 2}, "send a Reasoning"),
        ({"vllm_xargs": {"guided_regex": "a", "guided_leading_space": "no"}}, "1 or 0"),
        ({"vllm_xargs": {"guided_grammar": "start: %json {}"}}, "send it in structured_outputs"),
        ({"guided_regex": "a"}, "put it in vllm_xargs"),
        ({"structured_outputs": {"grammar": "root ::= missing"}}, "line 1"),
        ({"vllm_xargs": {"guided_regex": "a(b"}}, "offset 1"),
        ({"vllm_xargs": {"guided_regex": 3}}, "must be a string"),
        ({"vllm_xargs": {"guided_regx": "a"}}, "guided_regex"),
        ({"vllm_xargs": {"guided_json": "[" * 100_000}}, "max_depth"),
        ({"vllm_xargs": {"guided_choice": "yes"}}, "must be JSON"),
        ({"vllm_xargs": {"guided_constraint": guided.Token("[X]").to_json()}}, r"\[X\]"),
        (
            {"vllm_xargs": {"guided_regex": "a"}, "structured_outputs": {"regex": "b"}},
            "one constraint",
        ),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
def test_a_bad_constraint_is_a_400_with_our_message(server, body, message, stream):
    with pytest.raises(openai.BadRequestError, match=f"(?i){message}"):
        chat(server, stream=stream, **body)


@pytest.mark.filterwarnings("ignore:deprecated")  # openai says so of completions
@pytest.mark.parametrize("way", ["structured_outputs", "vllm_xargs"])
def test_every_endpoint_refuses_a_stream_before_it_starts(server, way):
    def body(pattern):
        return {way: {"guided_regex" if way == "vllm_xargs" else "regex": pattern}}

    completions = partial(server.client.completions.create, model="m", prompt="x", stream=True)
    responses = partial(server.client.responses.create, model="m", input="x", stream=True)
    for create in (completions, responses):
        with pytest.raises(openai.BadRequestError, match="offset 1"):
            create(extra_body=body("a(b"))
    chunks = completions(prompt="</think>", extra_body=body("12"))
    assert "".join(chunk.choices[0].text for chunk in chunks) == "12"
    assert list(responses(extra_body=body("12")))[-1].response.output_text == "12"


def test_an_unconstrained_beam_search_is_untouched(server):
    assert len(chat(server, use_beam_search=True, n=2, max_tokens=2).choices) == 2


def test_a_limit_passed_in_mid_output_fails_only_that_request(server):
    go_on = {"logit_bias": {str(TOKENIZER.eos_token_id): -100}, "max_tokens": 30}
    with ThreadPoolExecutor(3) as pool:
        backend = pool.submit(chat, server, structured_outputs={"grammar": COSTLY}, **go_on)
        processor = pool.submit(chat, server, vllm_xargs={"guided_grammar": COSTLY}, **go_on)
        neighbour = pool.submit(chat, server, response_format=PERSON_FORMAT)
    assert isinstance(backend.exception(), openai.InternalServerError)
    choice = processor.result().choices[0]
    assert choice.finish_reason == "length" and re.fullmatch(
        r"a+(<\|im_start\|>)+", choice.message.content
    )
    assert is_person(text_of(neighbour.result()))
    assert "max_step_work=5,000" in server.log.read_text()


def test_what_is_not_implemented_goes_to_vllms_own_engine(server):
    form = {"type": "json_schema", "style": "qwen_xml", "json_schema": {"type": "object"}}
    form["json_schema"] |= {"properties": {"a": {"const": 1}}, "required": ["a"]}
    tag = {"type": "structural_tag", "format": form}
    response = chat(server, response_format=tag, max_tokens=20, logit_bias=COMPACT)
    assert response.choices[0].message.content.lstrip().startswith("<param")
    assert "guided leaves to vLLM's own engine a structural tag" in server.log.read_text()


def test_the_manuals_request_is_answered(server):
    page = (Path(__file__).parents[3] / "docs" / "vllm.md").read_text()
    ((path, body),) = re.findall(r"^curl \S+/v1(\S+) .*? -d '(.*?)'$", page, re.DOTALL | re.M)
    answer = server.client.post(path, body=json.loads(body), cast_to=object)
    assert answer["choices"][0]["message"]["content"] in set("12345")
