import collections
import dataclasses
import enum
import ipaddress
import json
import pickle
import re
import typing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID
from zoneinfo import ZoneInfo

import pydantic
import pytest
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

import guided
from guided.errors import RejectedOutputError


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 20


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    good: bool = True


class Owner(BaseModel):
    full_name: str = Field(alias="fullName", min_length=1)
    pet: Cat | Dog = Field(discriminator="kind")


class Tree(BaseModel):
    children: list["Tree"] = Field(max_length=2)


class Open(BaseModel, extra="allow"):
    size: int


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, str_strip_whitespace=True, val_json_bytes="base64")
    count: int
    level: Level
    day: date
    name: str = Field(min_length=2)
    blob: bytes = Field(min_length=2, max_length=7)


@dataclasses.dataclass
class Point:
    x: float
    colour: Colour = Colour.RED


class Span(typing.TypedDict):
    start: Point
    end: typing.NotRequired[int]


class Pair(typing.NamedTuple):
    left: int
    right: str = ""


class Rank(enum.Enum):
    FIRST = 1


@pydantic.dataclasses.dataclass(config=ConfigDict(extra="forbid"))
class Counted:
    size: int
    total: int = dataclasses.field(init=False, default=0)


class Renamed(BaseModel, extra="allow", populate_by_name=True):
    size: int = Field(1, alias="Size")


class ShortKeys(BaseModel, extra="allow"):
    __pydantic_extra__: dict[Annotated[str, Field(max_length=1)], int]
    size: int


class Brief(BaseModel, str_min_length=2, str_max_length=3):
    word: str


def double(size: int) -> int:
    return 2 * size


def limited(kind, **constraints):
    return Annotated[kind, Field(**constraints)]


def checked_late(kind, **constraints):
    return Annotated[kind, AfterValidator(lambda value: value), Field(**constraints)]


NOON = datetime(2030, 5, 6, 12, 0, 0, 500, tzinfo=ZoneInfo("Asia/Tokyo"))
TYPES = [
    *(Owner, Tree, Open, Strict, Point, Span, Pair, Colour, Level, Literal[1, "a", None]),
    *(int, float, bool, str, bytes, complex, Fraction, Path, re.Pattern, ZoneInfo, typing.Any),
    *(list[int], tuple[int, str], set, set[int], set[float], frozenset[Colour], int | None),
    *(limited(set[int], min_length=3), collections.deque[int], collections.Counter[int]),
    *(dict[int, str], dict[Level, int], dict[Colour, int], dict[UUID, int], dict[bool, int]),
    *(dict[float, int], dict[date, int], dict[limited(int, gt=-12, le=30), int]),
    dict[limited(str, pattern="^a", max_length=3), int],
    *(date, time, datetime, timedelta, pydantic.NaiveDatetime, pydantic.AwareDatetime),
    *(pydantic.PastDate, pydantic.FutureDate, pydantic.PastDatetime, pydantic.FutureDatetime),
    limited(date, gt=date(2029, 12, 30), le=date(2030, 1, 2)),
    limited(datetime, ge=NOON, lt=NOON + timedelta(seconds=3)),
    limited(time, ge=time(9), lt=time(17, 30)),
    limited(timedelta, gt=timedelta(seconds=1.5), le=timedelta(minutes=2)),
    *(Decimal, limited(Decimal, gt=0, max_digits=5, decimal_places=2)),
    *(limited(Decimal, max_digits=3), limited(Decimal, max_digits=2, decimal_places=2)),
    limited(Decimal, ge=Decimal("-1.25"), lt=Decimal("0.05")),
    *(limited(Decimal, multiple_of=Decimal(step)) for step in ("0.05", "0.01")),
    *(limited(float, multiple_of=step) for step in (0.1, 0.25, 3)),
    *(limited(float, gt=0, lt=1), limited(int, multiple_of=7), limited(int | float, gt=1)),
    Annotated[int, AfterValidator(int), Field(gt=100)],
    Annotated[str, AfterValidator(str), Field(pattern="^x+$")],
    *(checked_late(kind, min_length=2) for kind in (dict[str, int], set[int], tuple[int, ...])),
    *(checked_late(str | None, min_length=2), checked_late(bytes, max_length=1)),
    checked_late(limited(str, min_length=5), min_length=2),
    checked_late(Decimal, gt=Decimal("5.5"), max_digits=3, decimal_places=1),
    *(checked_late(date, gt=date(9000, 1, 1)), checked_late(Literal[1, 2, 3], gt=1)),
    *(limited(list[int] | dict[str, int] | str, min_length=2), limited(Decimal | int, gt=5)),
    *(limited(pydantic.SecretStr, min_length=3), limited(pydantic.ByteSize, le=5)),
    *(limited(int, gt=Decimal(5)), limited(date, gt="9000-01-01")),
    *(limited(Decimal, le=Decimal("Infinity")), limited(Decimal, multiple_of=Decimal("0.123"))),
    limited(Decimal, ge=Decimal("0.12345678901234567891"), le=Decimal("0.12345678901234567899")),
    limited(float, gt=2**53, le=2**53 + 4),
    limited(timedelta, gt=timedelta(seconds=-9), lt=timedelta(seconds=-2)),
    limited(str, pattern=re.compile(r"^\s$", re.ASCII)),
    limited(str, pattern=re.compile(r"^(?!.*a)[\rab]+$")),
    *(Counted, Brief, double, dict[Rank | Colour, int]),
    *(limited(str, pattern=pattern) for pattern in (r"^\W\D$", r"^[^\w]\s\S$")),
    Annotated[str, StringConstraints(strip_whitespace=True, min_length=2)],
    *(limited(bytes, max_length=2), pydantic.Base64Bytes, pydantic.Base64Str),
    *(pydantic.Base64UrlStr, pydantic.SecretStr, pydantic.ByteSize),
    *(UUID, pydantic.UUID4, pydantic.HttpUrl, pydantic.AnyUrl, pydantic.FileUrl),
    *(pydantic.PostgresDsn, pydantic.EmailStr, pydantic.NameEmail),
    *(ipaddress.IPv4Address, ipaddress.IPv6Address, pydantic.IPvAnyAddress),
    *(pydantic.IPvAnyInterface, pydantic.IPvAnyNetwork),
]


