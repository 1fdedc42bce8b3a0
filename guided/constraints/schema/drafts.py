"""Which keywords each draft defines. A keyword that a draft does not define is an annotation."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Final

from guided.errors import GuidedError, InvalidConstraintError, UnsupportedError

# Groups of keywords, as bits: one pass over a schema's keys tells which groups need reading.
TYPE: Final = 1
NULLABLE: Final = 2
CONSTANT: Final = 4
NUMBER: Final = 8
STRING: Final = 16
ARRAY: Final = 32
OBJECT: Final = 64
KEY_RULE: Final = 128
"""The object keywords that few schemas have."""
BARE: Final = 256
APPLICATOR: Final = 512
UNEVALUATED: Final = 1024
IDENTIFIER: Final = 2048
OWN: Final = APPLICATOR - 1
"""The groups that apply no other schema to the same value."""

DIGITS_ONLY: Final = "x-digits-only"
"""The one extension: a number here has neither point nor exponent, as Python's `int` wants."""

_LATEST = 2020
# The tuple form of `items` and `dependencies` outlive their drafts, since schemas with no
# `$schema` still use them and they have no other meaning.
_KEYWORDS = (
    (4, _LATEST, TYPE, "type"),
    (4, _LATEST, NULLABLE, "nullable"),
    (4, _LATEST, BARE, DIGITS_ONLY),
    (4, _LATEST, CONSTANT, "enum"),
    (6, _LATEST, CONSTANT, "const"),
    (4, _LATEST, NUMBER, "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"),
    (4, _LATEST, STRING, "minLength maxLength pattern format"),
    (4, _LATEST, ARRAY, "items additionalItems minItems maxItems uniqueItems"),
    (6, _LATEST, ARRAY, "contains"),
    (2019, _LATEST, ARRAY, "minContains maxContains"),
    (2020, _LATEST, ARRAY, "prefixItems"),
    (4, _LATEST, OBJECT, "properties required additionalProperties"),
    (4, _LATEST, OBJECT | KEY_RULE, "patternProperties minProperties maxProperties"),
    (6, _LATEST, OBJECT | KEY_RULE, "propertyNames"),
    (4, _LATEST, APPLICATOR, "$ref allOf anyOf oneOf not dependencies"),
    (7, _LATEST, APPLICATOR, "if"),
    (2019, _LATEST, APPLICATOR, "dependentRequired dependentSchemas"),
    (2019, 2019, APPLICATOR, "$recursiveRef"),
    (2020, _LATEST, APPLICATOR, "$dynamicRef"),
    (2019, _LATEST, UNEVALUATED, "unevaluatedProperties unevaluatedItems"),
    (4, 4, IDENTIFIER, "id"),
    (6, _LATEST, IDENTIFIER, "$id"),
)


@dataclass(frozen=True, slots=True, eq=False)
class Draft:
    version: int
    groups: dict[str, int]
    identifier: str
    ref_hides_siblings: bool
    integers_by_spelling: bool
    embeds_drafts: bool
    """Whether a subschema with an identifier may have its own `$schema`."""


def _draft(version: int) -> Draft:
    groups = {
        keyword: group
        for first, last, group, keywords in _KEYWORDS
        if first <= version <= last
        for keyword in keywords.split()
    }
    return Draft(
        version,
        groups,
        identifier="id" if version == 4 else "$id",
        ref_hides_siblings=version <= 7,
        integers_by_spelling=version == 4,
        embeds_drafts=version >= 2019,
    )


_DRAFTS = {version: _draft(version) for version in (4, 6, 7, 2019, 2020)}
LATEST_DRAFT: Final = _DRAFTS[_LATEST]


def draft_of(document: Any, default: Draft = LATEST_DRAFT, pointer: str = "") -> Draft:
    """`pointer` is the document's own, for errors."""
    if type(document) is not dict or "$schema" not in document:
        return default
    try:
        if type(document["$schema"]) is not str:
            raise InvalidConstraintError("$schema must be a draft's URI")
        return _named(document["$schema"]) or default
    except GuidedError as error:
        error.pointer = f"{pointer}/$schema"
        raise


@lru_cache(maxsize=64)
def _named(uri: str) -> Draft | None:
    found = re.match(r"https?://json-schema\.org/draft[-/]([0-9]{1,4})\b", uri)
    if not found:
        return None
    version = int(found[1])
    if version < 4:
        raise UnsupportedError(
            f"draft {version} is not supported; convert the schema to draft 4 or later"
        )
    return _DRAFTS.get(4 if version == 5 else version)
