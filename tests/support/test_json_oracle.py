import pytest
from referencing.exceptions import Unresolvable

from tests.support.json_oracle import is_valid

DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"multipleOf": 0.01}, "0.07", "0.075"),
        ({"type": "integer"}, "1.0", "1.00000000000000000001"),
        ({**DRAFT_4, "type": "integer"}, "1", "1.0"),
        ({"pattern": r"^\d\w$"}, '"1a"', '"٣é"'),
        ({"pattern": "^a.$"}, '"ab"', '"ab\\n"'),
        ({"pattern": r"^[\W-a]\S\b"}, '"éa"', '"ba"'),
        (
            {"patternProperties": {r"^\w$": True}, "additionalProperties": False},
            '{"a":1}',
            '{"é":1}',
        ),
        ({"format": "date"}, '"2024-02-29"', '"2023-02-29"'),
        ({"type": "string", "nullable": True}, "null", "1"),
        (True, '{"a": 1}', '{"a": 1, "\\u0061": 1}'),
        (True, "1", "NaN"),
    ],
)
def test_corrections(schema, valid, invalid):
    assert is_valid(schema, valid)
    assert not is_valid(schema, invalid)


def test_fetches_nothing():
    with pytest.raises(Unresolvable):
        is_valid({"$ref": "urn:example:elsewhere"}, "1")
