"""Calls among 100 real tools, in the Hermes format, beside llguidance."""

import argparse
import gc
import json
import time
from typing import Any

import guided
from benchmarks.cases import Case, add_case_options, chosen_cases
from benchmarks.engines import Guided, LLGuidance
from benchmarks.measure import measure
from benchmarks.report import print_comparison

_CALLS_PER_SET = 20
_PREAMBLE = "I can look that up for you, but I will need to call one of my tools first.\n"
_LLGUIDANCE_STARTS = {
    "auto": 'start: (lead_in call)* TEXT\nlead_in[lazy]: TEXT "<tool_call>"\nTEXT: /(.|\\n)*/',
    "required": 'start: "<tool_call>" call ("\\n"? "<tool_call>" call)*',
}


class GuidedTools(Guided):
    def compile(self, case: Case) -> Any:
        tools = guided.Tools(case.constraint, format="hermes", **case.options)
        return guided.compile(tools, self.vocabulary)


class LLGuidanceTools(LLGuidance):
    def compile(self, case: Case) -> Any:
        calls = " | ".join(
            json.dumps(f'{tool["name"]}", "arguments": ')
            + f" %json {json.dumps(tool['parameters'])}"
            for tool in case.constraint
        )
        grammar = (
            f"{_LLGUIDANCE_STARTS[case.options['choice']]}\n"
            f'call: "\\n"? "{{\\"name\\": \\"" ({calls}) "}}" "\\n"? "</tool_call>"'
        )
        return super().compile(Case(case.id, "lark", grammar, []))


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("tools", help="tool calls, with 100 tools to choose from")
    add_case_options(parser)
    parser.add_argument("--tools", type=int, default=100, help="in each set")
    parser.add_argument("--cpu-time", action="store_true", help="leave out time spent waiting")
    parser.set_defaults(run=_run, only="Glaive")


def _run(args: argparse.Namespace) -> None:
    clock = time.process_time_ns if args.cpu_time else time.perf_counter_ns
    engines = {"guided": GuidedTools(), "llguidance": LLGuidanceTools()}
    schemas = [case for case in chosen_cases("maskbench", args) if _is_plain_tool(case)]
    sets = [
        schemas[start : start + args.tools]
        for start in range(0, len(schemas) - args.tools + 1, args.tools)
    ]
    trivial = [Case("warm-up", "json_schema", {"type": "object"}, ["{}"])]
    for turn, choice in enumerate(_LLGUIDANCE_STARTS):
        print(f"choice={choice}: sets of {args.tools} tools, each met once\n")
        cases = [_tool_set(members, choice) for members in sets[turn::2]]
        outcomes = {}
        for name, engine in engines.items():
            measure(engine, _tool_set(trivial, choice))
            gc.freeze()  # as in `measure`: a full collection would fall on whoever allocates next
            outcomes[name] = [measure(engine, case, clock) for case in cases]
        print_comparison(outcomes)


def _is_plain_tool(case: Case) -> bool:
    """One tool that llguidance refuses would cost it the whole set."""
    text = json.dumps(case.constraint)
    refused = ('"oneOf"', '"dependencies"', '"not"', '"uniqueItems"', '"binary"')
    return bool(case.accept) and not any(keyword in text for keyword in refused)


def _tool_set(members: list[Case], choice: str) -> Case:
    tools = [
        {"name": member.id.rpartition("---")[2], "parameters": member.constraint}
        for member in members
    ]
    preamble = _PREAMBLE if choice == "auto" else ""
    texts = [
        f'{preamble}<tool_call>\n{{"name": "{tool["name"]}", "arguments": {member.accept[0]}}}'
        "\n</tool_call>"
        for tool, member in zip(tools[:_CALLS_PER_SET], members, strict=False)
    ]
    return Case(members[0].id, "tools", tools, texts, options={"choice": choice})
