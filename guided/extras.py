"""Optional libraries, imported where they are used."""

from importlib import import_module
from typing import Any

from guided.errors import MissingExtraError


def require(module: str, *, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed; install guided-decoding with its [{extra}] extra, "
            f'for example: pip install ".[{extra}]"'
        ) from error