@pytest.mark.parametrize("python_type", TYPES, ids=lambda kind: re.sub("0x.*", "", str(kind)))
def test_pydantic_takes_every_output(python_type, byte_vocabulary):
    """`value` comes from pydantic's validation, which raises if it objects."""
    results = guided.Model.random(byte_vocabulary).generate_batch([""] * 30, python_type)
    values = [result.value for result in results]
    assert len(set(map(repr, values))) > 1 or isinstance(values[0], pydantic.SecretStr)
    if python_type in (Owner, Tree, Point, Pair, Colour, Level, Decimal, date, UUID):
        assert all(type(value) is python_type for value in values)


@pytest.mark.parametrize(
    ("python_type", "accepted", "rejected"),
    [
        (Cat, [{"lives": 9}], [{"lives": 9, "age": 1}, {"lives": 1.0}]),
        (Point, [{"x": 1}], [{"x": 1, "y": 2}]),
        (Span, [{"start": {"x": 0.5}, "end": 2}], [{"start": {"x": 1}, "y": 2}, {"end": 1}]),
        (Open, [{"size": 1, "more": []}], [{"more": []}]),
        (Renamed, [{"Size": 1, "more": "a"}], [{"size": "a"}]),
        (ShortKeys, [{"size": 1, "a": 2}], [{"size": 1, "ab": 2}]),
        (limited(str, pattern=r"^[\[\]&~-]+\{ \}$"), ["[&]{ }"], ["[&]"]),
        (limited(str, pattern=re.compile(r"^\<[a[]$")), ["<["], ["a"]),
        (
            Owner,
            [{"fullName": "A", "pet": {"kind": "dog"}}],
            [{"fullName": "A", "pet": {"good": True}}, {"full_name": "A", "pet": {"kind": "dog"}}],
        ),
        (datetime, ["2030-05-06T07:08:09.5+02:00"], ["2016-12-31T23:59:60Z"]),
        (date, ["2024-02-29"], ["0000-01-01"]),
        (
            limited(date, gt=date(2029, 12, 30), le=date(2030, 1, 2)),
            ["2029-12-31", "2030-01-02"],
            ["2029-12-30", "2030-01-03"],
        ),
        (
            limited(Decimal, gt=0, le=100, decimal_places=2),
            [12.5, "12.50", "0.01", "100.00"],
            [0, "0.00", "100.01", "1.234", "-1", "abc"],
        ),
        (dict[int, str], [{"-3": "a", "0": "b"}], [{"a": "b"}, {"01": "a"}]),
        (
            pydantic.HttpUrl,
            ["https://a.example:8080/b?c#d"],
            ["ftp://a.b", "http://", "http://a.1"],
        ),
        (
            pydantic.UUID4,
            ["0b7e1c52-3d4a-4f60-9a8b-1c2d3e4f5a6b"],
            ["0b7e1c52-3d4a-1f60-9a8b-1c2d3e4f5a6b", "0b7e1c52-3d4a-4f60-1a8b-1c2d3e4f5a6b"],
        ),
    ],
)
def test_documents(python_type, accepted, rejected, byte_vocabulary):
    guide = guided.compile(python_type, byte_vocabulary)
    assert [value for value in accepted if not guide.accepts(json.dumps(value))] == []
    assert [value for value in rejected if guide.accepts(json.dumps(value))] == []


