"""Random schemas against the `jsonschema` package, in both directions."""

import itertools
import json
import random

import guided
from tests.support.json_oracle import is_valid
from tests.support.random_schemas import DRAFTS, random_schema, random_value
from tests.support.walks import random_walk, toy_vocabulary

WALK_PIECES = [
    *'{}[]:,"abcz01236-. \\un',
    *('{"', '":', '","', '"}', "true", "false", "null", "\\u0061", "\\n"),
]


def guide_for(schema, vocabulary, **options):
    """None if nothing fits. Raises `UnsupportedError`, as `compile` does."""
    try:
        return guided.compile(guided.JsonSchema(schema, **options), vocabulary)
    except guided.UnsatisfiableError:
        return None


def key_orders(value):
    if isinstance(value, list):
        return [list(items) for items in itertools.product(*map(key_orders, value))]
    if not isinstance(value, dict):
        return [value]
    return [
        dict(zip(keys, values, strict=True))
        for keys in itertools.permutations(value)
        for values in itertools.product(*(key_orders(value[key]) for key in keys))
    ]


def dumps(value):
    return json.dumps(value, ensure_ascii=False)


def check_verdicts(seed, vocabulary):
    """Returns whether the schema was enforced."""
    rng = random.Random(seed)
    schema = random_schema(rng, rng.choice(list(DRAFTS)))
    values = [random_value(rng) for _ in range(40)]
    try:
        unordered = guide_for(schema, vocabulary, key_order="any")
        ordered = guide_for(schema, vocabulary)
    except (guided.UnsupportedError, guided.LimitError):
        return False
    for value in values:
        if "uniqueItems" in dumps(schema) and ".0" in dumps(value):
            continue  # A unique item has one spelling.
        valid = is_valid(schema, dumps(value))
        assert bool(unordered and unordered.accepts(dumps(value))) == valid, (schema, value)
        in_some_order = ordered and any(ordered.accepts(dumps(v)) for v in key_orders(value))
        assert bool(in_some_order) == valid, (schema, value)
    return True


def check_walks(seed, vocabulary):
    rng = random.Random(seed)
    schema = random_schema(rng, rng.choice(list(DRAFTS)))
    options = {
        "key_order": rng.choice(["schema", "any"]),
        "whitespace": rng.choice(["flexible", "compact", "spaced"]),
    }
    try:
        guide = guide_for(schema, vocabulary, **options)
    except (guided.UnsupportedError, guided.LimitError):
        return
    for _ in range(8 if guide else 0):
        text = random_walk(guide, rng, steps=40)
        assert is_valid(schema, text), (schema, options, text)


def test_verdicts_equal_the_oracles(byte_vocabulary):
    enforced = sum(check_verdicts(seed, byte_vocabulary) for seed in range(400))
    assert enforced > 330


def check_lenience(seed, vocabulary):
    """One pattern becomes a back-reference, wherever it stands. Returns whether that mattered."""
    rng = random.Random(seed)
    written = dumps(random_schema(rng, rng.choice(list(DRAFTS))))
    schema = json.loads(written.replace('"a":', '"aa":').replace('"^a"', r'"^(.)\\1$"'))
    try:
        guide = guide_for(schema, vocabulary, key_order="any", lenient=True)
    except guided.LimitError:
        return False
    for _ in range(30 if not guide or guide.unenforced else 0):
        text = dumps(random_value(rng)).replace('"a"', '"aa"').replace(".0", "")
        assert not is_valid(schema, text) or (guide and guide.accepts(text)), (schema, text)
    return bool(guide and guide.unenforced)


def test_lenience_never_loses_a_valid_document(byte_vocabulary):
    assert sum(check_lenience(seed, byte_vocabulary) for seed in range(400)) > 50


JUNK = [None, True, -1, 0, 1.5, 2**70, float("inf"), "", "#", "(", "a", [], [[]], [1], {}, {"a": 1}]


