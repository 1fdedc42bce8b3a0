import random
import re

import lark
import pytest

import guided
from guided.constraints.grammar.lark_library import LIBRARY
from tests.support.walks import accepted_among, texts_up_to


@pytest.mark.parametrize(
    ("grammar", "valid", "invalid"),
    [
        ('start: "a"i "é"i "b"', ["AÉb", "aéb"], ["aéB"]),
        (r'start: "\"\\\n\x41\d" "a".."c"', ['"\\\nA\\db'], ['"\\\nA\\dd']),
        (r"start: /a\/[b-c]+/i / x y /x", ["A/Bcxy"], ["a/b x y "]),
        ('start: "a"~2 "b"~1..2 ["c"]', ["aab", "aabbc"], ["ab", "aabbb"]),
        ('?start: a -> one\n  // note\n\n  | "b" # note\n!a.-2: "a" \\\n "c"', ["ac", "b"], ["a"]),
        ('start: A\r\nA.3: B+\r\n  | "c"\r\nB: "a" | "b"\r\n', ["abba", "c"], ["ac"]),
        ('start: "a" "b"\n%ignore " "\n%ignore /#x*;/', [" a#;  #xx;b ", "ab"], ["a#b"]),
        ('start: AB\nAB: "a" "b"\n%ignore " "', [" ab "], ["a b"]),
        ('start: /a+/ "ab"', ["aab", "aaab"], ["ab"]),
        ('start: /a*/ start "b" | "c"', ["acbb", "cb"], ["ac"]),
        ('start: /(?:(?!ab)..b)?/ start "b" | "c"', ["aabcb", "cb"], ["abbcb"]),
        (r"start: /(?:(?!END).)*END/ /(?!0)\d+/", ["ENEND10"], ["ENDEND1", "END01"]),
        ('start: Q\nQ: "<" /[a!]*/ /(?<!!)/ ">"', ["<!a>", "<>"], ["<a!>"]),
        ('start: l{l{"a", ","}, B}\nl{x, s}: x | x s l{x, s}\nB: ";"', ["a,a;a"], ["a,;a"]),
        ('start: a\na: "a"\n%extend a: "b"', ["a", "b"], [""]),
        ('start: a\na: "a"\n%override a: "b"', ["b"], ["a"]),
        ('%import common (INT, WORD)\n%extend INT: "x"\nstart: INT WORD', ["1a", "xa"], ["y1"]),
        ("%import common.ESCAPED_STRING -> S\nstart: S", [r'"a\"\\"'], ['"a"b"', r'"\"', '"\n"']),
        ("%import common.C_COMMENT\nstart: C_COMMENT", ["/* *\n/ **/"], ["/**/ */", "/*/"]),
    ],
)
def test_notation(grammar, valid, invalid, byte_vocabulary):
    assert accepted_among(guided.Lark(grammar), byte_vocabulary, valid + invalid) == set(valid)


@pytest.mark.parametrize(
    ("module", "name"), [(module, name) for module in LIBRARY for name in LIBRARY[module]]
)
def test_imported_terminals_end_where_larks_lexer_ends_them(module, name, byte_vocabulary):
    grammar = f"%import {module}.{name}\nstart: {name}"
    (terminal,) = lark.Lark(grammar).terminals
    lexer = re.compile(terminal.pattern.to_regexp())
    rng = random.Random(0)
    texts = [chr(code) for code in range(256)]
    for alphabet in ["1.e-", '"\\a\n', "/*\n", "aZ_1", " \t\r\n\xa0", "#-/\n"]:
        texts += texts_up_to(3, alphabet)
        texts += ["".join(rng.choices(alphabet, k=rng.randint(4, 7))) for _ in range(100)]
    texts += [wrapping.format(text) for wrapping in ('"{}"', "/*{}*/") for text in texts[256:700]]
    expected = {text for text in texts if (match := lexer.match(text)) and match[0] == text}
    assert expected
    assert accepted_among(guided.Lark(grammar), byte_vocabulary, texts) == expected


@pytest.mark.parametrize(
    ("grammar", "error", "line", "column", "message"),
    [
        ('start: "a"\n  | b', guided.InvalidConstraintError, 2, 5, "b is not defined"),
        ('a: "a"', guided.InvalidConstraintError, 1, 1, "add start"),
        ('start: ("a"\nb: "b"', guided.InvalidConstraintError, 1, 8, "never closed"),
        ('start: "a")', guided.InvalidConstraintError, 1, 11, "end of the line"),
        ('start: "a\nb: "b"', guided.InvalidConstraintError, 1, 8, "never closed"),
        ('start "a"', guided.InvalidConstraintError, 1, 7, "colon"),
        ('start: "a"\nstart: "b"', guided.InvalidConstraintError, 2, 1, "twice"),
        ('start: A\nA: "a" A', guided.InvalidConstraintError, 2, 8, "recursive"),
        ("start: A\nA: start", guided.InvalidConstraintError, 2, 4, "cannot use the rule"),
        ('start: "a"~3..2', guided.InvalidConstraintError, 1, 11, "smaller count"),
        ('start: "z".."a"', guided.InvalidConstraintError, 1, 8, "in order"),
        ('start: t{"a"}\nt{x, y}: x', guided.InvalidConstraintError, 1, 8, "2 arguments"),
        ("\nstart: /ab(/", guided.InvalidConstraintError, 2, 11, "never completed"),
        ("%import common.NOPE", guided.InvalidConstraintError, 1, 16, "CNAME"),
        ("start: /<.*?>/", guided.UnsupportedError, 1, 11, "lazy"),
        ('start: /a(?!b)/ "c"', guided.UnsupportedError, 1, 8, "past its edge"),
        ('start: "c" A\nA: /\\ba/', guided.UnsupportedError, 1, 12, "past its edge"),
        ("start: /(a)\\1/", guided.UnsupportedError, 1, 12, "not regular"),
        ("%import .mine.A", guided.UnsupportedError, 1, 9, "no file"),
        ("%declare A\nstart: A", guided.UnsupportedError, 2, 8, "only declared"),
    ],
)
def test_errors_give_line_and_column(grammar, error, line, column, message, byte_vocabulary):
    with pytest.raises(error, match=f"at line {line}, column {column}: .*{message}"):
        guided.compile(guided.Lark(grammar), byte_vocabulary)


def test_a_grammar_that_never_ends_is_unsatisfiable(byte_vocabulary):
    with pytest.raises(guided.UnsatisfiableError):
        guided.compile(guided.Lark('start: "(" start ")" | start'), byte_vocabulary)
