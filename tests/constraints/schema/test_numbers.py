import json
import math
import random
import re
import sys
from decimal import Decimal
from fractions import Fraction

import pytest

import guided
from guided.constraints.base import Constraint
from guided.constraints.schema.numbers import NumberKind, NumberShape, number_fragment

STEPS = ["1", "2", "3", "7", "10", "20", "300", "0.01", "0.25", "1.5", "1e-7"]


class Number(Constraint):
    def __init__(self, shape):
        self.shape = shape

    def _lower(self, limits):
        return number_fragment(self.shape, limits)

    def _arguments(self):
        return {"shape": repr(self.shape)}


def random_value(rng):
    digits = rng.choice([0, 1, 9, 10, 99, 100, rng.randint(0, 30), rng.randint(0, 2000)])
    power = rng.choice([0, 0, 0, -1, -2, -6, 1, 3, 18])
    return Decimal(digits * rng.choice([1, 1, -1])).scaleb(power)


def random_shape(rng):
    low, high = sorted([random_value(rng), random_value(rng)])
    return NumberShape(
        minimum=rng.choice([low, low, None]),
        exclusive_minimum=rng.random() < 0.3,
        maximum=rng.choice([high, high, None]),
        exclusive_maximum=rng.random() < 0.3,
        steps=tuple(map(Decimal, rng.sample(STEPS, rng.choice([0, 0, 1, 2])))),
        not_steps=tuple(map(Decimal, rng.sample(STEPS, rng.choice([0, 0, 0, 1])))),
        excluded=frozenset(random_value(rng) for _ in range(rng.choice([0, 0, 0, 2]))),
        kind=rng.choice([*NumberKind, NumberKind.ANY, NumberKind.ANY, NumberKind.INTEGER]),
    )


def within(shape, value, convert):
    low, high = (None if end is None else convert(end) for end in (shape.minimum, shape.maximum))
    return (
        (low is None or value > low or (value == low and not shape.exclusive_minimum))
        and (high is None or value < high or (value == high and not shape.exclusive_maximum))
        and value not in map(convert, shape.excluded)
    )


def fits(shape, text):
    value, plain = Fraction(text), text.lstrip("-").isdigit()
    of_kind = {
        NumberKind.ANY: True,
        NumberKind.INTEGER: value.denominator == 1,
        NumberKind.PLAIN_INTEGER: plain,
        NumberKind.CANONICAL_INTEGER: plain and text != "-0",
        NumberKind.NOT_PLAIN_INTEGER: not plain,
    }
    return (
        of_kind[shape.kind]
        and within(shape, value, Fraction)
        and all(value % Fraction(step) == 0 for step in shape.steps)
        and all(value % Fraction(step) for step in shape.not_steps)
    )


def texts_near(shape, rng):
    marks = [end for end in (shape.minimum, shape.maximum, *shape.excluded) if end is not None]
    near = [mark + random_value(rng).scaleb(-rng.randint(0, 2)) for mark in marks * 2]
    for value in (*marks, *near, random_value(rng), random_value(rng) * 42):
        if len(value.normalize().as_tuple().digits) <= 15:
            positional = f"{value:f}"
            yield from (positional, positional + ("0" if "." in positional else ".00"))
            yield json.dumps(float(value))
            if value:
                yield f"{value.normalize():E}"


@pytest.mark.parametrize("seed", range(4))
def test_accepts_exactly_the_values_that_fit(seed, byte_vocabulary):
    rng = random.Random(seed)
    verdicts = []
    for _ in range(100):
        shape = random_shape(rng)
        try:
            accepts = guided.compile(Number(shape), byte_vocabulary).accepts
        except guided.UnsatisfiableError:
            accepts = {}.__contains__
        for text in texts_near(shape, rng):
            verdicts.append(fits(shape, text))
            assert accepts(text) == verdicts[-1], (shape, text)
    assert 0.1 < sum(verdicts) / len(verdicts) < 0.9


@pytest.mark.parametrize("seed", range(4))
def test_every_written_number_fits_exactly_and_as_a_float(seed, byte_vocabulary):
    rng = random.Random(seed)
    model = guided.Model.random(byte_vocabulary, seed)
    written = 0
    for _ in range(40):
        shape = random_shape(rng)
        try:
            results = model.generate_batch([""] * 8, Number(shape))
        except guided.UnsatisfiableError:
            continue
        for result in results:
            written += 1
            value = json.loads(result.text)
            assert fits(shape, result.text), (shape, result.text)
            assert math.isfinite(value)
            assert isinstance(value, int) or within(shape, value, float), (shape, result.text)
    assert written > 150


