import json
import random

import pytest
import regex

import guided
from guided.constraints.regex import ecma_pattern
from guided.constraints.work import Work
from tests.support.random_patterns import LOOKAROUND_ALPHABET, random_lookaround
from tests.support.walks import accepted_among, texts_up_to


class StringContents(guided.Constraint):
    def __init__(self, pattern):
        self.pattern = pattern

    def _lower(self, limits):
        return ecma_pattern(self.pattern, Work(limits)).fragment

    def _arguments(self):
        return {"pattern": self.pattern}


def read(pattern):
    return ecma_pattern(pattern, Work(guided.Limits()))


def check(pattern, texts, expected, vocabulary):
    assert set(filter(read(pattern).finds, texts)) == set(expected), pattern
    spelled = {json.dumps(t, ensure_ascii=a)[1:-1]: t for t in texts for a in (False, True)}
    accepted = accepted_among(StringContents(pattern), vocabulary, spelled)
    assert accepted == {spelling for spelling in spelled if spelled[spelling] in expected}, pattern


@pytest.mark.parametrize(
    ("pattern", "matching", "others"),
    [
        ("a+b", ["ab", "xaaby"], ["a", "ba"]),
        ("", ["", "\n"], []),
        ("^a|b$", ["ax", "xb"], ["xa", "b\n"]),
        ("(^a|b)c", ["ac", "xbc"], ["xac"]),
        (r"^\d\w$", ["1_"], ["٣a", "1é"]),
        (r"^\D\W$", ["٣é"], ["1é"]),
        (r"^\s$", ["\ufeff", "\u2003", "\v"], ["\x1c", "\x85"]),
        (r"\bé|a\B", ["aé", "aa"], ["é", "a"]),
        ("^.$", ["😀", '"', "\\", "\x85"], ["\n", "\r", "\u2028", "ab"]),
        ("^[^]$|[]", ["\n"], ["", "ab"]),
        (r"^\u{1F600}[\ud83d\ude00-\ud83d\ude02]$", ["😀😁"], ["😀😃"]),
        (r"^\cJ\0[\b]\/$", ["\n\0\b/"], ["cJ0b/"]),
        (r"^\-\_\:[\w-.]$", ["-_:-", "-_:."], ["-_:,"]),
        (r"^a{,2}]}$", ["a{,2}]}"], ["a]}"]),
        (r"^(?<year$>\p{Nd}+)\P{Letter}$", ["٣1-"], ["1a"]),
        (r"(?<=^a+)b", ["aab"], ["cab", "b"]),
        (r"^(?i:[i-k])$", ["I", "\u212a"], ["İ", "ı"]),
        (r"\Aa\z", ["a"], ["Aaz"]),
    ],
)
def test_meanings(pattern, matching, others, byte_vocabulary):
    check(pattern, matching + others, matching, byte_vocabulary)


@pytest.mark.parametrize("seed", range(2))
def test_random_patterns_agree_with_the_regex_library(seed, byte_vocabulary):
    rng = random.Random(seed)
    texts = texts_up_to(4, LOOKAROUND_ALPHABET)
    for _ in range(60):
        pattern = rng.choice(["", "^"]) + random_lookaround(rng, ecma=True) + rng.choice(["", "$"])
        oracle = regex.compile(pattern.replace("$", r"\Z"))
        check(pattern, texts, set(filter(oracle.search, texts)), byte_vocabulary)


def test_a_repeated_pattern_and_key_are_paid_for_once():
    work = Work(guided.Limits(max_compile_work=20_000))
    assert all(ecma_pattern(r"^[a-z]+\d$", work).finds("key1") for _ in range(1000))


def test_hundreds_of_patterns_times_hundreds_of_keys_fit_the_default_limit():
    work = Work(guided.Limits())
    keys = [f"DownloadPipelineArtifact@{n}" for n in range(300)]
    assert sum(ecma_pattern(f"^{one}$", work).finds(key) for one in keys for key in keys) == 300


def test_a_search_does_not_backtrack():
    assert not read("^(a*)*(a|aa)+b").finds("a" * 200)


@pytest.mark.parametrize(
    ("pattern", "error"),
    [
        (r"(?<x>a)\k<x>", guided.UnsupportedError),
        (r"(a)\1", guided.UnsupportedError),
        (r"\u{110000}", guided.InvalidConstraintError),
        (r"\Qa\E", guided.InvalidConstraintError),
        ("[b-a]", guided.InvalidConstraintError),
    ],
)
def test_refusals(pattern, error):
    with pytest.raises(error):
        read(pattern)
