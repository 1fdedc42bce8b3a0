"""The `JsonSchema` constraint."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from guided.constraints.base import Constraint
from guided.constraints.schema.context import Context
from guided.constraints.schema.documents import Documents
from guided.constraints.schema.layout import WHITESPACE_STYLES
from guided.constraints.schema.lowering import lower
from guided.constraints.schema.partial import parse_partial
from guided.constraints.schema.python_types import parse_as, schema_of
from guided.constraints.schema.source import json_form, snapshot
from guided.errors import InvalidConstraintError, RejectedOutputError
from guided.limits import Limits
from guided.terms.program import Fragment

_WRITTEN = (dict, bool, str, bytes, Mapping)


class JsonSchema(Constraint):
    """The JSON documents that a schema allows.

    `schema` is a dict, a bool, JSON text or a Python type. `documents` maps URIs to the schemas
    that `$ref` may name; nothing is ever fetched. With `lenient`, a keyword that cannot be
    enforced is listed in `guide.unenforced` instead of raising `UnsupportedError`.
    """

    ROOT_POINTER = ""

    whitespace: str
    key_order: str
    lenient: bool
    python_type: Any
    """The type that `parse` gives, or None if the schema was not made from one."""
    _schema: dict[str, Any] | bool
    _documents: dict[str, Any]

    def __init__(
        self,
        schema: Any,
        *,
        whitespace: Literal["flexible", "compact", "spaced"] = "flexible",
        key_order: Literal["schema", "any"] = "schema",
        documents: Mapping[str, Any] | None = None,
        lenient: bool = False,
    ) -> None:
        if whitespace not in WHITESPACE_STYLES:
            raise InvalidConstraintError(
                f"whitespace must be one of {', '.join(WHITESPACE_STYLES)}, not {whitespace!r}"
            )
        if key_order not in ("schema", "any"):
            raise InvalidConstraintError(f"key_order must be schema or any, not {key_order!r}")
        if type(lenient) is not bool:
            raise InvalidConstraintError(f"lenient must be True or False, not {lenient!r}")
        python_type = None if isinstance(schema, _WRITTEN) else schema
        self.__dict__.update(
            _schema=_document(schema if python_type is None else schema_of(schema)),
            _documents={} if documents is None else _supplied(documents),
            python_type=python_type,
            whitespace=whitespace,
            key_order=key_order,
            lenient=lenient,
        )

    @property
    def schema(self) -> dict[str, Any] | bool:
        """A copy of the schema."""
        return _document(self._schema)

    def parse(self, text: str, *, partial: bool = False) -> Any:
        if partial:
            return parse_partial(text)
        if self.python_type is not None:
            return parse_as(self.python_type, text)
        try:
            return json.loads(text)
        except RecursionError:
            rejection = RejectedOutputError(
                "the output nests too deeply for json.loads; give its items a type"
            )
            rejection.text = text
            raise rejection from None

    def _lower(self, limits: Limits) -> Fragment:
        context = Context(Documents(self._schema, self._documents), limits, self.lenient)
        fragment = lower(context, self.whitespace, self.key_order == "any")
        context.documents.check_bases()
        return context.work.charged(fragment)

    def _arguments(self) -> dict[str, Any]:
        return {
            "schema": json_form(self._schema),
            "whitespace": self.whitespace,
            "key_order": self.key_order,
            "documents": {uri: json_form(document) for uri, document in self._documents.items()},
            "lenient": self.lenient,
        }


def _document(source: Any) -> dict[str, Any] | bool:
    document = snapshot(source)
    if type(document) is dict or type(document) is bool:
        return document
    raise InvalidConstraintError(
        f"a schema is a JSON object or a boolean, not {type(document).__name__}", pointer=""
    )


def _supplied(documents: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(documents, Mapping) or not all(isinstance(uri, str) for uri in documents):
        raise InvalidConstraintError("documents must map URIs, as strings, to schemas")
    supplied = {}
    for uri, document in documents.items():
        try:
            supplied[uri] = _document(document)
        except InvalidConstraintError as error:
            error.pointer = f"{uri.removesuffix('#')}#"
            raise
    return supplied
