"""Results: a table for people, or JSON for scripts."""

import argparse
import json
from collections.abc import Iterable, Sequence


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
