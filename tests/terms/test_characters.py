import json
import random

import pytest

import guided
from guided.terms import characters
from guided.terms.characters import Spelling
from guided.terms.program import Program

EDGES = [0, 0x1F, 0x22, 0x2F, 0x5C, 0x7F, 0xFF, 0x7FF, 0xFFF, 0xD7FF, 0xDFFF, 0xFFFF, 0x103FF]
EDGES += [0x3FFFF, 0x10FFFE]


class OneOf(guided.Constraint):
    def __init__(self, ranges, spelling):
        self.ranges, self.spelling = ranges, spelling

    def _lower(self, limits):
        program = Program()
        one = characters.character(program, self.ranges, self.spelling)
        return program.finish(program.optional(one))

    def _arguments(self):
        return {"ranges": self.ranges, "spelling": self.spelling}


def members(ranges):
    return {code for first, last in ranges for code in range(first, last + 1)}


def test_the_algebra_agrees_with_sets():
    rng = random.Random(0)
    for _ in range(300):
        spans = [
            [sorted(rng.choices(range(40), k=2)) for _ in range(rng.randrange(5))] for _ in "ab"
        ]
        one, other = (characters.union(map(tuple, ranges)) for ranges in spans)
        assert members(one) == members(spans[0])
        for result, expected in [
            (characters.union(one, other), members(one) | members(other)),
            (characters.intersection(one, other), members(one) & members(other)),
            (characters.difference(one, other), members(one) - members(other)),
            (characters.complement(characters.complement(one)), members(one)),
        ]:
            assert result == characters.code_points(map(chr, expected))
        assert {code for code in range(41) if characters.contains(one, code)} == members(one)


def json_spellings(character):
    escaped = "".join(
        f"\\u{character.encode('utf-16-be', 'surrogatepass')[at : at + 2].hex()}"
        for at in range(0, 4 if ord(character) > 0xFFFF else 2, 2)
    )
    written = json.dumps(character, ensure_ascii=False)[1:-1]
    short = "\\/" if character == "/" else written
    return [escaped, escaped.upper().replace("\\U", "\\u"), written, short]


@pytest.mark.parametrize("spelling", Spelling)
def test_a_class_takes_every_spelling_of_its_members_and_no_other(spelling, byte_vocabulary):
    rng = random.Random(1)
    for _ in range(60):
        ends = rng.sample(EDGES, 4) + rng.sample(range(128), 4) + rng.sample(range(0x10FFFF), 4)
        ends = sorted(rng.sample(ends, 6))
        ranges = characters.union(zip(ends[::2], ends[1::2], strict=True))
        guide = guided.compile(OneOf(ranges, spelling), byte_vocabulary)
        for code in {max(end + step, 0) for end in ends + EDGES for step in (-1, 0, 1)}:
            inside = any(a <= code <= b for a, b in ranges) and not 0xD800 <= code <= 0xDFFF
            for text in json_spellings(chr(code)) if spelling is Spelling.JSON else [chr(code)]:
                data = text.encode(errors="surrogatepass")
                assert (guide.mismatch(data) is None) == inside, (ranges, data)


@pytest.mark.parametrize(
    "data", [b'"', b"\\", b"\n", b"\\x41", b"\\U0041", b"\xc1\x81", b"\xf4\x90\x80\x80", b"\\ud83d"]
)
def test_what_json_forbids_is_no_character(data, byte_vocabulary):
    guide = guided.compile(OneOf(characters.ANY, Spelling.JSON), byte_vocabulary)
    assert guide.mismatch(data) is not None
