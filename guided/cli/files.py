"""Text files, as people save them."""

import json
import sys
from pathlib import Path

from guided.errors import UsageError


def read_text(path: str) -> str:
    """UTF-8, UTF-16 or UTF-32, less any byte-order mark. The path `-` is standard input."""
    data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise UsageError(
            f"{path} is not UTF-8 or UTF-16 text; save it as UTF-8",
            line=data.count(b"\n", 0, error.start) + 1,
        ) from None


def with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
