"""Faults that users of other engines reported, and the public sets of schemas."""

import argparse
import json
import random
from pathlib import Path

import pytest

import guided
from benchmarks.cases import chosen_cases
from tests.support.json_oracle import is_valid
from tests.support.walks import random_walk

FAULTS = [
    json.loads(row)
    for row in (Path(__file__).parent / "data" / "reported-faults.jsonl").read_bytes().splitlines()
]


def cases(name, sample=None):
    return chosen_cases(name, argparse.Namespace(sample=sample, part=None, only=""))


def takes(guide, text):
    """Token by token under the masks, and then a stop token."""
    vocabulary, matcher = guide.vocabulary, guide.matcher()
    bitmask = guided.new_bitmask(1, len(vocabulary))
    for token in [*vocabulary.encode(text), vocabulary.stop_tokens[0]]:
        matcher.fill_mask(bitmask)
        if not bitmask[0, token >> 5] >> (token & 31) & 1:
            return False
        assert matcher.advance(token)
    return True


def share_passed(cases, vocabulary, **options):
    passed = 0
    for case in cases:
        constraint = guided.JsonSchema(case.constraint, **case.options, **options)
        try:
            guide = guided.compile(constraint, vocabulary)
        except guided.UnsatisfiableError:
            assert not case.accept, case.id
            passed += 1
        except (guided.UnsupportedError, guided.LimitError):
            continue
        else:
            assert not any(map(guide.accepts, case.reject)), case.id
            passed += all(map(guide.accepts, case.accept))
    return passed / len(cases)


@pytest.fixture(scope="module")
def maskbench(test_data):
    return cases("maskbench", sample=800)


@pytest.mark.parametrize("fault", FAULTS, ids=[fault["id"] for fault in FAULTS])
def test_a_reported_fault_is_absent(fault, tekken):
    kind = guided.Regex if fault["kind"] == "regex" else guided.JsonSchema
    guide = guided.compile(kind(fault["constraint"], **fault.get("options", {})), tekken)
    assert [text for text in fault["accept"] if not takes(guide, text)] == []
    assert [text for text in fault["reject"] if takes(guide, text)] == []


def test_the_official_suite_passes(test_data, byte_vocabulary):
    assert share_passed(cases("suite"), byte_vocabulary) >= 0.96


@pytest.mark.parametrize(("key_order", "share"), [("schema", 0.95), ("any", 0.98)])
def test_maskbench_passes(maskbench, byte_vocabulary, key_order, share):
    assert share_passed(maskbench, byte_vocabulary, key_order=key_order) >= share


def test_walks_on_maskbench_end_in_valid_documents(maskbench, tekken):
    rng, walked = random.Random(0), 0
    for case in maskbench[:80]:
        try:
            guide = guided.compile(case.constraint, tekken)
        except (guided.UnsupportedError, guided.UnsatisfiableError):
            continue
        text = random_walk(guide, rng, steps=60)
        assert is_valid(case.constraint, text), (case.id, text)
        walked += 1
    assert walked > 70
