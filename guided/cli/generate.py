"""`guided generate`: a model's valid answer to a prompt, or to each prompt in a file."""

import argparse
import json
import sys
from collections.abc import Iterable
from typing import Any

import guided
from guided.cli.constraint_options import add_constraint_options, constraint_from
from guided.cli.files import read_text, with_plain_newlines
from guided.cli.tables import result_json
from guided.errors import UsageError
from guided.extras import require


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "generate",
        help="answer a prompt, or a file of prompts, under a constraint",
        description="Runs a transformers model under a constraint. On a terminal the answer "
        "appears as it is written.",
    )
    parser.add_argument("model", metavar="MODEL", help="a hub name or a folder")
    # With nargs="?", Python 3.11 would not find a prompt that comes after an option.
    parser.add_argument("prompt", metavar="[PROMPT]", help="the text to continue").required = False
    parser.add_argument(
        "--prompts",
        metavar="FILE",
        help="JSON Lines, or - for standard input: on each line a string, a list of chat "
        'messages, or an object with "prompt" or "messages"',
    )
    parser.add_argument("--chat", action="store_true", help="send text prompts as user messages")
    parser.add_argument("--json", action="store_true", help="print one JSON object per answer")
    add_constraint_options(parser)
    group = parser.add_argument_group("generation")
    group.add_argument("--max-tokens", type=int, metavar="N", help="the answer's token budget")
    group.add_argument("--temperature", type=float, metavar="T", help="default: 0, greedy")
    group.add_argument("--top-p", type=float, metavar="P", help="default: 1")
    group.add_argument("--seed", type=int, metavar="N", help="makes sampling repeatable")
    group.add_argument(
        "--stop", action="append", metavar="TEXT", help="end free text here; may be repeated"
    )
    group.add_argument("--batch-size", type=int, metavar="N", help="prompts run at once")
    group = parser.add_argument_group("model")
    group.add_argument("--device", help="default: a GPU where there is one")
    group.add_argument("--dtype", help="default: float32 on a CPU, else the weights' own")
    group.add_argument("--revision", help="a branch, tag or commit on the hub")
    parser.set_defaults(run=_generate)


def _generate(args: argparse.Namespace) -> None:
    if (args.prompt is None) == (args.prompts is None):
        raise UsageError("give either a PROMPT or --prompts FILE")
    constraint = constraint_from(args)
    prompts = [args.prompt] if args.prompts is None else _read_prompts(args.prompts)
    if args.chat:
        prompts = [[{"role": "user", "content": p}] if isinstance(p, str) else p for p in prompts]
    if not sys.stderr.isatty():
        require("transformers", extra="transformers").logging.disable_progress_bar()
    model = guided.Model.load(
        args.model, device=args.device, dtype=args.dtype, revision=args.revision
    )
    options = _given(args, "max_tokens", "temperature", "top_p", "seed", "stop")

    def report(result: "guided.Result") -> None:
        others = "reasoning", "tokens", "finish_reason"
        print(result_json(result, constraint, *others) if args.json else result.text, flush=True)

    if args.prompts is not None:
        options |= _given(args, "batch_size")
        results = model.generate_batch(prompts, constraint, on_result=report, **options)
    elif sys.stdout.isatty() and not args.json:
        results = [_print_stream(model.stream(prompts[0], constraint, **options))]
    else:
        results = [model.generate(prompts[0], constraint, **options)]
        report(results[0])
    if shaped := sum(result.finish_reason == "budget" for result in results):
        which = "the answer" if len(results) == 1 else f"{shaped} of {len(results)} answers"
        print(f"guided: the token budget ended {which}; see --max-tokens", file=sys.stderr)


def _given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def _print_stream(results: Iterable["guided.Result"]) -> "guided.Result":
    printed = 0
    for result in results:
        print(result.text[printed:], end="", flush=True)
        printed = len(result.text)
    print()
    return result


def _read_prompts(path: str) -> list[Any]:
    lines = with_plain_newlines(read_text(path)).split("\n")
    prompts = [_read_prompt(line, path, n) for n, line in enumerate(lines, 1) if line.strip()]
    if not prompts:
        raise UsageError(f"{path} holds no prompts; write one on each line, as JSON")
    return prompts


def _read_prompt(line: str, path: str, number: int) -> Any:
    from guided.generation.prompts import checked_prompt

    try:
        prompt = json.loads(line)
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{path} is not JSON Lines ({error.msg}); write each prompt on one line, as JSON",
            line=number,
            column=error.colno,
        ) from None
    except (RecursionError, ValueError):
        raise UsageError(f"{path} holds a value too large to be a prompt", line=number) from None
    if isinstance(prompt, dict):
        fields = [prompt[name] for name in ("prompt", "messages") if name in prompt]
        if len(fields) != 1:
            raise UsageError(
                f'an object in {path} needs either "prompt" or "messages"', line=number
            )
        prompt = fields[0]
    try:
        return checked_prompt(prompt)
    except UsageError as error:
        raise UsageError(f"{path}: {error.message}", line=number) from None
