"""Random schemas and values over a few keys and constants, so that they often interact."""

DRAFTS = {
    4: "http://json-schema.org/draft-04/schema#",
    7: "http://json-schema.org/draft-07/schema#",
    2020: "https://json-schema.org/draft/2020-12/schema",
}
KEYS = ["a", "b", "ab", "c"]
SCALARS = [None, True, False, 0, 1, 2, 3, -1, 6, 1.5, 2.0, "", "a", "b", "ab", "ba", "abc", "é\n"]
PATTERNS = ["^a", "b$", "^b", "^[ab]$", "a", "^ab$", "^.{2}$", "^$"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def random_value(rng, depth=2):
    roll = rng.random() if depth else 1
    if roll < 0.4:
        keys = rng.sample([*KEYS, "z"], rng.choice([0, 1, 1, 2, 2, 3]))
        return {key: random_value(rng, rng.randrange(depth)) for key in keys}
    if roll < 0.65:
        return [random_value(rng, rng.randrange(depth)) for _ in range(rng.randint(0, 3))]
    return rng.choice(SCALARS)


def random_schema(rng, version, depth=3):
    writer = _SchemaWriter(rng, version)
    schema = writer.keywords(depth, nested=False)
    if writer.refers:
        writer.in_definition = True
        schema["definitions"] = {"shared": writer.keywords(2, nested=False)}
    return {"$schema": DRAFTS[version], **schema}


class _SchemaWriter:
    def __init__(self, rng, version):
        self.rng = rng
        self.version = version
        self.refers = False
        self.in_definition = False
        # One schema mostly speaks of one type, or its keywords would rarely meet.
        self.topic = rng.choice([self.scalar, self.array, self.object, self.object])

    def schema(self, depth, nested):
        if self.version > 4 and self.rng.random() < 0.08:
            return self.rng.random() < 0.6
        return self.keywords(depth, nested)

    def keywords(self, depth, nested):
        schema = {}
        for _ in range(self.rng.choice([1, 1, 2, 2, 3])):
            topic = self.scalar if nested and self.rng.random() < 0.7 else self.topic
            group = self.rng.choice([topic, topic, self.applicator] if depth > 0 else [topic])
            schema |= group(depth - 1, nested)
        return schema

    def pick(self, *options):
        """Each option is the first draft that has it, and a function."""
        return self.rng.choice([make for first, make in options if first <= self.version])()

    def member(self, depth):
        return self.schema(depth, nested=True) if depth >= -1 else {}

    def some(self, items, most):
        return self.rng.sample(items, self.rng.randint(1, most))

    def scalar(self, depth, nested):
        rng = self.rng
        bound = rng.choice([0, 1, 1.5, 2, 3])
        exclusive = {"minimum": bound, "exclusiveMinimum": True} if self.version == 4 else None
        return self.pick(
            (4, lambda: {"type": rng.choice(TYPES)}),
            (4, lambda: {"type": self.some(TYPES, 4)}),
            (4, lambda: {"enum": [random_value(rng, rng.randint(0, 1)) for _ in range(4)]}),
            (6, lambda: {"const": random_value(rng, rng.randint(0, 1))}),
            (4, lambda: {rng.choice(["minimum", "maximum"]): bound}),
            (4, lambda: exclusive or {rng.choice(["exclusiveMinimum", "exclusiveMaximum"]): bound}),
            (4, lambda: {"multipleOf": rng.choice([0.5, 2, 3])}),
            (4, lambda: {rng.choice(["minLength", "maxLength"]): rng.randint(0, 2)}),
            (4, lambda: {"pattern": rng.choice(PATTERNS)}),
        )

    def array(self, depth, nested):
        rng = self.rng

        def leading():
            prefix = [self.member(depth) for _ in range(rng.randint(1, 2))]
            if self.version >= 2020:
                return {"prefixItems": prefix}
            return {"items": prefix, "additionalItems": self.member(depth)}

        def counted():
            bound = rng.choice(["minContains", "maxContains"])
            return {"contains": self.member(depth), bound: rng.randint(0, 2)}

        return self.pick(
            (4, lambda: {"type": "array"}),
            (4, lambda: {"items": self.keywords(depth, nested=True) if depth >= -1 else {}}),
            (4, leading),
            (4, lambda: {rng.choice(["minItems", "maxItems"]): rng.randint(0, 3)}),
            (
                4,
                lambda: {"uniqueItems": True, "items": {"enum": self.some([*SCALARS, [1], {}], 6)}},
            ),
            (6, lambda: {"contains": self.member(depth)}),
            (2020, counted),
            (2020, lambda: {"unevaluatedItems": rng.choice([False, {"type": "string"}])}),
        )

    def object(self, depth, nested):
        rng = self.rng

        def named(names):
            return {name: self.member(depth) for name in self.some(names, 2)}

        needs = "dependentRequired" if self.version >= 2020 else "dependencies"
        implies = "dependentSchemas" if self.version >= 2020 else "dependencies"
        return self.pick(
            (4, lambda: {"type": "object"}),
            (4, lambda: {"properties": named(KEYS)}),
            (4, lambda: {"properties": named(KEYS), "required": self.some(KEYS, 1)}),
            (4, lambda: {"properties": named(KEYS), "additionalProperties": False}),
            (4, lambda: {"required": self.some(KEYS, 2)}),
            (4, lambda: {"additionalProperties": self.member(depth)}),
            (4, lambda: {"patternProperties": named(PATTERNS)}),
            (4, lambda: {rng.choice(["minProperties", "maxProperties"]): rng.randint(0, 3)}),
            (4, lambda: {needs: {rng.choice(KEYS): self.some(KEYS, 2)}}),
            (
                4,
                lambda: {
                    implies: {rng.choice(KEYS): self.schema(depth, nested) if depth >= 0 else {}}
                },
            ),
            (6, lambda: {"propertyNames": self.scalar(depth, nested)}),
            (2020, lambda: {"unevaluatedProperties": rng.choice([False, {"type": "string"}])}),
        )

    def applicator(self, depth, nested):
        rng = self.rng

        def parts(keyword):
            return {keyword: [self.schema(depth, nested) for _ in range(rng.randint(2, 3))]}

        def reference():
            # A cycle must pass through a key or an item.
            if self.in_definition and not nested:
                return {}
            self.refers = True
            return {"$ref": "#" if nested and rng.random() < 0.5 else "#/definitions/shared"}

        return self.pick(
            (4, lambda: parts("allOf")),
            (4, lambda: parts("anyOf")),
            (4, lambda: parts("oneOf")),
            (4, lambda: parts("oneOf")),
            (4, lambda: {"not": self.schema(depth, nested)}),
            (4, reference),
            (
                7,
                lambda: {
                    key: self.schema(depth, nested)
                    for key in ["if", *self.some(["then", "else"], 2)]
                },
            ),
        )
