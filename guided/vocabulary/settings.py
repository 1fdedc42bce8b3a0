"""Reads what a model's configuration files declare about its tokens."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from guided.errors import VocabularyError
from guided.vocabulary.description import Settings

SPECIAL_ROLES = [f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]
MODEL_FILES = ["config.json", "generation_config.json"]
TOKENIZER_FILES = [
    "added_tokens.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
    "chat_template.json",
    "chat_template.jinja",
]


def read_settings(folder: Path, file_names: list[str], settings: Settings) -> None:
    for path in (folder / name for name in file_names):
        try:
            if not path.is_file():
                continue
            if path.suffix == ".jinja":
                settings.chat_templates.append(path.read_text(encoding="utf-8-sig"))
            elif path.name == "added_tokens.json":
                added = json.loads(path.read_bytes())
                settings.added.update((int(token), name) for name, token in added.items())
            else:
                add_config(json.loads(path.read_bytes()), settings)
        except (
            OSError,
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
            RecursionError,
        ) as error:
            raise VocabularyError(
                f"{path} cannot be read ({error}); mend it or download it again"
            ) from error


def add_config(config: Mapping[str, Any], settings: Settings) -> None:
    """Takes whichever of transformers' keys `config` has."""
    for part in (config, config.get("text_config") or {}):
        for token in _listed(part.get("eos_token_id")):
            if type(token) is not int:
                raise TypeError(f"eos_token_id must hold integers, not {token!r}")
            settings.stop_ids.append(token)
    for role in (*SPECIAL_ROLES, "additional_special_tokens", "extra_special_tokens"):
        value = config.get(role)
        if isinstance(value, dict) and "content" not in value:
            value = list(value.values())
        settings.special_names += [(role, _name(token)) for token in _listed(value)]
    for token, entry in (config.get("added_tokens_decoder") or {}).items():
        settings.added[int(token)] = _name(entry)
        if entry.get("special"):
            settings.special_names.append(("added_token", _name(entry)))
    templates = config.get("chat_template")
    for template in templates.values() if isinstance(templates, dict) else _listed(templates):
        settings.chat_templates.append(str(_field(template, "template")))


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _name(token: Any) -> str:
    return str(_field(token, "content"))


def _field(value: Any, key: str) -> Any:
    """Several things are written either bare or inside a record."""
    return value[key] if isinstance(value, dict) else value
