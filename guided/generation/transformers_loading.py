"""Finds a transformers model and its tokenizer, and a device for them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from guided.errors import UsageError
from guided.extras import require


def load_pretrained(
    name_or_folder: str | os.PathLike[str], device: Any, dtype: Any, revision: str | None
) -> tuple[Any, Any]:
    name = os.fspath(name_or_folder)
    device = _checked_device(device)
    if dtype is None:  # most CPUs only emulate the half precision that weights are saved in
        dtype = torch.float32 if device.type == "cpu" else "auto"
    elif dtype != "auto" and not isinstance(getattr(torch, str(dtype), dtype), torch.dtype):
        raise UsageError(f"{dtype!r} is not a dtype; use float32, bfloat16, float16 or auto")
    with _explained(f"the model {name!r}"):
        config = transformers.AutoConfig.from_pretrained(name, revision=revision)
        kind: Any = (
            transformers.AutoModelForSeq2SeqLM
            if config.is_encoder_decoder
            else transformers.AutoModelForCausalLM
        )
        model = kind.from_pretrained(name, revision=revision, dtype=dtype)
    return model.to(device), load_tokenizer(name, revision)


def load_tokenizer(name_or_folder: str | os.PathLike[str], revision: str | None = None) -> Any:
    name = os.fspath(name_or_folder)
    with _explained(f"the tokenizer of {name!r}"):
        if file := _mistral_file(Path(name)):
            require("mistral_common", extra="mistral")
            from transformers.tokenization_mistral_common import MistralCommonBackend

            return MistralCommonBackend(file)
        return transformers.AutoTokenizer.from_pretrained(name, revision=revision)


def _mistral_file(path: Path) -> Path | None:
    """One of Mistral's own files, by itself or as a folder's only tokenizer."""
    if (path / "tokenizer.json").is_file():
        return None
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    found = [file for file in files if file.match("tekken*.json") or file.match("*.model.v[0-9]*")]
    return found[-1] if found and found[-1].is_file() else None


def _checked_device(device: Any) -> torch.device:
    if device is None:
        device = (
            torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
        )
    try:
        return torch.empty(0, device="cpu" if device is None else device).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise UsageError(
            f"the device {device!r} cannot be used ({_first_line(error)}); "
            "leave it out to get a GPU where there is one"
        ) from error


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each reader of weights and tokenizers has errors of its own
        raise UsageError(
            f"cannot load {what}; give a hub name, or a folder written by save_pretrained "
            f"({_first_line(error)})"
        ) from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
