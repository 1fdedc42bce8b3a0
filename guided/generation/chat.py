"""Chat messages to token ids, in the model's own format."""

import json
import re
import unicodedata
from collections.abc import Mapping
from itertools import count, groupby
from typing import Any

from guided.errors import UsageError
from guided.vocabulary import Vocabulary

Message = dict[str, Any]


def encode_mistral_chat(
    messages: list[Message], tools: list[dict[str, Any]], tokenizer: Any
) -> list[int]:
    ids = _mistral_ids(tokenizer, messages, tools)
    if tools and ids == _mistral_ids(tokenizer, messages, []):  # version 1 has no place for tools
        return _mistral_ids(tokenizer, _with_tools_described(messages, tools), [])
    return ids


def _mistral_ids(tokenizer: Any, messages: list[Message], tools: list[dict[str, Any]]) -> list[int]:
    from mistral_common.exceptions import MistralCommonException
    from mistral_common.protocol.instruct.request import ChatCompletionRequest

    try:
        request = ChatCompletionRequest.from_openai(
            messages=messages,
            tools=tools or None,
            continue_final_message=_is_prefilled(messages),
        )
        return list(tokenizer.encode_chat_completion(request).tokens)
    except (MistralCommonException, ValueError, KeyError) as error:
        raise UsageError(f"Mistral's chat format refuses these messages: {error}") from error


def encode_templated_chat(
    messages: list[Message], tools: list[dict[str, Any]], tokenizer: Any, vocabulary: Vocabulary
) -> list[int]:
    """The ids that transformers gives, except that only the template can write a control token.

    A template returns one string, in which its own markers and a user's look alike. So it runs a
    second time, on messages that cannot spell a marker, and the two runs are compared.
    """
    if _drops_calls(tokenizer, messages, tools):
        messages = [_with_calls_in_content(message) for message in messages]
    text = _render(tokenizer, messages, tools)
    if tools and text == _render(tokenizer, messages, []):  # the template has no place for tools
        messages, tools = _with_tools_described(messages, tools), []
        text = _render(tokenizer, messages, tools)
    ids: list[int] = tokenizer.encode(text, add_special_tokens=False)

    escape = _Escape(tokenizer, vocabulary, text)
    escaped_text = _render(tokenizer, escape.applied(messages), escape.applied(tools))
    if escaped_text == text:
        return ids
    escaped_ids = tokenizer.encode(escaped_text, add_special_tokens=False)
    if _control_tokens(ids, vocabulary) == _control_tokens(escaped_ids, vocabulary):
        return ids
    return escape.undone(escaped_ids)


class _Escape:
    """Writes the first character of each control token's name as letters and digits."""

    def __init__(self, tokenizer: Any, vocabulary: Vocabulary, text: str) -> None:
        self._vocabulary = vocabulary
        self._marker = next(marker for n in count() if (marker := f"zq{n}x") not in text)
        names = [
            added.content
            for token, added in tokenizer.added_tokens_decoder.items()
            if added.content and vocabulary.token_bytes(token) is None
        ]
        # Every such bracket goes, since a template may join two halves of a name. A letter cannot
        # go everywhere: templates compare roles and look up keys.
        openings = {name if name[0].isalnum() else name[0] for name in names}
        # A tokenizer's normalizer may make a bracket of its full-width or small form.
        openings |= {
            letter
            for letter in set(text)
            if not openings.isdisjoint(unicodedata.normalize("NFKC", letter))
        }
        self._openings = re.compile("|".join(map(re.escape, openings)) or "(?!)")

    def applied(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._openings.sub(
                lambda found: f"{self._marker}{ord(found[0][0]):06x}{found[0][1:]}", value
            )
        if isinstance(value, Mapping):
            return {self.applied(key): self.applied(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.applied(item) for item in value]
        return value

    def undone(self, escaped_ids: list[int]) -> list[int]:
        """Encodes again, as plain text, each run between control tokens that holds an escape."""
        vocabulary = self._vocabulary
        ids: list[int] = []
        for _, group in groupby(escaped_ids, lambda token: vocabulary.token_bytes(token) is None):
            run = list(group)
            text, escapes = re.subn(
                f"{self._marker}([0-9a-f]{{6}})",
                lambda found: chr(int(found[1], 16)),
                vocabulary.decode(run),
            )
            ids += vocabulary.encode(text) if escapes else run
        return ids


def _render(tokenizer: Any, messages: list[Message], tools: list[dict[str, Any]]) -> str:
    from jinja2 import TemplateError

    prefilled = _is_prefilled(messages)
    try:
        text: str = tokenizer.apply_chat_template(
            messages,
            tools=tools or None,
            add_generation_prompt=not prefilled,
            continue_final_message=prefilled,
            tokenize=False,
        )
    except (TemplateError, TypeError, ValueError) as error:
        raise UsageError(f"the model's chat template refuses these messages: {error}") from error
    return text


def _is_prefilled(messages: list[Message]) -> bool:
    return bool(messages[-1]["role"] == "assistant")


def _with_tools_described(messages: list[Message], tools: list[dict[str, Any]]) -> list[Message]:
    """In the first message, whatever its role: not every template takes a system message."""
    lines = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools)
    first, *rest = messages
    return [
        {**first, "content": f"You can call these tools:\n{lines}\n\n{first['content']}"},
        *rest,
    ]


def _drops_calls(tokenizer: Any, messages: list[Message], tools: list[dict[str, Any]]) -> bool:
    if not any(message.get("tool_calls") for message in messages):
        return False
    text = _render(tokenizer, messages, tools)
    try:
        return text == _render(tokenizer, list(map(_without_calls, messages)), tools)
    except UsageError:  # a template that misses the calls reads them
        return False


def _without_calls(message: Message) -> Message:
    return {key: value for key, value in message.items() if key != "tool_calls"}


def _with_calls_in_content(message: Message) -> Message:
    lines = [message["content"]] if message["content"] else []
    for call in message.get("tool_calls") or ():
        lines.append(json.dumps(call.get("function", call), ensure_ascii=False, default=dict))
    return {**_without_calls(message), "content": "\n".join(lines)}


def _control_tokens(ids: list[int], vocabulary: Vocabulary) -> list[int]:
    return [token for token in ids if vocabulary.token_bytes(token) is None]
