"""Each page's Python blocks run, top to bottom, in one namespace."""

import re
import shlex
import sys
import types
from pathlib import Path

import pytest

from guided.cli import build_parser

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


def test_the_commands_shown_are_well_formed():
    text = "".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    shell = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    commands = re.findall(r"^guided (.*?)(?: [|>] .*)?$", shell, re.MULTILINE)
    assert len(commands) > 5
    for command in commands:
        assert callable(build_parser().parse_args(shlex.split(command, comments=True)).run)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target
