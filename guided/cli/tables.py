"""Results: a table for people, or JSON for scripts."""

import argparse
import json
from collections.abc import Iterable, Sequence

import guided


def print_report(
    args: argparse.Namespace, report: object, rows: Iterable[Sequence[object]]
) -> None:
    if args.json:
        print(json.dumps(report))
        return
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def result_json(result: "guided.Result", constraint: "guided.Constraint", *names: str) -> str:
    """One line with the text, the value, and the other fields that are named."""
    # A document goes in as it was written: a float cannot hold every number.
    is_json = isinstance(constraint, guided.JsonSchema)
    value = result.text.replace("\n", "") if is_json else json.dumps(result.value)
    others = "".join(f', "{name}": {json.dumps(getattr(result, name))}' for name in names)
    return f'{{"text": {json.dumps(result.text)}, "value": {value}{others}}}'
