"""From a schema to its form: references and the keywords that combine schemas."""

from typing import Any, Final

from guided.constraints.schema import drafts
from guided.constraints.schema.containers import Conjunction, Objects, Schema
from guided.constraints.schema.context import Context
from guided.constraints.schema.documents import Keywords, Site
from guided.constraints.schema.drafts import Draft
from guided.constraints.schema.forms import (
    EVERYTHING,
    NOTHING,
    UNKNOWN,
    Form,
    exactly_one,
    intersect,
    subtract,
    unite,
)
from guided.constraints.schema.keywords import TYPE_FORMS, Reader
from guided.constraints.schema.unevaluated import REFERENCES, closing_schemas
from guided.errors import UnsupportedError

_OPEN: Final = Form()
"""Stands for a schema whose form is being worked out."""
_COMPOUND: Final = drafts.APPLICATOR | drafts.UNEVALUATED


class Normaliser:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._documents = context.documents
        self._reader = Reader(context)
        self._forms: dict[Any, Form] = {id(True): EVERYTHING, id(False): NOTHING}
        self._depth = 0

    def form(self, schema: Schema) -> Form:
        form = self._forms.get(id(schema))
        if form is not None:
            return form
        if type(schema) is not dict:
            assert isinstance(schema, Conjunction)
            return self._conjunction(schema)
        documents = self._documents
        draft = documents.draft_at(schema) if documents.mixes_drafts else documents.draft
        known = draft.groups
        groups = 0
        for keyword in schema:
            if keyword in known:
                groups |= known[keyword]
        if groups == drafts.TYPE and type(name := schema["type"]) is str:  # most are just this
            form = TYPE_FORMS[draft.integers_by_spelling].get(name)
            if form is not None:
                return form
        if (
            groups & drafts.IDENTIFIER
            and schema is not documents.root
            and documents.enter(schema) is not draft
        ):
            return self.form(schema)  # this time by its own draft
        if groups & _COMPOUND:
            form = self._compound(schema, groups, draft)
        else:
            form = self._reader.read(schema, groups, draft)
        self._forms[id(schema)] = form
        return form

    def _conjunction(self, schema: Conjunction) -> Form:
        form = self._forms.get(schema.key)
        if form is None:
            context = self._context
            context.spend(5 + 3 * (len(schema.met) + len(schema.unmet)))
            met = dict.fromkeys(map(self.form, schema.met.values()))
            unmet = dict.fromkeys(map(self.form, schema.unmet.values()))
            # References to one schema have one form, so different conjunctions often agree here.
            key = (*met, frozenset(unmet))
            if key not in self._forms:
                form = EVERYTHING
                for part in met:
                    form = intersect(form, part, context)
                for part in unmet:
                    form = subtract(form, part, context)
                self._forms[key] = form
            form = self._forms[schema.key] = self._forms[key]
        return form

    def _compound(self, schema: Keywords, groups: int, draft: Draft) -> Form:
        context = self._context
        self._depth += 1
        if self._depth > context.limits.max_depth:
            raise context.limits.exceeded("max_depth")
        self._forms[id(schema)] = _OPEN
        if "$ref" in schema and (draft.ref_hides_siblings or len(schema) == 1):
            form = self._reference(schema, "$ref")
        else:
            own = self._reader.read(schema, groups, draft) if groups & drafts.OWN else EVERYTHING
            # Keys are declared in the order of the text, so the parts are joined in that order.
            form = EVERYTHING if "properties" in schema else own
            for keyword in schema:
                if keyword == "properties":
                    form = intersect(form, own, context)
                elif draft.groups.get(keyword) == drafts.APPLICATOR:
                    form = intersect(form, self._applied(schema, keyword), context)
            if groups & drafts.UNEVALUATED:
                form = self._closed(schema, form)
        self._depth -= 1
        return form

    def _applied(self, schema: Keywords, keyword: str) -> Form:
        context = self._context
        if keyword in REFERENCES:
            return self._reference(schema, keyword)
        if keyword == "not":
            return subtract(EVERYTHING, self._part(schema, "not"), context)
        if keyword == "if":
            return self._conditional(schema)
        if keyword.startswith("depend"):
            return self._dependencies(schema, keyword)
        forms = [
            self._inner(part, schema, keyword) for part in self._reader.subschemas(schema, keyword)
        ]
        if keyword == "anyOf":
            return unite(forms, context)
        if keyword == "oneOf":
            return exactly_one(forms, context)
        form = EVERYTHING
        for part in forms:
            form = intersect(form, part, context)
        return form

    def _part(self, schema: Keywords, keyword: str) -> Form:
        return self._inner(self._reader.subschema(schema, keyword), schema, keyword)

    def _inner(self, part: Schema, schema: Keywords, keyword: str) -> Form:
        form = self.form(part)
        if form is _OPEN:
            raise self._documents.invalid(
                schema,
                keyword,
                "this schema is defined by itself; a cycle must pass through a key or an item",
            )
        return form

    def _reference(self, schema: Keywords, keyword: str) -> Form:
        try:
            target = self._documents.target(schema, keyword)
        except UnsupportedError as error:
            self._context.refuse(Site(schema, keyword), error.message)
            return UNKNOWN
        return self._inner(target, schema, keyword)

    def _conditional(self, schema: Keywords) -> Form:
        context = self._context
        condition = self._part(schema, "if")
        if "then" not in schema and "else" not in schema:
            return UNKNOWN if condition.loose else EVERYTHING
        unmet = subtract(EVERYTHING, condition, context)
        if isinstance(condition.objects, Objects) and condition.objects.declared:
            # The keys that the condition declares keep their place whether or not it holds.
            keys = dict.fromkeys(condition.objects.declared, True)
            unmet = intersect(_only_objects(Objects(keys, keys)), unmet, context)
        then = intersect(condition, self._part(schema, "then"), context)
        return unite((then, intersect(unmet, self._part(schema, "else"), context)), context)

    def _dependencies(self, schema: Keywords, keyword: str) -> Form:
        context = self._context
        entries = schema[keyword]
        if type(entries) is not dict or not {str}.issuperset(map(type, entries)):
            raise self._documents.invalid(schema, keyword, f"{keyword} must be an object")
        form = EVERYTHING
        for name, needed in entries.items():
            lists_keys = keyword == "dependentRequired" or (
                keyword == "dependencies" and type(needed) in (list, tuple)
            )
            if lists_keys:
                keys = dict.fromkeys(self._reader.names(entries, name), True)
                met = Form(objects=Objects(keys, required=keys))
            else:
                met = self._part(entries, name)
            absent = _only_objects(Objects({name: False}))
            form = intersect(form, unite((absent, met), context), context)
        return form

    def _closed(self, schema: Keywords, form: Form) -> Form:
        context = self._context
        for keyword, kind in (("unevaluatedProperties", "object"), ("unevaluatedItems", "array")):
            present = form.objects if kind == "object" else form.arrays
            if not present or self._reader.subschema(schema, keyword) is True:
                continue
            if form.loose:
                context.refuse(Site(schema, keyword), "it depends on an unenforced keyword")
                continue
            typed = TYPE_FORMS[False][kind]
            cases = closing_schemas(Site(schema, keyword), self._reader, context)
            closed = intersect(typed, unite([*map(self.form, cases)], context), context)
            other_types = subtract(EVERYTHING, typed, context)
            form = intersect(form, unite((other_types, closed), context), context)
        return form


def _only_objects(shape: Objects) -> Form:
    """Constrains objects, and lets any other value pass."""
    every = EVERYTHING
    return Form(every.words, every.numbers, every.strings, every.arrays, shape)
