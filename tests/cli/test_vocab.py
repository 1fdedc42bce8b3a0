import json
import os
import struct
import subprocess
import sys
from importlib.metadata import version

import pytest

from guided import Vocabulary
from guided.cli import main
from tests.support import tokenizer_files as files
from tests.support.tokenizer_files import write


@pytest.fixture
def vocab(capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("GUIDED_CACHE_DIR", str(tmp_path / "cache"))

    def vocab(*arguments, status=0):
        assert main(["vocab", *map(str, arguments)]) == status
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in arguments else out + err

    return vocab


@pytest.fixture
def model(tmp_path):
    return write(tmp_path / "toy.model", files.sentencepiece_model())


def test_show_sums_up(vocab, mistral_files):
    path = mistral_files / "tekken_240911.json"
    summary = vocab("show", path, "--json")
    expected = {"size": 131072, "other_tokens": 1000, "partial_tokens": 1435, "stop_tokens": [2]}
    assert summary.items() >= expected.items()
    assert "stop tokens               2 </s>\n" in vocab("show", path)
    assert r"130971  text  ' \xe8\xad'  20e8ad" in vocab("show", path, 130971)


def test_show_lists_the_tokens_of_a_text(vocab, model):
    assert vocab("show", model, "--text", "ab</s>", "--json")["tokens"] == [
        {"id": 259, "kind": "text", "name": None, "hex": "6162"},
        {"id": 2, "kind": "stop", "name": "</s>", "hex": None},
    ]


def test_show_names_missing_bytes(vocab, tmp_path):
    ranks = write(tmp_path / "ranks", files.ranks().replace(b"ew== 123\n", b""))
    assert "bytes in no token         {\n" in vocab("show", ranks, "--control-token", "</s>=259")


def test_diff(vocab, model, tmp_path):
    same = write(tmp_path / "toy.gguf", files.gguf())
    assert "are the same" in vocab("diff", model, same, "--exit-code")
    document = files.tokenizer_json(special=["<|im_end|>"])
    document["model"]["vocab"]["x"] = document["model"]["vocab"].pop("a")
    other = write(tmp_path / "other.json", document)
    report = vocab("diff", model, other, "--json")
    assert (report["same"], report["stop_tokens"]) == (False, [[2], [2, 267]])
    assert [difference["id"] for difference in report["differences"]] == [263, 267]
    assert "2 ids differ" in vocab("diff", model, other, "--exit-code", status=1)


def test_export_reproduces_llama2_bin(vocab, test_data, tmp_path):
    folder = test_data / "tokenizers"
    vocab("export", folder / "llama2.model", tmp_path / "out.bin")
    assert (tmp_path / "out.bin").read_bytes() == (folder / "llama2.bin").read_bytes()


def encode_as_llama2c(content, text):
    """Merges the best-scoring neighbours until none is left."""
    tokens, position = {}, 4
    for token in range(len(content)):
        if position < len(content):
            score, length = struct.unpack_from("<fI", content, position)
            position += 8 + length
            tokens[content[position - length : position].decode()] = score, token
    parts = list(text)
    while True:
        pairs = [(tokens.get(parts[i] + parts[i + 1]), i) for i in range(len(parts) - 1)]
        scored = [(found[0], -i) for found, i in pairs if found and found[0] > -1e10]
        if not scored:
            return [tokens[part][1] for part in parts]
        i = -max(scored)[1]
        parts[i : i + 2] = [parts[i] + parts[i + 1]]


def test_export_keeps_the_merge_order_of_a_tokenizer_json(vocab, mistral_files, tmp_path):
    from transformers import LlamaTokenizer

    (tmp_path / "tokenizer.model").symlink_to(mistral_files / "tokenizer.model.v1")
    tokenizer = LlamaTokenizer.from_pretrained(tmp_path)
    source, target = tmp_path / "converted.json", tmp_path / "out.bin"
    tokenizer.backend_tokenizer.save(str(source))
    assert vocab("export", source, target, "--json")["tokens"] == 32000
    assert Vocabulary.load(target).fingerprint == Vocabulary.load(tmp_path).fingerprint
    text = "Internationalization,     as understood in 1984, is unquestionably straightforward."
    expected = tokenizer.encode(text, add_special_tokens=False)
    assert encode_as_llama2c(target.read_bytes(), f" {text}") == expected


def test_export_goes_by_merges_and_not_by_ids(vocab, tmp_path):
    document = files.tokenizer_json(special=["<go>"])
    document["model"]["merges"] = ["b c", "a b"]
    printed = vocab("export", write(tmp_path / "a.json", document), tmp_path / "out.bin")
    assert "adapt its constants" in printed
    tokens = encode_as_llama2c((tmp_path / "out.bin").read_bytes(), "abc ab")
    assert [files.PIECES[token] for token in tokens] == ["a", "bc", "▁", "ab"]


def test_errors_take_one_line(vocab, model, tmp_path):
    byte_level = write(tmp_path / "tekken", files.tekken())
    for arguments, cause in [
        (["show", tmp_path / "absent"], "no file or folder"),
        (["show", model, 999], "not a token id"),
        (["export", byte_level, tmp_path / "out.bin"], "SentencePiece-style"),
        (["export", model, tmp_path / "absent" / "out.bin"], "No such file"),
        (["export", model, model], "the tokenizer itself"),
    ]:
        (line,) = vocab(*arguments, status=2).splitlines()
        assert line.startswith("guided: error: ") and cause in line
    assert not (tmp_path / "out.bin").exists()


def test_a_terminal_without_unicode(mistral_files):
    command = [
        "-m",
        "guided",
        "vocab",
        "show",
        mistral_files / "tokenizer.model.v1",
        "--text",
        "日",
    ]
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stdout:
        environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
        subprocess.run([sys.executable, *command], env=environment, stdout=stdout, check=True)
        stdout.write(b"END")
        stdout.flush()
        text = b""
        while not text.endswith(b"END"):
            text += shown.read(4096)
    assert b"\\u65e5" in text


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "guided", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "vocab" in result.stdout and "argparse" in imported
    assert imported.isdisjoint({"numba", "torch"})


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"guided {version('guided-decoding')}\n"
