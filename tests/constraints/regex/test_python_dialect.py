import pickle
import random
import re
import warnings

import pytest
import regex

import guided
from guided.constraints.regex import classes
from tests.support.random_patterns import LOOKAROUND_ALPHABET, every_character, random_lookaround
from tests.support.walks import accepted_among, texts_up_to

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.fixture
def accepted(byte_vocabulary):
    return lambda pattern, texts: accepted_among(guided.Regex(pattern), byte_vocabulary, texts)


@pytest.mark.parametrize(
    ("pattern", "alphabet"),
    [
        (r"[]a][^]a]", "]ab"),
        (r"[a-][--/][\w-]", "a-."),
        (r"a{,2}b{}c{,}", "ab{}"),
        (r"a{1|{x}|}|]", "a{1x}]"),
        (r"ab+(?#a \) comment)c?", "abc"),
        (r"a(?#x)*", "a"),
        (r"\x41\u00e9|\U0001F600|\N{DIGIT ONE}|\101\0|[\1\b]", "Aé😀1\0\1\b"),
        ("(?x) a b * # [\n \\  [ #]", "ab #"),
        (r"(?i)k(?-i:k)[r-t]", "kK\u212aſ"),
        (r"(?ai)k[r-t]", "kK\u212aſS"),
        (r"(?i)[^k]\W", "K\u212aa\u0345ι"),
        (r"(?i)ß|ǆ|İ|σ", "ßẞsǄǅiIıςΣ"),
        (r"(?s:.).", "a\n\r"),
        (r"\s\S", " \x1c\x85\ufeffa"),
        (r"a$\n?", "a\n"),
        (r"a$\n\n|b\Z\n|^b", "ab\n"),
        (r"(?m)(^a*$\n?)+", "ab\n"),
        (r"(^a|b)+($|,)", "ab,"),
        (r"\B|-\B.?", "a-"),
        (r".\b.(?a:\b).", "aé-"),
        (r"\w{2,4}\b.*", "a-"),
        (r"[ab]*(?<!ab)(?<=..)c", "abc"),
        (r"(?:(?!END).)*END", "END"),
        (r"(?:(?!aba).){0,3}b.*", "ab"),
        (r"(?=.*a)(?=.*b)(?!.*cc).{3,4}", "abc"),
        (r"(x*y*)*z|(|x)+", "xyz"),
        (r"a*+[ab]|c{1,2}+c?d|(?>ab|ba)c|(?>d+)d", "abcd"),
        (r"(?P<first>a)()b??", "ab"),
        ("\ud800|a|[\ud800-\udfff]b", "ab"),
    ],
)
def test_agrees_with_python(pattern, alphabet, accepted):
    texts = texts_up_to(5 if len(alphabet) < 5 else 3, alphabet)
    expected = {text for text in texts if re.fullmatch(pattern, text)}
    assert expected
    assert accepted(pattern, texts) == expected


@pytest.mark.parametrize("seed", range(3))
def test_random_look_around_agrees_with_python(seed, accepted):
    rng = random.Random(seed)
    texts = texts_up_to(4, LOOKAROUND_ALPHABET)
    for _ in range(100):
        pattern = rng.choice(["", ".*"]) + random_lookaround(rng) + rng.choice(["", "(?s:.*)"])
        assert accepted(pattern, texts) == set(filter(re.compile(pattern).fullmatch, texts)), (
            pattern
        )


def test_random_text_is_read_as_python_reads_it(accepted):
    pieces = [*"ab-^$.|*+?(){}[],12 #\\", "(?", "(?:", "(?=", "(?<!", "(?i)", "(?x)", "(?P<a>"]
    pieces += ["[^", r"\b", r"\w", r"\x6", "{1,2}", "(?#", "(?-i:", ")", "]", "a", "b"]
    rng = random.Random(0)
    texts = texts_up_to(2, "abA-1 {},]")
    for _ in range(4000):
        pattern = "".join(rng.choices(pieces, k=rng.randint(1, 7)))
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = set(filter(re.compile(pattern).fullmatch, texts))
        except re.error:
            with pytest.raises((guided.InvalidConstraintError, guided.UnsupportedError)) as raised:
                accepted(pattern, texts)
            assert 0 <= raised.value.offset < len(pattern)
            continue
        try:
            assert accepted(pattern, texts) == expected, pattern
        except guided.UnsupportedError:
            assert re.search(r"[*+?}]\+|\\[12]|\(\?\(", pattern)


