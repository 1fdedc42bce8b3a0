"""The documents of one schema: where each subschema lies, and what each reference means.

Most schemas need neither pointers nor base URIs, so the index of both is built on first need.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit, uses_relative

from guided.constraints.schema.drafts import Draft, draft_of
from guided.errors import InvalidConstraintError, UnsupportedError

Keywords = dict[str, Any]
"""A schema as written, other than `true` and `false`."""

_ONE_OR_LIST = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    *("items", "prefixItems", "additionalItems", "contains", "unevaluatedItems"),
    *("additionalProperties", "propertyNames", "unevaluatedProperties"),
}
_BY_NAME = {
    *("$defs", "definitions"),
    *("properties", "patternProperties", "dependencies", "dependentSchemas"),
}
# What a JSON container is to the schema. Identifiers count only in a subschema.
_SUBSCHEMA, _SUBSCHEMAS, _DATA = range(3)
_RECURSIVE_ANCHOR = "#"
"""No `$dynamicAnchor` can have this name."""
_SHARED = "this one Python dict lies under two base URIs; use a copy in each place"


class Site(NamedTuple):
    """A keyword of one subschema. It becomes a pointer only if something must be reported."""

    schema: Keywords
    keyword: str


@dataclass(slots=True, eq=False)
class _Resource:
    uri: str
    root: Any
    draft: Draft
    anchors: dict[str, list[Keywords]] = field(default_factory=dict)
    dynamic_anchors: dict[str, Keywords] = field(default_factory=dict)


class Documents:
    def __init__(self, root: Keywords | bool, others: Mapping[str, Any]) -> None:
        self.root = root
        self.draft = draft_of(root)
        self.mixes_drafts = False
        self._has_identifiers = False
        """Whether a subschema with its own identifier was met, which may move the base URI."""
        self._read_from_root: list[Keywords] = []
        """The holders of the references that were followed before that."""
        self._others = others
        self._targets: dict[str, Any] = {}
        self._index: _Index | None = None
        self._derived: dict[int, tuple[Keywords, Site]] = {}

    @property
    def index(self) -> "_Index":
        if self._index is None:
            self._index = _Index(self.root, self.draft, self._others)
            self.mixes_drafts = any(r.draft is not self.draft for r in self._index.resources)
        return self._index

    def draft_at(self, schema: Keywords) -> Draft:
        place = self.index.places.get(id(schema)) if self.mixes_drafts else None
        return place[2].draft if place else self.draft

    def enter(self, schema: Keywords) -> Draft:
        """Note a subschema that has an identifier, and so may have a draft of its own."""
        self._has_identifiers = True
        if "$schema" in schema and self.draft.embeds_drafts:
            return self.index.places[id(schema)][2].draft
        return self.draft_at(schema)

    def check_bases(self) -> None:
        """A shared dict is read once, so what it meant at the root must hold wherever it is."""
        for schema in self._read_from_root if self._has_identifiers else ():
            if id(schema) in self.index.ambiguous:
                raise UnsupportedError(_SHARED, pointer=self.pointer(Site(schema, "$ref")))

    def pointer(self, site: Site) -> str:
        """A JSON pointer. In a supplied document, that document's URI and `#` come first."""
        while id(site.schema) in self._derived:
            site = self._derived[id(site.schema)][1]
        return self.index.pointer(site)

    def derive(self, schema: Keywords, origin: Site) -> Keywords:
        """Adopt a schema made from a keyword. It is kept, since schemas are known by `id`."""
        self._derived[id(schema)] = (schema, origin)
        return schema

    def invalid(self, schema: Keywords, keyword: str, message: str) -> InvalidConstraintError:
        return InvalidConstraintError(message, pointer=self.pointer(Site(schema, keyword)))

    def target(self, schema: Keywords, keyword: str) -> Keywords | bool:
        """The schema that a `$ref`, `$dynamicRef` or `$recursiveRef` stands for."""
        reference = schema[keyword]
        if type(reference) is not str:
            raise self.invalid(schema, keyword, f"{keyword} must be a URI reference in a string")
        target: Any
        if keyword != "$ref":
            target = self._dynamic_target(schema, keyword)
        elif self._has_identifiers or not reference.startswith("#/"):
            target = self._indexed_target(schema, keyword)
        else:
            self._read_from_root.append(schema)
            if (target := self._targets.get(reference)) is None:
                target = self._targets[reference] = self._follow(self.root, reference[1:])
        if type(target) is dict or type(target) is bool:
            return target
        raise self.invalid(
            schema, keyword, f"{reference!r} leads to no schema; correct it, or add the definition"
        )

    def _follow(self, value: Any, pointer: str) -> Any:
        identifier = self.draft.identifier
        for step in (unquote(pointer) if "%" in pointer else pointer)[1:].split("/"):
            if type(value) is dict:
                value = value.get(step.replace("~1", "/").replace("~0", "~"))
            elif type(value) in (list, tuple) and step.isdecimal() and len(step) < 10:
                value = value[int(step)] if int(step) < len(value) else None
            else:
                return None
            if type(value) is dict and type(value.get(identifier)) is str:
                self.enter(value)
        return value

    def _indexed_target(self, schema: Keywords, keyword: str) -> Any:
        index = self.index
        self._has_identifiers = True
        if id(schema) in index.ambiguous:
            raise UnsupportedError(_SHARED)
        resource = index.places[id(schema)][2]
        address, _, fragment = schema[keyword].partition("#")
        uri = index.join(resource.uri, address, Site(schema, keyword)) if address else resource.uri
        if uri != resource.uri:
            if uri not in index.by_uri:
                raise UnsupportedError(
                    f"references are never fetched; pass the schema in documents={{{uri!r}: ...}}"
                )
            resource = index.by_uri[uri][0]
            _only([namesake.root for namesake in index.by_uri[uri]], uri)
        if not fragment:
            return resource.root
        if fragment.startswith("/"):
            return self._follow(resource.root, fragment)
        return _only(resource.anchors.get(unquote(fragment), [None]), f"#{fragment}")

    def _dynamic_target(self, schema: Keywords, keyword: str) -> Any:
        """The outermost anchor on the way here wins, so it must not depend on the way taken."""
        target = self._indexed_target(schema, keyword)
        name = unquote(schema[keyword].partition("#")[2])
        name = _RECURSIVE_ANCHOR if keyword == "$recursiveRef" else name
        resources = self.index.resources
        rivals = [r.dynamic_anchors[name] for r in resources if name in r.dynamic_anchors]
        if len(rivals) < 2 or not any(rival is target for rival in rivals):
            return target
        if name in resources[0].dynamic_anchors:
            return rivals[0]
        raise UnsupportedError(
            f"the target of this {keyword} depends on the path to it; use $ref, "
            "or put the anchor in the root schema"
        )


