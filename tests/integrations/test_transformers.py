import json
import re
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import torch
import transformers
from jsonschema import validate

import guided
from guided.errors import UsageError
from guided.integrations.transformers import GuidedLogitsProcessor
from tests.support.models import GPT2, SMOL, T5, pretrained, tiny, tokenizer

PATTERN = r"[a-c]{1,6}-\d{2}( ok| é)?"
PROMPTS = ["Hi", "A much longer prompt than the first, abc-12 ok", "abc-12 ok abc-12 ok ab"]


def processor_for(pattern=PATTERN, name=SMOL, **options):
    return GuidedLogitsProcessor(guided.Regex(pattern), tokenizer(name), **options)


def encoded(prompts, name=SMOL):
    words = tokenizer(name)
    rows = [words.encode(prompt) for prompt in prompts]
    width = max(map(len, rows))
    return {
        "input_ids": torch.tensor([[words.eos_token_id] * (width - len(r)) + r for r in rows]),
        "attention_mask": torch.tensor([[0] * (width - len(r)) + [1] * len(r) for r in rows]),
    }


def generate(processor, prompts=PROMPTS, name=SMOL, model=None, **options):
    """The texts as a user gets them, each of which must have ended with a stop token."""
    inputs = encoded(prompts, name)
    torch.manual_seed(0)
    ids = (model or tiny(name)).generate(
        **inputs, logits_processor=[processor], **{"max_new_tokens": 30, **options}
    )[:, inputs["input_ids"].shape[1] :]
    assert (ids == tokenizer(name).eos_token_id).any(dim=1).all()
    return tokenizer(name).batch_decode(ids, skip_special_tokens=True)


def assert_all_match(texts, pattern=PATTERN):
    assert texts
    assert [text for text in texts if not re.fullmatch(pattern, text)] == []


class Replaying(transformers.LogitsProcessor):
    """Checks each call against a fresh matcher that is fed the whole row."""

    def __init__(self, prompt_length, max_tokens=None):
        self.processor = processor_for(max_tokens=max_tokens)
        self.max_tokens = max_tokens
        self.guide = guided.compile(guided.Regex(PATTERN), guided.Vocabulary.load(tokenizer(SMOL)))
        self.prompt_length = prompt_length
        self.live_rows = 0

    def __call__(self, input_ids, scores):
        before = scores.clone()
        masked = self.processor(input_ids, scores)
        assert torch.equal(scores, before)
        for row, ids in enumerate(input_ids[:, self.prompt_length :].tolist()):
            matcher = self.guide.matcher(max_tokens=self.max_tokens)
            is_live = all(map(matcher.advance, ids)) and not matcher.is_finished
            expected = matcher.allowed_tokens() if is_live else [tokenizer(SMOL).eos_token_id]
            kept = masked[row].isfinite().nonzero()[:, 0]
            assert kept.tolist() == sorted(expected)
            assert torch.equal(masked[row, kept], scores[row, kept])
            self.live_rows += is_live
        return masked


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_sample": True, "num_return_sequences": 3},
        {"do_sample": True, "temperature": 2.0, "top_p": 0.9, "top_k": 5},
        {"num_beams": 4, "num_return_sequences": 2},
        {"num_beams": 3, "do_sample": True},
        {"repetition_penalty": 1.5, "pad_token_id": 4000},
    ],
    ids=str,
)
@pytest.mark.parametrize("max_tokens", [None, 5])
def test_padded_batches_get_the_masks_of_their_own_tokens(options, max_tokens):
    checked = Replaying(encoded(PROMPTS)["input_ids"].shape[1], max_tokens)
    texts = generate(checked, **options)
    padding = tokenizer(SMOL).decode([4000])
    assert_all_match([text.replace(padding, "") for text in texts])
    assert checked.live_rows > 10


@pytest.mark.parametrize("sampling", [False, True])
@pytest.mark.parametrize("drafts", ["assistant", "lookup"])
@pytest.mark.parametrize("max_tokens", [None, 5])
def test_drafts_are_rewound(drafts, sampling, max_tokens):
    prompts = PROMPTS[2:]
    options = (
        {"assistant_model": tiny(seed=1)}
        if drafts == "assistant"
        else {"prompt_lookup_num_tokens": 4, "max_matching_ngram_size": 1}
    )
    checked = Replaying(encoded(prompts)["input_ids"].shape[1], max_tokens)
    texts = generate(checked, prompts, do_sample=sampling, **options)
    assert_all_match(texts)
    if not sampling:
        assert texts == generate(processor_for(max_tokens=max_tokens), prompts)


