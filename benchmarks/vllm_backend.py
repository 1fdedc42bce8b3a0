"""A batch through vLLM's own backend classes, with no model. Run it in `.venv-vllm`."""

import argparse
import gc
import json
import os
import tempfile
import time
from collections import Counter
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from benchmarks.cases import TEKKEN, add_case_options, chosen_cases, tekken
from benchmarks.report import print_table

_PHASES = ("compile", "fill", "accept")

Request = tuple[str, list[int]]
"""A schema, and the tokens of a valid text."""


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("vllm", help="vLLM's backend classes; needs .venv-vllm")
    add_case_options(parser)
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--steps", type=int, default=100, help="the most tokens of each request")
    parser.set_defaults(run=_run, sample=600)


def _run(args: argparse.Namespace) -> None:
    os.environ.update(VLLM_NO_USAGE_STATS="1", VLLM_TARGET_DEVICE="cpu", GUIDED_VLLM="0")
    candidates = [
        (json.dumps(case.constraint), tekken().encode(case.accept[0])[: args.steps])
        for case in chosen_cases("maskbench", args)
        if case.accept
    ]
    backends = _backends()
    # Each backend meets each schema once, so all are timed first and compared afterwards.
    batches = [candidates[at : at + args.batch] for at in range(0, len(candidates), args.batch)]
    times = {
        name: [spent for batch in batches for spent in _serve(backend, batch)]
        for name, backend in backends.items()
    }
    served = [at for at, each in enumerate(zip(*times.values(), strict=True)) if all(each)]
    print(f"The first {len(served[: args.batch])} MaskBench schemas that every backend serves\n")
    _report({name: [spent[at] for at in served[: args.batch]] for name, spent in times.items()})
    print(f"{args.batch} requests that share one of those schemas, compiled before\n")
    batch = [candidates[served[0]]] * args.batch
    _report({name: _serve(backend, batch) for name, backend in backends.items()})


def _backends() -> dict[str, Any]:
    from vllm.config import StructuredOutputsConfig
    from vllm.tokenizers.mistral import MistralTokenizer
    from vllm.v1.structured_output.backend_guidance import GuidanceBackend
    from vllm.v1.structured_output.backend_xgrammar import XgrammarBackend

    from guided.integrations.vllm.backend import GuidedBackend

    with tempfile.TemporaryDirectory() as folder:
        os.symlink(TEKKEN, f"{folder}/tekken.json")
        tokenizer = MistralTokenizer.from_pretrained(folder)
    config = SimpleNamespace(
        structured_outputs_config=StructuredOutputsConfig(),
        model_config=None,
        speculative_config=None,
    )
    kinds = {"guided": GuidedBackend, "xgrammar": XgrammarBackend, "guidance": GuidanceBackend}
    backends = {name: kind(config, tokenizer, len(tekken())) for name, kind in kinds.items()}
    for backend in backends.values():
        _serve(backend, [('{"type": "boolean"}', tekken().encode("true"))])
    gc.freeze()
    return backends


def _serve(backend: Any, batch: list[Request]) -> list[Counter[str] | None]:
    """Each request's seconds by phase, or None if it was refused. They step side by side."""
    from vllm.v1.structured_output.backend_types import StructuredOutputOptions
    from vllm.v1.structured_output.utils import allocate_token_bitmask

    bitmask = allocate_token_bitmask(len(batch), backend.vocab_size)
    stop_tokens = set(tekken().stop_tokens)
    clock = time.perf_counter
    spent: list[Counter[str] | None] = [None] * len(batch)
    grammars = {}
    for row, (schema, _) in enumerate(batch):
        started = clock()
        with suppress(Exception):
            grammars[row] = backend.compile_grammar(
                StructuredOutputOptions.JSON, schema, stop_tokens
            )
            spent[row] = Counter(compile=clock() - started)
    for step in range(max(len(tokens) for _, tokens in batch)):
        for row, grammar in grammars.items():
            tokens, phases = batch[row][1][step : step + 1], spent[row]
            if not tokens or phases is None:
                continue
            started = clock()
            grammar.fill_bitmask(bitmask, row)
            filled = clock()
            is_accepted = grammar.accept_tokens("", tokens)
            phases.update(accept=clock() - filled, fill=filled - started)
            if not is_accepted:
                spent[row] = None
    return spent


def _report(times: dict[str, list[Any]]) -> None:
    totals = {name: sum(spent, Counter()) for name, spent in times.items()}
    fastest_peer = min(total.total() for name, total in totals.items() if name != "guided")
    print_table(
        ["backend", *(f"{phase} ms" for phase in _PHASES), "all ms", "ratio to the faster peer"],
        (
            [
                name,
                *(1e3 * total[p] for p in _PHASES),
                1e3 * total.total(),
                total.total() / fastest_peer,
            ]
            for name, total in totals.items()
        ),
    )
