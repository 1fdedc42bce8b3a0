import io
import json
import re
import sys
from decimal import Decimal

import pytest

import guided
from guided.cli import main
from tests.support.models import SMOL, tiny, tokenizer, user, wrapped_tiny

PATTERN = r"[a-zé]{3,9}-\d"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tiny().save_pretrained(folder)
    tokenizer(SMOL).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def run(folder, capsys):
    def run(*arguments):
        status = main(["generate", folder, *map(str, arguments), "--regex", PATTERN])
        return status, *capsys.readouterr()

    return run


def expected(prompt, **options):
    return wrapped_tiny().generate(prompt, guided.Regex(PATTERN), **options)


def test_one_prompt(run):
    assert run("Hi") == (0, expected("Hi").text + "\n", "")
    assert run("--chat", "Hi")[1] == expected(user("Hi")).text + "\n"


def test_json_and_options(run):
    _, out, err = run("Hi", "--json", "--temperature", 2, "--seed", 4, "--max-tokens", 4)
    result = expected("Hi", temperature=2, seed=4, max_tokens=4)
    assert json.loads(out) == {
        "text": result.text,
        "value": result.text,
        "reasoning": None,
        "tokens": result.tokens,
        "finish_reason": "budget",
    }
    assert "--max-tokens" in err


def test_json_holds_a_schemas_value_exactly(folder, tmp_path, capsys):
    (tmp_path / "big.json").write_text('{"const": [0.1234567890123456789012]}')
    main(["generate", folder, "Hi", "--schema", str(tmp_path / "big.json"), "--json"])
    (line,) = capsys.readouterr().out.splitlines()
    assert json.loads(line, parse_float=Decimal)["value"] == [Decimal("0.1234567890123456789012")]


def test_a_terminal_gets_the_answer_as_it_is_written(run, monkeypatch):
    flushed = []

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def flush(self):
            flushed.append(self.getvalue())

    monkeypatch.setattr(sys, "stdout", Terminal())
    run("Hi")
    assert flushed[-1] == expected("Hi").text + "\n"
    assert len(set(flushed)) > 3


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n\r\n", "utf-8-sig")])
def test_a_file_of_prompts(run, tmp_path, newline, encoding):
    lines = ["é\u2028", {"id": 1, "prompt": "Two"}, user("Three"), {"messages": user("Four")}]
    path = tmp_path / "prompts.jsonl"
    path.write_bytes(
        newline.join(json.dumps(x, ensure_ascii=False) for x in lines).encode(encoding)
    )
    prompts = ["é\u2028", "Two", user("Three"), user("Four")]
    out = run("--prompts", path, "--batch-size", 3)[1]
    assert out.splitlines() == [expected(prompt).text for prompt in prompts]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'"fine"\nplain words', "line 2, column 1.*JSON Lines"),
        (b'"fine"\n\n{"text": "x"}', 'line 3.*"prompt" or "messages"'),
        (b"42", "line 1.*a prompt is a string"),
        (b"[" * 100_000, "line 1.*too large"),
        ('"é"'.encode("cp1252"), "line 1.*UTF-8"),
        (b"\n", "no prompts"),
    ],
    ids=["plain text", "unknown key", "number", "deep", "cp1252", "empty"],
)
def test_a_bad_file_of_prompts_gets_one_line_that_says_where(run, tmp_path, content, cause):
    (tmp_path / "prompts.jsonl").write_bytes(content)
    status, out, err = run("--prompts", tmp_path / "prompts.jsonl")
    assert (status, out) == (2, "")
    assert re.fullmatch(f"guided: error: .*{cause}.*\n", err)


def test_a_prompt_is_needed(run):
    assert run() == (2, "", "guided: error: give either a PROMPT or --prompts FILE\n")
