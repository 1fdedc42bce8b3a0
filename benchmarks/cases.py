"""The public test sets, as constraints with texts to accept and to reject."""

import argparse
import json
import os
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import guided

SETS = {
    "maskbench": "maskbench.tar.xz",
    "regexes": "regexes.jsonl",
    "suite": "schema-suite.jsonl",
    "faults": "reported-faults.jsonl",
}
TEKKEN = Path(str(files("mistral_common") / "data" / "tekken_240911.json"))


@dataclass
class Case:
    id: str
    kind: str
    """`regex`, `json_schema`, `lark` or `gbnf`."""
    constraint: Any
    accept: list[str]
    reject: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)


@cache
def tekken() -> guided.Vocabulary:
    return guided.Vocabulary.load(TEKKEN)


def add_case_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sample", type=int, metavar="N", help="only N cases, always the same")
    parser.add_argument("--part", choices=["tune", "report"], help="one fixed half of the set")
    parser.add_argument("--only", metavar="TEXT", default="", help="cases whose id holds TEXT")


def data_folder() -> Path:
    if not (folder := os.environ.get("GUIDED_TEST_DATA")):
        raise SystemExit("set GUIDED_TEST_DATA to the folder of the public test data")
    return Path(folder)


def chosen_cases(name: str, args: argparse.Namespace) -> list[Case]:
    """In an order that is fixed but shuffled, so that any beginning is a fair sample."""
    rows = [
        (digest, case_id, row)
        for case_id, row in _rows(data_folder() / SETS[name])
        if args.only in case_id
        and args.part in (None, ("tune", "report")[(digest := zlib.crc32(case_id.encode())) % 2])
    ]
    return [_case(case_id, json.loads(row)) for _, case_id, row in sorted(rows)[: args.sample]]


def _rows(path: Path) -> Iterator[tuple[str, bytes]]:
    if path.suffix == ".jsonl":
        yield from ((json.loads(row)["id"], row) for row in path.read_bytes().splitlines())
        return
    with tarfile.open(path, "r|xz") as archive:
        for member in archive:
            if file := archive.extractfile(member):
                yield Path(member.name).stem, file.read()


def _case(case_id: str, row: dict[str, Any]) -> Case:
    if "tests" not in row:
        fields = (row[name] for name in ("kind", "constraint", "accept", "reject"))
        return Case(case_id, *fields, row.get("options", {}))
    case = Case(case_id, "json_schema", row["schema"], [])
    for test in row["tests"]:
        texts = case.accept if test["valid"] else case.reject
        texts.append(json.dumps(test["data"], ensure_ascii=False))
    return case