@pytest.mark.parametrize(
    "value",
    [
        datetime(2030, 5, 6, 7, 8, 9, 10, UTC),
        timedelta(days=400, seconds=61.5),
        Decimal("-12.50"),
        ipaddress.IPv4Network("10.1.0.0/16"),
        pydantic.HttpUrl("https://en.wikipedia.org/wiki/Caf%C3%A9"),
    ],
    ids=repr,
)
def test_takes_what_pydantic_writes(value, byte_vocabulary):
    text = pydantic.TypeAdapter(type(value)).dump_json(value).decode()
    guide = guided.compile(type(value), byte_vocabulary)
    assert guide.accepts(text)
    assert guide.constraint.parse(text) == value


@pytest.mark.parametrize("failure", [ValueError, KeyError])
def test_a_failing_validator_hands_back_the_text(failure):
    def refuse(value):
        raise failure("never")

    with pytest.raises(RejectedOutputError, match=r"\[4, 2\].*(?s:.*)never") as caught:
        guided.JsonSchema(Annotated[list[int], AfterValidator(refuse)]).parse("[4, 2]")
    assert pickle.loads(pickle.dumps(caught.value)).text == "[4, 2]"


DEEP = limited(int, validation_alias=pydantic.AliasPath("b", 0))


@pytest.mark.parametrize(
    "python_type",
    [
        pydantic.Json[int],
        typing.Callable[[], int],
        limited(str, pattern=re.compile("a b", re.VERBOSE)),
        *(limited(str, pattern=p) for p in ("[[:alpha:]]", "[a-c--b]", "[^]a]", r"\<a", "a{1, 2}")),
        limited(str, pattern=re.compile("a{,2}")),
        pydantic.create_model("Deep", a=(DEEP, ...)),
        dataclasses.make_dataclass("Deep", [("a", DEEP)]),
        pydantic.create_model("Hidden", a=(pydantic.json_schema.SkipJsonSchema[int], ...)),
        pydantic.create_model("Twice", a=(int, Field(alias="b")), b=(str, ...)),
        *(Literal[Colour.RED], Literal[b"a"], enum.Enum("Corner", {"ORIGIN": (0, 0)})),
        *(set[Cat], set[list[int]]),
        *(checked_late(float, multiple_of=0.1), limited(date | datetime, gt=date(2030, 1, 1))),
    ],
)
def test_refuses_what_has_no_exact_schema(python_type):
    with pytest.raises(guided.UnsupportedError):
        guided.JsonSchema(python_type)


@pytest.mark.parametrize("source", [3, object(), [1], type("Plain", (), {})])
def test_what_is_no_type_is_invalid(source):
    with pytest.raises(guided.InvalidConstraintError):
        guided.JsonSchema(source)


@pytest.mark.parametrize(
    "python_type",
    [limited(float, gt=10**400), Annotated[int, pydantic.WithJsonSchema({"x": object()})]],
)
def test_a_type_that_pydantic_cannot_describe_is_invalid(python_type):
    with pytest.raises(guided.InvalidConstraintError):
        guided.JsonSchema(python_type)


def test_a_type_nested_too_deeply_names_the_limit():
    nested = int
    for _ in range(2000):
        nested = list[nested]
    with pytest.raises(guided.LimitError, match="max_depth"):
        guided.JsonSchema(nested)
