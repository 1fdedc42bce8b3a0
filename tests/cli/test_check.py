import codecs
import io
import json

import pytest

from guided.cli import main
from guided.cli.check import json_path

SCHEMA = {
    "type": "object",
    "properties": {
        "café": {"type": "string"},
        "ages": {"type": "array", "items": {"type": "integer"}},
    },
    "required": ["café", "ages"],
}
PRETTY = json.dumps(SCHEMA, indent=2, ensure_ascii=False) + "\n"
SAVED = {
    "plain": str.encode,
    "byte-order mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}


@pytest.fixture
def check(tmp_path, capsys):
    def run(*options, schema=None, text=None):
        for flags, name, data in ((["--schema"], "schema.json", schema), ([], "text", text)):
            if data is not None:
                (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
                options += (*flags, str(tmp_path / name))
        status = main(["check", *options])
        return status, "".join(capsys.readouterr())

    return run


def test_says_whether_a_constraint_is_enforceable(check):
    assert check("--regex", "a+") == (0, "the constraint is enforceable\n")
    status, output = check("--regex", r"(a)\1")
    assert status == 2
    assert "offset 3" in output


def test_lists_what_lenient_leaves_out(check):
    schema = json.dumps({"properties": {"a": {"type": "string", "pattern": r"(a)\1"}}})
    assert check(schema=schema)[0] == 2
    status, output = check("--lenient", "--json", schema=schema)
    assert status == 0
    assert json.loads(output) == {"enforceable": False, "unenforced": ["/properties/a/pattern"]}


def test_points_at_the_first_byte_that_fails(check):
    text = '{"café": "",\n "ages": [1, true]}'
    status, output = check("--json", schema=PRETTY, text=text)
    report = json.loads(output)
    assert status == 1
    assert report["offset"] == text.encode().index(b"true")
    assert [report[key] for key in ("line", "column", "path", "found")] == [2, 14, "/ages/1", "'t'"]
    assert "'0' to '9'" in report["expected"]


def test_names_the_key_that_was_expected(check):
    status, output = check(schema=PRETTY, text='{"ages": [], "café": ""}')
    assert status == 1
    assert "expected 'café\"" in output
    assert "--key-order any" in output
    assert check("--key-order", "any", schema=PRETTY, text='{"ages": [], "café": ""}')[0] == 0


def test_a_text_may_end_too_soon_or_too_late(check):
    choices = ("--choice", "yes", "--choice", "no")
    assert "found the end of the text, expected 's'" in check(*choices, text="ye")[1]
    assert "found '!', expected the end of the text" in check(*choices, text="no!")[1]


def test_line_ends_count_where_the_constraint_wants_them(check):
    assert check("--regex", r"a\r\n", text="a\r\n")[0] == 0
    assert check("--regex", r"a\n", text="a\r\n")[0] == 0
    assert check("--regex", r"a\n", text="a")[0] == 1


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(check, save):
    text = json.dumps({"café": "é", "ages": [1]}, indent=2, ensure_ascii=False) + "\n"
    assert check(schema=save(PRETTY), text=save(text)) == (0, "the text is accepted\n")
    status, output = check(schema=save('{\n  "type": object\n}'))
    assert status == 2
    assert "line 2, column 11" in output
    assert "schema.json" in output


def test_other_encodings_are_named(check):
    status, output = check(schema=PRETTY.encode("cp1252"))
    assert status == 2
    assert "line 4" in output
    assert "save it as UTF-8" in output


def test_grammar_file_and_standard_input(check, tmp_path, monkeypatch):
    (tmp_path / "list.gbnf").write_bytes(b'root ::= "[" root* "]"\r\n')
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"[[][]]\n")))
    assert check("--grammar", str(tmp_path / "list.gbnf"), "-")[0] == 0


@pytest.mark.parametrize("options", [[], ["--regex", "a", "--choice", "a"]])
def test_needs_exactly_one_constraint(check, options):
    status, output = check(*options)
    assert status == 2
    assert "give one constraint" in output


@pytest.mark.parametrize(
    ("prefix", "path"),
    [
        ("", ""),
        ('{"a', ""),
        ('{"a/~": ', "/a~1~0"),
        ('{"a": "],\\"', "/a"),
        ('{"a": [[], {"b": 1}, ', "/a/2"),
        ('{"a": {"b": "c", ', "/a"),
    ],
)
def test_json_path(prefix, path):
    assert json_path(prefix) == path
