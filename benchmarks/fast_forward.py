"""Output tokens a second with fast-forward, beside the same model under masks alone."""

import argparse
import json
import time
from functools import partial
from typing import Any

import guided
from benchmarks.report import print_table
from tests.support.json_oracle import is_valid

_FIELDS = {
    "customer_first_name": {"type": "string", "maxLength": 20},
    "customer_last_name": {"type": "string", "maxLength": 20},
    "shipping_address_city": {"type": "string", "maxLength": 20},
    "number_of_items": {"type": "integer", "minimum": 0, "maximum": 999},
    "payment_method": {"enum": ["card", "cash", "transfer"]},
    "is_gift_wrapped": {"type": "boolean"},
    "wants_express_delivery": {"type": "boolean"},
}
_SCHEMA = {
    "type": "object",
    "properties": _FIELDS,
    "required": list(_FIELDS),
    "additionalProperties": False,
}
_ORDERS = [
    "Maria Lopez of Madrid pays by card for 3 items, gift wrapped, by express.",
    "Send 12 items to Tom Baker in Leeds. He pays cash, and needs no wrapping or express.",
    "Aiko Tanaka, Osaka: one item, bank transfer, express delivery, no gift wrap.",
]
_MAX_TOKENS = 200


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("fast-forward", help="tokens a second on a key-heavy schema")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", metavar="NAME")
    parser.add_argument("--prompts", type=int, default=len(_ORDERS), metavar="N")
    parser.add_argument("--cpu-time", action="store_true", help="leave out time spent waiting")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from llguidance.hf import from_tokenizer

    from guided.generation.transformers_loading import load_pretrained

    network, tokenizer = load_pretrained(args.model, "cpu", None, None)
    model = guided.Model.wrap(network, tokenizer)
    drivers = {
        "guided": partial(_by_guided, model, True),
        "guided, masks alone": partial(_by_guided, model, False),
        "llguidance, masks alone": partial(
            _by_llguidance, network, tokenizer, from_tokenizer(tokenizer)
        ),
    }
    guided.compile({"type": "boolean"}, model.vocabulary)  # loads the kernels and the index
    network.generate(**tokenizer("Warm up.", return_tensors="pt"), max_new_tokens=2)

    clock = time.process_time if args.cpu_time else time.perf_counter
    tokens, seconds = dict.fromkeys(drivers, 0), dict.fromkeys(drivers, 0.0)
    for order in _ORDERS[: args.prompts]:
        chat = [{"role": "user", "content": f"Write this order as JSON: {order}"}]
        for name, drive in drivers.items():
            started = clock()
            output = drive(chat)
            seconds[name] += clock() - started
            tokens[name] += len(output)
            if not is_valid(_SCHEMA, text := tokenizer.decode(output)):
                raise SystemExit(f"{name} wrote an invalid output: {text!r}")
    rates = {name: tokens[name] / seconds[name] for name in drivers}
    baseline = rates["llguidance, masks alone"]
    print_table(
        ["driven by", "output tokens", "tokens a second", "times llguidance"],
        ([name, tokens[name], rate, rate / baseline] for name, rate in rates.items()),
    )


def _by_guided(model: guided.Model, fast_forward: bool, chat: list[Any]) -> list[int]:
    schema = guided.JsonSchema(_SCHEMA, whitespace="spaced")
    return model.generate(chat, schema, max_tokens=_MAX_TOKENS, fast_forward=fast_forward).tokens


def _by_llguidance(network: Any, tokenizer: Any, table: Any, chat: list[Any]) -> list[int]:
    import llguidance.numpy as masks
    from llguidance import LLMatcher

    spacing = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
    matcher = LLMatcher(table, LLMatcher.grammar_from_json_schema(json.dumps(_SCHEMA), spacing))
    bitmask = masks.allocate_token_bitmask(1, table.vocab_size)
    inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    start = inputs["input_ids"].shape[1]

    def processor(ids: Any, scores: Any) -> Any:
        if ids.shape[1] > start:
            matcher.consume_token(int(ids[0, -1]))
        masks.fill_next_token_bitmask(matcher, bitmask)
        masks.apply_token_bitmask_inplace(scores.numpy(), bitmask)
        return scores

    ids = network.generate(
        **inputs, logits_processor=[processor], do_sample=False, max_new_tokens=_MAX_TOKENS
    )
    return list(ids[0, start:-1].tolist())
