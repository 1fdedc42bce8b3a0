import calendar
import ipaddress
import json
import random
import re
from email.headerregistry import Address

import jsonschema
import pytest

import guided
from guided.constraints.schema.formats import format_fragment, format_matches

CHECKER = jsonschema.Draft202012Validator.FORMAT_CHECKER

EXAMPLES = {
    "date": (
        ["2024-02-29", "2000-02-29", "0001-01-01", "9999-12-31"],
        ["1900-02-29", "2023-02-29", "2031-06-31", "0000-01-01", "2020-1-01", "٢020-01-01"],
    ),
    "time": (
        ["08:30:06Z", "08:30:06.283185z", "00:00:00-23:59", "23:59:60Z"],
        ["08:30:06", "24:00:00Z", "22:59:60Z", "08:30:06+24:00", "08:30Z"],
    ),
    "date-time": (
        ["1985-04-12T23:20:50.52Z", "1996-12-19t16:39:57-08:00", "1990-12-31T23:59:60Z"],
        ["1990-12-30T23:59:60Z", "1985-04-12 23:20:50Z", "1985-02-30T00:00:00Z", "1985-04-12"],
    ),
    "duration": (
        ["P4DT12H30M5S", "P1Y2D", "PT36H", "P2W", "PT0S"],
        ["P", "PT", "P1YT", "P2D1Y", "P1Y2W", "P1", "PT1D"],
    ),
    "email": (
        ["a.b+c@x-y.example", '"a b@c"@example.com', "a@[127.0.0.1]", "a@[IPv6:::1]"],
        ["a", ".a@b.c", "a..b@c.d", "a@b=c.d", "a@-b.c", "a@[127.0.0.300]", "a@b..c"],
    ),
    "idn-email": (["a@example.com"], ["a"]),
    "hostname": (
        ["localhost", "1host", "xn--4gbwdl.xn--wgbh1c", "a" * 63 + ".com", "a." * 126 + "a"],
        ["", "-a", "a-", "a_b", "a..b", "a" * 64, "a." * 126 + "aa"],
    ),
    "idn-hostname": (["www.example.com", "a-b"], ["xn--X", "-a"]),
    "ipv4": (["0.0.0.0", "255.249.199.9"], ["256.0.0.1", "01.2.3.4", "1.2.3", "1.2.3.4.5"]),
    "ipv6": (
        ["::", "::1", "1::", "1:2:3:4:5:6:7::", "::ffff:192.168.0.1", "1:2:3:4:5:6:1.2.3.4"],
        [":", "1::2::3", "12345::", "1:2:3:4:5:6:7", "fe80::1%eth0", "1:2:3:4:5:6:7::8"],
    ),
    "uri": (
        ["http://u:p@h:80/a?b=%20#c", "urn:a:b", "ldap://[2001:db8::7]/c", "mailto:a@b", "a:"],
        ["//h/a", "abc", "http://a b", "http://h/%zz", "http://h/é", "1a:b", "http://h:p/"],
    ),
    "uri-reference": (["", "/a", "//h", "a/b:c", "#f", "http://h"], ["\\a", "#a#b", ":a", "a b"]),
    "iri": (["http://ƒøø.ßår/?∂é=π#ü", "urn:日本"], ["/日本", "http://a b"]),
    "iri-reference": (["/日本", "#ƒ", "é"], ["\\é", "#ƒ#ƒ"]),
    "uri-template": (
        ["", "http://h/{term:1}/{term}", "{?a,b*}", "{+a.b}"],
        ["{a", "a}", "{}", "{a:0}", "a b"],
    ),
    "uuid": (
        ["2EB8AA08-aa98-11ea-B4AA-73B441D16380"],
        ["2eb8aa08aa9811eab4aa73b441d16380", "2eb8aa08-aa98-11ea-b4ga-73b441d16380"],
    ),
    "json-pointer": (["", "/", "/a~0b/~1/0", '/"\n😎'], ["a", "/~", "/~2", "#/a"]),
    "relative-json-pointer": (["0", "1/a", "12#"], ["", "/a", "01", "-1", "0##"]),
    "regex": (["", r"^(?:[a-z_]+\.)*\d{1,3}$", "a|b+?"], ["(", "[a", "*a", "a{3,1}", "[z-a]"]),
}


def string_of(name):
    return {"type": "string", "format": name}


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_in_both_spellings(name, byte_vocabulary):
    guide = guided.compile(string_of(name), byte_vocabulary)
    for texts, valid in zip(EXAMPLES[name], (True, False), strict=True):
        for text in texts:
            assert format_matches(name, text) == valid, text
            units = text.encode("utf-16-be").hex()
            escaped = '"' + re.sub("(....)", r"\\u\1", units) + '"'
            for spelling in (json.dumps(text, ensure_ascii=False), escaped):
                assert guide.accepts(spelling) == valid, spelling


@pytest.mark.parametrize("name", EXAMPLES)
def test_written_strings_pass_an_independent_checker(name, byte_vocabulary):
    model = guided.Model.random(byte_vocabulary)
    count = 15 if name.startswith("iri") else 150  # the checker of IRIs is slow
    for result in model.generate_batch([""] * count, string_of(name)):
        assert CHECKER.conforms(result.value, name), result.text
        if name == "email" and result.value[0] != '"':
            assert Address(addr_spec=result.value).domain


@pytest.mark.parametrize("name", sorted(EXAMPLES.keys() - {"regex", "uri-template"}))
def test_a_negated_format_takes_no_string_that_has_it(name, byte_vocabulary):
    guide = guided.compile({"type": "string", "not": {"format": name}}, byte_vocabulary)
    assert guide.accepts('" ~ "')
    assert not any(guide.accepts(json.dumps(text)) for text in EXAMPLES[name][0])


def test_every_calendar_day():
    for year in (*range(1, 30), *range(100, 10_000, 100), 1996, 2023, 9996):
        for month in range(1, 13):
            days = [
                day for day in range(33) if format_matches("date", f"{year:04}-{month:02}-{day:02}")
            ]
            assert days == list(range(1, calendar.monthrange(year, month)[1] + 1))


def test_ipv6_agrees_with_the_standard_library():
    rng = random.Random(0)
    valid = 0
    for _ in range(20_000):
        groups = rng.choices(["0", "aF12", "", "1.2.3.4"], [6, 6, 3, 1], k=rng.randint(2, 10))
        text = ":".join(groups)
        try:
            expected = bool(ipaddress.IPv6Address(text))
        except ValueError:
            expected = False
        valid += expected
        assert format_matches("ipv6", text) == expected, text
    assert valid > 1000


def test_an_undefined_name_is_an_annotation():
    assert format_fragment("postcode") is None
    assert format_matches("postcode", "anything")
