"""Finds the tokenizer behind a source."""

import json
from pathlib import Path
from typing import Any

from guided.vocabulary.formats.tekken import read_tekken
from guided.vocabulary.table import TokenTable


def read_source(source: Any) -> TokenTable:
    return read_tekken(json.loads(Path(source).read_bytes()))