class _Index:
    """One walk over every document."""

    def __init__(self, root: Any, draft: Draft, others: Mapping[str, Any]) -> None:
        self.places: dict[int, tuple[Any, Any, _Resource]] = {}
        """For each container: its parent (None at the top), its key there, and its resource."""
        self.ambiguous: set[int] = set()
        self.resources: list[_Resource] = []
        self.by_uri: dict[str, list[_Resource]] = {}
        self.depth = 0
        """The deepest nesting of subschemas."""
        self._walk(root, "", self._add("", root, draft))
        for uri, document in others.items():
            uri = uri.removesuffix("#")
            own_draft = draft_of(document, draft, f"{uri}#")
            self._walk(document, f"{uri}#", self._add(uri, document, own_draft))

    def pointer(self, site: Site) -> str:
        steps = [site.keyword]
        parent, key, _ = self.places.get(id(site.schema), (None, "", None))
        while parent is not None:
            steps.append(str(key))
            parent, key, _ = self.places[id(parent)]
        escaped = (step.replace("~", "~0").replace("/", "~1") for step in reversed(steps))
        return "/".join((key, *escaped))

    def join(self, base: str, address: str, site: Site) -> str:
        scheme, hierarchical, rest = base.partition("://")
        try:
            if hierarchical and scheme not in uses_relative and not urlsplit(address).scheme:
                # `urljoin` drops a base whose scheme it does not know.
                return scheme + urljoin(f"http://{rest}", address).removeprefix("http")
            return urljoin(base, address)
        except ValueError as error:
            raise InvalidConstraintError(
                f"{address!r} is not a URI reference ({error})", pointer=self.pointer(site)
            ) from None

    def _add(self, uri: str, root: Any, draft: Draft) -> _Resource:
        resource = _Resource(uri, root, draft)
        self.resources.append(resource)
        self.by_uri.setdefault(uri, []).append(resource)
        return resource

    def _walk(self, document: Any, prefix: str, resource: _Resource) -> None:
        places = self.places
        pending: list[tuple[Any, Any, Any, _Resource, int, int]] = [
            (document, None, prefix, resource, _SUBSCHEMA, 1)
        ]
        while pending and type(document) is dict:
            value, parent, key, resource, role, depth = pending.pop()
            place = places.get(id(value))
            if place is not None:
                if place[2] is not resource and place[2].root is not value:
                    self._mark_ambiguous(value)
                continue
            places[id(value)] = (parent, key, resource)
            if role == _SUBSCHEMA:
                self.depth = max(self.depth, depth)
                resource = self._identify(value, resource)
                places[id(value)] = (parent, key, resource)
                depth += 1
            for key, child in value.items() if type(value) is dict else enumerate(value):
                if type(child) is dict or type(child) is list or type(child) is tuple:
                    inner = _role(role, key, type(child) is dict)
                    pending.append((child, value, key, resource, inner, depth))

    def _mark_ambiguous(self, shared: Any) -> None:
        pending = [shared]
        while pending:
            value = pending.pop()
            if type(value) in (dict, list, tuple) and id(value) not in self.ambiguous:
                self.ambiguous.add(id(value))
                pending += value.values() if type(value) is dict else value

    def _identify(self, schema: Keywords, resource: _Resource) -> _Resource:
        draft = resource.draft
        identifier = schema.get(draft.identifier)
        hidden = draft.ref_hides_siblings and "$ref" in schema and schema is not resource.root
        if type(identifier) is str and not hidden:
            address, _, anchor = identifier.partition("#")
            if address:
                uri = self.join(resource.uri, address, Site(schema, draft.identifier))
                if schema is resource.root:
                    resource.uri = uri
                    self.by_uri.setdefault(uri, []).append(resource)
                elif uri != resource.uri:
                    if draft.embeds_drafts and "$schema" in schema:
                        here = self.pointer(Site(schema, "")).removesuffix("/")
                        draft = draft_of(schema, draft, here)
                    resource = self._add(uri, schema, draft)
            if anchor:
                resource.anchors.setdefault(anchor, []).append(schema)
        if type(name := schema.get("$anchor")) is str:
            resource.anchors.setdefault(name, []).append(schema)
        if type(name := schema.get("$dynamicAnchor")) is str:
            resource.anchors.setdefault(name, []).append(schema)
            resource.dynamic_anchors[name] = schema
        if schema is resource.root and schema.get("$recursiveAnchor") is True:
            resource.dynamic_anchors[_RECURSIVE_ANCHOR] = schema
        return resource


def _only(namesakes: list[Any], name: str) -> Any:
    """Bundlers repeat a schema with its identifier, which is harmless while the copies agree."""
    if namesakes.count(namesakes[0]) < len(namesakes):
        raise UnsupportedError(f"different schemas are named {name!r}; rename all but one")
    return namesakes[0]


def _role(outer: int, key: Any, is_dict: bool) -> int:
    if outer == _SUBSCHEMA:
        if key in _ONE_OR_LIST:
            return _SUBSCHEMA if is_dict else _SUBSCHEMAS
        return _SUBSCHEMAS if key in _BY_NAME else _DATA
    return _SUBSCHEMA if outer == _SUBSCHEMAS and is_dict else _DATA
