"""Prompts to token ids. A plain prompt may name control tokens; a chat message never can."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from guided.constraints.base import Constraint
from guided.constraints.compose import Composite
from guided.constraints.tools import Tools
from guided.errors import UsageError
from guided.generation.chat import Message, encode_mistral_chat, encode_templated_chat
from guided.vocabulary import Vocabulary

Prompt = str | Sequence[Mapping[str, Any]]


def encode_prompt(
    prompt: Prompt, constraint: Constraint, tokenizer: Any, vocabulary: Vocabulary
) -> list[int]:
    """With no tokenizer the prompt is only checked."""
    prompt = checked_prompt(prompt)
    if tokenizer is None:
        return []
    if isinstance(prompt, str):
        return _encode_plain(prompt, tokenizer, vocabulary)
    tools = _tool_definitions(constraint)
    _check_data(tools, "a tool's definition")
    if mistral := _mistral_tokenizer(tokenizer):
        return encode_mistral_chat(prompt, tools, mistral)
    if not getattr(tokenizer, "chat_template", None):
        raise UsageError(
            "this model's tokenizer has no chat template; give the prompt as a string, "
            "or set tokenizer.chat_template"
        )
    return encode_templated_chat(prompt, tools, tokenizer, vocabulary)


def _encode_plain(text: str, tokenizer: Any, vocabulary: Vocabulary) -> list[int]:
    if mistral := _mistral_tokenizer(tokenizer):  # it reads no control names itself
        start = mistral.instruct_tokenizer.tokenizer.bos_id
        ids = [start, *_encode_by_vocabulary(text, vocabulary)]
    elif hasattr(tokenizer, "bos_token_id"):
        start = tokenizer.bos_token_id
        ids = tokenizer.encode(text) or ([] if start is None else [start])
    else:
        start, ids = None, _encode_by_vocabulary(text, vocabulary)
    if not ids:
        raise UsageError("the prompt is empty, and this model has no start token; give some text")
    # A prompt that spells its own start token does not get a second.
    return ids[1:] if ids[:2] == [start, start] else ids


def _encode_by_vocabulary(text: str, vocabulary: Vocabulary) -> list[int]:
    ids = vocabulary.encode_prompt(text)
    if vocabulary.dummy_space and ids and vocabulary.token_bytes(ids[0]) is not None:
        return vocabulary.encode_prompt(" " + text)
    return ids


def _mistral_tokenizer(tokenizer: Any) -> Any:
    """mistral-common's own object, which transformers and vLLM each wrap."""
    for inner in (tokenizer, getattr(tokenizer, "mistral", 0), getattr(tokenizer, "tokenizer", 0)):
        if hasattr(inner, "encode_chat_completion"):
            return inner
    return None


def _tool_definitions(constraint: Constraint) -> list[dict[str, Any]]:
    """Every tool that the constraint lets the model call, once, in the order given."""
    tools: dict[str, dict[str, Any]] = {}
    seen: set[int] = set()
    pending = [constraint]
    while pending:
        part = pending.pop()
        if isinstance(part, Tools):
            tools |= {tool["function"]["name"]: tool for tool in part.definitions}
        elif isinstance(part, Composite) and id(part) not in seen:
            seen.add(id(part))
            pending += reversed(part.parts)
    return list(tools.values())


def checked_prompt(prompt: object) -> str | list[Message]:
    """A string, or messages of JSON values whose every content is a string."""
    if isinstance(prompt, str):
        _check_encodable(prompt, "the prompt")
        return prompt
    if not isinstance(prompt, list | tuple) or not prompt:
        raise UsageError(
            'a prompt is a string or a list of messages such as {"role": "user", "content": "Hi"}, '
            f"not {prompt!r:.60}"
        )
    return [_checked_message(message, f"message {n}") for n, message in enumerate(prompt, 1)]


def _checked_message(message: object, name: str) -> Message:
    if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
        raise UsageError(
            f'{name} must be a dict with a "role" and a "content", not {message!r:.60}'
        )
    content, calls = message.get("content"), message.get("tool_calls") or []
    if content is None and calls:
        content = ""
    elif isinstance(content, list) and all(map(_is_text_part, content)):
        content = "".join(part["text"] for part in content)
    if not isinstance(content, str):
        raise UsageError(f'the "content" of {name} must be text, not {content!r:.60}')
    _check_encodable(content, name)
    checked = {**message, "content": content}
    _check_data(checked, name)
    if not isinstance(calls, list | tuple) or not all(isinstance(call, Mapping) for call in calls):
        raise UsageError(f'the "tool_calls" of {name} must be a list of dicts, not {calls!r:.60}')
    return checked


def _is_text_part(part: object) -> bool:
    return isinstance(part, Mapping) and isinstance(part.get("text"), str)


def _check_data(value: object, name: str) -> None:
    """A template also reads attributes, and the text inside an object could not be escaped."""
    try:
        json.dumps(value, ensure_ascii=False, default=_as_dict).encode()
    except UnicodeEncodeError:
        raise _lone_surrogate(name) from None
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(
            f"{name} must hold only dicts, lists, strings and numbers ({error}); convert the rest"
        ) from None


def _as_dict(value: object) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise TypeError(f"it holds a {type(value).__name__}")
    return dict(value)


def _check_encodable(text: str, name: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise _lone_surrogate(name, error.start) from None


def _lone_surrogate(name: str, offset: int | None = None) -> UsageError:
    return UsageError(
        f"{name} holds a lone surrogate, which no tokenizer reads; check its encoding",
        offset=offset,
    )
