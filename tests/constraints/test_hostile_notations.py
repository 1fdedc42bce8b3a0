"""Patterns and grammars from strangers end in a guide or in a clear error."""

import random
from pathlib import Path

import pytest

import guided
from guided import Gbnf, Lark, Regex
from guided.constraints.regex import ecma_pattern
from guided.constraints.work import Work
from tests.support.walks import random_walk

EXAMPLES = Path(__file__).parents[2] / "examples" / "grammars"


def numbered(template, count, separator="\n"):
    return separator.join(
        template.format(n=n, next=n + 1, han=chr(0x20000 + n)) for n in range(count)
    )


BOMBS = {
    "deep groups": lambda: Regex("(" * 100_000 + "a" + ")" * 100_000),
    "many tokens": lambda: Regex("a*" * 600_000),
    "many classes": lambda: Regex(numbered(r"[\w{han}]", 50_000, "")),
    "many merges": lambda: Regex(numbered(r"(\w|{han})", 50_000, "")),
    "many foldings": lambda: Regex("(?i)" + numbered("[a-{han}]", 50_000, "")),
    "many properties": lambda: Regex(numbered(r"\p{{Age={n}}}", 1000, "")),
    "exponential look-around": lambda: Regex("(?:a(?!.{40}b)|.)*"),
    "exponential look-behind": lambda: Regex(".*(?<=a.{40})"),
    "counted look-around": lambda: Regex(r"(?:\b.?){1000000000}"),
    "many patterns": lambda: guided.JsonSchema(
        {"prefixItems": [{"pattern": f"(?<={n}a.{{6}})$"} for n in range(1000)]}
    ),
    "many searches": lambda: guided.JsonSchema(
        {"pattern": "^(a*b?)*$", "enum": ["a" * 200 + str(n) for n in range(5000)]}
    ),
    "deep Lark": lambda: Lark("start: " + "(" * 100_000 + '"a"' + ")" * 100_000),
    "deep GBNF": lambda: Gbnf("root ::= " + "(" * 100_000 + '"a"' + ")" * 100_000),
    "stacked suffixes": lambda: Gbnf('root ::= "a"' + "?" * 100_000),
    "deep terminals": lambda: Lark("start: T0\n" + numbered("T{n}: T{next}", 5000)),
    "endless template": lambda: Lark('start: t{"a"}\nt{x}: x | t{t{x}}'),
    "long left cycle": lambda: Gbnf(
        numbered('r{n} ::= r{next} "a" | "b"', 3000) + "\nr3000 ::= r0\nroot ::= r0"
    ),
}


@pytest.mark.parametrize("name", BOMBS)
def test_bombs_pass_a_limit(name, byte_vocabulary):
    limits = guided.Limits(max_compile_work=1_000_000)
    with pytest.raises(guided.LimitError, match="max_"):
        guided.compile(BOMBS[name](), byte_vocabulary, limits=limits)


@pytest.mark.parametrize(
    ("constraint", "text"),
    [
        (Regex("(a" * 100 + "|b)+" * 100), "a" * 100),
        (Regex("a{0," + "9" * 5000 + "}"), "aaa"),
        (Regex("((a{1,1000}){1,1000}){1,1000}"), "a" * 20),
        (Gbnf("root ::= " + '("a" ' * 100 + ' | "b")+' * 100), "a" * 100),
        (Gbnf(numbered('r{n} ::= "a" r{next} | "b"', 3000) + '\nr3000 ::= ""\nroot ::= r0'), "aab"),
    ],
    ids=["deepest regex", "long count", "nested counts", "deepest grammar", "long chain"],
)
def test_what_is_large_but_within_the_limits_works(constraint, text, byte_vocabulary):
    assert guided.compile(constraint, byte_vocabulary).accepts(text)


def test_an_unclosed_string_of_backslashes_is_refused_at_once(byte_vocabulary):
    with pytest.raises(guided.InvalidConstraintError, match="never closed"):
        guided.compile(Lark('start: "' + "\\" * 1000), byte_vocabulary)


def mutated(rng, text, pieces):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 0, 1, 5]) :]
    return text


PIECES = [
    *"\\\"'/()[]{}<>|*+?~.,:^$!#-%\n\r\0 09aAiu²é\ud800\U0010ffff",
    *("", "", "..", "->", "::=", "(?", "(?<", "\\p{", "\\N{", "\\u{", "\\x", "\\U", "\\c", "\\7"),
    *("%ignore ", "%extend ", "%override ", "%declare ", "%import ", "<[", "9" * 30),
]
PATTERNS = [
    r"(?i)^(?P<a>[\w.-]+|\p{Lu}{2,3}?)\b(?<!\x41)(?s-i:.\N{EN DASH}$)|[^\d\u00e9-\U0001F600]*+",
    r"^(?<n>\u{41}|[\ud83d\ude00-\u{1F64F}\cA]){1,4}(?=\s*\/)(?:(?!ab).)*\B$",
]


@pytest.mark.parametrize("kind", [Lark, Gbnf])
def test_damaged_grammars(kind, byte_vocabulary):
    rng = random.Random(0)
    files = sorted(EXAMPLES.glob(f"[al]*.{kind.__name__.lower()}"))
    sources = [file.read_text(encoding="utf-8") for file in files]
    compiled = 0
    for _ in range(400):
        try:
            guide = guided.compile(kind(mutated(rng, rng.choice(sources), PIECES)), byte_vocabulary)
        except (guided.InvalidConstraintError, guided.UnsupportedError) as error:
            assert error.line or "repetitions" in error.message
        except (guided.UnsatisfiableError, guided.VocabularyError):
            pass
        else:
            compiled += guide.accepts(random_walk(guide, rng, steps=5))
    assert compiled > 20


def test_damaged_patterns(byte_vocabulary):
    rng = random.Random(0)
    readers = [
        lambda pattern: guided.compile(Regex(pattern), byte_vocabulary),
        lambda pattern: ecma_pattern(pattern, Work(guided.Limits())).finds("Aa /"),
    ]
    refused = 0
    for _ in range(300):
        pattern = mutated(rng, rng.choice(PATTERNS), PIECES)
        for read in readers:
            try:
                read(pattern)
            except guided.GuidedError:
                refused += 1
    assert 0 < refused < 300 * len(readers)
