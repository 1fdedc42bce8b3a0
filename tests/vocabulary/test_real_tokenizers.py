"""Every id of real tokenizers, against their dumps and their makers' libraries."""

import gzip
import json
import re
from importlib import import_module
from pathlib import Path

import pytest

from guided import Vocabulary, VocabularyError
from tests.support.tokenizer_files import spellings

TEXTS = [
    "Hello, world",
    " two  spaces and a number 12345",
    '{"name": "Zoë", "tags": ["für", "日本語"]}\n\tend',
    "🦙 𠮷",
]
ODD_TEXTS = ["a real ▁ block", "</s><|endoftext|>[INST]<|END_OF_TURN_TOKEN|>", "ﬁ\r\n", " ", ""]


def assert_round_trips(vocabulary, texts=TEXTS + ODD_TEXTS):
    for text in texts:
        assert b"".join(map(vocabulary.token_bytes, vocabulary.encode(text))) == text.encode()


@pytest.mark.parametrize(
    "name",
    [
        *(f"{n}.gguf" for n in ("command-r", "deepseek-coder", "llama-spm", "phi-3", "qwen2")),
        "llama2.bin",
        "llama2.model",
    ],
)
def test_files_agree_with_their_dumps(test_data, name):
    path = test_data / "tokenizers" / name
    dump = json.loads(gzip.decompress(path.with_suffix(".json.gz").read_bytes()))
    expected = [text and bytes.fromhex(text) for text in dump["tokens"]]
    vocabulary = Vocabulary.load(path)
    for marker in dump.get("markers", ()):
        assert vocabulary.encode_prompt(expected[marker].decode()) == [marker]
        expected[marker] = None
    assert spellings(vocabulary) == expected
    assert list(vocabulary.stop_tokens) == dump["stop"]
    assert_round_trips(vocabulary)


def test_llama_2_encodes_alike_from_each_format(test_data):
    import sentencepiece

    folder = test_data / "tokenizers"
    reference = sentencepiece.SentencePieceProcessor(model_file=str(folder / "llama2.model"))
    for name in ("llama2.model", "llama2.bin", "llama-spm.gguf"):
        vocabulary = Vocabulary.load(folder / name)
        assert vocabulary.dummy_space
        assert [vocabulary.encode(f" {text}") for text in TEXTS] == reference.encode(TEXTS)


@pytest.mark.parametrize("name", ["tekken_240718.json", "tekken_240911.json"])
def test_tekken_agrees_with_mistral_common(mistral_files, name):
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    tokenizer = MistralTokenizer.from_file(mistral_files / name)
    reference = tokenizer.instruct_tokenizer.tokenizer
    expected = [reference.id_to_byte_piece(token) or None for token in range(reference.n_words)]
    for source in (mistral_files / name, tokenizer):
        vocabulary = Vocabulary.load(source)
        assert spellings(vocabulary) == expected
        assert vocabulary.token_bytes(130971) == b"\x20\xe8\xad"
        assert (vocabulary.stop_tokens, vocabulary.dummy_space) == ((reference.eos_id,), False)
        assert [*map(vocabulary.control_name, range(1000))] == reference.vocab()[:1000]
        for text in TEXTS + ODD_TEXTS:
            assert vocabulary.encode(text) == reference.encode(text, bos=False, eos=False)


def sentencepiece_spellings(processor):
    """Each piece as it decodes after other text. A lone byte does not survive decoding."""
    before = processor.encode("a")
    expected = []
    for token in range(processor.vocab_size()):
        if processor.is_control(token) or processor.is_unknown(token):
            expected.append(None)
        elif processor.is_byte(token):
            expected.append(bytes([int(processor.id_to_piece(token)[1:-1], 16)]))
        else:
            expected.append(processor.decode([*before, token]).encode()[1:])
    return expected


@pytest.mark.parametrize("version", ["v1", "v2", "v3", "v7", "v7m1"])
def test_mistral_sentencepiece_agrees_with_its_library(mistral_files, version):
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
    from sentencepiece import SentencePieceProcessor

    (path,) = mistral_files.glob(f"*.model.{version}")
    reference = SentencePieceProcessor(model_file=str(path))
    expected = sentencepiece_spellings(reference)
    for source in (path, reference, MistralTokenizer.from_file(path)):
        vocabulary = Vocabulary.load(source)
        assert spellings(vocabulary) == expected
        assert (vocabulary.stop_tokens, vocabulary.dummy_space) == ((reference.eos_id(),), True)
        assert [vocabulary.encode(f" {text}") for text in TEXTS] == reference.encode(TEXTS)
        assert_round_trips(vocabulary)