def test_an_assistant_with_another_tokenizer_is_refused():
    with pytest.raises(UsageError, match="same tokenizer"):
        generate(
            processor_for(),
            ["Hi"],
            assistant_model=tiny(GPT2),
            tokenizer=tokenizer(SMOL),
            assistant_tokenizer=tokenizer(GPT2),
        )


def test_a_real_encoder_decoder_model_with_logits_wider_than_its_tokenizer():
    words, model = tokenizer(T5), pretrained(T5)
    reviews = ["I love it.", "It broke after two days and nobody answered my emails."]
    inputs = words(
        [f"Review: {text}\nIs this review positive or negative?" for text in reviews],
        return_tensors="pt",
        padding=True,
    )
    for beams in (1, 2):
        output = model.generate(
            **inputs,
            logits_processor=[processor_for("positive|negative", T5)],
            max_new_tokens=6,
            num_beams=beams,
            return_dict_in_generate=True,
            output_scores=True,
        )
        assert words.batch_decode(output.sequences, skip_special_tokens=True) == [
            "positive",
            "negative",
        ]
        assert output.sequences[0, 1] == words.convert_tokens_to_ids("▁positive")
        assert output.scores[0].shape[1] > len(words)
        assert output.scores[0][:, len(words) :].isneginf().all()


def test_a_real_model_writes_json_within_a_budget():
    schema = {
        "type": "object",
        "properties": {"story": {"type": "string"}, "stars": {"type": "integer"}},
        "required": ["story", "stars"],
    }
    processor = GuidedLogitsProcessor(schema, tokenizer(GPT2), max_tokens=14)
    for text in generate(processor, PROMPTS[:2], GPT2, pretrained(GPT2), max_new_tokens=15):
        validate(json.loads(text), schema)


def test_a_budget_that_is_too_small_fails_before_the_model_runs():
    with pytest.raises(guided.LimitError, match="12"):
        processor_for(r"\d{12}", max_tokens=3)
    with pytest.raises(guided.LimitError, match="2 tokens"):  # decoding drops the first space
        processor_for(" yes", "sentencepiece", max_tokens=1)
    processor_for(" yes", "sentencepiece", max_tokens=1, leading_space=False)


def test_prompts_given_as_embeddings():
    model = tiny()
    embeddings = model.get_input_embeddings()(encoded(["Hi there"])["input_ids"])
    ids = model.generate(
        inputs_embeds=embeddings, logits_processor=[processor_for()], max_new_tokens=30
    )
    assert_all_match(tokenizer(SMOL).batch_decode(ids, skip_special_tokens=True))


def test_one_constraint_for_each_prompt():
    patterns = ["[a-c]{5}", r"\d{3}", "x|yy"]
    processor = GuidedLogitsProcessor([guided.Regex(p) for p in patterns], tokenizer(SMOL))
    texts = generate(processor, num_beams=2, num_return_sequences=2)
    for index, pattern in enumerate(patterns):
        assert_all_match(texts[2 * index : 2 * index + 2], pattern)
    with pytest.raises(UsageError, match="3 constraints for a batch of 2"):
        generate(processor, PROMPTS[:2])


def test_reuse_gives_what_a_new_processor_gives():
    processor = processor_for()
    for prompts in (["Hi"], ["Hi"], ["Hi a"], ["Hi abc-12"], PROMPTS, ["Ho"]):
        assert generate(processor, prompts) == generate(processor_for(), prompts)


@pytest.mark.parametrize("first_length", [2, 30], ids=["cut off", "finished"])
def test_an_output_fed_back_as_the_prompt_starts_a_new_one(first_length):
    processor = processor_for()
    first = tiny().generate(
        **encoded(["Hi"]), logits_processor=[processor], max_new_tokens=first_length
    )
    second = tiny().generate(first, logits_processor=[processor], max_new_tokens=30)
    assert_all_match(
        [tokenizer(SMOL).decode(second[0, first.shape[1] :], skip_special_tokens=True)]
    )


