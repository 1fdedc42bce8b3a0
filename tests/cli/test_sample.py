import json
import os
import re
import subprocess
import sys
from decimal import Decimal

from guided.cli import main
from tests.support.json_oracle import is_valid


def sample(capsys, *options):
    assert main(["sample", *map(str, options)]) == 0
    return capsys.readouterr().out.split("\n")[:-1]


def test_prints_one_valid_document_on_each_line(tmp_path, capsys):
    schema = {
        "type": "object",
        "properties": {"day": {"type": "string", "format": "date"}},
        "required": ["day"],
    }
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    lines = sample(capsys, "--schema", tmp_path / "schema.json", "-n", 20, "--seed", 0)
    assert len(lines) == 20
    assert all(is_valid(schema, line) for line in lines)


def test_a_seed_repeats_the_outputs(capsys):
    first, again, other = (sample(capsys, "--regex", "[a-z]{9}", "--seed", n) for n in (1, 1, 2))
    assert first == again != other


def test_json_keeps_an_output_with_newlines_on_one_line(capsys):
    lines = sample(capsys, "--regex", r"\d\n\d", "--json", "-n", 3)
    assert [bool(re.fullmatch(r"\d\n\d", json.loads(line)["text"])) for line in lines] == [True] * 3


def test_json_holds_a_schemas_value_exactly(tmp_path, capsys):
    (tmp_path / "schema.json").write_text('{"const": [0.1234567890123456789012]}')
    (line,) = sample(capsys, "--schema", tmp_path / "schema.json", "--json", "-n", 1)
    assert json.loads(line, parse_float=Decimal)["value"] == [Decimal("0.1234567890123456789012")]


def test_a_real_tokenizer_and_a_budget(mistral_files, tekken, capsys):
    tokenizer = mistral_files / "tekken_240911.json"
    lines = sample(capsys, "--regex", "[0-9]+", "--tokenizer", tokenizer, "--max-tokens", 2)
    assert {len(tekken.encode(line)) for line in lines} <= {1, 2}
    assert len(lines) == 5


def test_piped_output_is_utf8_in_any_locale():
    code = "from guided.cli import main; main(['sample', '--choice', '\\xe9'])"
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment)
    assert set(output.decode().split()) == {"é"}
