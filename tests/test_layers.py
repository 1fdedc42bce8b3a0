"""Imports run one way, and the light parts stay light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import guided

BASE = {"errors", "limits", "extras", "store"}
MAY_IMPORT = dict.fromkeys((*BASE, "terms", "vocabulary"), BASE)
MAY_IMPORT["constraints"] = BASE | {"terms"}
MAY_IMPORT["engine"] = BASE | {"terms", "vocabulary"}
MAY_IMPORT["matching"] = MAY_IMPORT["engine"] | {"engine", "constraints"}
MAY_IMPORT["integrations"] = MAY_IMPORT["matching"] - {"engine"} | {"matching"}
MAY_IMPORT["generation"] = MAY_IMPORT["integrations"] | {"integrations"}
MAY_IMPORT["cli"] = MAY_IMPORT["generation"] | {"generation", "engine"}
ROOT = Path(guided.__file__).parent


def layers_imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "guided":
            names = [f"guided.{node.attr}"]
        for name in names:
            if name.startswith("guided.") and name != "guided.__version__":
                first = name.split(".")[1]
                yield guided._HOMES.get(first, first).split(".")[0]


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_run_one_way(layer):
    paths = [*(ROOT / layer).rglob("*.py"), *ROOT.glob(f"{layer}.py")]
    assert paths
    for path in paths:
        assert set(layers_imported(path)) <= MAY_IMPORT[layer] | {layer}, path


def test_every_part_has_a_layer():
    parts = {path.relative_to(ROOT).parts[0].removesuffix(".py") for path in ROOT.rglob("*.py")}
    assert parts - {"__init__", "__main__"} == set(MAY_IMPORT)


def test_threads_may_be_the_first_to_use_a_name():
    code = (
        "import guided; from concurrent.futures import ThreadPoolExecutor as Pool; "
        "names = ['Regex', 'JsonSchema', 'Lark', 'Tools', 'Choice', 'compile', 'Model']; "
        "print(len(set(Pool(7).map(lambda name: getattr(guided, name), names))))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "7\n"


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import guided", {"numba", "numpy", "torch"}),
        ("import guided.cli; guided.cli.build_parser().format_help()", {"numba", "torch"}),
        ("import guided; [getattr(guided, name) for name in guided.__all__]", {"torch"}),
    ],
)
def test_heavy_libraries_load_only_where_used(code, unwanted):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    assert not unwanted & set(subprocess.check_output(command, text=True).split())
