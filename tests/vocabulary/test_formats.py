import json

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from guided import Vocabulary, VocabularyError
from tests.support import tokenizer_files as files
from tests.support.tokenizer_files import PIECES, RANKED, SPELLINGS, added_token, spellings

ALPHABET = sorted(pre_tokenizers.ByteLevel.alphabet())


def byte_level_tokenizer():
    pieces = [*ALPHABET, "Ġa", "é¢", "☃"]
    vocab = {piece: token for token, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocab, [("Ġ", "a"), ("é", "¢")]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


@pytest.mark.parametrize(
    "make", [files.tokenizer_json, files.sentencepiece_model, files.llama2c, files.gguf]
)
def test_one_vocabulary_is_the_same_in_every_format(load, make):
    vocabulary = load(make())
    assert spellings(vocabulary) == SPELLINGS
    assert (vocabulary.stop_tokens, vocabulary.dummy_space) == ((2,), True)
    assert vocabulary.control_id("<s>") == 1
    # By merge order, where the fewest tokens would be "a" and "bc" or "ab" and "c".
    assert [PIECES[token] for token in vocabulary.encode("abc ab")] == ["ab", "c", "▁ab"]


def test_tekken_is_cut_to_its_declared_size(load):
    vocabulary = load(files.tekken())
    assert spellings(vocabulary) == [None] * 24 + RANKED[:-1]
    assert vocabulary.encode_prompt("[INST]ab<SPECIAL_23>") == [3, 24 + 256, 23]


def test_tekken_may_list_its_control_tokens(load):
    listed = [{"rank": rank, "token_str": name} for rank, name in enumerate(["[THINK]", "</s>"])]
    vocabulary = load(files.tekken(special_tokens=listed))
    assert (vocabulary.stop_tokens, vocabulary.control_id("[THINK]")) == ((1,), 0)
    assert vocabulary.control_id("[INST]") is None


def test_a_rank_file_needs_its_control_tokens(load):
    with pytest.raises(VocabularyError, match="control_tokens="):
        load(files.ranks())
    vocabulary = load(files.ranks(), control_tokens={"<|endoftext|>": 260, "<|fim|>": 262})
    assert spellings(vocabulary) == RANKED + [None] * 4
    assert (vocabulary.stop_tokens, vocabulary.control_id("<|fim|>")) == ((260,), 262)
    assert spellings(load(files.ranks(), stop_tokens=[259])) == [*RANKED, None]


def test_a_tiktoken_encoding_with_a_gap():
    import tiktoken

    ranks = {spelling: rank for rank, spelling in enumerate(RANKED)}
    controls = {"<|endoftext|>": 261}
    encoding = tiktoken.Encoding("x", pat_str=r".+", mergeable_ranks=ranks, special_tokens=controls)
    vocabulary = Vocabulary.load(encoding)
    assert (spellings(vocabulary), vocabulary.stop_tokens) == (RANKED + [None] * 3, (261,))


def test_files_as_windows_saves_them(load):
    text = json.dumps(files.tokenizer_json(), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        config = {"generation_config.json": '{"eos_token_id": 1}'.encode(encoding)}
        vocabulary = load(text.encode(encoding), config)
        assert (spellings(vocabulary), vocabulary.stop_tokens) == (SPELLINGS, (1,))
    saved = b"\xef\xbb\xbf" + files.ranks().replace(b"\n", b"\r\n") + b"\r\n"
    assert spellings(load(saved, {"generation_config.json": {}}, stop_tokens=[])) == RANKED


def test_added_tokens_skip_the_byte_level_alphabet():
    tokenizer = byte_level_tokenizer()
    tokenizer.add_tokens(["für!", "   ", "ü", "é"])
    vocabulary = Vocabulary.load(tokenizer)
    expected = {"für!": "für!".encode(), "   ": b"   ", "Ġa": b" a", "☃": "☃".encode()}
    # Both share their id with a byte, but only the merged one is ever written as that byte.
    expected |= {"ü": "ü".encode(), "é": b"\xe9"}
    assert {p: vocabulary.token_bytes(tokenizer.token_to_id(p)) for p in expected} == expected
    assert vocabulary.encode("für! a") == [tokenizer.token_to_id(p) for p in ("für!", "Ġa")]
    assert vocabulary.decode(vocabulary.encode("é")) == "é"


def test_the_table_reaches_the_top_id(load):
    document = files.tokenizer_json()
    document["model"]["vocab"]["far"] = 300
    document["added_tokens"].append(added_token(301, ""))
    assert spellings(load(document)) == SPELLINGS + [None] * 33 + [b"far", None]


@pytest.mark.parametrize(
    ("decoder", "dummy_space"),
    [
        ({"prepend_scheme": "always"}, True),
        ({"prepend_scheme": "first"}, True),
        ({"prepend_scheme": "never"}, False),
        ({"add_prefix_space": False}, False),
    ],
)
def test_metaspace_decoders(load, decoder, dummy_space):
    metaspace = {"type": "Metaspace", "replacement": "▁", **decoder}
    vocabulary = load(files.tokenizer_json(decoder=metaspace))
    assert (spellings(vocabulary), vocabulary.dummy_space) == (SPELLINGS, dummy_space)


@pytest.mark.parametrize("prefix", [True, False])
@pytest.mark.parametrize("trim", [True, False])
def test_the_dummy_space_is_what_sentencepiece_drops(prefix, trim):
    from sentencepiece import SentencePieceProcessor

    model = files.sentencepiece_model(add_dummy_prefix=prefix, remove_extra_whitespaces=trim)
    processor = SentencePieceProcessor(model_proto=model)
    dropped = processor.decode([PIECES.index("▁ab")]) == "ab"
    assert Vocabulary.load(processor).dummy_space == dropped


@pytest.mark.parametrize(
    "decoder",
    [
        None,
        {"type": "WordPiece", "prefix": "##", "cleanup": True},
        {"type": "BPEDecoder", "suffix": "</w>"},
        {"type": "CTC"},
        {"type": "Replace", "pattern": {"Regex": " +"}, "content": " "},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ],
)
def test_decoders_without_exact_bytes_are_refused(load, decoder):
    with pytest.raises(VocabularyError, match="no exact bytes"):
        load(files.tokenizer_json(decoder=decoder))


def test_gguf_variants(load):
    for content in (files.gguf(version=2), files.gguf(token_type=None), files.gguf() + bytes(999)):
        assert spellings(load(content)) == SPELLINGS
    assert not load(files.gguf(add_space_prefix=False)).dummy_space
    merges = [" ".join(pair) for pair in files.MERGES]
    gemma = load(files.gguf(model="gemma4", merges=merges))
    assert (spellings(gemma), gemma.dummy_space) == (SPELLINGS, False)
    assert [PIECES[token] for token in gemma.encode("abc!")] == ["ab", "c", "<0x21>"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (files.gguf(model="bert"), "WordPiece"),
        (files.gguf(model="rwkv"), "'rwkv' is not supported"),
        (files.gguf(version=1), "version 1"),
        (files.gguf(tokens=None), "holds no vocabulary"),
        (files.gguf()[:900], "cut short"),
        (b"", "empty"),
        (b"<!doctype html>", "not a tokenizer"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b'{"model_type": "llama"}', "load its folder"),
        (b"IQ== 0\nIg== 0\n", "line 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(load, content, message):
    with pytest.raises(VocabularyError, match=rf"tokenizer\.model: .*{message}"):
        load(content)
