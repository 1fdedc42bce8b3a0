"""Each page's Python blocks run, top to bottom, in one namespace; so do its commands."""

import json
import re
import shlex
import shutil
import sys
import types
from pathlib import Path

import pytest

from guided.cli import main
from guided.engine import jit

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    module = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    monkeypatch.chdir(tmp_path)
    for block in python_blocks(page):
        exec(compile(block, str(page), "exec"), module.__dict__)
    assert "guided" in sys.modules and len(vars(module)) > len(vars(types.ModuleType("empty")))


def commands_shown():
    text = "".join(page.read_text() for page in PAGES)
    shell = "".join(re.findall(r"^```(?:sh|console)\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    return sorted(set(re.findall(r"^(?:\$ )?guided (.*)", shell, re.MULTILINE)))


@pytest.mark.parametrize("command", commands_shown())
def test_the_commands_run(command, tmp_path, monkeypatch, capsys):
    jit.load()
    kernels = jit.cache_path()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GUIDED_CACHE_DIR", str(tmp_path / "cache"))
    if kernels != jit.cache_path():
        shutil.copy(kernels, jit.cache_path())
    shutil.copytree(ROOT / "examples", "examples")
    age = {"properties": {"age": {"enum": [1, 36]}}, "required": ["age"]}
    for name in ("order.json", "person.json", "pet.json"):
        Path(name).write_text(json.dumps({"type": "object", "additionalProperties": False, **age}))
    Path("prompts.jsonl").write_text('"How old is it?"\n')
    Path("answer.json").write_text('{"age": "36"}')
    assert main(shlex.split(command, comments=True)) == command.startswith("check")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target
