import pytest

import guided
from guided.constraints.grammar import grammar_from_text
from tests.support.walks import accepted_among


@pytest.mark.parametrize(
    ("grammar", "valid", "invalid"),
    [
        (r'root ::= "\x41\u00e9\U0001F600\n\"\\#"', ['Aé😀\n"\\#'], ["A"]),
        (r'root ::= [^\n"\]a-c] [ぁ-ゟ+-] .', ["dあ\n", "😀-x"], ["]あx", "b+x", "d,x"]),
        ('root ::= "a"{2} "b"{1,} "c"{ 0, 2 } "d"?', ["aab", "aabbbccd"], ["ab", "aabccc"]),
        ('root ::=\n  (\n "a" # note\n "b"\n) |\n\n "c"\n  | my-rule\nmy-rule ::= "d"', "cd", "a"),
        (
            '# note\r\nroot ::= ws "a"\r\nws ::= | " " | "\\n" [ \\t]{0,2}\r\n',
            ["a", "\n\ta"],
            [" "],
        ),
        ('root ::= "a" ws\nws ::= ([ \\t] ws)?', ["a", "a \t "], [" a"]),
        ('root ::= (l | d | "_")+\nl ::= [a-z]\nd ::= [0-9]', ["a_1"], ["", "A"]),
        ('root ::= "" | [] | [^]', ["", "\n"], ["ab"]),
    ],
)
def test_notation(grammar, valid, invalid, byte_vocabulary):
    assert accepted_among(guided.Gbnf(grammar), byte_vocabulary, [*valid, *invalid]) == set(valid)


def test_tokens_by_name_and_by_id(tekken):
    opening, closing = tekken.control_id("[INST]"), tekken.control_id("<SPECIAL_20>")
    grammar = guided.Gbnf(f'root ::= <[{opening}]> <b> "x" <SPECIAL_20>')
    matcher = guided.compile(grammar, tekken).matcher()
    assert list(matcher.allowed_tokens()) == [opening]
    assert all(map(matcher.advance, [opening, *tekken.encode("<b>x")]))
    assert list(matcher.allowed_tokens()) == [closing]


@pytest.mark.parametrize(
    ("grammar", "error", "line", "column", "message"),
    [
        ('root ::= "a"\nx ::= "b" y', guided.InvalidConstraintError, 2, 11, "y is not defined"),
        ('a ::= "a"', guided.InvalidConstraintError, 1, 1, "add root"),
        ('root ::= a\na "b"', guided.InvalidConstraintError, 2, 1, "a rule"),
        ('root ::= ("a"\nb ::= "b"', guided.InvalidConstraintError, 1, 10, "never closed"),
        ("root ::= [a-z", guided.InvalidConstraintError, 1, 10, "never closed"),
        (r"root ::= [a\d]", guided.InvalidConstraintError, 1, 12, "not an escape"),
        (r'root ::= "\UFFFFFFFF"', guided.InvalidConstraintError, 1, 11, "not an escape"),
        ("root ::= [az-b]", guided.InvalidConstraintError, 1, 12, "not a range"),
        ('root ::= "a"{x}', guided.InvalidConstraintError, 1, 14, "a count"),
        ('root ::= "a"\nroot ::= "b"', guided.InvalidConstraintError, 2, 1, "twice"),
        ("root ::= !<end>*", guided.UnsupportedError, 1, 10, "set of tokens"),
    ],
)
def test_errors_give_line_and_column(grammar, error, line, column, message, byte_vocabulary):
    with pytest.raises(error, match=f"at line {line}, column {column}: .*{message}"):
        guided.compile(guided.Gbnf(grammar), byte_vocabulary)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('\ufeff# start: x\n\nroot ::= "a:"', guided.Gbnf),
        ('# root ::= x\nstart: "a:" | "::="', guided.Lark),
        ('%import common.WORD\nstart: WORD ":"', guided.Lark),
    ],
)
def test_the_notation_is_told_by_the_first_definition(text, kind, byte_vocabulary):
    grammar = grammar_from_text(text)
    assert type(grammar) is kind
    assert guided.Constraint.from_json(grammar.to_json()) == grammar
    assert guided.compile(grammar, byte_vocabulary).accepts("a:")
