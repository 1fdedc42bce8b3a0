"""Rewrites `unevaluatedProperties` and `unevaluatedItems` with plainer keywords.

What is evaluated may depend on which branches a value fits, so there is one case for each set of
branches. A case need not say which branches fail: counting fewer members as evaluated only asks
more of them, and the case with every fitting branch is among the cases.
"""

from typing import Any, Final, NamedTuple

from guided.constraints.schema.containers import Conjunction, Schema, conjoin, negate
from guided.constraints.schema.context import Context
from guided.constraints.schema.documents import Keywords, Site
from guided.constraints.schema.keywords import Reader

REFERENCES: Final = ("$ref", "$dynamicRef", "$recursiveRef")


class _Case(NamedTuple):
    condition: Schema = True
    names: frozenset[str] = frozenset()
    patterns: frozenset[str] = frozenset()
    prefix: int = 0
    contains: tuple[Keywords | bool, ...] = ()
    everything: bool = False

    def join(self, other: "_Case") -> "_Case":
        return _Case(
            conjoin(self.condition, other.condition),
            self.names | other.names,
            self.patterns | other.patterns,
            max(self.prefix, other.prefix),
            self.contains + other.contains,
            self.everything or other.everything,
        )

    @property
    def evaluates(self) -> bool:
        return any(self[1:])


_ALWAYS: Final = _Case()


def closing_schemas(site: Site, reader: Reader, context: Context) -> list[Schema]:
    """A value that fits the rest of the schema meets the keyword if it fits one of these."""
    schema, keyword = site
    derive = context.documents.derive
    closings: list[Schema] = []
    for case in _Evaluation(site, reader, context).cases(schema):
        closing: Schema
        if case.everything:
            closing = True
        elif keyword == "unevaluatedItems":
            rest = derive({"anyOf": (*case.contains, schema[keyword])}, site)
            closing = derive({"items": [True] * case.prefix, "additionalItems": rest}, site)
        else:
            keywords = {
                "properties": dict.fromkeys(sorted(case.names), True),
                "patternProperties": derive(dict.fromkeys(sorted(case.patterns), True), site),
                "additionalProperties": schema[keyword],
            }
            closing = derive(keywords, site)
        closings.append(conjoin(case.condition, closing))
    return closings


class _Evaluation:
    """Walks schemas that were already normalised, so their applicators are sound and acyclic."""

    def __init__(self, site: Site, reader: Reader, context: Context) -> None:
        self._reader = reader
        self._site = site
        self._context = context
        self._known: dict[int, list[_Case]] = {}

    def cases(self, schema: Any) -> list[_Case]:
        if type(schema) is not dict:
            return [_ALWAYS]
        if id(schema) not in self._known:
            self._known[id(schema)] = self._cases(schema)
        return self._known[id(schema)]

    def _cases(self, schema: Keywords) -> list[_Case]:
        documents = self._context.documents
        draft = documents.draft_at(schema)
        if draft.ref_hides_siblings and "$ref" in schema:
            return self.cases(documents.target(schema, "$ref"))
        defined = {key: schema[key] for key in schema if key in draft.groups}
        own = self._own(schema, draft.version)
        if own.everything or (self._site.keyword in defined and schema is not self._site.schema):
            return [_Case(everything=True)]
        factors = [self.cases(documents.target(schema, k)) for k in REFERENCES if k in defined]
        factors += map(self.cases, defined.get("allOf", ()))
        factors += (self._perhaps(branch, branch) for branch in defined.get("anyOf", ()))
        if "oneOf" in defined:
            factors.append([case for part in schema["oneOf"] for case in self._given(part, part)])
        if "if" in defined:
            condition = schema["if"]
            met = self._product(self._given(condition, condition), self.cases(schema.get("then")))
            factors.append(met + self._given(negate(condition), schema.get("else")))
        for keyword in ("dependentSchemas", "dependencies"):
            for name, needed in defined.get(keyword, {}).items():
                present = documents.derive({"type": "object", "required": [name]}, self._site)
                factors.append(self._perhaps(present, needed))
        cases = [own]
        for factor in factors:
            if any(case.evaluates for case in factor):
                cases = self._product(cases, factor)
        return cases

    def _own(self, schema: Keywords, version: int) -> _Case:
        reader = self._reader
        if self._site.keyword == "unevaluatedProperties":
            return _Case(
                names=frozenset(reader.named_subschemas(schema, "properties")),
                patterns=frozenset(reader.named_subschemas(schema, "patternProperties")),
                everything="additionalProperties" in schema,
            )
        prefix, rest = reader.item_keywords(schema, version)
        evaluates = "contains" in schema and version >= 2020
        contains = (reader.subschema(schema, "contains"),) if evaluates else ()
        return _Case(prefix=len(prefix), contains=contains, everything=rest in schema)

    def _given(self, condition: Keywords | bool | Conjunction, schema: Any) -> list[_Case]:
        return self._product([_Case(condition)], self.cases(schema))

    def _perhaps(self, condition: Schema, schema: Any) -> list[_Case]:
        return [_ALWAYS, *(case for case in self._given(condition, schema) if case.evaluates)]

    def _product(self, first: list[_Case], second: list[_Case]) -> list[_Case]:
        size = max((len(case.names) + len(case.contains) for case in first + second), default=0)
        self._context.spend(len(first) * len(second) * (8 + size // 8))
        return [one.join(other) for one in first for other in second]
