"""Finds a tokenizer by its file, its folder or its name on the Hugging Face Hub."""

import os
import re
from pathlib import Path

from guided.errors import VocabularyError
from guided.extras import require
from guided.vocabulary.description import Settings
from guided.vocabulary.files import read_file
from guided.vocabulary.objects import read_object
from guided.vocabulary.settings import MODEL_FILES, TOKENIZER_FILES, read_settings
from guided.vocabulary.table import TokenTable

# Best first. A SentencePiece model may not have the model's numbering, so tokenizer.json wins.
_OWN_FILES = ["tokenizer.json", "tekken.json", "tokenizer.model", "spiece.model", "tiktoken.model"]
_OTHER_FILES = ["tekken*.json", "*.model.v*", "*.tiktoken", "tokenizer.bin"]
# These mean something only together with a class in transformers.
_PARTIAL_FILES = ["vocab.json", "vocab.txt", "sentencepiece.bpe.model"]
_SETTINGS_FILES = MODEL_FILES + TOKENIZER_FILES

_FILE_NAME = r".*\.(json|model(\.v\w+)?|gguf|bin|tiktoken)$"
_HUB_NAME = re.compile(rf"(?!{_FILE_NAME})(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


def read_location(location: str | os.PathLike[str]) -> TokenTable:
    path = Path(os.path.expanduser(location))
    if location and os.path.isdir(path):
        return _read_folder(path)
    if location and os.path.exists(path):
        return _read_beside_settings(path)
    if isinstance(location, str) and _HUB_NAME.fullmatch(location):
        return _read_folder(_download(location))
    raise VocabularyError(f"there is no file or folder {os.fspath(location)!r}")


def _read_beside_settings(path: Path) -> TokenTable:
    settings = Settings()
    # Under any other name, the file may have nothing to do with its neighbours.
    if path.name in _OWN_FILES:
        read_settings(path.parent, _SETTINGS_FILES, settings)
    return read_file(path, settings)


def _read_folder(folder: Path) -> TokenTable:
    for pattern in [*_OWN_FILES, *_OTHER_FILES, "*-00001-of-*.gguf", "*.gguf"]:
        match sorted(folder.glob(pattern)):
            case [path]:
                return _read_beside_settings(path)
            case [first, second, *_]:
                raise VocabularyError(
                    f"{folder} holds several tokenizers, such as {first.name} and {second.name}; "
                    "give the path of one"
                )
    if not any((folder / name).exists() for name in _PARTIAL_FILES):
        raise VocabularyError(f"{folder} holds no tokenizer, such as {' or '.join(_OWN_FILES[:3])}")
    transformers = require("transformers", extra="transformers")
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:  # transformers and tokenizers raise the base class too
        raise VocabularyError(f"transformers cannot read {folder}: {error}") from error
    return read_object(tokenizer)


def _download(name: str) -> Path:
    hub = require("huggingface_hub", extra="tokenizers")
    wanted = [*_OWN_FILES, *_OTHER_FILES, *_PARTIAL_FILES, "merges.txt", *_SETTINGS_FILES]
    try:
        return Path(hub.snapshot_download(name, allow_patterns=wanted))
    except Exception as error:  # its HTTP client's errors come through as they are
        reason = str(error).strip().partition("\n")[0]
        raise VocabularyError(
            f"{name!r} is no file or folder, and the Hugging Face Hub did not give it: {reason}"
        ) from error