@pytest.mark.parametrize(
    ("schema", "accepted", "rejected"),
    [
        (
            {"type": "number"},
            "0 -0 -0.0 0e5 12.5e3 1E+2 123456789e3 5e-324 1e308 1.7976931348623157e+308",
            f"1e309 1.8e308 10e308 -1e999 {'9' * 400} {'9' * 400}.0 01 1. .5 +1 1e 1e+ - NaN",
        ),
        ({"type": "integer"}, "0 1.0 1e2 1.5e1 1.2345678901234568e+17", "1.5 1e-1 1.25e1 1e309"),
        (
            {"exclusiveMinimum": 0, "exclusiveMaximum": 1},
            "5e-324 0.9999999999999999 1e-05",
            f"1e-400 0.{'0' * 400}1 0.99999999999999999999 10e-2 0.1e0",
        ),
        (
            {"type": "integer", "maximum": 2**63 - 1},
            f"{2**63 - 1} 9.2e+18",
            f"{2**63} {2**63 - 1}.0 9.223372036854775807e18",
        ),
        ({"maximum": 10**30}, f"{10**30} 9e29", f"{10**30 + 1} 1e30"),
        ({"maximum": 1e30}, f"{10**30} 1e+30", f"{10**30 + 1}"),
        ({"minimum": 10**400}, f"{10**400} {'9' * 4300}", f"{10**400 - 1} 1e400 {'9' * 4301}"),
        ({"maximum": -(10**400)}, f"-{10**400} -{10**500}", f"-{10**400 - 1} -1e400 0"),
        ({"maximum": 10**400}, f"{10**400} 1.5", f"{10**400 + 1} 1e400"),
        ({"multipleOf": 0.01}, "0.07 19.99 1e-02 1e+16 -3.10", "0.075 1e-05"),
        ({"multipleOf": 1e-8}, "3e-08 1.5e-07", "1.5e-08"),
        ({"multipleOf": 3}, "3e+20 1.2e+20 6.0", "1e+20 1.3e+20 3.3"),
        ({"multipleOf": 1024}, "1e+16 1e10 2048", "1e9 1000"),
        ({"multipleOf": 3_600_000}, "7200000 3.6e6 0", "1800000 3600"),
        ({"type": "integer", "multipleOf": 0.123456789}, "123456789 0", "1e+308 123456788"),
        ({"multipleOf": 2**20, "maximum": 2**40}, f"{2**40} {-(2**70)} 3145728.0", "1048570 1e19"),
        ({"not": {"const": 1}}, "1.0000000000000002 0 2", "1 1.0 1.00000000000000000001"),
    ],
)
def test_spellings(schema, accepted, rejected, byte_vocabulary):
    guide = guided.compile(schema, byte_vocabulary)
    assert [text for text in accepted.split() if not guide.accepts(text)] == []
    assert [text for text in rejected.split() if guide.accepts(text)] == []


def test_whatever_json_dumps_writes_is_within_its_own_bounds(byte_vocabulary):
    rng = random.Random(0)
    values = [rng.uniform(-10, 10) * 10.0 ** rng.randint(-320, 307) for _ in range(150)]
    for value in (*values, sys.float_info.max, 5e-324):
        text = json.dumps(value)
        for schema in ({}, {"minimum": value}, {"maximum": value}, {"const": value}):
            assert guided.compile(schema, byte_vocabulary).accepts(text), (schema, text)
        assert not guided.compile({"exclusiveMinimum": value}, byte_vocabulary).accepts(text)


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        ('{"minimum": 1e999999999}', guided.LimitError, "max_size"),
        ('{"multipleOf": 1e-600}', guided.UnsupportedError, "multipleOf"),
        ('{"multipleOf": 12345678901}', guided.UnsupportedError, "multipleOf"),
        ('{"multipleOf": 0.123456789}', guided.UnsupportedError, "multipleOf"),
        ('{"minimum": 0.%s}' % ("1" * 100_000), guided.LimitError, "max_size"),
    ],
    ids=["huge bound", "tiny step", "long step", "long fraction", "long bound"],
)
def test_refuses_what_it_cannot_write(text, error, words, byte_vocabulary):
    with pytest.raises(error, match=re.escape(words)):
        guided.compile(guided.JsonSchema(text), byte_vocabulary)


def test_bounds_far_outside_the_floats(byte_vocabulary):
    schema = guided.JsonSchema('{"exclusiveMinimum": 1e-3000, "maximum": 1e3000}')
    guide = guided.compile(schema, byte_vocabulary)
    assert [guide.accepts(text) for text in ("0", "1e-300", "1e300")] == [False, True, True]


@pytest.mark.parametrize("step", [9973, 86_400, 2**20, 5 * 10**9, 123_456_789])
@pytest.mark.parametrize("bounds", [{}, {"minimum": 1000, "maximum": 2**40}])
def test_large_steps_never_fail_in_mid_output(step, bounds, byte_vocabulary):
    schema = {"type": "number", "multipleOf": step, **bounds}
    results = guided.Model.random(byte_vocabulary).generate_batch([""] * 10, schema)
    assert {Fraction(result.text) % step for result in results} == {0}
    assert len({result.text for result in results}) > 3
