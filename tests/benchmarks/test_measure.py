import argparse

import pytest

from benchmarks.cases import Case, chosen_cases
from benchmarks.engines import Guided, LLGuidance
from benchmarks.measure import measure, run_engines
from benchmarks.report import print_comparison

CASES = {
    "passed": Case("a", "regex", "[0-9]+", ["123"], ["12a", ""]),
    "refused": Case("b", "regex", r"(a)\1", ["aa"]),
    "rejected valid": Case("c", "regex", "ab", ["a"]),
    "accepted invalid": Case("d", "json_schema", {"type": "integer"}, ["1"], ["2"]),
}


@pytest.mark.parametrize("engine_type", [Guided, LLGuidance])
def test_verdicts_and_step_counts(engine_type):
    engine = engine_type()
    assert [measure(engine, case).status for case in CASES.values()] == list(CASES)
    assert len(measure(engine, CASES["passed"]).steps_ns) == 4  # three digits, and the stop


def test_nothing_fits_is_a_pass_only_if_no_text_is_valid():
    assert measure(Guided(), Case("e", "json_schema", False, [], ["1"])).status == "passed"
    assert measure(Guided(), Case("f", "json_schema", False, ["1"])).status == "refused"


def test_a_run_in_a_worker_is_reported(capsys):
    args = argparse.Namespace(
        engines=["guided"], case_seconds=600, engine_seconds=600, cpu_time=False
    )
    print_comparison(run_engines(list(CASES.values()), args))
    assert "| 25.0% " in capsys.readouterr().out


def test_the_parts_split_a_set_and_samples_nest(test_data):
    def ids(part, sample=None):
        args = argparse.Namespace(part=part, sample=sample, only="")
        return [case.id for case in chosen_cases("regexes", args)]

    assert sorted(ids("tune") + ids("report")) == sorted(ids(None))
    assert ids("tune", 10) == ids("tune")[:10]
