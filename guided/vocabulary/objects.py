"""Reads live tokenizers. They are known by their attributes, so that no library is imported."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from guided.errors import VocabularyError
from guided.vocabulary.description import Settings
from guided.vocabulary.files import blaming, read_content
from guided.vocabulary.formats.ranks import describe_ranks
from guided.vocabulary.formats.sentencepiece import read_sentencepiece
from guided.vocabulary.roles import build_table
from guided.vocabulary.settings import MODEL_FILES, SPECIAL_ROLES, add_config, read_settings
from guided.vocabulary.table import TokenTable

# Where transformers, vLLM, mistral-common and llama-models keep the tokenizer that they wrap.
_INNER = ["backend_tokenizer", "instruct_tokenizer", "tokenizer", "model", "_model"]
_MAX_WRAPPERS = 6


def read_object(tokenizer: Any) -> TokenTable:
    label = type(tokenizer).__name__
    with blaming(label):
        settings = _declared(tokenizer)
        for layer in _layers(tokenizer):
            if isinstance(name := getattr(layer, "name_or_path", None), str) and name:
                label = name
                for folder in _local_folders(name):
                    read_settings(folder, MODEL_FILES, settings)
            if (table := _read_layer(layer, settings, label)) is not None:
                return table
        raise VocabularyError(
            "the bytes of its tokens are not known; give a tokenizer's file, folder or hub name, "
            "a tokenizer from transformers, tokenizers, mistral-common, sentencepiece or "
            "tiktoken, or use Vocabulary.from_bytes"
        )


def signature(tokenizer: Any) -> object:
    """Changes when the object is given new tokens, new special tokens or a new template."""
    with blaming(type(tokenizer).__name__):
        added = [
            len(layer.get_added_tokens_decoder())
            if hasattr(layer, "get_added_tokens_decoder")
            else hash(layer.to_str())  # tokenizers 1 has no cheaper way to ask
            for layer in _layers(tokenizer)
            if _is_from_tokenizers(layer)
        ]
        return added, _declared(tokenizer)


def _is_from_tokenizers(layer: Any) -> bool:
    return hasattr(layer, "to_str") and hasattr(layer, "add_special_tokens")


def _layers(tokenizer: Any) -> Iterator[Any]:
    for _ in range(_MAX_WRAPPERS):
        yield tokenizer
        inner = (getattr(tokenizer, attribute, None) for attribute in _INNER)
        if (tokenizer := next((layer for layer in inner if layer is not None), None)) is None:
            return


def _declared(tokenizer: Any) -> Settings:
    settings, layers = Settings(), list(_layers(tokenizer))
    if any(hasattr(layer, "instruct_tokenizer") for layer in layers):
        return settings  # wrappers add nothing to mistral-common's account, and raise if asked
    for layer in layers:
        if hasattr(layer, "added_tokens_decoder") and hasattr(layer, "special_tokens_map"):
            config = {role: layer.special_tokens_map.get(role) for role in SPECIAL_ROLES}
            config["extra_special_tokens"] = layer.all_special_tokens
            add_config(config | {"chat_template": layer.chat_template}, settings)
        elif isinstance(stops := getattr(layer, "stop_tokens", None), list | tuple | set):
            add_config({"eos_token_id": sorted(stops)}, settings)
    return settings


def _local_folders(name: str) -> set[Path]:
    """Where the files of a model lie, if they are here. A live tokenizer fetches nothing."""
    if Path(name).is_dir():
        return {Path(name)}
    with suppress(ImportError, ValueError):
        from huggingface_hub import try_to_load_from_cache

        paths = [try_to_load_from_cache(name, file_name) for file_name in MODEL_FILES]
        return {Path(path).parent for path in paths if isinstance(path, str)}
    return set()


def _read_layer(layer: Any, settings: Settings, label: str) -> TokenTable | None:
    if _is_from_tokenizers(layer):
        return read_content(layer.to_str().encode(), settings, label)
    if hasattr(layer, "get_added_tokens_decoder"):
        raise VocabularyError("it hides its decoder; give the Tokenizer that it was compiled from")
    if hasattr(layer, "serialized_model_proto"):  # sentencepiece
        return read_content(layer.serialized_model_proto(), settings, label)
    if hasattr(layer, "sp_model") and hasattr(layer, "added_tokens_decoder"):
        numbering = layer.convert_ids_to_tokens(list(range(len(layer))))
        description = read_sentencepiece(layer.sp_model.serialized_model_proto(), numbering)
        added = layer.added_tokens_decoder
        description.controls.update((t, str(entry)) for t, entry in added.items() if entry.special)
    elif hasattr(layer, "id_to_byte_piece"):  # tekken; its inner encoding lacks the offset
        offset, encoding = layer.num_special_tokens, layer._model
        description = describe_ranks(
            {rank + offset: spelling for spelling, rank in encoding._mergeable_ranks.items()},
            {token: layer.id_to_piece(token) for token in range(offset)},
            encoding._pat_str,
        )
        description.stop_ids = [layer.eos_id]
    elif hasattr(layer, "_mergeable_ranks"):  # tiktoken documents these three attributes
        description = describe_ranks(
            {rank: spelling for spelling, rank in layer._mergeable_ranks.items()},
            {token: name for name, token in layer._special_tokens.items()},
            layer._pat_str,
        )
    else:
        return None
    return build_table(description, settings)
