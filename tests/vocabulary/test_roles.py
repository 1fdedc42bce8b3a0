"""Which tokens stop generation, and which are never text."""

import pytest

from guided import VocabularyError
from tests.support import tokenizer_files as files
from tests.support.tokenizer_files import KINDS, PIECES, spellings

NEW = len(PIECES)
TEMPLATE = "{% for m in messages %}<go>{{ m.role }}\n{{ m.content }}CLOSE\n{% endfor %}"


def stop_names(vocabulary):
    return {vocabulary.control_name(token) for token in vocabulary.stop_tokens}


def test_stop_tokens_are_merged_from_every_place(load):
    names = ["<a>", "<b>", "<c>", "<d>", "<e>", "<|eot_id|>", "<go>"]
    settings = {
        "config.json": {"eos_token_id": NEW, "text_config": {"eos_token_id": [NEW + 1, 50256]}},
        "generation_config.json": {"eos_token_id": [NEW + 2]},
        "tokenizer_config.json": {"eos_token": {"content": "<d>"}},
        "chat_template.jinja": TEMPLATE.replace("CLOSE", "<e>").encode(),
    }
    vocabulary = load(files.tokenizer_json(added=names), settings)
    assert stop_names(vocabulary) == set(names[:-1])
    assert spellings(vocabulary)[NEW:] == [None] * 6 + [b"<go>"]


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (TEMPLATE.replace("CLOSE", "<fin>") + "{{ eos_token }}", {"</s>", "<fin>"}),
        (TEMPLATE.replace("CLOSE", "</answer><fin>"), {"</s>", "<fin>"}),
        (TEMPLATE.replace("CLOSE", "<fin>{{ eos_token }}"), {"</s>"}),
        (TEMPLATE.replace("CLOSE", "{% generation %} <fin>{% endgeneration %}"), {"</s>", "<fin>"}),
        (TEMPLATE.replace("CLOSE", ""), {"</s>"}),
        ("{{ raise_exception('no') }}<fin>", {"</s>"}),
        ("{% if", {"</s>"}),
    ],
)
def test_the_token_that_closes_an_answer(load, template, expected):
    document = files.tokenizer_json(added=["</answer>"], special=["<go>", "<fin>"])
    for declared in (template, [{"name": "default", "template": template}]):
        config = {"tokenizer_config.json": {"eos_token": "</s>", "chat_template": declared}}
        assert stop_names(load(document, config)) == expected


def test_gguf_declares_stops_by_key_and_by_template(load):
    content = files.gguf(
        tokens=[*PIECES, "<fin>", "<eot>", "<go>"],
        token_type=[*KINDS, 4, 1, 3],
        scores=None,
        eot_token_id=NEW + 1,
        chat_template=TEMPLATE.replace("CLOSE", "<fin>"),
    )
    assert stop_names(load(content)) == {"</s>", "<fin>", "<eot>"}


def test_an_end_of_turn_flagged_as_text(load):
    vocabulary = load(files.tokenizer_json(added=["<|END_OF_TURN_TOKEN|>"]))
    assert NEW in vocabulary.stop_tokens
    assert vocabulary.token_bytes(NEW) is None
    assert vocabulary.encode_prompt("ab<|END_OF_TURN_TOKEN|>") == [PIECES.index("ab"), NEW]
    plain = vocabulary.encode("ab<|END_OF_TURN_TOKEN|>")
    assert vocabulary.decode(plain) == "ab<|END_OF_TURN_TOKEN|>"


def test_markers_and_spare_slots_are_not_text_but_tags_are(load):
    markers = ["<|fim_prefix|>", "<｜fim▁hole｜>", "<pad>", "[PAD270]", "<unused7>", "<|0.02|>"]
    tags = ["<think>", "<tool_call>", "<table>", "[REF]", '<|"|>']
    vocabulary = load(files.tokenizer_json(added=markers + tags))
    assert spellings(vocabulary)[NEW:] == [None] * len(markers) + [tag.encode() for tag in tags]
    assert vocabulary.stop_tokens == (2,)


def test_a_learnt_token_is_text_whatever_its_name(load):
    document = files.tokenizer_json()
    document["model"]["vocab"]["<|im_end|>"] = NEW
    vocabulary = load(document)
    assert (vocabulary.token_bytes(NEW), vocabulary.stop_tokens) == (b"<|im_end|>", (2,))


def test_a_base_models_end_of_text_gives_way_to_what_is_declared(load):
    document = files.tokenizer_json(special=["<|im_end|>"])
    assert load(document).stop_tokens == (2, NEW)
    assert load(document, {"config.json": {"eos_token_id": NEW}}).stop_tokens == (NEW,)


def test_harmonys_end_closes_only_a_channel(load):
    document = files.tokenizer_json(special=["<|end|>", "<|return|>", "<|call|>"])
    assert stop_names(load(document)) == {"</s>", "<|return|>", "<|call|>"}


def test_settings_add_tokens_to_a_sentencepiece_model(load):
    decoder = {NEW + 1: {"content": "<go>", "special": True}, NEW + 2: {"content": "<think>"}}
    settings = {
        "added_tokens.json": {"<|im_end|>": NEW},
        "tokenizer_config.json": {"added_tokens_decoder": decoder},
    }
    vocabulary = load(files.sentencepiece_model(), settings)
    assert spellings(vocabulary)[NEW:] == [None, None, b"<think>"]
    assert (vocabulary.stop_tokens, vocabulary.control_id("<go>")) == ((2, NEW), NEW + 1)


def test_given_stop_tokens_replace_the_files(load):
    word = PIECES.index("ab")
    vocabulary = load(files.sentencepiece_model(), stop_tokens=[word])
    assert vocabulary.stop_tokens == (word,)
    assert vocabulary.token_bytes(word) is vocabulary.token_bytes(2) is None
    assert vocabulary.decode(vocabulary.encode("ab")) == "ab"


@pytest.mark.parametrize("stops", [[NEW], [-1], ["</s>"], [2.0], 2])
def test_wrong_stop_tokens(load, stops):
    with pytest.raises(VocabularyError, match="token"):
        load(files.sentencepiece_model(), stop_tokens=stops)


@pytest.mark.parametrize("config", [b"{", b"[]", {"eos_token_id": "2"}])
def test_damaged_settings_are_named(load, config):
    with pytest.raises(VocabularyError, match=r"generation_config\.json"):
        load(files.tokenizer_json(), {"generation_config.json": config})
