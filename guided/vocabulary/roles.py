"""Decides which tokens are text, which are control tokens, and which stop generation.

Flags mislead: some end-of-turn tokens are flagged as text. So do names: `</s>` is an ordinary
learnt token in Qwen2. A name therefore counts only for a token that was put in by hand.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from guided.errors import VocabularyError
from guided.vocabulary.description import Description, Settings
from guided.vocabulary.table import TokenTable, list_by_id, pack
from guided.vocabulary.templates import turn_closers

_END_OF_TURN = {
    "<|eot_id|>", "<|eom_id|>", "<|eot|>", "<|eom|>", "<|end_of_text|>",  # Llama 3 and 4
    "<EOT>", "▁<EOT>", "[EOT]",  # Code Llama, Kimi
    "<|im_end|>", "<|end|>", "<|end_of_turn|>", "<|END_OF_TURN_TOKEN|>", "<end_of_utterance>",
    "<end_of_turn>", "<turn|>", "<|tool_response>",  # Gemma
    "<|return|>", "<|call|>",  # Harmony
}  # fmt: skip
# A chat model may keep one of these from its base model, and no longer stop on it.
_END_OF_TEXT = {"</s>", "<eos>", "[EOS]", "<|endoftext|>", "<｜end▁of▁sentence｜>"}

# Added tokens such as `<think>` or `<table>` stay text: hosts print them, and parsers expect that.
_MARKER = re.compile(r"<[|｜][\w▁.:/-]+[|｜]>|<(?:pad|unk|s|bos|mask)>|\[PAD\d*\]")
_SPARE_SLOT = re.compile(rb"<unused\d+>|\[PAD\d+\]")


def build_table(description: Description, settings: Settings) -> TokenTable:
    spellings, added = _with_added(description, settings.added)
    names = dict(description.controls)
    names.update((token, name) for token, name in added.items() if _is_marker(name))
    for token, spelling in enumerate(spellings):
        if spelling and spelling[0] in b"<[" and _SPARE_SLOT.fullmatch(spelling):
            names.setdefault(token, spelling.decode())

    ids = {name: token for token, name in (added | names).items()}
    declared = {t for t in description.stop_ids + settings.stop_ids if 0 <= t < len(spellings)}
    for role, name in settings.special_names:
        if name not in ids and name.encode() in spellings:
            ids[name] = spellings.index(name.encode())
        if name in ids:
            names[ids[name]] = name
            if role == "eos_token":
                declared.add(ids[name])

    stops = declared | _stops_by_name(
        ids, end_of_text=description.declares_one_stop or not declared
    )
    labels = {token: name for name, token in ids.items()}
    variables = {
        "bos_token": description.bos_name,
        "eos_token": labels.get(min(declared, default=-1), ""),
        **dict(settings.special_names),
    }
    for template in dict.fromkeys(description.chat_templates + settings.chat_templates):
        closers = [ids[name] for name in turn_closers(template, ids, variables)]
        if stops.isdisjoint(closers):
            # A control token is the likelier end: `</answer>` may come before it.
            stops.update(sorted(closers, key=lambda token: token not in names)[:1])

    # A stop token that was flagged as text is known by that text.
    for token in stops - names.keys():
        names[token] = labels.get(token) or (spellings[token] or b"").decode(errors="replace")

    return TokenTable(
        *pack(_without(spellings, names)),
        names,
        tuple(sorted(stops)),
        description.dummy_space,
        description.open_ended,
        description.encoder,
    )


def overrule(
    table: TokenTable, stop_tokens: list[int] | None, ids: Mapping[str, int]
) -> TokenTable:
    """Applies the caller's word: these stop tokens instead, and these control `ids` besides."""
    if stop_tokens is None:
        stops = {*table.stop_tokens, *_stops_by_name(ids, end_of_text=not table.stop_tokens)}
    else:
        stops = set(stop_tokens)
    new_ids = [*ids.values(), *(stops if table.open_ended else ())]
    spellings = list_by_id(dict.fromkeys(new_ids) | dict(enumerate(table.spellings())))
    for token in stops:
        if not 0 <= token < len(spellings):
            raise VocabularyError(
                f"stop token {token} is not in the vocabulary, "
                f"whose ids are 0 to {len(spellings) - 1}"
            )
    names = {**table.names, **{token: name for name, token in ids.items()}}
    data, offsets = pack(_without(spellings, {*names, *stops}))
    return replace(
        table,
        data=data,
        offsets=offsets,
        names=names,
        stop_tokens=tuple(sorted(stops)),
        open_ended=False,
    )


def _with_added(
    description: Description, more: Mapping[int, str]
) -> tuple[list[bytes | None], dict[int, str]]:
    """A model's settings may add tokens that its tokenizer's file lacks."""
    spellings, known = description.spellings, len(description.spellings)
    new = {token: name for token, name in more.items() if token >= known}
    if new:
        spellings = list_by_id(dict(enumerate(spellings)) | {t: n.encode() for t, n in new.items()})
    return spellings, description.added | new


def _is_marker(name: str) -> bool:
    return name in _END_OF_TURN or name in _END_OF_TEXT or bool(_MARKER.fullmatch(name))


def _stops_by_name(ids: Mapping[str, int], *, end_of_text: bool) -> set[int]:
    names = ids.keys() & (_END_OF_TURN | _END_OF_TEXT if end_of_text else _END_OF_TURN)
    if "<|return|>" in ids:
        names.discard("<|end|>")  # in Harmony it closes one channel, and the turn goes on
    return {ids[name] for name in names}


def _without(spellings: list[bytes | None], tokens: Iterable[int]) -> list[bytes | None]:
    text = list(spellings)
    for token in tokens:
        text[token] = None
    return text
