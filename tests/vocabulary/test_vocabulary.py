import gc
import json
import pickle
import random
import subprocess
import sys
import weakref

import numpy as np
import pytest

from guided import GuidedError, Vocabulary, VocabularyError, store
from tests.support import tokenizer_files as files
from tests.support.tokenizer_files import PIECES, SPELLINGS, spellings, write


def transformers_tokenizer(**options):
    from tokenizers import Tokenizer
    from transformers import TokenizersBackend

    backend = Tokenizer.from_str(json.dumps(files.tokenizer_json()))
    return TokenizersBackend(tokenizer_object=backend, eos_token="</s>", **options)


def test_from_bytes():
    vocabulary = Vocabulary.from_bytes([b"a", None, b"", b"\xe8\xad", b"end"], np.array([4, 1]))
    assert spellings(vocabulary) == [b"a", None, None, b"\xe8\xad", None]
    assert vocabulary.stop_tokens == (1, 4)
    assert vocabulary.data.tobytes() == b"a\xe8\xad"
    assert vocabulary.offsets.tolist() == [0, 1, 1, 1, 3, 3]
    assert vocabulary.decode([0, 1, 3]) == "a\ufffd"
    assert Vocabulary.load(vocabulary) is vocabulary


@pytest.mark.parametrize(("tokens", "stops"), [([], []), (["a"], []), ([b"a"], [1])])
def test_from_bytes_refuses(tokens, stops):
    with pytest.raises(VocabularyError):
        Vocabulary.from_bytes(tokens, stops)


@pytest.mark.parametrize("token", [-1, 257, 1.0, "a", None])
def test_wrong_ids(byte_vocabulary, token):
    with pytest.raises(GuidedError, match="0 to 256"):
        byte_vocabulary.token_bytes(token)


def test_ids_by_keyword_and_as_tensors(load):
    import torch

    vocabulary = load(files.tokenizer_json())
    letter, stop = torch.tensor([PIECES.index("a"), 2])
    assert vocabulary.token_bytes(id=letter) == b"a"
    assert vocabulary.decode(ids=[letter, stop]) == "a"
    assert vocabulary.control_name(id=stop) == "</s>"


def test_a_file_saved_by_tokenizers_1(load):
    spaces = {"type": "Metaspace", "replacement": files.SPACE, "whitespace_match": "any_unicode"}
    document = files.tokenizer_json(
        added=["<turn>"],
        version="2.0",
        normalizer=None,
        piece_normalizer=spaces | {"prepend": "always"},
    )
    document["added_tokens"][-1] |= {"control": True, "id": 3}  # the id is only provisional
    vocabulary = load(document)
    assert spellings(vocabulary) == [*SPELLINGS, None]
    assert vocabulary.encode("ab ab") == [PIECES.index("ab"), PIECES.index("▁ab")]


