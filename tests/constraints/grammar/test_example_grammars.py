import random
import sqlite3
from contextlib import closing
from pathlib import Path

import lark
import pytest

import guided
from guided.constraints.grammar import grammar_from_text
from tests.support.walks import random_walk, toy_vocabulary

FOLDER = Path(__file__).parents[3] / "examples" / "grammars"
NAMES = ["arithmetic", "language", "sql"]


def source(file):
    return (FOLDER / file).read_text(encoding="utf-8")


def samples(file, count):
    """The tokens are the grammar's own words, so that a walk meets every construct."""
    words = source(file.split(".")[0] + ".lark").split('"')
    tokens = {word for word in words if 0 < len(word) < 16} | {chr(code) for code in range(128)}
    tokens -= set("bcdfghjklmpqruvwyz23456789")
    guide = guided.compile(grammar_from_text(source(file)), toy_vocabulary(sorted(tokens)))
    rng = random.Random(0)
    return [random_walk(guide, rng, steps=120) for _ in range(count)]


@pytest.mark.parametrize("suffix", ["lark", "gbnf"])
@pytest.mark.parametrize("name", NAMES)
def test_the_example_texts_pass_token_by_token(name, suffix, tekken):
    guide = guided.compile(grammar_from_text(source(f"{name}.{suffix}")), tekken)
    for text in source(f"texts/{name}.txt").strip().split("\n\n"):
        matcher = guide.matcher()
        for token in tekken.encode(text):
            assert token in matcher.allowed_tokens()
            assert matcher.advance(token)
        assert matcher.can_stop
        assert not guide.accepts(text + ")")


@pytest.mark.parametrize("name", NAMES)
def test_both_notations_write_what_the_other_accepts(name, byte_vocabulary):
    for one, other in [("lark", "gbnf"), ("gbnf", "lark")]:
        guide = guided.compile(grammar_from_text(source(f"{name}.{other}")), byte_vocabulary)
        assert [text for text in samples(f"{name}.{one}", 20) if not guide.accepts(text)] == []


@pytest.mark.parametrize("name", NAMES)
def test_lark_itself_parses_the_example(name):
    parser = lark.Lark(source(f"{name}.lark"), lexer="dynamic_complete", ambiguity="forest")
    assert parser.parse(min(source(f"texts/{name}.txt").strip().split("\n\n"), key=len))


def sqlite_syntax_error(query):
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            database.execute(f"EXPLAIN {query}")
        except sqlite3.OperationalError as error:
            # Any other complaint, such as an unknown table, is about a query that has parsed.
            signs = ("syntax error", "incomplete input", "unrecognized token", "should come after")
            return any(sign in str(error) for sign in signs)
    return False


@pytest.mark.parametrize("file", ["sql.lark", "sql.gbnf"])
def test_sqlite_parses_sampled_queries(file):
    queries = samples(file, 150)
    assert all(any(word in query for query in queries) for word in ("JOIN", "CASE", "WHERE"))
    assert list(filter(sqlite_syntax_error, queries)) == []
    assert sqlite_syntax_error("SELECT a FROM b WHERE")
