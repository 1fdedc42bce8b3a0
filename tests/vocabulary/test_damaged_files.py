"""A damaged file raises VocabularyError, or still gives a vocabulary that keeps its promises."""

import copy
import json
import os
import pickle
import random
from contextlib import suppress

import pytest

from guided import VocabularyError
from guided.vocabulary.files import blaming
from guided.vocabulary.formats.llama2c import write_llama2c
from guided.vocabulary.table import TokenTable
from tests.support import tokenizer_files as files

ROUNDS = int(os.environ.get("GUIDED_FUZZ_ROUNDS", "150"))
ODD_VALUES = [None, True, -1, 0, 1.5, 2**40, 10**30, "", "\ud800", "é", [], [[]], {}, {"a": None}]
ODD_BYTES = [
    b"\0",
    b"\xff" * 8,
    b"\xff\xff\xff\x7f",
    b"\x09\0\0\0",
    b"\x80" * 12,
    b"\n",
    b"[" * 5000,
]
CONFIG = {
    "eos_token": {"content": "</s>"},
    "eos_token_id": [2],
    "text_config": {"eos_token_id": 1},
    "extra_special_tokens": {"image_token": "<s>"},
    "added_tokens_decoder": {"267": {"content": "<fin>", "special": True}},
    "chat_template": [{"template": "{% for m in messages %}{{ m.content }}<fin>{% endfor %}"}],
}


@pytest.fixture(autouse=True)
def no_store(own_cache, monkeypatch):
    monkeypatch.setenv("GUIDED_CACHE_DIR", os.devnull)


def byte_level_gguf():
    template = CONFIG["chat_template"][0]["template"]
    return files.gguf(model="gpt2", pre="qwen2", merges=["a b"], chat_template=template)


def damage_bytes(content, generator):
    # Headers and trailers hold most of the structure.
    size = len(content)
    spots = [generator.randrange(size), generator.randrange(200), size - generator.randint(1, 200)]
    at = generator.choice(spots)
    odd = generator.choice([generator.randbytes(1), generator.choice(ODD_BYTES)])
    return content[:at] + generator.choice(
        [b"", odd + content[at + len(odd) :], odd + content[at:], content[at + len(odd) :]]
    )


def damage_json(document, generator):
    node = document = copy.deepcopy(document)
    while True:
        key = generator.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and generator.random() < 0.8):
            break
        node = node[key]
    if generator.random() < 0.2:
        del node[key]
    else:
        node[key] = generator.choice(ODD_VALUES)
    return document


def refused(load, *arguments, **options):
    try:
        vocabulary = load(*arguments, **options)
    except VocabularyError:
        return True
    vocabulary = pickle.loads(pickle.dumps(vocabulary))
    assert TokenTable.from_arrays(vocabulary.table.to_arrays()) is not None
    assert all(vocabulary.token_bytes(token) is None for token in vocabulary.stop_tokens)
    with suppress(VocabularyError):
        vocabulary.encode_prompt("<s>abc")
        assert vocabulary.decode(vocabulary.encode("abc ab é")) == "abc ab é"
    with suppress(VocabularyError), blaming("the export"):
        assert write_llama2c(vocabulary.table)
    return False


@pytest.mark.parametrize(
    "make",
    [
        files.tokenizer_json,
        files.tekken,
        files.sentencepiece_model,
        files.llama2c,
        files.gguf,
        byte_level_gguf,
        files.ranks,
    ],
)
def test_damaged_bytes(load, make):
    content, generator = make(), random.Random(1)
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    options = {"stop_tokens": []} if make is files.ranks else {}
    outcomes = [refused(load, damage_bytes(content, generator), **options) for _ in range(ROUNDS)]
    assert sum(outcomes) > ROUNDS / 4


@pytest.mark.parametrize("make", [files.tokenizer_json, files.tekken])
def test_damaged_structure(load, make):
    document, generator = make(), random.Random(2)
    assert sum(refused(load, damage_json(document, generator)) for _ in range(ROUNDS)) > ROUNDS / 4


def test_damaged_settings(load):
    generator, content = random.Random(3), files.llama2c()
    configs = [{"tokenizer_config.json": damage_json(CONFIG, generator)} for _ in range(ROUNDS)]
    assert sum(refused(load, content, config) for config in configs) > ROUNDS / 10


@pytest.mark.parametrize("make", [files.sentencepiece_model, files.gguf])
def test_a_file_cut_among_its_tokens_is_refused(load, make):
    content = make()
    last = content.rindex(files.SPACE.encode())
    cuts = [*range(0, last, 97), *range(last - 40, last + 14)]
    assert [cut for cut in cuts if not refused(load, content[:cut])] == []