def test_a_live_object_of_tokenizers():
    """Passes with version 1 too, which transformers keeps out of the test environment."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(json.dumps(files.tokenizer_json(version="1.0")))
    vocabulary = Vocabulary.load(tokenizer)
    assert Vocabulary.load(tokenizer) is vocabulary
    # The fewest tokens would be "a" and "bc".
    assert vocabulary.encode("abc") == [PIECES.index("ab"), PIECES.index("c")]
    tokenizer.add_tokens(["new"])
    assert spellings(Vocabulary.load(tokenizer)) == [*SPELLINGS, b"new"]


def test_fingerprints_tell_token_boundaries_apart():
    lists = [[b"a", b"bc"], [b"ab", b"c"], [b"a", b"bc", None], [b"a", b"bc"]]
    assert len({Vocabulary.from_bytes(tokens, []).fingerprint for tokens in lists}) == 3


def test_the_table_encodes_with_the_fewest_tokens():
    def fewest(text, tokens):
        ways = [fewest(text[len(t) :], tokens) + 1 for t in tokens if text.startswith(t)]
        return min(ways, default=99) if text else 0

    generator = random.Random(0)
    for _ in range(300):
        tokens = [bytes(generator.choices(b"ab", k=generator.randint(1, 3))) for _ in range(5)]
        text = bytes(generator.choices(b"ab", k=generator.randint(0, 9)))
        vocabulary = Vocabulary.from_bytes(tokens, [])
        if (count := fewest(text, tokens)) >= 99:
            with pytest.raises(VocabularyError, match="offset"):
                vocabulary.encode(text)
        else:
            ids = vocabulary.encode(text)
            assert (b"".join(tokens[token] for token in ids), len(ids)) == (text, count)


def test_one_odd_word_does_not_cost_the_others_their_tokens(load):
    vocabulary = load(files.sentencepiece_model())
    for odd in ("▁".encode(), b"\xe8\xad"):
        expected = [PIECES.index("ab"), PIECES.index("c"), *(3 + byte for byte in odd)]
        assert vocabulary.encode(b"abc" + odd) == expected


def test_encode_refuses_what_is_not_text(byte_vocabulary):
    for text in ("a\ud800", None):
        with pytest.raises(GuidedError):
            byte_vocabulary.encode(text)


def test_encoded_lists_belong_to_the_caller(byte_vocabulary):
    byte_vocabulary.encode("a").append(0)
    assert byte_vocabulary.encode("a") == [97]


def test_a_huge_run_of_spaces(tekken):
    text = " " * 1_100_000 + "a"  # overflows tiktoken's regex
    assert tekken.decode(tekken.encode(text)) == text


def test_split_controls(load):
    vocabulary = load(files.tokenizer_json(special=["<a>", "<a>b"]))
    assert vocabulary.split_controls("<s>x <a>b<a>") == [1, "x ", len(PIECES) + 1, len(PIECES)]


def test_pickling_keeps_the_encoder(load):
    vocabulary = load(files.tokenizer_json())
    tokens = vocabulary.encode_prompt("<s>abc")
    copy = pickle.loads(pickle.dumps(vocabulary))
    assert (spellings(copy), copy.stop_tokens, copy.dummy_space) == (SPELLINGS, (2,), True)
    assert copy.encode_prompt("<s>abc") == tokens


def test_files_need_no_optional_library(tmp_path):
    makers = [files.tokenizer_json, files.sentencepiece_model, files.gguf, files.tekken]
    paths = [write(tmp_path / make.__name__, make()) for make in makers]
    script = """if True:
        import sys, guided
        for name in "tokenizers sentencepiece tiktoken transformers google numba torch".split():
            sys.modules[name] = None
        for path in sys.argv[1:]:
            vocabulary = guided.Vocabulary.load(path)
            print(vocabulary.decode(vocabulary.encode("abc ab!")))"""
    result = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    assert result.stdout == "abc ab!\n" * 4, result.stderr


def test_a_live_tokenizer_is_read_again_only_when_it_changes():
    tokenizer = transformers_tokenizer()
    first = Vocabulary.load(tokenizer)
    assert Vocabulary.load(tokenizer) is first
    assert Vocabulary.load(tokenizer, stop_tokens=[1]) is Vocabulary.load(first, stop_tokens=(1,))
    assert Vocabulary.load(tokenizer, stop_tokens=[0]).stop_tokens == (0,)
    tokenizer.add_tokens(["new"])
    assert spellings(Vocabulary.load(tokenizer)) == [*SPELLINGS, b"new"]
    tokenizer.eos_token = "new"
    last = Vocabulary.load(tokenizer)
    assert last.stop_tokens == (len(PIECES),)
    last = weakref.ref(last)
    del tokenizer
    gc.collect()
    gc.collect()
    assert last() is None


def test_a_live_tokenizer_stops_where_its_model_does(tmp_path):
    write(tmp_path / "generation_config.json", {"eos_token_id": [1, 2]})
    assert Vocabulary.load(transformers_tokenizer(name_or_path=str(tmp_path))).stop_tokens == (1, 2)


def test_transformers_sentencepiece_backend(tmp_path):
    from transformers import SentencePieceBackend

    path = write(tmp_path / "spiece.model", files.sentencepiece_model())
    tokenizer = SentencePieceBackend(vocab_file=str(path), eos_token="</s>", pad_token="<fill>")
    tokenizer.add_tokens(["new"])
    vocabulary = Vocabulary.load(tokenizer)
    assert (spellings(vocabulary), vocabulary.stop_tokens) == ([*SPELLINGS, None, b"new"], (2,))


def test_folders(tmp_path):
    with pytest.raises(VocabularyError, match="holds no tokenizer"):
        Vocabulary.load(tmp_path)
    write(tmp_path / "a.gguf", files.gguf())
    assert spellings(Vocabulary.load(str(tmp_path))) == SPELLINGS
    write(tmp_path / "b.gguf", files.gguf())
    with pytest.raises(VocabularyError, match="several tokenizers"):
        Vocabulary.load(tmp_path)
    write(tmp_path / "tokenizer.model", files.sentencepiece_model())
    write(tmp_path / "tokenizer.json", files.tokenizer_json(added=["new"]))
    assert spellings(Vocabulary.load(tmp_path)) == [*SPELLINGS, b"new"]


def test_a_stray_file_ignores_its_neighbours(tmp_path):
    write(tmp_path / "config.json", {"eos_token_id": 1})
    assert Vocabulary.load(write(tmp_path / "x.json", files.tokenizer_json())).stop_tokens == (2,)


@pytest.mark.parametrize("source", ["", "tokenizer.json", "no/such/folder", "a\0", None, 3, [b"a"]])
def test_sources_that_are_no_tokenizer(source):
    with pytest.raises(VocabularyError, match=r"no file or folder|from_bytes"):
        Vocabulary.load(source)


def test_stored_tables_follow_content_and_settings(load):
    assert load(files.tokenizer_json()).stop_tokens == load(files.tokenizer_json()).stop_tokens
    assert len(store.entries()) == 1
    assert len(load(files.tokenizer_json(added=["new"]))) == len(PIECES) + 1
    assert load(files.tokenizer_json(), {"config.json": {"eos_token_id": 1}}).stop_tokens == (1,)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("offsets", lambda offsets: offsets[::-1]),
        ("offsets", lambda offsets: offsets.astype(np.int64)),
        ("offsets", lambda offsets: np.where(offsets == 5, np.int32(10**6), offsets)),
        ("offsets", lambda offsets: offsets[:0]),
        ("data", lambda data: data[:-1]),
        ("facts", lambda facts: facts[1:]),
    ],
)
def test_an_unsound_stored_table_is_rebuilt(load, name, spoil):
    load(files.gguf())
    (entry,) = store.entries()
    arrays = store.load(entry.key)
    store.save(entry.key, arrays | {name: spoil(arrays[name])}, {})
    assert spellings(load(files.gguf())) == SPELLINGS
    assert np.array_equal(store.load(entry.key)[name], arrays[name])


def test_a_prompt_must_be_a_string(byte_vocabulary):
    with pytest.raises(GuidedError, match="not bytes"):
        byte_vocabulary.encode_prompt(b"a")