@pytest.mark.parametrize("mistral_format", [True, False])
def test_transformers_mistral_backends(mistral_files, tekken, tmp_path, mistral_format):
    from transformers import AutoTokenizer

    (tmp_path / "tekken.json").symlink_to(mistral_files / "tekken_240911.json")
    (tmp_path / "config.json").write_text('{"model_type": "mistral"}')
    tokenizer = AutoTokenizer.from_pretrained(tmp_path, mistral_format=mistral_format)
    assert (type(tokenizer).__name__ == "MistralCommonBackend") == mistral_format
    for vocabulary in map(Vocabulary.load, (tokenizer, tmp_path)):
        assert (vocabulary.fingerprint, vocabulary.stop_tokens) == (tekken.fingerprint, (2,))
    assert Vocabulary.load(tokenizer) is Vocabulary.load(tokenizer)


@pytest.mark.parametrize("family", ["llama3", "llama4"])
def test_llama_agrees_with_llama_models(family):
    module = import_module(f"llama_models.{family}.tokenizer")
    path = Path(module.__file__).with_name("tokenizer.model")
    reference = module.Tokenizer(path)
    controls = set(reference.special_tokens.values())
    expected = [
        None if token in controls else reference.model.decode_single_token_bytes(token)
        for token in range(reference.n_words)
    ]
    for source in (path, reference, reference.model):
        vocabulary = Vocabulary.load(source)
        assert spellings(vocabulary) == expected
        assert set(vocabulary.stop_tokens) == set(reference.stop_tokens)
        for name, token in reference.special_tokens.items():
            assert "reserved" in name or vocabulary.control_id(name) == token
        for text in TEXTS + ODD_TEXTS:
            assert vocabulary.encode(text) == reference.model.encode_ordinary(text)


@pytest.mark.parametrize(
    ("name", "stop", "byte_level"),
    [
        ("openai-community/gpt2", 50256, True),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", 2, True),
        ("openai/whisper-tiny", 50257, True),
        ("google/flan-t5-small", 1, False),
        ("FacebookAI/xlm-roberta-base", 2, False),
    ],
)
def test_hub_tokenizers_agree_with_transformers(name, stop, byte_level):
    from transformers import AutoTokenizer
    from transformers.convert_slow_tokenizer import bytes_to_unicode

    tokenizer = AutoTokenizer.from_pretrained(name)
    backend, alphabet = tokenizer.backend_tokenizer, {c: b for b, c in bytes_to_unicode().items()}
    controls = {token for token, entry in tokenizer.added_tokens_decoder.items() if entry.special}
    expected = []
    for token in range(len(tokenizer)):
        piece = backend.id_to_token(token)
        if token in controls or re.fullmatch(r"(<\|\d+\.\d+\|>)?", piece):  # Whisper's timestamps
            expected.append(None)
        elif byte_level:
            expected.append(bytes(alphabet[character] for character in piece))
        else:
            expected.append(backend.decoder.decode(["a", piece]).encode()[1:])
    for vocabulary in map(Vocabulary.load, (name, tokenizer)):
        assert spellings(vocabulary) == expected
        assert (vocabulary.stop_tokens, vocabulary.dummy_space) == ((stop,), not byte_level)
        text = "The quick brown fox, 12 times."
        natural = tokenizer.encode(text, add_special_tokens=False)
        assert vocabulary.encode(text if byte_level else f" {text}") == natural
        assert_round_trips(vocabulary, TEXTS + ODD_TEXTS if byte_level else TEXTS[:2])


def test_t5_from_its_sentencepiece_model_and_what_it_cannot_spell():
    from huggingface_hub import hf_hub_download
    from sentencepiece import SentencePieceProcessor

    path = hf_hub_download("google/flan-t5-small", "spiece.model")
    vocabulary = Vocabulary.load(path)
    expected = sentencepiece_spellings(SentencePieceProcessor(model_file=path))
    assert spellings(vocabulary)[:32000] == expected
    with pytest.raises(VocabularyError, match=r"offset 3: .* begins '\{"):
        vocabulary.encode("so {}")


def test_wordpiece_is_refused():
    from transformers import AutoTokenizer

    name = "google-bert/bert-base-uncased"
    for source in (name, AutoTokenizer.from_pretrained(name)):
        with pytest.raises(VocabularyError, match=r"no exact bytes.*WordPiece"):
            Vocabulary.load(source)


def test_a_folder_with_only_vocab_and_merges(tmp_path):
    from huggingface_hub import hf_hub_download

    name = "openai-community/gpt2"
    for file_name in ("vocab.json", "merges.txt", "config.json"):
        (tmp_path / file_name).symlink_to(hf_hub_download(name, file_name))
    assert Vocabulary.load(tmp_path).fingerprint == Vocabulary.load(name).fingerprint
