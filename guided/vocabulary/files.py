"""Reads one tokenizer file, whatever it is called, and keeps the result in the store."""

import hashlib
import json
import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from guided import store
from guided.errors import VocabularyError
from guided.vocabulary.description import Description, Settings
from guided.vocabulary.formats import gguf, llama2c, ranks, sentencepiece, tekken, tokenizer_json
from guided.vocabulary.roles import build_table
from guided.vocabulary.table import TokenTable

_MAX_FILE_BYTES = 256 * 2**20
# The formats are loosely typed and nested, so a reader meets damage as any of these.
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
    struct.error,
)


def read_file(path: Path, settings: Settings) -> TokenTable:
    with blaming(str(path)):
        with path.open("rb") as file:
            if file.peek().startswith(gguf.MAGIC):
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as model:
                    content = model[: gguf.header_size(model)]
            elif len(content := file.read(_MAX_FILE_BYTES)) == _MAX_FILE_BYTES:
                raise VocabularyError("it is too large for a tokenizer; is it the model's weights?")
        return read_content(content, settings, str(path))


def read_content(content: bytes, settings: Settings, source: str) -> TokenTable:
    digest = hashlib.sha256(_readers_digest() + ascii(settings).encode())
    digest.update(content)
    key = f"vocabulary/{digest.hexdigest()}"
    if (table := TokenTable.from_arrays(store.load(key) or {})) is None:
        table = build_table(_describe(content), settings)
        description: store.Description = {
            "kind": "vocabulary",
            "vocabulary": table.fingerprint(),
            "tokens": len(table),
            "source": source,
        }
        store.save(key, table.to_arrays(), description)
    return table


@contextmanager
def blaming(source: str) -> Iterator[None]:
    """Turns any failure to read `source` into a VocabularyError that names it."""
    try:
        yield
    except VocabularyError as error:
        raise VocabularyError(f"{source}: {error}") from error.__cause__
    except OSError as error:
        raise VocabularyError(f"{source}: {error.strerror or error}") from error
    except _DAMAGE as error:
        detail = f"found no {error}" if isinstance(error, KeyError) else error
        raise VocabularyError(
            f"{source}: the tokenizer is damaged ({detail}); download or save it again"
        ) from error


@cache
def _readers_digest() -> bytes:
    """A stored table is good only for the code that made it."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).digest()


def _describe(content: bytes) -> Description:
    if content.startswith(gguf.MAGIC):
        return gguf.read_gguf(content)
    if llama2c.is_llama2c(content):
        return llama2c.read_llama2c(content)
    if re.match(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*\{", content):
        document = json.loads(content)
        if isinstance(document.get("model"), dict):
            return tokenizer_json.read_tokenizer_json(document)
        if isinstance(document.get("config"), dict) and "vocab" in document:
            return tekken.read_tekken(document)
        raise VocabularyError("this JSON is neither tokenizer.json nor tekken; load its folder")
    if sentencepiece.is_sentencepiece(content):
        return sentencepiece.read_sentencepiece(content)
    if ranks.is_ranks(content):
        return ranks.read_ranks(content)
    if content.startswith(b"version https://git-lfs"):
        raise VocabularyError("this is a Git LFS pointer; fetch the file with `git lfs pull`")
    problem = "this is not a tokenizer" if content else "the file is empty"
    raise VocabularyError(
        f"{problem}; expected tokenizer.json, tekken, a SentencePiece model, GGUF, "
        "tiktoken ranks or llama2.c's tokenizer.bin"
    )
