import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import guided
from guided import store
from guided.cli import main
from guided.engine import jit
from guided.engine.stored_index import index_key

PATTERN = r"[а-я]{2}[^а]{3}m[a-z]"
SHOW_MASKS = f"""
import sys, zlib, guided
guide = guided.compile(guided.Regex({PATTERN!r}), guided.Vocabulary.load(sys.argv[1]))
print("imported" if guide.engine.arena["notes"]["mask"][:9999].any() else "computed", end=" ")
matcher = guide.matcher()
while not matcher.is_finished:
    allowed = matcher.allowed_tokens()
    print(zlib.crc32(repr(allowed).encode()), end=" ")
    matcher.advance(allowed[-1])
"""


@pytest.fixture
def tokenizer(tekken, mistral_files, tmp_path, monkeypatch):
    """A tokenizer's path, with a cache that is empty but for the kernels."""
    jit.load()
    kernels = jit.cache_path()
    monkeypatch.setenv("GUIDED_CACHE_DIR", str(tmp_path))
    if kernels != jit.cache_path():
        shutil.copy(kernels, jit.cache_path())
    return str(mistral_files / "tekken_240911.json")


def masks_in_a_new_process(tokenizer):
    done = subprocess.run(
        [sys.executable, "-c", SHOW_MASKS, tokenizer], capture_output=True, text=True, check=True
    )
    assert "compiling" not in done.stderr
    return done.stdout.split()


def report(capsys, *arguments, status=0):
    assert main(["index", *arguments, "--json"]) == status
    return json.loads(capsys.readouterr().out)


def test_stored_masks_are_the_computed_ones(tokenizer, capsys, monkeypatch):
    source, *expected = masks_in_a_new_process(tokenizer)
    assert source == "computed"
    monkeypatch.setattr("guided.matching.stored_masks.COSTLY_SECONDS", 0)
    assert report(capsys, "build", tokenizer, "--regex", PATTERN)["masks"] > 5
    assert masks_in_a_new_process(tokenizer) == ["imported", *expected]

    kinds = {entry.get("kind") for entry in report(capsys, "show", tokenizer)["entries"]}
    assert {"index", "masks"} <= kinds
    assert report(capsys, "verify")["damaged"] == []
    assert report(capsys, "clear")["removed"] >= 3
    assert report(capsys, "list") == {"entries": []}


def test_a_wrong_index_is_a_miss(tokenizer, tekken):
    expected = masks_in_a_new_process(tokenizer)
    good = store.load(index_key(tekken))
    for wrong in (
        {**good, "order": np.full_like(good["order"], 2**30)},
        {**good, "tail_lengths": good["tail_lengths"][:-1]},
        {"other": np.zeros(3)},
    ):
        assert store.save(index_key(tekken), wrong, {})
        assert masks_in_a_new_process(tokenizer) == expected
        assert np.array_equal(store.load(index_key(tekken))["order"], good["order"])


@pytest.mark.parametrize(
    "damage", [lambda data: data[:5000], lambda data: data[:-99_999] + b"x" * 99_999]
)
def test_a_damaged_database_is_reported_and_rebuilt(tokenizer, tmp_path, capsys, damage):
    expected = masks_in_a_new_process(tokenizer)
    database = tmp_path / "store" / "cache.db"
    database.write_bytes(damage(database.read_bytes()))
    assert report(capsys, "verify", status=1)["damaged"]
    assert masks_in_a_new_process(tokenizer) == expected


def test_damaged_kernels_are_never_loaded(tokenizer, tmp_path):
    code, copy = jit.cache_path().read_bytes(), tmp_path / jit.cache_path().name
    for content, usable in ((code, True), (code[:-1], False), (code[:-1] + b"?", False)):
        copy.write_bytes(content)
        assert (jit._read(copy) is not None) == usable


def test_a_cache_that_cannot_be_written_is_one_line(tokenizer, tmp_path, capsys, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GUIDED_CACHE_DIR", str(tmp_path / "file"))
    assert guided.compile(guided.Regex("a"), guided.Vocabulary.load(tokenizer)).accepts("a")
    assert main(["index", "build", tokenizer]) == 2
    assert "GUIDED_CACHE_DIR" in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("command", ["list", "show", "verify"])
def test_a_cache_that_is_not_used_is_named(tmp_path, capsys, monkeypatch, command):
    monkeypatch.setenv("GUIDED_CACHE_DIR", str(tmp_path))
    main(["index", command])
    assert capsys.readouterr().err == ""
    (tmp_path / "store").chmod(0o770)
    main(["index", command])
    assert f"{tmp_path} is not used" in capsys.readouterr().err
