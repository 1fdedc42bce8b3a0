"""Inputs unlike the test sets, each small and large, in a new process so that memory shows."""

import argparse
import json
import multiprocessing
import os
import random
import string
import tempfile
import time
from array import array
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import guided
from benchmarks.cases import TEKKEN, data_folder, tekken
from benchmarks.memory import peak_bytes
from benchmarks.report import print_table

_SENTENCES = {
    "English": "The ferry left at dawn, and the harbour was quiet again. ",
    "non-English": "渡し船は夜明けに出た。Паром ушёл на рассвете. غادرت العبّارة عند الفجر ⛴️ ",
}

Job = tuple[Any, str]
"""A constraint, and a text that meets it."""


def _words(count: int) -> list[str]:
    draw = random.Random(count)
    stems = ("".join(draw.choices(string.ascii_lowercase, k=7)) for _ in range(count))
    return [f"{stem}_{number}" for number, stem in enumerate(stems)]


def _prose(language: str, length: int) -> str:
    sentence = _SENTENCES[language]
    return (sentence * (length // len(sentence) + 1))[:length]


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _text(language: str, length: int) -> Job:
    return {"type": "string"}, _dumps(_prose(language, length))


def _near_max_length(length: int) -> Job:
    return {"type": "string", "maxLength": length}, _dumps(_prose("English", length - 1))


def _choice(count: int) -> Job:
    words = _words(count)
    return guided.Choice(words), words[count // 2]


def _optional_keys(key_order: str, count: int) -> Job:
    keys = _words(count)
    schema = {"type": "object", "properties": {key: {"type": "integer"} for key in keys}}
    written = keys[:: 2 if key_order == "schema" else -2]
    return guided.JsonSchema(schema, key_order=key_order), _dumps(dict.fromkeys(written, 1))


def _free_keys(count: int) -> Job:
    schema = {"type": "object", "additionalProperties": {"type": "integer"}}
    return schema, _dumps(dict.fromkeys(_words(count), 1))


def _pydantic_class(count: int) -> Job:
    from datetime import date

    from pydantic import create_model

    kinds = [(str, "text"), (int, 7), (list[float], [0.5]), (date | None, "2030-05-06")]
    fields = {key: kinds[number % len(kinds)] for number, key in enumerate(_words(count))}
    model = create_model("Form", **{key: (kind, ...) for key, (kind, _) in fields.items()})
    return model, _dumps({key: value for key, (_, value) in fields.items()})


def _records(count: int) -> Job:
    fields = {"id": {"type": "integer"}, "note": {"type": "string"}}
    item = {"type": "object", "properties": fields, "required": list(fields)}
    rows = [{"id": number, "note": _prose("English", 20 + number % 30)} for number in range(count)]
    return {"type": "array", "items": item}, _dumps(rows)


def _steps(
    job: Callable[[int], Job], size: int, mode: str = "", tokenizer: Any = None
) -> list[Any]:
    vocabulary = guided.Vocabulary.load(tokenizer) if tokenizer else tekken()
    bitmask = guided.new_bitmask(1, len(vocabulary))
    guided.compile({"type": "boolean"}, vocabulary).matcher().fill_mask(bitmask)
    constraint, text = job(size)
    tokens = vocabulary.encode(text)
    started = time.perf_counter_ns()
    guide = guided.compile(constraint, vocabulary)
    # A budget that the text all but fills, so that the last masks are narrowed.
    matcher = guide.matcher(max_tokens=len(tokens) + 4 if mode == "budget" else None)
    matcher.fill_mask(bitmask)
    first_mask = time.perf_counter_ns() - started
    steps = array("q")
    for token in tokens:
        started = time.perf_counter_ns()
        if mode == "fork":
            matcher = matcher.fork()
        elif mode == "rollback":
            matcher.advance(token)
            matcher.rollback(1)
        matcher.fill_mask(bitmask)
        if not matcher.advance(token):
            raise AssertionError(f"token {len(steps)} of a valid text was refused")
        steps.append(time.perf_counter_ns() - started)
    mean = sum(steps) / len(steps)
    return [first_mask / 1e6, len(steps), mean / 1e3, max(steps) / 1e3, peak_bytes() / 1e6]


_JOBS: dict[str, tuple[Callable[[int], list[Any]], int]] = {
    "English characters": (partial(_steps, partial(_text, "English")), 10_000),
    "non-English characters": (partial(_steps, partial(_text, "non-English")), 10_000),
    "characters near maxLength": (partial(_steps, _near_max_length), 80_000),
    "choices": (partial(_steps, _choice), 10_000),
    "optional keys": (partial(_steps, partial(_optional_keys, "schema")), 1_000),
    "optional keys, any order": (partial(_steps, partial(_optional_keys, "any")), 1_000),
    "free keys": (partial(_steps, _free_keys), 1_000),
    "pydantic fields": (partial(_steps, _pydantic_class), 200),
    "records": (partial(_steps, _records), 1_000),
    "records, with a budget": (partial(_steps, _records, mode="budget"), 1_000),
    "records, rolled back each step": (partial(_steps, _records, mode="rollback"), 1_000),
    "records, forked each step": (partial(_steps, _records, mode="fork"), 1_000),
}
"""What is counted, the job, and its larger size."""


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("wide", help="unusual inputs at two sizes, with peak memory")
    parser.add_argument("--only", metavar="TEXT", default="", help="jobs whose name holds TEXT")
    parser.set_defaults(run=_run_jobs)
    parser = subparsers.add_parser("tokenizers", help="loading each format, and vocabulary sizes")
    parser.add_argument("--only", metavar="TEXT", default="", help="files whose name holds TEXT")
    parser.set_defaults(run=_run_tokenizers)


_STEP_COLUMNS = ["first mask ms", "steps", "mean step µs", "slowest µs", "peak MB"]


def _in_new_process(call: Callable[..., list[Any]], *arguments: Any) -> list[Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(call, *arguments).result()


def _run_jobs(args: argparse.Namespace) -> None:
    rows = [
        [name, size, *_in_new_process(job, size)]
        for name, (job, large) in _JOBS.items()
        if args.only in name
        for size in (large // 10, large)
    ]
    print_table(["job", "size", *_STEP_COLUMNS], rows)


def _load(source: Any) -> list[Any]:
    load = guided.Vocabulary.load
    started = time.perf_counter()
    vocabulary = load(source)
    return [len(vocabulary), time.perf_counter() - started]


def _run_tokenizers(args: argparse.Namespace) -> None:
    folder = data_folder() / "tokenizers"
    sources = [
        *(TEKKEN, files("mistral_common") / "data" / "tokenizer.model.v1", folder / "llama2.bin"),
        *(folder / f"{name}.gguf" for name in ("llama-spm", "qwen2", "command-r")),
        "HuggingFaceTB/SmolLM2-135M-Instruct",
    ]
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        os.environ["GUIDED_CACHE_DIR"] = cache
        for source in (source for source in sources if args.only in str(source)):
            (size, first), (_, again) = (_in_new_process(_load, source) for _ in range(2))
            steps = _in_new_process(_steps, _records, 100, "", source)
            rows.append([Path(str(source)).name, size, first, again, *steps])
    print_table(["tokenizer", "tokens", "load s", "load again s", *_STEP_COLUMNS], rows)