@pytest.mark.parametrize("letter", "dsw")
def test_shorthands_are_pythons(letter):
    listed = (map(chr, range(a, b + 1)) for a, b in classes.unicode_shorthand(letter))
    assert [c for run in listed for c in run] == re.findall("\\" + letter, every_character())


def test_case_variants_are_pythons():
    cased = "".join(c for c in every_character() if c.lower() != c or c.upper() != c)
    for character in cased:
        itself = ((ord(character), ord(character)),)
        variants = classes.with_case_variants(itself, ascii_only=False, ecma=False)
        found = [chr(code) for first, last in variants for code in range(first, last + 1)]
        assert found == re.findall(f"(?i){character}", cased)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"\d", "1"),
        (r"[\dx]", "1x"),
        (r"(?u)\d", "1٣"),
        (r"\D", "x"),
        (r"[^\d]", "x"),
        (r"[^\D]", "1٣"),
        (r"(?!\d).", "x"),
        (r"(?a)\D", "٣x"),
        (re.compile(r"\d"), "1"),
    ],
)
def test_only_a_digit_that_is_not_negated_is_narrowed(pattern, expected, accepted):
    assert accepted(pattern, "1٣x") == set(expected)


@pytest.mark.parametrize(
    "pattern", [r"\p{Lu}", r"\pL", r"\P{Letter}", r"[\p{Greek}\p{N}]", r"[^\p{Script=Han}a]"]
)
def test_properties(pattern, accepted):
    texts = "aAβΩ漢1٣ -😀"
    assert accepted(pattern, texts) == set(regex.findall(pattern, texts))


@pytest.mark.parametrize(
    ("pattern", "error", "offset"),
    [
        (r"(ab)\1", guided.UnsupportedError, 4),
        (r"(?P<x>a)(?P=x)", guided.UnsupportedError, 8),
        (r"(a)?(?(1)b|c)", guided.UnsupportedError, 4),
        (r"x(?>a|ab)c", guided.UnsupportedError, 1),
        (r"(?>a+?)b", guided.UnsupportedError, 0),
        (r"(?:ab)++", guided.UnsupportedError, 6),
        (r"ab(c", guided.InvalidConstraintError, 2),
        (r"ab)", guided.InvalidConstraintError, 2),
        (r"a[bc", guided.InvalidConstraintError, 1),
        (r"a[bz-c]", guided.InvalidConstraintError, 3),
        (r"a[b\q]", guided.InvalidConstraintError, 3),
        (r"a**", guided.InvalidConstraintError, 2),
        (r"a{3,2}", guided.InvalidConstraintError, 1),
        (r"a\p{Nonsense}", guided.InvalidConstraintError, 1),
        (r"a(?i)b", guided.InvalidConstraintError, 1),
        (r"a(?<=b+)", guided.InvalidConstraintError, 1),
        ("a\\", guided.InvalidConstraintError, 1),
    ],
)
def test_errors_give_the_offset(pattern, error, offset, byte_vocabulary):
    with pytest.raises(error, match=f"at offset {offset}:"):
        guided.compile(guided.Regex(pattern), byte_vocabulary)


@pytest.mark.parametrize("pattern", [r"[^\s\S]", "a^b", "(?!)", r"a\bb", "(?=a)b"])
def test_a_pattern_that_matches_nothing_is_refused(pattern, byte_vocabulary):
    with pytest.raises(guided.UnsatisfiableError):
        guided.compile(guided.Regex(pattern), byte_vocabulary)


@pytest.mark.parametrize("pattern", [r"\w{2,80000}", r"\b\w{2,80000}\b", r"(?=.{2,80000}$)a*"])
def test_large_counts_are_not_unrolled(pattern, accepted):
    assert guided.Regex(pattern).lower(guided.Limits()).size < 500
    assert accepted(pattern, ["a", "aa", "a" * 80000, "a" * 80001]) == {"aa", "a" * 80000}


def test_a_compiled_pattern_keeps_its_flags_across_processes(byte_vocabulary):
    constraint = guided.Regex(re.compile("a . # any", re.I | re.S | re.X))
    for copy in (
        guided.Constraint.from_json(constraint.to_json()),
        pickle.loads(pickle.dumps(constraint)),
    ):
        assert copy == constraint
        assert accepted_among(copy, byte_vocabulary, ["A\n", "a ."]) == {"A\n"}


@pytest.mark.parametrize("arguments", [(b"a",), (re.compile(b"a"),), (None,), ("a", "i")])
def test_what_is_no_pattern_is_refused(arguments):
    with pytest.raises(guided.InvalidConstraintError):
        guided.Regex(*arguments)