def test_two_threads_share_one_processor():
    processor, barrier = processor_for("[a-c]{2}-[0-9]{9}"), Barrier(2)
    steps = {}

    def in_step(ids, scores):
        steps[len(ids)] = steps.get(len(ids), 0) + 1
        if steps[len(ids)] < 10:
            barrier.wait(timeout=60)
        return processor(ids, scores)

    tiny()
    with ThreadPoolExecutor(2) as pool:
        for texts in pool.map(lambda prompts: generate(in_step, prompts), [["Hi"], PROMPTS]):
            assert_all_match(texts, "[a-c]{2}-[0-9]{9}")


def test_in_a_loop_of_ones_own_a_longer_prompt_needs_a_reset():
    processor, scores = processor_for(), torch.zeros(1, len(tokenizer(SMOL)))
    opening = processor(encoded(["Hi"])["input_ids"], scores)
    assert torch.equal(processor(encoded(["Another prompt"])["input_ids"], scores), opening)
    longer = encoded(["Another prompt, and more of it"])["input_ids"]
    with pytest.raises(UsageError, match="reset"):
        processor(longer, scores)
    processor.reset()
    assert torch.equal(processor(longer, scores), opening)


@pytest.mark.parametrize("sampling", [False, True])
@pytest.mark.parametrize("ban", [{"min_new_tokens": 20}, {"no_repeat_ngram_size": 1}], ids=str)
def test_the_constraint_wins_where_other_processors_ban_all_that_it_allows(ban, sampling):
    assert generate(processor_for("7777"), do_sample=sampling, **ban) == ["7777"] * 3


@pytest.mark.parametrize("is_told", [False, True])
def test_a_text_token_that_generate_stops_on_comes_only_at_the_end(is_told):
    newline = tokenizer(SMOL).encode("\n")[0]
    inputs = encoded(["Hi"])
    ids = tiny().generate(
        **inputs,
        logits_processor=[processor_for(r"[\n1]{3}", stop_tokens=[newline] if is_told else None)],
        eos_token_id=newline,
        max_new_tokens=10,
    )
    output = ids[0, inputs["input_ids"].shape[1] :].tolist()
    assert output.index(newline) == len(output) - 1
    assert_all_match([tokenizer(SMOL).decode(output[:-1], skip_special_tokens=True)], r"[\n1]{3}")


@pytest.mark.parametrize("name", ["sentencepiece", "converted", "tekken"])
@pytest.mark.parametrize("pattern", ["yes|no", " (yes|no)", " {0,3}[ab]", "[🦜𠜎]{2}"])
def test_the_text_that_mistrals_tokenizers_hand_back_matches(name, pattern):
    options = {"do_sample": True, "temperature": 100.0, "top_k": 0, "num_return_sequences": 12}
    assert_all_match(generate(processor_for(pattern, name), ["Say:"], name, **options), pattern)


def test_a_pipeline_decodes_after_the_prompt_and_still_matches():
    pipe = transformers.pipeline(
        "text-generation", model=tiny("converted"), tokenizer=tokenizer("converted")
    )
    outputs = pipe(
        "Say:",
        logits_processor=[processor_for("yes|no", "converted")],
        return_full_text=False,
        do_sample=True,
        temperature=100.0,
        num_return_sequences=8,
        max_new_tokens=5,
    )
    assert_all_match([output["generated_text"] for output in outputs], "yes|no")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_any_float_scores_strided_or_not(dtype):
    scores = torch.randn(len(tokenizer(SMOL)) + 5, 2).to(dtype).T
    masked = processor_for("[12]")(torch.zeros(2, 3, dtype=torch.long), scores)
    digits = tokenizer(SMOL).encode("12")
    expected = torch.full_like(scores, -torch.inf)
    expected[:, digits] = scores[:, digits]
    assert torch.equal(masked, expected)


def test_a_tokenizer_that_is_not_the_models_is_refused():
    with pytest.raises(guided.VocabularyError, match="50,257"):
        generate(processor_for(name=GPT2))
