"""Asks a chat template which tokens close the assistant's turn."""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any

_ANSWER = "f3a9 answer 9a3f"
_CONVERSATION = [
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": _ANSWER},
    {"role": "user", "content": "Thanks"},
]
# transformers' own tag, which marks the assistant's words for training and prints nothing.
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*(?:end)?)generation(?=\s*[-+]?%\})")


def name_pattern(names: Iterable[str]) -> re.Pattern[str]:
    """Captures any one of the names, the longest where several fit."""
    longest_first = sorted(filter(str.strip, names), key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")


def turn_closers(template: str, names: Iterable[str], variables: Mapping[str, str]) -> list[str]:
    """The names that follow an answer, whether or not the conversation goes on after it."""
    try:
        render = _environment().from_string(_GENERATION_TAG.sub(r"\1with", template)).render
        texts = [
            render(variables, messages=messages, add_generation_prompt=False, tools=None)
            for messages in (_CONVERSATION[:2], _CONVERSATION)
        ]
    except Exception:  # a template is a foreign program, and one that fails declares nothing
        return []
    endings = [text.partition(_ANSWER)[2] for text in texts]
    pattern = name_pattern(name for name in names if name in endings[0])
    pairs = zip(*map(pattern.findall, endings), strict=False)
    return [name for name, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]


def _environment() -> Any:
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = lambda value, **_: json.dumps(value)
    environment.globals["strftime_now"] = lambda _: ""
    return environment
