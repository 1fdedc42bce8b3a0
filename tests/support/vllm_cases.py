"""Constraints in vLLM's own terms, each with an independent check. All bound their length."""

import json
import re

import jsonschema
from vllm.sampling_params import SamplingParams, StructuredOutputsParams

PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "pattern": "^[A-Z][a-z]{1,5}$"},
        "age": {"type": "integer", "minimum": 0, "maximum": 120, "multipleOf": 7},
        "tags": {"type": "array", "items": {"enum": ["é", "b"]}, "uniqueItems": True},
    },
    "required": ["name", "age"],
    "additionalProperties": False,
}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": PERSON, "strict": True}}
    for name in ("hire", "greet")
]
_PATTERN = r"(ab|cd){6,9}-\d{3}é"
_CHOICES = ["yes", "no", "peut-être"]
_SUM = r"\d\+\d(\+\d)?"


def is_person(text):
    return jsonschema.Draft202012Validator(PERSON).is_valid(json.loads(text))


CASES = [
    ("json", PERSON, is_person),
    ("regex", _PATTERN, re.compile(_PATTERN).fullmatch),
    ("choice", _CHOICES, _CHOICES.__contains__),
    ("grammar", 'root ::= [0-9] ("+" [0-9]){1,2}', re.compile(_SUM).fullmatch),
    ("grammar", 'start: D "+" D ("+" D)?\nD: /[0-9]/', re.compile(_SUM).fullmatch),
]


def as_xargs(kind, constraint):
    """Over HTTP, `vllm_xargs` carries no nested objects."""
    return {f"guided_{kind}": json.dumps(constraint) if kind == "json" else constraint}


def both_ways(kind, constraint, **settings):
    """For the processor, and for the backend."""
    structured = StructuredOutputsParams(**{kind: constraint})
    return [
        SamplingParams(extra_args={f"guided_{kind}": constraint}, **settings),
        SamplingParams(structured_outputs=structured, **settings),
    ]
