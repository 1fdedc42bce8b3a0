"""JSON Schema.

In reading order: `keywords` and `normalise` give each schema a form (`forms`), whose parts are
shapes (`scalars`, `containers`); `cases` expands the formulas in a form; `lowering` and the
`write_*` modules turn shapes into a program.
"""

from guided.constraints.schema.constraint import JsonSchema

__all__ = ["JsonSchema"]