def damaged(value, rng):
    if rng.random() < 0.08:
        return rng.choice(JUNK)
    if isinstance(value, list):
        return [damaged(item, rng) for item in value]
    if not isinstance(value, dict):
        return value
    extra = rng.choice(["$id", "id", "$anchor", "$ref", "$dynamicRef", "format", "nullable"])
    members = {key: damaged(item, rng) for key, item in value.items()}
    return members | {extra: rng.choice(JUNK)} if rng.random() < 0.05 else members


def check_damage(seed, vocabulary):
    """Returns whether the schema was found malformed. Only our own errors may be raised."""
    rng = random.Random(seed)
    schema = random_schema(rng, rng.choice(list(DRAFTS)))
    try:
        guide_for({key: damaged(item, rng) for key, item in schema.items()}, vocabulary)
    except guided.InvalidConstraintError as error:
        assert error.pointer
        return True
    except (guided.UnsupportedError, guided.LimitError):
        pass
    return False


def test_damaged_schemas_raise_only_our_errors(byte_vocabulary):
    assert sum(check_damage(seed, byte_vocabulary) for seed in range(1500)) > 300


def test_random_walks_end_in_valid_documents():
    vocabulary = toy_vocabulary(WALK_PIECES)
    for seed in range(1000, 1400):
        check_walks(seed, vocabulary)


LEAVES = [None, True, "", "a", "b"]
LEAF = {"anyOf": [{"enum": [None, True]}, {"type": "string", "pattern": "^[ab]?$"}]}
FINITE = {
    "anyOf": [
        LEAF,
        {"type": "array", "items": LEAF, "maxItems": 2},
        {
            "type": "object",
            "patternProperties": {"^(a|b|ab)$": LEAF},
            "additionalProperties": False,
            "maxProperties": 2,
        },
    ]
}
FINITE_VALUES = [
    *LEAVES,
    *(list(items) for size in range(3) for items in itertools.product(LEAVES, repeat=size)),
    *(
        dict(zip(keys, values, strict=True))
        for size in range(3)
        for keys in itertools.permutations(["a", "b", "ab"], size)
        for values in itertools.product(LEAVES, repeat=size)
    ),
]
# With no backslash each value has one spelling, so its documents can be listed.
MASK_PIECES = [
    *'{}[]:,"abtruenl',
    *('{"', '{"a', 'a"', 'b":', 'ab"', '":"', '""', '","a"', ',"b":', '"]', '"}', "true", "ull,"),
]


def check_masks(seed, vocabulary):
    rng = random.Random(seed)
    inner = random_schema(rng, 2020, depth=2)
    schema = {**inner, "allOf": [*inner.get("allOf", []), {"not": {"not": FINITE}}]}
    try:
        guide = guide_for(schema, vocabulary, key_order="any", whitespace="compact")
    except guided.UnsupportedError:
        return 0
    texts = [json.dumps(value, separators=(",", ":")) for value in FINITE_VALUES]
    documents = {text for text in texts if is_valid(schema, text)}
    prefixes = {text[:end] for text in documents for end in range(len(text) + 1)}
    assert bool(guide) == bool(documents), schema
    pending, seen = [("", guide.matcher())] if guide else [], set()
    while pending:
        text, matcher = pending.pop()
        expected = [token for token, piece in enumerate(MASK_PIECES) if text + piece in prefixes]
        stop = [len(MASK_PIECES)] * (text in documents)
        assert list(matcher.allowed_tokens()) == expected + stop, (schema, text)
        for token in expected:
            if (longer := text + MASK_PIECES[token]) not in seen:
                seen.add(longer)
                pending.append((longer, matcher.fork()))
                assert pending[-1][1].advance(token)
    return len(seen)


def test_whole_masks_equal_the_prefixes_of_all_valid_documents():
    vocabulary = toy_vocabulary(MASK_PIECES)
    assert sum(check_masks(seed, vocabulary) for seed in range(40)) > 5000
