import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
OUTPUTS = {
    "demo": r".*\n\d{4}\n\n.*\nPerson\(name='Maria Lopez', age=34, job='teacher'\)\n",
    "extraction": r"Order\(customer='Omar', .*=12\)\nOrder\(customer='Priya', .*=3\)\n",
    "classification": r"positive .*\nnegative .*\npositive .*\n",
    "streaming": r"(\{.*\}\n){3,}\{'title': .*, 'ingredients': \[.*, .*\]\}\nfinished by .*\n",
    "tool_call": r"get_weather \{'city': 'Tokyo'\} -> It is sunny in Tokyo\.\n",
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_example(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    output = capsys.readouterr().out
    assert re.fullmatch(OUTPUTS[script.stem], output), output
